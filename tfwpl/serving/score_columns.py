"""A Keras model's outputs as the columns of one served `score`."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfwpl.decisions.arrays import UnknownLabels, read_cells, require_both_classes
from tfwpl.decisions.calibration import look_like_probabilities
from tfwpl.decisions.deciding import HeldOut
from tfwpl.errors import InputError, listing
from tfwpl.keras_outputs import ignored_label, is_regression
from tfwpl.pairwise.inputs import keras_mask

_TAKEN = ("score", "probability", "decision", "labels", "top_label")
_MOST_CELLS = 2_000_000  # Of a per-token model's scores, which are stored with it.


class OutputBatch(NamedTuple):
    labels: Any
    scores: np.ndarray
    mask: np.ndarray | None


class _Block(NamedTuple):
    """One output on all the validation data. A score is NaN where its label is not known."""

    targets: np.ndarray
    scores: np.ndarray
    sizes: np.ndarray  # For each row of the data, how many tokens or pixels it has here.
    is_per_token: bool


def token_mask(output: Any) -> Any:
    """Keras's mask of a per-token output, as booleans, if it has one."""
    mask = keras_mask(output) if len(output.shape) > 2 else None
    return mask > 0 if mask is not None and len(mask.shape) == len(output.shape) - 1 else None


def _read(batches: list[OutputBatch], ignore_class: int | None) -> _Block:
    if not batches[0].scores.shape:
        raise InputError(
            "To be scored, an output must be (batch, ..., labels). This is one number."
        )
    if is_per_token := batches[0].scores.ndim > 2:  # Its batches may differ in length.
        cells = [read_cells(y, x.astype(np.float32), ignore_class, mask) for y, x, mask in batches]
        targets, scores = map(np.concatenate, zip(*cells, strict=True))
    else:
        y, x = (np.concatenate([batch[part] for batch in batches]) for part in (0, 1))
        targets, scores = read_cells(y, x.astype(np.float32), ignore_class)
    # A class that only marks padding has no positives.
    is_used = np.asarray(targets.any(axis=0) | (not is_per_token and ignore_class is None))
    require_both_classes(targets, scores, is_used if is_used.any() else None)
    sizes = [
        np.full(len(each.scores), np.prod(each.scores.shape[1:-1], dtype=int)) for each in batches
    ]
    return _Block(targets, scores, np.concatenate(sizes), is_per_token)


def _served_name(output: str, taken: Sequence[str]) -> str:
    name = re.sub(r"\W", "_", output, flags=re.ASCII)
    while name in taken or not name[:1].isalpha():
        name = f"output_{name}"
    return name


