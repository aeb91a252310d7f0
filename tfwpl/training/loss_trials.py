"""Training and measuring a user's own Keras model, on any backend."""

import contextlib
import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from scipy import special
from sklearn.metrics import average_precision_score, precision_recall_curve, roc_auc_score

from tfwpl.arrays import to_numpy
from tfwpl.callbacks.heads import LINKS, find_head
from tfwpl.console import progress
from tfwpl.decisions.arrays import UnknownLabels
from tfwpl.errors import InputError, check_integer
from tfwpl.keras_data import by_row, dense_rows, leaves, map_leaves, require_finite_features
from tfwpl.keras_outputs import is_categorical, loss_of, named_outputs
from tfwpl.losses import AUCLoss, BiasedCrossEntropy, CalibratedWPLoss, FocalLoss, WPLoss
from tfwpl.pairwise.inputs import read_batch

FIGURES = ("AP", "AUC", "best F1", "Brier")
_ROWS_A_CALL = 256
_ONE_VS_REST = (WPLoss, AUCLoss, FocalLoss, BiasedCrossEntropy)


@dataclass(frozen=True)
class Schedule:
    batch_size: int
    epochs: int
    patience: int

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_integer(name, value, 1)


@contextlib.contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seed Keras, and afterwards restore the caller's Python and NumPy generators."""
    states = random.getstate(), np.random.get_state()  # noqa: NPY002
    keras.utils.set_random_seed(int(seed))
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])  # noqa: NPY002


def _best_f1(truth: np.ndarray, scores: np.ndarray, sample_weight: np.ndarray) -> float:
    precision, recall, _ = precision_recall_curve(truth, scores, sample_weight=sample_weight)
    return float((2 * precision * recall / np.maximum(precision + recall, 1e-12)).max())


def _only(structure: Any) -> Any:
    if len(found := leaves(structure)) > 1:
        raise InputError("`compare_losses` takes a model with one output, and labels for it.")
    return found[0] if found else None


def _without(ignore_class: int, y: Any, weights: Any) -> tuple[np.ndarray, np.ndarray]:
    """Labels and weights that leave those entries out under any loss, Keras's own too."""
    is_known = (y := to_numpy(y)) != ignore_class
    weights = np.ones(len(y), np.float32) if weights is None else to_numpy(weights)
    weights = weights.reshape(weights.shape + (1,) * (y.ndim - weights.ndim)) * is_known
    is_same = y.ndim > 1 and y.shape[-1] == 1
    return np.where(is_known, y, 1).astype(y.dtype), weights[..., 0] if is_same else weights


