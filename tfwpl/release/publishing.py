"""Publishing: the one place that writes a version, and that builds its card and its report."""

import contextlib
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from tfwpl.console import note
from tfwpl.decisions.deciding import Decisions, HeldOut, cross_fitted_flags
from tfwpl.decisions.figures import summarise
from tfwpl.release.describing import card_of, record_of
from tfwpl.reports.mistakes import worst_mistakes
from tfwpl.reports.page import Page
from tfwpl.serving.graph_thresholds import set_decisions
from tfwpl.serving.saved_model import trace, write_graph
from tfwpl.store.card import Card, write_card
from tfwpl.store.job import Recipe
from tfwpl.store.migrations import report_quotes_texts
from tfwpl.store.quotes import (
    REPORT,
    Mistake,
    copy_quotes,
    remove_quotes,
    write_quotes,
)
from tfwpl.store.record import Record, write_record
from tfwpl.store.versions import add_version
from tfwpl.training.fitted import Fitted, Graph

GraphWriter = Callable[[Path], None]


def validation_of(card: Card, record: Record) -> HeldOut:
    """The stored rows that choose the thresholds."""
    decisions, rows = card.decisions, record.validation_rows
    kinds = np.broadcast_to(decisions.calibration.of_probabilities, len(decisions.labels)).tolist()
    groups = rows.groups if rows else None
    return HeldOut(
        decisions.labels, *record.validation, tuple(kinds), bool(card.settings), groups=groups
    )


def judged_flags(card: Card, record: Record) -> np.ndarray:
    """The decisions on `record.judged` that a model's figures count."""
    if "test" in card.cross_validated:
        return cross_fitted_flags(validation_of(card, record), card.decisions)
    return record.judged.scores >= np.array(card.decisions.thresholds, record.judged.scores.dtype)


@dataclass(frozen=True)
class Release:
    """All of a version but its graph."""

    card: Card
    record: Record
    mistakes: list[list[Mistake]] = field(default_factory=list)  # For each label, or empty.

    @classmethod
    def of(cls, card: Card, record: Record, mistakes: list[list[Mistake]]) -> Self:
        """With the card's figures worked out for its thresholds."""
        labels, thresholds = card.decisions.labels, card.decisions.thresholds
        metrics = {"validation": summarise(labels, *record.validation, thresholds)}
        if record.test or "test" in card.cross_validated:
            flags = judged_flags(card, record)
            metrics["test"] = summarise(labels, *record.judged, thresholds, flags)
        return cls(replace(card, metrics=metrics), record, mistakes)

    @classmethod
    def describing(cls, fitted: Fitted, decisions: Decisions, recipe: Recipe | None = None) -> Self:
        mistakes = []
        if trained := fitted.trained:
            rows, scores = trained.test_rows, trained.test.scores
            mistakes = worst_mistakes(rows, scores, decisions.thresholds, trained.blend)
        return cls.of(card_of(fitted, decisions, recipe or Recipe()), record_of(fitted), mistakes)

    def noting(self, **changes: Any) -> Self:
        """With changes to the card that leave its figures as they are."""
        return replace(self, card=replace(self.card, **changes))

    def publish(
        self, graph: GraphWriter, base: Path, check: Callable[[], None] = lambda: None
    ) -> Path:
        """Add the model to a TF Serving base path as its next version, and return that folder."""
        card = self.card.stamped()
        page = Page(card, self.record, judged_flags(card, self.record))

        def write(folder: Path) -> None:
            (folder / REPORT).parent.mkdir()
            graph(folder)
            (folder / REPORT).write_text(page.render(), encoding="utf-8", errors="replace")
            write_record(folder, self.record)
            write_card(folder, card)

        version = add_version(base, write, check)
        with _beside(version):
            if self.mistakes:
                write_quotes(version, page.render(self.mistakes), self.mistakes)
        return version


@contextlib.contextmanager
def _beside(version: Path) -> Iterator[None]:
    """For writing the report with quotes. The version is there by now, so this must not fail."""
    with contextlib.suppress(OSError):
        remove_quotes(version)
    try:
        yield
    except OSError as error:
        note(f"Warning: the report with quotes could not be written beside the base path: {error}")


def new_graph(graph: Graph, decisions: Decisions, base: Path) -> GraphWriter:
    signature = trace(graph, decisions)
    return lambda folder: write_graph(folder, graph, signature, base.resolve().name)


def graph_like(version: Path, decisions: Decisions) -> GraphWriter:
    """A version's graph, with other thresholds and calibration."""

    def write(folder: Path) -> None:
        _copy(version, folder)
        set_decisions(folder, decisions)

    return write


def _copy(version: Path, folder: Path) -> None:
    """Without its permissions, since a version may have been made read-only."""
    folder.mkdir(exist_ok=True)
    for path in version.iterdir():
        (_copy if path.is_dir() else shutil.copyfile)(path, folder / path.name)


def publish(fitted: Fitted, decisions: Decisions, base: Path) -> Path:
    """Past no gate."""
    graph = new_graph(fitted.graph(), decisions, base)
    return Release.describing(fitted, decisions).publish(graph, base)


def publish_again(version: Path, card: Card, base: Path) -> Path:
    """A copy, as the next version. A report of its own that quotes texts goes beside the base."""
    own_report_quotes = report_quotes_texts(card.stamp)

    def write(folder: Path) -> None:
        _copy(version, folder)
        if card.held_back:
            passed = [f"Warning: {cause.message}" for cause in card.held_back]
            write_card(folder, replace(card, notes=[*card.notes, *passed], held_back=()))
        if own_report_quotes:
            (folder / REPORT).unlink(missing_ok=True)

    copy = add_version(base, write)
    with _beside(copy):
        copy_quotes(version, copy, own_report_quotes)
    return copy
