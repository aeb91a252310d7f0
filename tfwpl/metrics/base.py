"""Reading labels for a metric, which sees a data set one batch at a time."""

import keras
from keras import ops

from tfwpl.errors import checked_ignore_class
from tfwpl.pairwise.inputs import Batch, read_batch, require_one_coding
from tfwpl.pairwise.problem import Tensor


class LabelMetric(keras.metrics.Metric):
    """Checks labels across batches: bad input, or both -1 and 0, spoils results until a reset."""

    def __init__(self, name: str, ignore_class: int | None = None) -> None:
        super().__init__(name=name, dtype="float32")
        self.ignore_class = checked_ignore_class(ignore_class)
        self.nan_if_bad = self.add_variable((), "zeros", name="nan_if_bad")
        self.codings = self.add_variable((2,), "zeros", name="codings")

    def _read(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor) -> Batch:
        batch = read_batch(y_true, y_pred, sample_weight, self.ignore_class)
        self.nan_if_bad.assign_add(batch.nan_if_bad)
        self.codings.assign_add(ops.cast(batch.codings, "float32"))
        return batch

    def _checked(self, result: Tensor) -> Tensor:
        codings = ops.convert_to_tensor(self.codings) > 0
        return result + self.nan_if_bad + require_one_coding(codings)
