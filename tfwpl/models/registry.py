"""Every branch, by the name that the setting `branches` knows it by."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tfwpl.models.options import CnnOptions, EncoderOptions, LinearOptions, SvmOptions, WordOptions


class BranchKind(NamedTuple):
    path: str  # Of its class, as "module:name". It is imported only when training starts.
    options: type  # A dataclass with defaults. Its fields are settings, as in `--set name=value`.
    reads_vectors: bool = False
    feature_columns: Callable[[Any], Sequence[str]] = lambda _: ()  # Those that its options name.


BRANCHES = {
    "cnn": BranchKind("tfwpl.models.cnn.branch:CnnBranch", CnnOptions, reads_vectors=True),
    "linear": BranchKind("tfwpl.models.linear.branch:LinearBranch", LinearOptions),
    "encoder": BranchKind("tfwpl.models.encoder.branch:EncoderBranch", EncoderOptions),
    "words": BranchKind("tfwpl.models.bag.branch:BagBranch", WordOptions),
    "svm": BranchKind("tfwpl.models.bag.svm:SvmBranch", SvmOptions),
}