class ScoreColumns:
    """The outputs that have class labels, side by side, on validation data."""

    def __init__(
        self,
        losses: dict[str, Any],
        batches: list[dict[str, OutputBatch]],
        ignore_class: int | None,
    ) -> None:
        """`losses` has each output's loss, or None. Its `ignore_class` is the default."""
        self._outputs, blocks, refusals = list(losses), {}, {}
        self._ignored = {name: ignored_label(loss, ignore_class) for name, loss in losses.items()}
        for name in batches[0]:
            try:
                if len(losses) > 1 and is_regression(losses[name], batches[0][name].labels):
                    raise InputError("Its loss and its labels are a regression's.")
                blocks[name] = _read([batch[name] for batch in batches], self._ignored[name])
            except UnknownLabels:
                raise  # This output is a classifier's, and must not lose its threshold.
            except InputError as error:
                refusals[name] = error
        if not blocks:
            raise next(iter(refusals.values()))
        # `score` has one shape. An answer for the whole row goes before one for each token.
        self._first = min(blocks, key=lambda name: blocks[name].is_per_token)
        shapes = {name: [batch[name].scores.shape[1:-1] for batch in batches] for name in blocks}
        self._blocks = {n: own for n, own in blocks.items() if shapes[n] == shapes[self._first]}
        for name in blocks.keys() - self._blocks.keys():
            refusals[name] = InputError(f"Its shape is not that of {self._first!r}.")
        self.notes = [
            f"The output {name!r} is served as it is, with no threshold. {error}"
            for name, error in refusals.items()
        ]

    @property
    def facts(self) -> dict[str, Any]:
        """What a card keeps, so that later labels are read as these were."""
        return {
            "outputs": {
                name: {"columns": block.scores.shape[1], "ignore_class": self._ignored[name]}
                for name, block in self._blocks.items()
            },
            "per_token": self._blocks[self._first].is_per_token,
        }

    def _names_of(self, output: str, given: Any) -> list[str]:
        count = self._blocks[output].scores.shape[1]
        if given is not None:
            return _checked(given, count)
        if count == 1:
            return [output or "positive"]
        return [f"{output}_{n}" if len(self._outputs) > 1 else str(n) for n in range(count)]

    def _names(self, labels: Any) -> list[str]:
        if labels is None or isinstance(labels, Mapping):
            given = labels or {}
            if foreign := [name for name in given if name not in self._blocks]:
                raise InputError(
                    f"`labels` names {listing(foreign)}. The scored outputs are "
                    f"{listing(self._blocks)}."
                )
            labels = [
                n for output in self._blocks for n in self._names_of(output, given.get(output))
            ]
        return _checked(labels, sum(block.scores.shape[1] for block in self._blocks.values()))

    def held_out(self, labels: Any, in_order: bool) -> HeldOut:
        if len(self._blocks) > 1 and labels is not None and not isinstance(labels, Mapping):
            # A dict of outputs has no order for a list to follow, unless it lists their names.
            if sorted(labels := list(map(str, labels))) == sorted(self._blocks):
                self._blocks, labels = {name: self._blocks[name] for name in labels}, None
            elif not in_order:
                raise InputError(f"Give `labels` as a dict by output: {listing(self._blocks)}.")
        blocks, sizes = self._blocks.values(), self._blocks[self._first].sizes
        targets, scores = (np.hstack([block[part] for block in blocks]) for part in (0, 1))
        # One output may be logits, and the next probabilities.
        kinds = [[look_like_probabilities(own.scores)] * own.scores.shape[1] for own in blocks]
        groups = np.repeat(np.arange(len(sizes)), sizes)
        flags = tuple(itertools.chain(*kinds))
        rows = HeldOut(self._names(labels), targets, scores, flags, False, groups=groups)
        known = np.flatnonzero(~np.isnan(scores).all(axis=1))
        if (most := _MOST_CELLS // scores.shape[1]) < len(known) and sizes.max() > 1:
            known = np.sort(np.random.default_rng(0).choice(known, most, replace=False))
        one_each = targets.shape[1] > 1 and bool((targets[known].sum(axis=1) == 1).all())
        return replace(rows.take(known), exclusive=one_each and len(blocks) == 1)

    def served(self, outputs: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        """`score`, any `mask` of its tokens and, of several outputs, each under its own name."""
        blocks = [tf.cast(outputs[name], tf.float32) for name in self._blocks]
        served = {"score": tf.concat([b if b.shape.rank > 1 else b[:, None] for b in blocks], -1)}
        mask = token_mask(outputs[self._first])  # AutoGraph cannot read `:=`.
        if mask is not None:
            served["mask"] = mask
        for name, value in outputs.items() if len(outputs) > 1 else ():
            value = tf.cast(value, tf.float32) if value.dtype.is_floating else value
            served[_served_name(name, [*_TAKEN, *served])] = value
        return served


def _checked(labels: Any, count: int) -> list[str]:
    names = [labels] if isinstance(labels, str) else [str(label) for label in labels]
    if len(set(names)) != len(names) or len(names) != count:
        raise InputError(
            f"`labels` must be {count} different names, one an output. Received: {names}"
        )
    return names
