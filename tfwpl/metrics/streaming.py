"""Ranking metrics for `model.compile`, in bounded memory."""

import math
from typing import Any

import keras
from keras import ops

from tfwpl.errors import check_choice, check_integer
from tfwpl.metrics.base import LabelMetric
from tfwpl.metrics.histogram import Rows, count_in_bins
from tfwpl.metrics.leaders import lead_counts, promote
from tfwpl.pairwise.inputs import by_label
from tfwpl.pairwise.problem import Tensor, safe_inverse
from tfwpl.pairwise.replicas import gather_rows

_LEADERS = 1024


def _default_bins(labels: int) -> int:
    # Keras asks for the result after every step, which costs time in proportion to all bins.
    return max(2**13, min(2**17, 2**20 // labels))


class _RankingMetric(LabelMetric):
    """Keeps each label's highest scores as they are, and counts the rest in bins."""

    def __init__(
        self,
        *,
        average: str | None = "macro",
        num_bins: int | None = None,
        ignore_class: int | None = None,
        name: str | None = None,
        dtype: str | None = None,
    ) -> None:
        check_choice("average", average, ("macro", None))
        if num_bins is not None:
            check_integer("num_bins", num_bins, 2)
        super().__init__(name or self._DEFAULT_NAME, ignore_class)
        self.average, self.num_bins = average, num_bins
        self._direction = "up"  # Tells EarlyStopping and ModelCheckpoint that more is better.
        self.counts: Any = None
        self.leaders: Any = None

    def _add_state(self, shape: tuple[int, ...], name: str) -> keras.Variable:
        # Every replica gathers the whole batch, so adding their updates would count rows twice.
        return self.add_variable(shape, "zeros", aggregation="only_first_replica", name=name)

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> None:
        batch = self._read(y_true, y_pred, sample_weight)
        labels = batch.scores.shape[-1]
        if labels is None or (self.counts is not None and labels != self.counts.shape[1]):
            raise ValueError(
                f"{self.name} needs the same, known number of score columns in every batch. "
                f"Received: y_pred.shape={tuple(batch.scores.shape)}"
            )
        bins = self.num_bins or _default_bins(labels)
        if self.counts is None:
            self.counts = self._add_state((2, labels, bins), "counts")
            if self.num_bins is None:
                self.leaders = self._add_state((2, labels, _LEADERS), "leaders")

        is_nan = ops.isnan(batch.scores)
        scores = ops.where(is_nan, 0.0, batch.scores)
        rows = Rows(*gather_rows(by_label(scores), by_label(batch.signed_weights()))[0])
        if self.leaders is not None:
            leaders, rows = promote(Rows(*ops.unstack(ops.convert_to_tensor(self.leaders))), rows)
            self.leaders.assign(ops.stack(list(leaders)))
        self.counts.assign_add(count_in_bins(rows, bins))
        self.nan_if_bad.assign_add(ops.where(ops.any(is_nan), math.nan, 0.0))

    def _of_labels(
        self, positives: Tensor, negatives: Tensor, hits: Tensor, alarms: Tensor
    ) -> Tensor:
        raise NotImplementedError

    def result(self) -> Tensor:
        if self.counts is None:
            return ops.convert_to_tensor(math.nan)
        counts = ops.convert_to_tensor(self.counts)
        if self.leaders is not None:
            counts = lead_counts(Rows(*ops.unstack(ops.convert_to_tensor(self.leaders))), counts)
        negatives, positives = ops.unstack(counts)
        hits, alarms = ops.cumsum(positives, axis=1), ops.cumsum(negatives, axis=1)
        values = self._of_labels(positives, negatives, hits, alarms)
        if self.average == "macro":
            defined = ops.logical_not(ops.isnan(values))
            values = ops.sum(ops.where(defined, values, 0.0)) / ops.sum(
                ops.cast(defined, "float32")
            )
        return self._checked(values)

    def get_config(self) -> dict[str, Any]:
        options = "name", "average", "num_bins", "ignore_class"
        return {option: getattr(self, option) for option in options}


@keras.saving.register_keras_serializable("tfwpl")
class ROCAUC(_RankingMetric):
    """The area under the ROC curve, for logits or probabilities. NaN without both classes.

    It takes the shapes, weights and masks that `WPLoss` does.

    Args:
        average: "macro" for the mean over the labels where it is defined; None for each label's.
        num_bins: Put all of a label's scores in this many bins. By default its 1,024 highest are
            kept exactly, and the rest go in 131,072 bins, or fewer beyond eight labels.
        ignore_class: A label value, such as -1 or 255, that marks the entries to leave out.

    >>> float(ROCAUC()([0, 1, 0, 1], [-30.0, -20.0, 20.0, 30.0]))
    0.75
    """

    _DEFAULT_NAME = "roc_auc"

    def _of_labels(
        self, positives: Tensor, negatives: Tensor, hits: Tensor, alarms: Tensor
    ) -> Tensor:
        ordered = ops.sum(negatives * (hits - 0.5 * positives), axis=1)
        return ordered / (hits[:, -1] * alarms[:, -1])


@keras.saving.register_keras_serializable("tfwpl")
class AveragePrecision(_RankingMetric):
    """Average precision, as scikit-learn defines it. NaN without positives. See `ROCAUC`."""

    _DEFAULT_NAME = "average_precision"

    def _of_labels(
        self, positives: Tensor, negatives: Tensor, hits: Tensor, alarms: Tensor
    ) -> Tensor:
        return ops.sum(positives * hits * safe_inverse(hits + alarms), axis=1) / hits[:, -1]


@keras.saving.register_keras_serializable("tfwpl")
class BestF1(_RankingMetric):
    """The highest F1 that any threshold gives. NaN without positives. See `ROCAUC`."""

    _DEFAULT_NAME = "best_f1"

    def _of_labels(
        self, positives: Tensor, negatives: Tensor, hits: Tensor, alarms: Tensor
    ) -> Tensor:
        best = ops.max(2.0 * hits * safe_inverse(hits[:, -1:] + hits + alarms), axis=1)
        return ops.where(hits[:, -1] > 0, best, math.nan)
