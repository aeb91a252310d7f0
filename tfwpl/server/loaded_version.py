"""One version in a session of its own, as TF Serving loads it. Dropping it frees its memory."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf.json_format import MessageToDict

from tfwpl.errors import InputError
from tfwpl.server.protocol import SIGNATURE, Refusal, Spec, Tensors
from tfwpl.serving.graph_thresholds import check_decisions
from tfwpl.serving.warmup import warmup_requests
from tfwpl.store.card import read_card
from tfwpl.text.words import text_ops

_ROWS_A_CALL = 256


def _first_line(error: Exception) -> str:
    """TensorFlow puts a traceback around the line that says what happened."""
    lines = [line.strip() for line in getattr(error, "message", str(error)).splitlines()]
    failed = (line for line in lines if "assertion failed" in line)
    told = [line for line in lines if line and not line.startswith(("[[", "Graph execution"))]
    return next(failed, told[-1] if told else type(error).__name__)[:500]


class LoadedVersion:
    def __init__(self, folder: Path) -> None:
        """Raises `InputError` if any part is damaged, or if the warm-up requests fail."""
        card, self.number = read_card(folder), int(folder.name)
        check_decisions(folder, card.decisions)
        if find_spec("tensorflow_text"):
            text_ops()
        try:
            with tf.Graph().as_default() as graph:
                session = tf.compat.v1.Session(graph=graph)
                meta = tf.compat.v1.saved_model.load(session, ["serve"], str(folder))
            self._adopt(session, meta.signature_def[SIGNATURE])
            for inputs in warmup_requests(folder):
                self._call(inputs)
        except InputError:
            raise
        except Exception as error:  # Damage surfaces as almost any type.
            raise InputError(f"The model in {folder} is damaged: {_first_line(error)}") from None
        self.metadata = {
            name: MessageToDict(own, True, preserving_proto_field_name=True)
            for name, own in meta.signature_def.items()
        }
        # A user's own tokenizer may pad a text to its neighbours' length, and so change its score.
        has_strings = any(spec.dtype == object for spec in self.specs.values())
        self.rows_are_independent = bool(card.settings) or not has_strings

    def _adopt(self, session: Any, signature: Any) -> None:
        inputs, self._outputs = dict(sorted(signature.inputs.items())), sorted(signature.outputs)
        self.specs = {
            name: Spec(
                np.dtype(tf.as_dtype(own.dtype).as_numpy_dtype),
                tuple(dimension.size for dimension in own.tensor_shape.dim),
            )
            for name, own in inputs.items()
        }
        fetches = [signature.outputs[name].name for name in self._outputs]
        self._run = session.make_callable(fetches, [own.name for own in inputs.values()])

    def _call(self, inputs: Tensors) -> Tensors:
        return dict(zip(self._outputs, self._run(*map(inputs.get, self.specs)), strict=True))

    def predict(self, inputs: Tensors) -> Tensors:
        """A large request runs in parts where it may, which bounds the memory."""
        count = len(next(iter(inputs.values())))
        try:
            if count <= _ROWS_A_CALL or not self.rows_are_independent:
                return self._call(inputs)
            parts = [
                self._call(
                    {name: own[start : start + _ROWS_A_CALL] for name, own in inputs.items()}
                )
                for start in range(0, count, _ROWS_A_CALL)
            ]
        except tf.errors.InvalidArgumentError as error:
            raise Refusal(_first_line(error)) from None
        return {name: np.concatenate([part[name] for part in parts]) for name in self._outputs}
