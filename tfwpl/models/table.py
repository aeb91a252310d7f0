"""Every branch, by the name that the setting `branches` knows it by."""

from tfwpl.models.branch import Branch
from tfwpl.models.cnn.branch import CnnBranch
from tfwpl.models.linear.branch import LinearBranch
from tfwpl.models.linear.svm import SvmBranch

BRANCHES: dict[str, type[Branch]] = {"cnn": CnnBranch, "linear": LinearBranch, "svm": SvmBranch}
