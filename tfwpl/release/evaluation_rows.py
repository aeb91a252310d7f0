"""Reading labelled rows to evaluate a stored model on, and marking those that it has learnt."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tfwpl.console import note
from tfwpl.data.sources import read_source
from tfwpl.errors import InputError
from tfwpl.files import StrPath
from tfwpl.readers.corpus import Corpus, aligned, foreign_labels
from tfwpl.readers.labels.spelling import truth
from tfwpl.readers.options import ReadingOptions
from tfwpl.release.learnt_rows import LearntRows
from tfwpl.rows import Rows
from tfwpl.serving.classifier import Classifier


class EvaluationRows(NamedTuple):
    corpus: Corpus
    rows: Rows  # With a column for each of the model's labels.
    learnt: np.ndarray  # Whether the model learnt each, a near copy of it, or its group.

    def take(self, rows: np.ndarray) -> "EvaluationRows":
        return EvaluationRows(self.corpus, self.rows.take(rows), self.learnt[rows])

    @property
    def unseen(self) -> Rows:
        return self.rows.take(np.flatnonzero(~self.learnt))

    def without_picks(self) -> "EvaluationRows":
        """Leave out the rows that tfwpl chose for labelling. Those that are learnt stay counted."""
        if not (picked := self.rows.picked & ~self.learnt).any():
            return self
        if self.rows.picked.all():
            raise InputError(
                f"tfwpl chose every row of {self.corpus.name}, so they are unlike those in "
                "service. Give a random sample."
            )
        note(f"Left out {picked.sum():,} row(s) that tfwpl chose, and did not draw at random.")
        return self.take(np.flatnonzero(~picked))


def learnt_by(classifier: Classifier, corpus: Corpus, rows: Rows) -> np.ndarray:
    """For each row, whether the model learnt it, a near copy of it, or its group."""
    job = classifier.typed_card.job
    if job.has_groups and rows.groups is None and not (job.time and rows.times is not None):
        note(
            f"Warning: {classifier.path} was trained with groups, and {corpus.name} has none. If "
            "some of its rows are in those groups, the figures are too good. Give --group-column."
        )
    if learnt := LearntRows.of(classifier.path, corpus):
        return learnt.covers(rows)
    note(
        f"Warning: {classifier.path} does not record which rows it learnt from. If some are in "
        f"{corpus.name}, its figures are too good."
    )
    return np.zeros(len(rows), bool)


def read_evaluation_rows(
    model: Classifier,
    source: Any,
    data_dir: StrPath | None,
    reading: Mapping[str, Any],
    group_if_any: str | None = None,
) -> EvaluationRows:
    """A named corpus's test texts, or all the rows of a file.

    `group_if_any` names a group column, which the file need not have, in place of the model's.
    """
    if reading.get("weight_column") is not None:
        raise InputError("Weights are for training. Every row counts once in a model's figures.")
    card = model.typed_card
    columns = card.source_columns
    if group_if_any:
        columns = replace(columns, group_column=group_if_any)
    known = card.data.get("labels", model.labels)
    corpus = read_source(source, ReadingOptions(**reading).like(columns, known), data_dir)
    if len(known) == 1 and None not in map(truth, corpus.labels) and truth(known[0]) is None:
        # An exported model's one output was given 0/1 labels, whatever its name.
        corpus = replace(corpus, labels=[known[0] if truth(n) else n for n in corpus.labels])
        known = [*known, *corpus.labels]
    for message in (*corpus.notes, *foreign_labels(corpus, known)):
        note(message)
    rows = aligned(corpus, corpus.test or corpus.train, model.labels).identified()
    return EvaluationRows(corpus, rows, learnt_by(model, corpus, rows))
