"""Using an exported model from Python."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from tfwpl.arrays import to_numpy
from tfwpl.console import verbosity
from tfwpl.devices import true_float32
from tfwpl.errors import InputError, listing
from tfwpl.files import StrPath
from tfwpl.readers.in_memory import as_texts, is_frame
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.unlabelled import read_rows
from tfwpl.reports.answers import answer_columns, check_top
from tfwpl.serving.graph_thresholds import check_decisions
from tfwpl.serving.warmup import replay_warmup
from tfwpl.store.card import read_card
from tfwpl.store.quotes import REPORT, quoting_report
from tfwpl.store.versions import find_version
from tfwpl.text.words import as_tensor, text_ops

_ROWS_A_CALL = 256


@true_float32()
def served_answers(serve: Any, feed: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """A signature's outputs but "labels", a few rows at a time. Texts come as a list."""

    def call(start: int) -> dict[str, np.ndarray]:
        parts = {name: rows[start : start + _ROWS_A_CALL] for name, rows in feed.items()}
        inputs = {
            n: (as_tensor if isinstance(v, list) else tf.constant)(v) for n, v in parts.items()
        }
        reply = serve(*inputs.values()) if len(inputs) == 1 else serve(**inputs)
        return {name: value.numpy() for name, value in reply.items() if name != "labels"}

    replies = list(map(call, range(0, max(1, *map(len, feed.values())), _ROWS_A_CALL)))
    names = dict.fromkeys(["score", "probability", "decision", *sorted(replies[0])])
    outputs = {name: np.concatenate([reply[name] for reply in replies]) for name in names}
    if "top_label" in outputs:
        outputs["top_label"] = np.array([label.decode() for label in outputs["top_label"]], str)
    return outputs


class Classifier:
    """A version folder. It runs the SavedModel, so it answers exactly as TF Serving would.

    Attributes:
        path: The version folder.
        card: Its card.json, with the settings and the metrics.
        labels: The outputs' names, in order.
    """

    def __init__(self, path: StrPath) -> None:
        self.path = find_version(Path(path))
        self._folder = self.path.absolute()  # It loads at first use, perhaps after a chdir.
        self.typed_card = read_card(self.path)  # For tfwpl's own use.
        check_decisions(self.path, self.typed_card.decisions)
        self.card = self.typed_card.as_json()
        self.labels: list[str] = self.card["labels"]

    @property
    def report(self) -> Path:
        """The HTML report that quotes its mistakes, if that is at hand, or else its own."""
        quoting = quoting_report(self.path)
        return quoting if quoting.is_file() else self.path / REPORT

    @cached_property
    def _saved_model(self) -> Any:
        if self.card.get("settings") or find_spec("tensorflow_text"):  # Ours always need it.
            text_ops()
        try:
            return tf.saved_model.load(str(self._folder))
        except Exception as error:  # Damage surfaces as almost any type.
            cause = (str(error).strip() or type(error).__name__).splitlines()[0]
            raise InputError(f"The model in {self.path} is damaged: {cause}") from error

    def warm_up(self) -> None:
        """Replay the version's warm-up requests, as TF Serving does before it serves one."""
        replay_warmup(self._folder, self._saved_model.signatures["serving_default"])

    def _feed(self, inputs: Any, specs: Mapping[str, tf.TensorSpec]) -> dict[str, Any]:
        if self.card["kind"] == "text":
            return {"text": as_texts(inputs)}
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

    def predict(self, texts: Iterable[str] | Any, **reading: Any) -> dict[str, np.ndarray]:
        """The served outputs for texts or a DataFrame of them, or for a non-text model's arrays.

        "score", "probability", "decision" and "labels" are `(rows, labels)`. A model of exclusive
        classes also has "top_label", `(rows,)`. A model of several outputs also has each of them.
        A DataFrame's text is in the training data's columns, or in `text_column`.
        """
        serve, layout = (
            self._saved_model.signatures["serving_default"],
            reading_options_for(self, reading),
        )
        if self.card["kind"] == "text" and is_frame(texts):
            with verbosity(False):
                texts = read_rows(texts, layout)[0].texts
        outputs = served_answers(serve, self._feed(texts, serve.structured_input_signature[1]))
        outputs["labels"] = np.broadcast_to(np.array(self.labels), outputs["score"].shape)
        return outputs

    def predict_frame(self, texts: Any, *, top: int | None = None, **reading: Any) -> pd.DataFrame:
        """The columns that `tfwpl predict` adds, with the index of a Series or a DataFrame."""
        check_top(top)
        columns = answer_columns(self.predict(texts, **reading), self.labels, top)
        return pd.DataFrame(columns, texts.index if hasattr(texts, "iloc") else None)

    def __repr__(self) -> str:
        return f"Classifier({str(self.path)!r})"


def load(path: StrPath) -> Classifier:
    """Open a version folder, or a base path's highest version. No stored Python is run."""
    classifier = Classifier(path)
    classifier._saved_model  # noqa: B018  Fail here if it is damaged, not at the first prediction.
    return classifier


def load_text_model(model: StrPath | Classifier) -> Classifier:
    classifier = model if isinstance(model, Classifier) else load(model)
    if classifier.card["kind"] != "text":
        raise InputError(f"{classifier.path} is not a text model. Use tfwpl.load(...).predict(x).")
    return classifier


def reading_options_for(classifier: Classifier, reading: Mapping[str, Any]) -> ReadingOptions:
    """For reading a file as the model's training file was read, the user's options apart."""
    data = classifier.card["data"]
    return ReadingOptions(**reading).like(
        classifier.typed_card.source_columns, data.get("labels", classifier.labels)
    )
