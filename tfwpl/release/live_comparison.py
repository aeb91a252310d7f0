"""Comparing a new model with the live one, on rows that neither has learnt."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from tfwpl.decisions.chance import against_chance
from tfwpl.decisions.deciding import HeldOut
from tfwpl.decisions.figures import has_both_classes, macro_average_precision
from tfwpl.decisions.paired_comparison import paired_comparison, shared_labels
from tfwpl.errors import InputError
from tfwpl.readers.corpus import Corpus
from tfwpl.release.learnt_rows import LearntRows, intact_record
from tfwpl.rows import Rows
from tfwpl.rows.fingerprints import places_among
from tfwpl.serving.classifier import load_text_model
from tfwpl.store.card import read_card
from tfwpl.store.record import Folded

_ROUNDING, _INVERTED_AUC, _ENOUGH_POSITIVES = 1e-6, 0.7, 10
_VERDICTS = {"better": "better", "worse": "worse", "same": "the same, within noise"}


def _fill(scores: np.ndarray, keys: np.ndarray, stored: Folded) -> None:
    places = places_among(keys, stored.keys)
    wanted = (places >= 0) & np.isnan(scores[:, 0])
    scores[wanted] = stored.scores[places[wanted]]


def _only(scores: np.ndarray, kept: np.ndarray, rows: Rows) -> np.ndarray:
    """The scores of only the `kept` rows, unless those have too few positives to go by."""
    positives = rows.targets[kept & ~np.isnan(scores[:, 0])].any(axis=1).sum()
    return np.where(kept[:, None], scores, np.nan) if positives >= _ENOUGH_POSITIVES else scores


def _like_for_like(scores: np.ndarray, rows: Rows, learnt: LearntRows) -> np.ndarray:
    """Leave out the rows on which a model that is tested forwards is at a disadvantage.

    A version that was split at random learnt the contemporaries of its held-out rows. One that was
    split by time has learnt later rows than the tested fit, unless all the test rows are newer.
    """
    if learnt.card.job.time:
        return _only(scores, ~learnt.precedes(rows), rows)
    return _only(scores, ~np.isin(rows.keys, np.concatenate(learnt.roles)), rows)


@dataclass(frozen=True)
class LiveScores:
    """The live version's scores on some rows, with NaN where it has no held-out score."""

    path: Path
    labels: list[str]
    scores: np.ndarray
    earlier: np.ndarray | None = None  # The rows' labels in its own source, or NaN.
    newer: np.ndarray | None = None  # Its scores on only the rows from after its time.
    # Its own held-out AP, if the rows may be learnt ones whose features have changed since.
    reported: float | None = None

    @classmethod
    def on_texts(cls, live: Path, corpus: Corpus, rows: Rows, rows_are_new: bool = False) -> Self:
        """Score the rows. One that it learnt gets its stored held-out score, if it has one."""
        model, learnt = load_text_model(live), LearntRows.of(live, corpus)
        if model.typed_card.reads_other_columns(corpus.columns):
            raise InputError(f"{live} reads other columns. `tfwpl diff` can compare the two.")
        by_time = model.typed_card.job.time is not None
        is_forward = rows.times is not None and corpus.test is None and not rows_are_new
        is_newer = learnt.precedes(rows) if learnt else np.zeros(len(rows), bool)
        if learnt and is_forward and learnt.has_these_times:
            unseen = np.flatnonzero(is_newer)
        elif learnt:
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
        newer = np.where(is_newer[:, None], scores, np.nan) if is_newer.any() else None
        same_split = learnt and (rows.groups is None or learnt.has_these_groups or by_time)
        if same_split and learnt and learnt.record and learnt.record.folded:
            _fill(scores, rows.keys, learnt.record.folded)
        if learnt and is_forward:
            scores = _like_for_like(scores, rows, learnt)
        earlier = np.full_like(scores, np.nan)
        if learnt and learnt.record and (stored := learnt.record.labelled):
            places = np.where(is_newer, -1, places_among(rows.keys, stored.keys))
            earlier[places >= 0] = stored.flags(len(model.labels))[places[places >= 0]].toarray()
        reported = None
        if learnt and rows.feature_arrays and not (by_time or corpus.test or rows_are_new):
            is_unfamiliar = np.isin(learnt.roles.learnt, corpus.train.keys).mean() < 0.5
            if is_unfamiliar and learnt.record:
                reported = macro_average_precision(*learnt.record.reported)
        return cls(live, model.labels, scores, earlier, newer, reported)

    @classmethod
    def on_stored(cls, live: Path, keys: np.ndarray | None) -> Self:
        """Look the scores up in the live version's record, when the texts are not at hand."""
        card = read_card(live)
        if keys is None or not len(keys) or not (record := intact_record(live, card)):
            raise InputError("They have no stored scores for the same texts. Give --data some.")
        scores = np.full((len(keys), len(card.job.labels)), np.nan, np.float32)
        if rows := record.reported_rows:
            order = np.argsort(rows.keys)
            _fill(scores, keys, Folded(rows.keys[order], record.reported.scores[order]))
        if record.folded:
            _fill(scores, keys, record.folded)
        return cls(live, card.job.labels, scores)

    def comparable_part(
        self, labels: Sequence[str], targets: np.ndarray
    ) -> tuple[np.ndarray, list[int], list[int]]:
        """The rows to compare on, and the shared labels' columns here and in `targets`."""
        shared, columns, live_columns = shared_labels(labels, self.labels)
        rows = np.flatnonzero(~np.isnan(self.scores).all(axis=1))
        if not shared:
            raise InputError("They share no label.")
        if not has_both_classes(targets[rows][:, columns]).any():
            raise InputError(
                "Too few of the test rows are new to both. Give --test a file of other rows."
            )
        return rows, live_columns, columns

    def compare(self, new: HeldOut) -> dict[str, Any]:
        """The paired comparison with `new`, the new model's scores on the same rows."""
        rows, live_columns, columns = self.comparable_part(new.labels, new.targets)
        new, labels = new.take(rows), [new.labels[column] for column in columns]
        groups = np.arange(len(rows)) if new.groups is None else new.groups
        both = self.scores[rows][:, live_columns], new.scores[:, columns]
        numbers = np.unique(groups, return_inverse=True)[1]
        found = paired_comparison(labels, new.targets[:, columns], *both, numbers)
        macro, (low, high) = found["macro"], found["macro"]["interval"]
        summary = (
            f"Against the live version {self.path.name}, on {len(rows):,} held-out rows: AP "
            f"{macro['b']:.3f} against {macro['a']:.3f}, a change of {macro['difference']:+.3f} "
            f"({low:+.3f} to {high:+.3f}). That is {_VERDICTS[found['verdict']]}."
        )
        ahead = macro["difference"] > _ROUNDING
        return {**found, "version": int(self.path.name), "ahead": ahead, "summary": summary}

    def leads_by_earlier_labels(self, new: HeldOut) -> bool:
        """Whether it still leads by its own labels, since corrections may favour the new model."""
        if self.earlier is None:
            return True
        _, live_columns, columns = self.comparable_part(new.labels, new.targets)
        targets, earlier = new.targets.copy(), self.earlier[:, live_columns]
        targets[:, columns] = np.where(np.isnan(earlier), targets[:, columns], earlier == 1)
        if (targets == new.targets).all() or not has_both_classes(targets).any():
            return True
        return bool(self.compare(replace(new, targets=targets))["verdict"] == "worse")

    def may_lead_by_memory(self, comparison: dict[str, Any]) -> bool:
        """Whether the new model is, within noise, as good as this one was on unseen rows."""
        low, high = comparison["macro"]["interval"]
        return bool(self.reported and comparison["macro"]["b"] + (high - low) / 2 >= self.reported)

    def is_contradicted_by(self, new: HeldOut) -> bool:
        """Whether it ranks far below chance, which inverted labels cause and drift does not."""
        if self.newer is not None:
            with contextlib.suppress(InputError):  # They may be too few.
                if replace(self, scores=self.newer, newer=None).is_contradicted_by(new):
                    return True
        rows, live_columns, columns = self.comparable_part(new.labels, new.targets)
        new = new.take(rows)
        found = against_chance(
            new.targets[:, columns], -self.scores[rows][:, live_columns], new.groups
        )
        return found.is_better and found.auc > _INVERTED_AUC
