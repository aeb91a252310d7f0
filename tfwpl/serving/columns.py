"""A Keras model's outputs as the columns of one served `score`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfwpl.errors import InputError, listing
from tfwpl.metrics.arrays import read_arrays
from tfwpl.metrics.calibration import Calibration, calibrate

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

    def __init__(self, outputs: list[str], batches: list[dict[str, tuple[Any, Any]]]) -> None:
        self._outputs, self._blocks, refusals = outputs, {}, {}
        for name in batches[0]:
            try:
                self._blocks[name] = _read([batch[name] for batch in batches])
            except InputError as error:
                refusals[name] = error
        if not self._blocks:
            raise next(iter(refusals.values()))
        self.notes = [
            f"The output {name!r} is served as it is, with no threshold. {error}"
            for name, error in refusals.items()
        ]
        self.targets, self.scores = map(np.hstack, zip(*self._blocks.values(), strict=True))
        one_each = self.targets.shape[1] > 1 and (self.targets.sum(axis=1) == 1).all()
        self.exclusive = len(self._blocks) == 1 and bool(one_each)

    def _names_of(self, output: str, given: Any) -> list[str]:
        count = self._blocks[output][1].shape[1]
        if given is not None:
            return _checked(given, count)
        if count == 1:
            return [output or "positive"]
        return [f"{output}_{n}" if len(self._outputs) > 1 else str(n) for n in range(count)]

    def names(self, labels: Any) -> list[str]:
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
        return _checked(labels, self.scores.shape[1])

    def calibration(self) -> Calibration:
        """Fitted by output, since one may be logits and the next probabilities."""
        parts = [calibrate(*block) for block in self._blocks.values()]
        flags = tuple(bool(part.of_probabilities) for part in parts for _ in part.slope)
        return Calibration(
            tuple(slope for part in parts for slope in part.slope),
            tuple(intercept for part in parts for intercept in part.intercept),
            flags if len(set(flags)) > 1 else flags[0],
        )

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
