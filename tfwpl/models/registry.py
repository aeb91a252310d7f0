"""Every branch, by the name that the setting `branches` knows it by."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tfwpl.models import options


class BranchKind(NamedTuple):
    path: str  # Of its class, as "module:name". It is imported only when training starts.
    options: type  # A dataclass with defaults. Its fields are settings, as in `--set name=value`.
    reads: tuple[str, ...] = ("text",)  # It needs one of these: "text", or "features".
    reads_vectors: bool = False
    feature_columns: Callable[[Any], Sequence[str]] = lambda _: ()  # Those that its options name.


_FEATURES, _EITHER = ("features",), ("text", "features")
BRANCHES = {
    "cnn": BranchKind("tfwpl.models.cnn.branch:CnnBranch", options.CnnOptions, reads_vectors=True),
    "linear": BranchKind(
        "tfwpl.models.linear.branch:linear_branch", options.LinearOptions, _EITHER
    ),
    "encoder": BranchKind("tfwpl.models.encoder.branch:EncoderBranch", options.EncoderOptions),
    "table": BranchKind("tfwpl.models.table.branch:TableBranch", options.TableOptions, _FEATURES),
    "forest": BranchKind(
        "tfwpl.models.forest.branch:ForestBranch", options.ForestOptions, _FEATURES
    ),
    "words": BranchKind("tfwpl.models.bag.branch:BagBranch", options.WordOptions),
    "svm": BranchKind("tfwpl.models.bag.svm:SvmBranch", options.SvmOptions),
}
