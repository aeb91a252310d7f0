"""Making a trained model's outputs probabilities."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import keras
import numpy as np

from tfwpl.arrays import to_numpy
from tfwpl.callbacks.heads import Fold, Head, call_with_logits, find_head
from tfwpl.decisions.arrays import UnknownLabels
from tfwpl.decisions.calibration import platt
from tfwpl.decisions.temperature import scale_softmax
from tfwpl.errors import InputError, check_integer, checked_ignore_class, listing
from tfwpl.keras_data import by_row, held_out_batches, leaves, require_finite_features
from tfwpl.keras_outputs import (
    for_each_output,
    ignored_label,
    is_categorical,
    is_regression,
    labels_by_output,
    loss_of,
    named_outputs,
)
from tfwpl.pairwise.inputs import Batch, read_batch

_FLATTEST_SPREAD = 0.01  # Logits no better than chance shrink to this spread, keeping their order.


class _HeldOut(NamedTuple):
    """One output's validation data, as arrays of shape `(rows, labels)`."""

    logits: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    of_class_ids: bool
    codings: np.ndarray

    def columns(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        for truth, x, weights in zip(self.targets.T, self.logits.T, self.weights.T, strict=True):
            yield truth[weights > 0], x[weights > 0], weights[weights > 0]

    def one_sided(self) -> list[int]:
        return [
            n
            for n, (truth, _, _) in enumerate(self.columns())
            if not truth.any() or (truth == 1).all()
        ]


def _rows(logits: Any, batch: Batch) -> _HeldOut:
    arrays = logits, batch.targets, batch.weighted(keras.ops.ones_like(batch.scores))
    logits, targets, weights = (to_numpy(a).reshape(-1, logits.shape[-1]) for a in arrays)
    return _HeldOut(logits, targets, weights, batch.of_class_ids, to_numpy(batch.codings))


def _joined(parts: list[_HeldOut]) -> _HeldOut:
    logits, targets, weights = (np.concatenate([part[n] for part in parts]) for n in range(3))
    codings = np.any([part.codings for part in parts], axis=0)
    if codings.all():
        raise UnknownLabels.with_advice("Leave those rows out, or pass `ignore_class=-1`.")
    return _HeldOut(logits, targets, weights, parts[0].of_class_ids, codings)


def _read(labels: Any, output: Any, weights: Any, ignore_class: int | None) -> Batch:
    try:
        return read_batch(labels, output, weights, ignore_class)
    except ValueError as error:
        raise InputError(f"In `validation_data`: {error}") from None


def _fit_each_label(rows: _HeldOut) -> tuple[np.ndarray, np.ndarray]:
    columns, one_sided = list(rows.columns()), rows.one_sided()
    pooled = platt(*map(np.concatenate, zip(*columns, strict=True))) if one_sided else None
    fits = [pooled if n in one_sided else platt(*column) for n, column in enumerate(columns)]
    slopes, shifts = np.array(fits).T
    return slopes, shifts


def _fit_softmax(rows: _HeldOut) -> tuple[np.ndarray, np.ndarray]:
    weights = rows.weights.mean(axis=1)
    slope, shifts = scale_softmax(*(a[weights > 0] for a in (rows.targets, rows.logits, weights)))
    return np.full(len(shifts), slope), shifts


class Calibrate(keras.callbacks.Callback):
    """When training ends, rescale the last layer so that the model gives probabilities.

    The calibration is folded into that layer's kernel and bias, so it is saved with the model and
    costs nothing to serve. A sigmoid or softmax head then gives calibrated probabilities, and a
    head without an activation their logits.

    `EarlyStopping` may come before or after it. For that, the layer is also calibrated at the end
    of each epoch, and put back before the next, so the weights that later callbacks keep are
    calibrated. Any other callback that changes the weights must come before it.

    Args:
        validation_data: `(x, y)`, `(x, y, sample_weight)` or a dataset of such batches, with the
            real share of positives, so not from `balanced_batches`. Of several outputs, those that
            it has class labels for are calibrated.
        batch_size: How many rows to score at once, if the data is given as arrays.
        ignore_class: A label value that marks the entries to leave out. By default, the loss's.
    """

    def __init__(
        self, validation_data: Any, *, batch_size: int = 256, ignore_class: int | None = None
    ) -> None:
        super().__init__()
        check_integer("batch_size", batch_size, 1)
        self.validation_data, self.batch_size = validation_data, batch_size
        self.ignore_class = checked_ignore_class(ignore_class)
        self._heads: dict[str, Head] = {}
        self._folds: list[Fold] = []
        if next(self._batches(), None) is None:
            raise InputError("`validation_data` is empty.")

    def _batches(self) -> Iterator[tuple[Any, Any, Any]]:
        return held_out_batches(self.validation_data, self.batch_size)

    def on_train_begin(self, logs: Any = None) -> None:
        self._folds = []
        x, y, _ = next(self._batches())
        names = list(named_outputs(self.model, self.model(x, training=False)))
        self._losses = {name: loss_of(self.model, names, name) for name in names}
        self._heads = {
            name: self._head(self._scored_batch(name), name)
            for name, labels in labels_by_output(self.model, names, y).items()
            if not is_regression(self._losses[name], labels)
        }
        if not self._heads:
            raise InputError("Calibrate needs class labels, and these are a regression's.")
        for name, rows in self._held_out(check_features=True).items():
            self._check_classes(name, rows)

    def _scored_batch(self, name: str) -> Any:
        """The first features that give this output a finite score, by which to find its head."""
        for x, _, _ in self._batches():
            output = named_outputs(self.model, self.model(x, training=False))[name]
            if np.isfinite(to_numpy(output)).any():
                return x
        x, _, _ = next(self._batches())
        require_finite_features(x, np.ones(leaves(x)[0].shape[0], bool), 0, "`validation_data`")
        raise InputError("All the model's scores are NaN or infinite, before any training.")

    def _head(self, x: Any, name: str) -> Head:
        if head := find_head(self.model, x, name):
            return head
        output = f"the output {name!r}" if name else "this model's output"
        raise InputError(
            f"Calibrate cannot fold a calibration into {output}. The last layer must be a Dense or "
            "a Conv layer with a bias, with only a sigmoid, a softmax or no activation after it. "
            "For any other head, apply `tfwpl.calibrate` to the predictions."
        )

    def _check_classes(self, name: str, rows: _HeldOut) -> None:
        where = f"`validation_data` for {name!r}" if name else "`validation_data`"
        one_sided = rows.one_sided()
        if len(one_sided) == rows.targets.shape[1]:
            raise InputError(f"{where} needs both positives and negatives to calibrate on.")
        if one_sided:
            warnings.warn(
                f"{where} has only one class in the columns {listing(one_sided)}. Their "
                "calibration will come from the other columns.",
                stacklevel=1,
            )

    def _held_out(self, check_features: bool = False) -> dict[str, _HeldOut]:
        parts: dict[str, list[_HeldOut]] = {name: [] for name in self._heads}
        layers = [head.layer for head in self._heads.values()]
        first_row = 0
        for x, y, sample_weight in self._batches():
            outputs, logits = call_with_logits(self.model, x, layers)
            labels = labels_by_output(self.model, list(outputs), y)
            weights = for_each_output(self.model, list(outputs), sample_weight)
            for name, own in zip(self._heads, logits, strict=True):
                ignored = ignored_label(self._losses[name], self.ignore_class)
                batch = _read(labels[name], outputs[name], weights.get(name), ignored)
                parts[name].append(rows := _rows(own, batch))
                if check_features:
                    unscored = (rows.weights > 0) & ~np.isfinite(rows.logits)
                    unscored = by_row(unscored.reshape(batch.scores.shape))
                    require_finite_features(x, unscored, first_row, "`validation_data`")
            first_row += leaves(x)[0].shape[0]
        return {name: _joined(each) for name, each in parts.items()}

    def _is_softmax(self, name: str, rows: _HeldOut) -> bool:
        if (link := self._heads[name].link) != "linear":
            return link == "softmax"
        return rows.of_class_ids or is_categorical(self._losses[name])

    def _calibrate(self) -> list[str]:
        """Fold a calibration into each head, and return what the user should be warned of."""
        problems = []
        for name, rows in self._held_out().items():
            if not np.isfinite(rows.logits[rows.weights > 0]).all():
                problems.append("Not calibrated: the model's scores are not finite.")
                continue
            fit = _fit_softmax if self._is_softmax(name, rows) else _fit_each_label
            slopes, shifts = fit(rows)
            if (flat := slopes == 0).any():
                problems.append(
                    f"On validation data, columns {listing(np.flatnonzero(flat).tolist())} rank no "
                    "better than chance. Their probabilities will be near the base rate."
                )
                logits = rows.logits[rows.weights.any(axis=1)]
                slopes = np.where(flat, _FLATTEST_SPREAD / max(logits.std(), 1.0), slopes)
                shifts = shifts - flat * slopes * logits.mean(axis=0)
            self._folds.append(self._heads[name].fold(slopes, shifts))
        return problems

    def _undo(self) -> bool:
        """Take the last calibration out. False if something else has changed a head since."""
        undone, self._folds = [fold.undo() for fold in self._folds], []
        return all(undone)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        # Keras does not say which callbacks follow, and one may restore these weights at the end.
        self._calibrate()

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if not self._undo():
            raise InputError(
                "Another callback changed the last layer between epochs, while it held Calibrate's "
                "scaling. Train without Calibrate, and then calibrate with "
                "`model.fit(x, y, epochs=0, callbacks=[calibrate])`."
            )

    def on_train_end(self, logs: Any = None) -> None:
        self._undo()  # Weights that an earlier callback has just restored stay as they are.
        for problem in self._calibrate():
            warnings.warn(problem, stacklevel=1)