class LossTrial:
    """A way to build a model, and its data. Targets and weights are `(rows, tokens, labels)`."""

    def __init__(
        self,
        build_model: Callable[[], keras.Model],
        x: Any,
        y: Any,
        weights: Any,
        ignore_class: int | None = None,
    ):
        if isinstance(build_model, keras.Layer) or not callable(build_model):
            raise InputError("`build_model` must be a function that returns a new model.")
        self._build_model, self._x, self._y = build_model, x, _only(y)
        self._sample_weight = _only(weights)
        if ignore_class is not None:
            self._y, self._sample_weight = _without(ignore_class, self._y, self._sample_weight)
        with _seeded(0):
            self._last_model = model = build_model()
        if not isinstance(model, keras.Model):
            raise InputError(f"`build_model` must return a Keras model. Received: {model!r:.60}")
        parts, in_range, codings = [], True, np.zeros(2, bool)
        for start in range(0, self._y.shape[0], _ROWS_A_CALL):
            rows = slice(start, start + _ROWS_A_CALL)
            inputs, labels, weights = dense_rows((x, self._y, self._sample_weight), rows)
            output = _only(model(inputs, training=False))
            # Even at weight 0, a NaN would reach the model's weights through their gradient.
            require_finite_features(inputs, by_row(~np.isfinite(to_numpy(output))), start, "`x`")
            try:
                batch = read_batch(labels, output, weights)
            except ValueError as error:
                raise InputError(str(error)) from None
            codings |= to_numpy(batch.codings)
            in_range &= bool((np.abs(to_numpy(batch.scores) - 0.5) <= 0.5).all())
            shape = len(labels), -1, batch.scores.shape[-1]
            arrays = batch.targets > 0.5, batch.weighted(keras.ops.ones_like(batch.scores))
            parts.append([to_numpy(array).reshape(shape) for array in arrays])
        if not parts:
            raise InputError("`x` is empty.")
        if codings.all():
            raise UnknownLabels.with_advice("Leave those rows out, or pass `ignore_class=-1`.")
        self.targets, self.weights = map(np.concatenate, zip(*parts, strict=True))
        self.of_class_ids = batch.of_class_ids
        self.weighs_each_label = np.ndim(weights) == len(batch.scores.shape) > 1
        self.row_targets = (self.targets & (self.weights > 0)).any(axis=1)
        self.row_negatives = (~self.targets & (self.weights > 0)).any(axis=1).sum(axis=0)

        (name,) = named_outputs(model, model(inputs, training=False))
        head = find_head(model, inputs, name)
        self.from_logits = head.link == "linear" if head else not in_range
        self.is_softmax = head is not None and head.link == "softmax"
        self.is_softmax |= is_categorical(loss_of(model, [name], name))
        self.is_softmax |= self.of_class_ids and (self.from_logits or head is None)

    def check_size(self, folds: int) -> None:
        if (most := np.minimum(self.row_targets.sum(axis=0), self.row_negatives).max()) < 3 * folds:
            raise InputError(
                f"{folds} folds need {3 * folds} rows with a label and as many without. "
                f"The rarer side has {most}."
            )

    def _new_model(self, loss: Any) -> keras.Model:
        model = self._build_model()
        if {id(w) for w in model.trainable_weights} & {id(w) for w in self._last_model.weights}:
            raise InputError("`build_model` must make new layers each time. These were trained.")
        self._last_model = model
        optimizer = getattr(model, "optimizer", None)
        model.compile(
            type(optimizer).from_config(optimizer.get_config()) if optimizer else "adam",
            loss,
            jit_compile=model.jit_compile if optimizer else "auto",
        )
        return model

    def _scores(self, model: keras.Model, rows: np.ndarray) -> np.ndarray:
        calls = np.array_split(rows, math.ceil(len(rows) / _ROWS_A_CALL))
        scores = [_only(model.predict_on_batch(dense_rows(self._x, call))) for call in calls]
        return np.concatenate(scores).astype(np.float64).reshape(self.targets[rows].shape)

    def _macro(self, figure: Callable[..., float], scores: np.ndarray, rows: np.ndarray) -> float:
        """The mean over the labels that have both classes in these rows."""
        values = []
        for arrays in zip(self.targets[rows].T, scores.T, self.weights[rows].T, strict=True):
            truth, column, weights = (array[arrays[2] > 0] for array in arrays)
            if not np.isfinite(column).all():
                return math.nan
            if truth.any() and not truth.all():
                values.append(figure(truth, column, sample_weight=weights))
        return float(np.mean(values)) if values else math.nan

    def _figures(self, model: keras.Model, rows: np.ndarray, is_softmax: bool) -> dict[str, float]:
        scores = probabilities = self._scores(model, rows)
        if self.from_logits:
            probabilities = LINKS["softmax" if is_softmax else "sigmoid"](scores)

        def brier(truth: np.ndarray, p: np.ndarray, sample_weight: np.ndarray) -> float:
            return float(np.average((p - truth) ** 2, weights=sample_weight))

        ranked = self._ranked(scores, is_softmax)
        functions = average_precision_score, roc_auc_score, _best_f1
        values = [self._macro(function, ranked, rows) for function in functions]
        return dict(zip(FIGURES, [*values, self._macro(brier, probabilities, rows)], strict=True))

    def _ranked(self, scores: np.ndarray, is_softmax: bool) -> np.ndarray:
        return special.log_softmax(scores, axis=-1) if self.from_logits and is_softmax else scores

    def run(
        self, loss: Any, rows: tuple[np.ndarray, ...], seed: int, schedule: Schedule, title: str
    ) -> dict[str, float]:
        """Train on the first rows, stop on the second, and measure on the third."""
        train, validation, test = rows
        # Only some losses read logits as a softmax's. The others train each on its own.
        is_softmax = is_categorical(loss) or (
            self.is_softmax and not isinstance(loss, _ONE_VS_REST)
        )

        def validate(epoch: int, logs: dict[str, float]) -> None:
            scores = self._ranked(self._scores(model, validation), is_softmax)
            precision = np.nan_to_num(self._macro(average_precision_score, scores, validation))
            # Of equals, the last: small validation sets are often perfect early.
            logs["val_ap"] = precision + 1e-9 * epoch
            bar.update()

        callbacks = [
            keras.callbacks.LambdaCallback(on_epoch_end=validate),
            keras.callbacks.EarlyStopping(
                "val_ap", patience=schedule.patience, mode="max", restore_best_weights=True
            ),
        ]
        x, y, weights = map_leaves(lambda a: a[train], (self._x, self._y, self._sample_weight))
        y = np.maximum(to_numpy(y).astype(keras.config.floatx()), 0)  # Keras misreads -1/+1.
        with _seeded(seed), progress(total=schedule.epochs, desc=title, unit="epoch") as bar:
            model = self._new_model(loss)
            model.fit(
                x, y, schedule.batch_size, schedule.epochs, 0, callbacks, sample_weight=weights
            )
        return self._figures(model, test, is_softmax)


def standard_losses(trial: LossTrial, train: np.ndarray) -> dict[str, keras.losses.Loss]:
    """Keras's cross-entropy for this head, and each of ours."""
    logits: dict[str, Any] = {"from_logits": trial.from_logits}
    if not trial.is_softmax:
        is_beyond_keras = trial.of_class_ids or trial.weighs_each_label
        plain = BiasedCrossEntropy(positive_weight=1.0, **logits) if is_beyond_keras else None
        plain = plain or keras.losses.BinaryCrossentropy(**logits)
    elif trial.of_class_ids:
        plain = keras.losses.SparseCategoricalCrossentropy(**logits)
    else:
        plain = keras.losses.CategoricalCrossentropy(**logits)
    weights, targets = trial.weights[train], trial.targets[train]
    positives, negatives = ((weights * side).sum(axis=(0, 1)) for side in (targets, ~targets))
    ratio = np.divide(
        negatives, positives, np.ones(len(positives)), where=positives * negatives > 0
    )
    return {
        "cross-entropy": plain,
        "CalibratedWPLoss": CalibratedWPLoss(softmax=trial.is_softmax, **logits),
        "WPLoss": WPLoss(**logits),
        "AUCLoss": AUCLoss(**logits),
        "FocalLoss": FocalLoss(**logits),
        "BiasedCrossEntropy": BiasedCrossEntropy(positive_weight=ratio, **logits),
    }
