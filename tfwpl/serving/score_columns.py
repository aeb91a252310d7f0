"""A Keras model's outputs as the columns of one served `score`."""

import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfwpl.decisions.arrays import UnknownLabels, read_arrays
from tfwpl.decisions.calibration import look_like_probabilities
from tfwpl.decisions.deciding import HeldOut
from tfwpl.errors import InputError, listing
from tfwpl.keras_outputs import is_regression

_TAKEN = ("score", "probability", "decision", "labels", "top_label")


def _read(pairs: list[tuple[Any, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    if (shape := pairs[0][1].shape)[2:] or not shape:
        raise InputError(f"To be scored, one output must be (batch, labels). This is {shape}.")
    labels, scores = map(np.concatenate, zip(*pairs, strict=True))
    return read_arrays(labels, scores.astype(np.float32))


def _served_name(output: str, taken: Sequence[str]) -> str:
    name = re.sub(r"\W", "_", output, flags=re.ASCII)
    while name in taken or not name[:1].isalpha():
        name = f"output_{name}"
    return name


class ScoreColumns:
    """The outputs that have class labels, side by side, on validation data."""

    def __init__(self, losses: dict[str, Any], batches: list[dict[str, tuple[Any, Any]]]) -> None:
        """`losses` has each output's loss, or None. A batch has labels and scores by output."""
        self._outputs, self._blocks, refusals = list(losses), {}, {}
        for name in batches[0]:
            try:
                if len(losses) > 1 and is_regression(losses[name], batches[0][name][0]):
                    raise InputError("Its loss and its labels are a regression's.")
                self._blocks[name] = _read([batch[name] for batch in batches])
            except UnknownLabels:
                raise  # This output is a classifier's, and must not lose its threshold.
            except InputError as error:
                refusals[name] = error
        if not self._blocks:
            raise next(iter(refusals.values()))
        self.notes = [
            f"The output {name!r} is served as it is, with no threshold. {error}"
            for name, error in refusals.items()
        ]

    def _names_of(self, output: str, given: Any) -> list[str]:
        count = self._blocks[output][1].shape[1]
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
        return _checked(labels, sum(scores.shape[1] for _, scores in self._blocks.values()))

    def held_out(self, labels: Any, in_order: bool) -> HeldOut:
        if len(self._blocks) > 1 and labels is not None and not isinstance(labels, Mapping):
            # A dict of outputs has no order for a list to follow, unless it lists their names.
            if sorted(labels := list(map(str, labels))) == sorted(self._blocks):
                self._blocks, labels = {name: self._blocks[name] for name in labels}, None
            elif not in_order:
                raise InputError(f"Give `labels` as a dict by output: {listing(self._blocks)}.")
        targets, scores = map(np.hstack, zip(*self._blocks.values(), strict=True))
        # One output may be logits, and the next probabilities.
        kinds = [
            [look_like_probabilities(block)] * block.shape[1] for _, block in self._blocks.values()
        ]
        one_each = targets.shape[1] > 1 and bool((targets.sum(axis=1) == 1).all())
        flags, exclusive = tuple(itertools.chain(*kinds)), one_each and len(self._blocks) == 1
        return HeldOut(self._names(labels), targets, scores, flags, False, exclusive)

    def served(self, outputs: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        """`score`, and, if there are several outputs, each under its own name."""
        blocks = [tf.cast(outputs[name], tf.float32) for name in self._blocks]
        served = {"score": tf.concat([b if b.shape.rank == 2 else b[:, None] for b in blocks], 1)}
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
