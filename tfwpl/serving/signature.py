"""Loading a version's SavedModel, and calling its serving signature."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfwpl.arrays import to_numpy
from tfwpl.devices import true_float32
from tfwpl.errors import InputError, listing
from tfwpl.serving.graph_thresholds import check_decisions
from tfwpl.serving.warmup import replay_warmup
from tfwpl.store.card import Card
from tfwpl.text.words import as_tensor, text_ops

_ROWS_A_CALL = 256


@true_float32()
def served_answers(serve: Any, feed: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Call a signature a few rows at a time, and return every output but "labels"."""
    count = max(1, *map(len, feed.values()))
    # A model that makes its own tokens pads each call to another length.
    has_texts = any(spec.dtype == tf.string for spec in serve.inputs)
    step = count if has_texts and serve.structured_outputs["score"].shape.rank > 2 else _ROWS_A_CALL

    def call(start: int) -> dict[str, np.ndarray]:
        parts = {name: rows[start : start + step] for name, rows in feed.items()}
        inputs = {
            n: (as_tensor if isinstance(v, list) else tf.constant)(v) for n, v in parts.items()
        }
        reply = serve(*inputs.values()) if len(inputs) == 1 else serve(**inputs)
        return {name: value.numpy() for name, value in reply.items() if name != "labels"}

    replies = list(map(call, range(0, count, step)))
    names = dict.fromkeys(["score", "probability", "decision", *sorted(replies[0])])
    outputs = {name: np.concatenate([reply[name] for reply in replies]) for name in names}
    if "top_label" in outputs:
        labels = outputs["top_label"]
        outputs["top_label"] = np.array([x.decode() for x in labels.flat], str).reshape(
            labels.shape
        )
    return outputs


class Signature:
    """A version folder's serving signature, checked against the folder's card."""

    def __init__(self, folder: Path, card: Card) -> None:
        check_decisions(folder, card.decisions)
        needs_text_ops = card.settings and not card.source_columns.is_table
        if needs_text_ops or find_spec("tensorflow_text"):
            text_ops()
        try:
            self._folder, self._saved_model = folder, tf.saved_model.load(str(folder))
        except Exception as error:  # Damage surfaces as almost any type.
            cause = (str(error).strip() or type(error).__name__).splitlines()[0]
            raise InputError(f"The model in {folder} is damaged: {cause}") from error
        self._serve = self._saved_model.signatures["serving_default"]

    def warm_up(self) -> None:
        replay_warmup(self._folder, self._serve)

    def answers(self, feed: Mapping[str, Any]) -> dict[str, np.ndarray]:
        return served_answers(self._serve, feed)

    def array_feed(self, inputs: Any) -> dict[str, np.ndarray]:
        """A user's array, or dict of arrays, checked against the inputs."""
        specs = self._serve.structured_input_signature[1]
        if not isinstance(inputs, Mapping) and len(specs) == 1:
            inputs = dict.fromkeys(specs, inputs)
        if not isinstance(inputs, Mapping) or set(inputs) != set(specs):
            raise InputError(f"This model takes a dict of the arrays {listing(specs)}.")
        feed = {
            name: np.asarray(to_numpy(inputs[name]), spec.dtype.as_numpy_dtype)
            for name, spec in specs.items()
        }
        for name, array in feed.items():
            if array.ndim == 1 and specs[name].shape[1:] == [1]:
                feed[name] = array = array[:, None]
            if not specs[name].shape.is_compatible_with(array.shape):
                raise InputError(
                    f"{name!r} must have the shape {specs[name].shape}, not {array.shape}."
                )
        return feed
