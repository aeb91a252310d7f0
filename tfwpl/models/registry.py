"""Every branch, by the name that the setting `branches` knows it by."""

from tfwpl.models.bag.branch import BagBranch
from tfwpl.models.bag.svm import SvmBranch
from tfwpl.models.branch import Branch
from tfwpl.models.cnn.branch import CnnBranch
from tfwpl.models.encoder.branch import EncoderBranch
from tfwpl.models.linear.branch import LinearBranch

BRANCHES: dict[str, type[Branch]] = {
    "cnn": CnnBranch,
    "linear": LinearBranch,
    "encoder": EncoderBranch,
    "words": BagBranch,
    "svm": SvmBranch,
}
