"""Publishing: the one place that writes a version, and that builds its card and its report."""

from pathlib import Path
from typing import Any

from tfwpl.decisions.deciding import Decisions
from tfwpl.decisions.figures import summarise
from tfwpl.reports.mistakes import worst_mistakes
from tfwpl.reports.page import render_report
from tfwpl.serving.card import new_card, write_card
from tfwpl.serving.saved_model import trace, write_graph
from tfwpl.serving.versions import add_version, check_base
from tfwpl.training.fitted import TEXT, Fitted, Graph

REPORT = "assets.extra/report.html"


def _card(fitted: Fitted, graph: Graph, decisions: Decisions) -> dict[str, Any]:
    card = new_card(
        kind="text"
        if list(graph.specs) == [TEXT] and graph.specs[0].name == TEXT.name
        else "keras",
        **decisions.as_json(),
        settings=fitted.settings,
        data=fitted.data,
        metrics={
            name: summarise(part.labels, part.targets, part.scores, decisions.thresholds)
            for name, part in fitted.held_out.items()
        },
        notes=[*fitted.notes, *decisions.complaints],
    )
    if trained := fitted.trained:
        history, best_epoch = trained.progress.history, trained.progress.best_epoch
        card.update(history=history, best_epoch=best_epoch, blend=trained.blend.weights)
        card["branches"] = {name: each.record() for name, each in trained.blend.branches.items()}
        sizes, folded = fitted.data["sizes"], fitted.data["folds"]
        card["cross_validated"] = [part for part in card["metrics"] if folded and not sizes[part]]
    return card


def _report(fitted: Fitted, decisions: Decisions, card: dict[str, Any]) -> str:
    *_, (name, part) = fitted.held_out.items()
    mistakes = None
    if trained := fitted.trained:
        mistakes = worst_mistakes(
            trained.blend, trained.test_rows, part.scores, decisions.thresholds
        )
    probabilities = decisions.calibration(part.scores)
    return render_report(card, name, part.targets, part.scores, probabilities, mistakes)


def publish(fitted: Fitted, decisions: Decisions, base: Path) -> Path:
    """Add the model to a TF Serving base path as its next version, and return that folder."""
    check_base(base, decisions.labels)
    graph = fitted.graph()
    signature = trace(graph, decisions)
    card = _card(fitted, graph, decisions)
    report = _report(fitted, decisions, card)

    def write(folder: Path) -> None:
        (folder / REPORT).parent.mkdir()
        write_graph(folder, graph, signature, base.resolve().name)
        (folder / REPORT).write_text(report, encoding="utf-8", errors="replace")
        write_card(folder, card)

    return add_version(base, decisions.labels, write)
