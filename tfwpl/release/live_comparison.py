"""Setting a new model against the live one, on rows that neither has learnt."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from tfwpl.data.corpus import Corpus
from tfwpl.decisions.chance import against_chance
from tfwpl.decisions.deciding import HeldOut
from tfwpl.decisions.figures import has_both_classes
from tfwpl.decisions.paired_comparison import paired_comparison, shared_labels
from tfwpl.errors import InputError
from tfwpl.release.learnt_rows import LearntRows, intact_record
from tfwpl.rows import Rows
from tfwpl.rows.fingerprints import places_among
from tfwpl.serving.classifier import load_text_model
from tfwpl.store.card import read_card
from tfwpl.store.record import Folded

_ROUNDING, _TURNED_AUC = 1e-6, 0.7
_VERDICTS = {"better": "better", "worse": "worse", "same": "the same, within noise"}


def _fill(scores: np.ndarray, keys: np.ndarray, stored: Folded) -> None:
    places = places_among(keys, stored.keys)
    scores[places >= 0] = stored.scores[places[places >= 0]]


@dataclass(frozen=True)
class LiveScores:
    """The live version's scores on some rows, with NaN for those that it cannot be judged on."""

    path: Path
    labels: list[str]
    scores: np.ndarray
    earlier: np.ndarray | None = None  # Like `scores`: the labels that it knew the rows by.

    @classmethod
    def on_texts(cls, live: Path, corpus: Corpus, rows: Rows, rows_are_new: bool = False) -> Self:
        """For a text that it learnt, the score that it stored while holding it out stands in."""
        model, learnt = load_text_model(live), LearntRows.of(live, corpus)
        if model.typed_card.reads_other_columns(corpus.columns):
            raise InputError(f"{live} reads other text columns. `tfwpl diff` can compare the two.")
        if learnt:
            unseen = np.flatnonzero(~learnt.covers(rows))
        elif corpus.test or rows_are_new:
            unseen = np.arange(len(rows))
        elif corpus.earlier:  # Its own record is lost, but test texts stay test texts.
            unseen = np.flatnonzero(np.isin(rows.keys, corpus.earlier.held_out))
        else:
            raise InputError(
                f"{live} does not record which rows it learnt from. Give --test a file that it "
                "has not seen."
            )
        scores = np.full((len(rows), len(model.labels)), np.nan, np.float32)
        scores[unseen] = model.predict(rows.take(unseen))["score"]
        same_split = learnt and (rows.groups is None or learnt.has_these_groups)
        if same_split and learnt and learnt.record and learnt.record.folded:
            _fill(scores, rows.keys, learnt.record.folded)
        earlier = np.full_like(scores, np.nan)
        if learnt and learnt.record and (stored := learnt.record.labelled):
            places = places_among(rows.keys, stored.keys)
            earlier[places >= 0] = stored.flags(len(model.labels))[places[places >= 0]].toarray()
        return cls(live, model.labels, scores, earlier)

    @classmethod
    def on_stored(cls, live: Path, keys: np.ndarray | None) -> Self:
        """Where only the rows' keys are at hand."""
        card = read_card(live)
        if keys is None or not (record := intact_record(live, card)):
            raise InputError("They have no stored scores for the same texts. Give --data some.")
        scores = np.full((len(keys), len(card.job.labels)), np.nan, np.float32)
        if record.folded:
            _fill(scores, keys, record.folded)
        if rows := record.judged_rows:
            order = np.argsort(rows.keys)
            _fill(scores, keys, Folded(rows.keys[order], record.judged.scores[order]))
        return cls(live, card.job.labels, scores)

    def common_ground(
        self, labels: Sequence[str], targets: np.ndarray
    ) -> tuple[np.ndarray, list[int], list[int]]:
        """The rows to compare on, and the shared labels' columns here and in `targets`."""
        shared, other, own = shared_labels(labels, self.labels)
        rows = np.flatnonzero(~np.isnan(self.scores[:, 0]))
        if not shared:
            raise InputError("They share no label.")
        if not has_both_classes(targets[rows][:, other]).any():
            raise InputError(
                "Too few of the test rows are new to both. Give --test a file of other rows."
            )
        return rows, own, other

    def compare(self, new: HeldOut) -> dict[str, Any]:
        """`new` has the other model's scores on the same rows."""
        rows, own, other = self.common_ground(new.labels, new.targets)
        new, labels = new.take(rows), [new.labels[column] for column in other]
        groups = np.arange(len(rows)) if new.groups is None else new.groups
        both = self.scores[rows][:, own], new.scores[:, other]
        numbers = np.unique(groups, return_inverse=True)[1]
        found = paired_comparison(labels, new.targets[:, other], *both, numbers)
        macro, (low, high) = found["macro"], found["macro"]["interval"]
        summary = (
            f"Against the live version {self.path.name}, on {len(rows):,} held-out rows: AP "
            f"{macro['b']:.3f} against {macro['a']:.3f}, a change of {macro['difference']:+.3f} "
            f"({low:+.3f} to {high:+.3f}). That is {_VERDICTS[found['verdict']]}."
        )
        ahead = macro["difference"] > _ROUNDING
        return {**found, "version": int(self.path.name), "ahead": ahead, "summary": summary}

    def leads_by_earlier_labels(self, new: HeldOut) -> bool:
        """Labels that were corrected as a model suggested favour the models that are like it."""
        if self.earlier is None:
            return True
        _, own, other = self.common_ground(new.labels, new.targets)
        targets, earlier = new.targets.copy(), self.earlier[:, own]
        targets[:, other] = np.where(np.isnan(earlier), targets[:, other], earlier == 1)
        if (targets == new.targets).all() or not has_both_classes(targets).any():
            return True
        return bool(self.compare(replace(new, targets=targets))["verdict"] == "worse")

    def is_contradicted_by(self, new: HeldOut) -> bool:
        """Drift takes a model towards chance. Only turned labels take it far beyond."""
        rows, own, other = self.common_ground(new.labels, new.targets)
        new = new.take(rows)
        found = against_chance(new.targets[:, other], -self.scores[rows][:, own], new.groups)
        return found.is_better and found.auc > _TURNED_AUC
