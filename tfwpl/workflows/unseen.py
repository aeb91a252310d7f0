"""Labelled rows for judging stored models, and which of them those models learnt."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfwpl.console import note
from tfwpl.data.corpus import Corpus, Examples, aligned, foreign_labels
from tfwpl.data.sources import read_source
from tfwpl.errors import InputError
from tfwpl.files import StrPath
from tfwpl.serving.classifier import Classifier, layout_for
from tfwpl.serving.memory import roles_of


class Judged(NamedTuple):
    corpus: Corpus
    examples: Examples  # With a column for each of the first model's labels.
    learnt: np.ndarray  # Whether any of the models learnt from each.

    @property
    def unseen(self) -> Examples:
        return self.examples.take(np.flatnonzero(~self.learnt))


def learnt_by(classifier: Classifier, corpus: Corpus, keys: np.ndarray) -> np.ndarray:
    if roles := roles_of(classifier.path, corpus):
        return np.isin(keys, roles.learnt)
    note(
        f"Warning: {classifier.path} does not record which rows it learnt from. If some are in "
        f"{corpus.name}, its figures are too good."
    )
    return np.zeros(len(keys), bool)


def read_judged(
    classifiers: Sequence[Classifier],
    source: Any,
    data_dir: StrPath | None,
    reading: Mapping[str, Any],
) -> Judged:
    """A named corpus's test texts, or all the rows of a file."""
    if reading.get("weight_column") is not None:
        raise InputError("Weights are for training. Every row counts once in a model's figures.")
    first = classifiers[0]
    corpus = read_source(source, layout_for(first, reading), data_dir)
    known = first.card["data"].get("labels", first.labels)
    for message in (*corpus.notes, *foreign_labels(corpus, known)):
        note(message)
    examples = aligned(corpus, corpus.test or corpus.train, first.labels)
    learnt = [learnt_by(each, corpus, examples.keys) for each in classifiers]
    return Judged(corpus, examples, np.any(learnt, axis=0))
