"""Publishing: the one place that writes a version, and that builds its card and its report."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from tfwpl.decisions.deciding import ON_VALIDATION, Decisions
from tfwpl.decisions.figures import summarise
from tfwpl.reports.mistakes import Mistake, worst_mistakes
from tfwpl.reports.page import REPORT, render_report
from tfwpl.serving.card import new_card, write_card
from tfwpl.serving.constants import set_thresholds
from tfwpl.serving.record import Record, write_record
from tfwpl.serving.saved_model import trace, write_graph
from tfwpl.serving.versions import add_version, check_base
from tfwpl.training.fitted import Fitted, Graph


def _facts(fitted: Fitted) -> dict[str, Any]:
    """The part of a card that does not depend on the thresholds."""
    kind = "text" if fitted.trained or fitted.graph().takes_text else "keras"
    card = {"kind": kind, "settings": fitted.settings, "data": fitted.data, "notes": fitted.notes}
    if trained := fitted.trained:
        progress, blend, splits = trained.progress, trained.blend, trained.splits
        folded = ["validation"] if len(splits.test) else ["validation", "test"]
        return {
            **card,
            "history": progress.history,
            "best_epoch": progress.best_epoch,
            "blend": blend.weights,
            "branches": {name: each.record() for name, each in blend.branches.items()},
            "cross_validated": folded if splits.folds else [],
        }
    return card


@dataclass(frozen=True)
class Release:
    """All of a version but its graph."""

    card: dict[str, Any]
    record: Record
    mistakes: list[list[Mistake]]  # For each label, or empty.

    @classmethod
    def of(
        cls,
        facts: dict[str, Any],
        decisions: Decisions,
        record: Record,
        mistakes: list[list[Mistake]],
    ) -> Self:
        """`facts` may be the card of a version with other thresholds."""
        parts = {"validation": record.validation, "test": record.test}
        metrics = {
            name: summarise(decisions.labels, *part, decisions.thresholds)
            for name, part in parts.items()
            if part
        }
        if "test" in facts.get("cross_validated", ()):
            metrics["test"] = metrics["validation"]
        notes = [each for each in facts["notes"] if not each.startswith(ON_VALIDATION)]
        notes += [*decisions.complaints, *decisions.assurances]
        card = new_card({**facts, **decisions.as_json(), "metrics": metrics, "notes": notes})
        return cls(card, record, mistakes)

    @classmethod
    def describing(cls, fitted: Fitted, decisions: Decisions, **more: Any) -> Self:
        mistakes = []
        if trained := fitted.trained:
            rows, scores = trained.test_rows, trained.test.scores
            mistakes = worst_mistakes(rows, scores, decisions.thresholds, trained.blend)
        return cls.of({**_facts(fitted), **more}, decisions, Record.of(fitted), mistakes)

    def _write(self, folder: Path) -> None:
        card, record = self.card, self.record
        report = render_report(card, record.judged, record.validation, self.mistakes)
        (folder / REPORT).write_text(report, encoding="utf-8", errors="replace")
        write_record(folder, record)
        write_card(folder, card)

    def publish(self, graph: Graph, base: Path, model_name: str | None = None) -> Path:
        """Add the model to a TF Serving base path as its next version, and return that folder."""
        check_base(base, self.card["labels"])
        signature = trace(graph, Decisions.from_json(self.card))

        def write(folder: Path) -> None:
            (folder / REPORT).parent.mkdir()
            write_graph(folder, graph, signature, model_name or base.resolve().name)
            self._write(folder)

        return add_version(base, self.card["labels"], write)

    def publish_like(self, version: Path, base: Path) -> Path:
        """The same, with the graph of a version that differs only in its thresholds."""
        check_base(base, self.card["labels"])

        def write(folder: Path) -> None:
            _copy(version, folder)
            set_thresholds(folder, self.card["thresholds"])
            self._write(folder)

        return add_version(base, self.card["labels"], write)


def _copy(version: Path, folder: Path) -> None:
    """Without its permissions, since a version may have been made read-only."""
    folder.mkdir(exist_ok=True)
    for path in version.iterdir():
        (_copy if path.is_dir() else shutil.copyfile)(path, folder / path.name)


def publish(fitted: Fitted, decisions: Decisions, base: Path) -> Path:
    return Release.describing(fitted, decisions).publish(fitted.graph(), base)


def publish_again(version: Path, base: Path) -> Path:
    """An exact copy, as the next version."""
    return add_version(base, None, lambda folder: _copy(version, folder))
