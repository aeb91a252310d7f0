"""Publishing: the one place that writes a version, and that builds its card and its report."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from tfwpl.decisions.deciding import Decisions, HeldOut, cross_fitted_flags
from tfwpl.decisions.figures import summarise
from tfwpl.release.describing import card_of, record_of
from tfwpl.reports.page import Page
from tfwpl.reports.periods import figures_by_period
from tfwpl.reports.worst_mistakes import worst_mistakes
from tfwpl.store.card import Card, write_card
from tfwpl.store.copies import copy_files
from tfwpl.store.job import Recipe
from tfwpl.store.quotes import REPORT, Mistake, write_quotes, writing_quotes
from tfwpl.store.record import Record, write_record
from tfwpl.store.versions import add_version
from tfwpl.training.fitted import Fitted

if TYPE_CHECKING:  # It loads TensorFlow.
    from tfwpl.models.graph import Graph

GraphWriter = Callable[[Path], None]


def validation_of(card: Card, record: Record) -> HeldOut:
    """The stored scores on which the thresholds are chosen."""
    decisions, rows = card.decisions, record.validation_rows
    kinds = np.broadcast_to(decisions.calibration.of_probabilities, len(decisions.labels)).tolist()
    groups = rows.groups if rows else None
    return HeldOut(
        decisions.labels, *record.validation, tuple(kinds), bool(card.settings), groups=groups
    )


def reported_flags(card: Card, record: Record) -> np.ndarray:
    """The decisions on `record.reported` from which the card's figures are computed."""
    if "test" in card.cross_validated:
        return cross_fitted_flags(validation_of(card, record), card.decisions)
    return record.reported.scores >= np.array(
        card.decisions.thresholds, record.reported.scores.dtype
    )


@dataclass(frozen=True)
class Release:
    """Everything that a version folder holds, except the graph."""

    card: Card
    record: Record
    mistakes: list[list[Mistake]] = field(default_factory=list)  # For each label, or empty.

    @classmethod
    def of(cls, card: Card, record: Record, mistakes: list[list[Mistake]]) -> Self:
        """Make a release, and compute the card's metrics at its thresholds."""
        labels, thresholds = card.decisions.labels, card.decisions.thresholds
        metrics = {"validation": summarise(labels, *record.validation, thresholds)}
        periods = []
        if record.test or "test" in card.cross_validated:
            flags = reported_flags(card, record)
            metrics["test"] = summarise(labels, *record.reported, thresholds, flags)
            if record.times and (time := card.job.time):
                times = record.times.reported
                periods = figures_by_period(time, times, labels, record.reported, flags)
        return cls(replace(card, metrics=metrics, periods=periods), record, mistakes)

    @classmethod
    def from_fitted(
        cls, fitted: Fitted, decisions: Decisions, recipe: Recipe | None = None
    ) -> Self:
        mistakes = []
        if trained := fitted.trained:
            rows, scores = trained.test_rows, trained.test.scores
            mistakes = worst_mistakes(rows, scores, decisions.thresholds, trained.blend.phrases)
        return cls.of(card_of(fitted, decisions, recipe or Recipe()), record_of(fitted), mistakes)

    def with_card(self, **changes: Any) -> Self:
        """Change fields of the card. The metrics are not computed again."""
        return replace(self, card=replace(self.card, **changes))

    def publish(
        self, graph: GraphWriter, base: Path, check: Callable[[], None] = lambda: None
    ) -> Path:
        """Add the model to a TF Serving base path as its next version, and return that folder."""
        card = self.card.stamped()
        page = Page(card, self.record, reported_flags(card, self.record))

        def write(folder: Path) -> None:
            (folder / REPORT).parent.mkdir()
            graph(folder)
            (folder / REPORT).write_text(page.render(), encoding="utf-8", errors="replace")
            write_record(folder, self.record)
            write_card(folder, card)

        version = add_version(base, write, check)
        with writing_quotes(version):
            if self.mistakes:
                write_quotes(version, page.render(self.mistakes), self.mistakes)
        return version


def new_graph(graph: "Graph", decisions: Decisions, base: Path) -> GraphWriter:
    from tfwpl.serving.saved_model import trace, write_graph

    signature = trace(graph, decisions)
    return lambda folder: write_graph(folder, graph, signature, base.resolve().name)


def copied_graph(version: Path, decisions: Decisions) -> GraphWriter:
    """A writer that copies a version's graph, with new thresholds and calibration."""
    from tfwpl.serving.graph_thresholds import set_decisions

    def write(folder: Path) -> None:
        copy_files(version, folder)
        set_decisions(folder, decisions)

    return write


def publish(fitted: Fitted, decisions: Decisions, base: Path) -> Path:
    """Add a version without asking the gate."""
    graph = new_graph(fitted.graph(), decisions, base)
    return Release.from_fitted(fitted, decisions).publish(graph, base)
