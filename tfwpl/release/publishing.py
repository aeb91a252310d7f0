"""Publishing: the one place that writes a version, and that builds its card and its report."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from tfwpl.decisions.deciding import Decisions, HeldOut, cross_fitted_flags
from tfwpl.decisions.figures import summarise, withheld
from tfwpl.decisions.service_weights import service_weights
from tfwpl.release.describing import card_of, record_of
from tfwpl.reports.page import Page
from tfwpl.reports.periods import figures_by_period
from tfwpl.reports.worst_mistakes import worst_mistakes
from tfwpl.store.card import Card, write_card
from tfwpl.store.copies import copy_files
from tfwpl.store.job import Recipe
from tfwpl.store.quotes import REPORT, Mistake, write_quotes, writing_quotes
from tfwpl.store.record import Record, RowKeys, Scored, write_record
from tfwpl.store.versions import add_version
from tfwpl.training.fitted import Fitted

if TYPE_CHECKING:  # It loads TensorFlow.
    from tfwpl.models.graph import Graph

GraphWriter = Callable[[Path], None]


def held_out_of(card: Card, scored: Scored, rows: RowKeys | None = None, part: str = "") -> HeldOut:
    """Some scores of the card's model. `part` names them, if they are among its own metrics."""
    labels, line = card.decisions.labels, card.decisions.calibration
    kinds = tuple(np.broadcast_to(line.of_probabilities, len(labels)).tolist())
    held_out = HeldOut(
        labels, *scored, kinds, bool(card.settings), groups=rows.groups if rows else None
    )
    return replace(held_out, is_sample=part not in card.parts_with_picks)


def validation_of(card: Card, record: Record) -> HeldOut:
    """The stored scores on which the thresholds are chosen."""
    return held_out_of(card, record.validation, record.validation_rows, "validation")


def reported_of(card: Card, record: Record) -> HeldOut:
    """The stored scores from which the card's figures are computed."""
    return held_out_of(card, record.reported, record.reported_rows, "test")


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

        def weights(scored: Scored) -> np.ndarray:
            return service_weights(labels, *scored, card.decisions.base_rates)

        def figures(part: str, scored: Scored, flags: np.ndarray | None = None) -> dict[str, Any]:
            found = summarise(labels, *scored, thresholds, flags, weights(scored))
            return withheld(found) if part in card.parts_with_picks else found

        metrics, periods = {"validation": figures("validation", record.validation)}, []
        if record.test or "test" in card.cross_validated:
            flags, scored = reported_flags(card, record), record.reported
            metrics["test"] = figures("test", scored, flags)
            if record.times and (time := card.job.time) and "test" not in card.parts_with_picks:
                times = record.times.reported
                periods = figures_by_period(time, times, labels, scored, flags, weights(scored))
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
