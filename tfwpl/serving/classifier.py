"""Using an exported model from Python."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tfwpl.console import verbosity
from tfwpl.errors import InputError, check_flag
from tfwpl.files import StrPath
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.unlabelled import read_rows
from tfwpl.reports.answers import answer_columns, check_top
from tfwpl.reports.column_drift import column_medians
from tfwpl.reports.reasons import explained
from tfwpl.rows import Rows
from tfwpl.rows.inputs import feed_for
from tfwpl.store.card import read_card
from tfwpl.store.quotes import REPORT, quoting_report
from tfwpl.store.record import read_record
from tfwpl.store.versions import find_version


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
        self.card = self.typed_card.as_json()
        self.labels: list[str] = self.card["labels"]

    @property
    def report(self) -> Path:
        """The HTML report that quotes mistakes, if it exists, or else the one without quotes."""
        quoting = quoting_report(self.path)
        return quoting if quoting.is_file() else self.path / REPORT

    @cached_property
    def signature(self) -> Any:
        """The SavedModel, loaded at first use so that bad input is refused without TensorFlow."""
        from tfwpl.serving.signature import Signature

        return Signature(self._folder, self.typed_card)

    def warm_up(self) -> None:
        """Replay the version's warm-up requests, as TF Serving does before it serves one."""
        self.signature.warm_up()

    def predict(self, texts: Iterable[str] | Any, **reading: Any) -> dict[str, np.ndarray]:
        """The served outputs for texts or a DataFrame, or for an exported Keras model's arrays.

        "score", "probability", "decision" and "labels" are `(rows, labels)`. A model of exclusive
        classes also has "top_label", `(rows,)`. A model of several outputs also has each of them.
        A DataFrame has the columns that the model learnt from, in any order. `text_column` names
        another for the text.
        """
        if self.typed_card.kind != "text":
            feed = self.signature.array_feed(texts)
        else:
            feed = feed_for(self.typed_card.inputs, self._rows(texts, reading))
        outputs = self.signature.answers(feed)
        shape = len(outputs["score"]), len(self.labels)
        outputs["labels"] = np.broadcast_to(np.array(self.labels), shape)
        return outputs

    def predict_frame(
        self, texts: Any, *, top: int | None = None, explain: bool = False, **reading: Any
    ) -> pd.DataFrame:
        """The columns that `tfwpl predict` adds, with the index of a Series or a DataFrame.

        With `explain`, `LABEL_why` has the phrases or columns behind each flag.
        """
        check_top(top)
        check_flag("explain", explain)
        inputs = load_text_model(self)._rows(texts, reading) if explain else texts
        if (reply := self.predict(inputs, **reading))["score"].ndim > 2:
            raise InputError("A per-token model has no answer for a whole row. Use `predict`.")
        if explain:
            reply["why"] = self.reasons(inputs, reply["decision"])
        columns = answer_columns(reply, self.labels, top)
        return pd.DataFrame(columns, texts.index if hasattr(texts, "iloc") else None)

    def reasons(self, rows: Rows, wanted: np.ndarray) -> np.ndarray:
        """For tfwpl's own use: what raised each `wanted` cell's score, `(rows, labels)`."""
        return explained(lambda some: self.predict(some)["score"], rows, wanted, self._medians)

    @cached_property
    def _medians(self) -> dict[str, float]:
        features = self.typed_card.job.features
        record = read_record(self.path, self.typed_card) if features else None
        return column_medians(record.columns, features) if record and record.columns else {}

    def _rows(self, texts: Any, reading: Mapping[str, Any]) -> Rows:
        if isinstance(texts, Rows):
            return texts
        with verbosity(False):
            return read_rows(texts, reading_options_for(self, {**reading, "texts_only": True}))[0]

    def __repr__(self) -> str:
        return f"Classifier({str(self.path)!r})"


def load(path: StrPath) -> Classifier:
    """Open a version folder, or a base path's highest version. No stored Python is run."""
    classifier = Classifier(path)
    classifier.signature  # noqa: B018  Fail here if it is damaged, not at the first prediction.
    return classifier


def as_classifier(model: StrPath | Classifier) -> Classifier:
    return model if isinstance(model, Classifier) else Classifier(model)


def load_text_model(model: StrPath | Classifier) -> Classifier:
    classifier = as_classifier(model)
    if classifier.card["kind"] != "text":
        raise InputError(f"{classifier.path} is not a text model. Use tfwpl.load(...).predict(x).")
    return classifier


def reading_options_for(classifier: Classifier, reading: Mapping[str, Any]) -> ReadingOptions:
    """Options that read a file as the training file was read, unless `reading` says otherwise."""
    labels = classifier.card["data"].get("labels", classifier.labels)
    return ReadingOptions(**reading).like(classifier.typed_card.source_columns, labels)
