"""The HTML report that goes with every model."""

import base64
import functools
import hashlib
from collections.abc import Sequence
from importlib import resources
from typing import Any

import jinja2
import numpy as np

from tfwpl.decisions.intervals import intervals
from tfwpl.decisions.service_weights import service_weights
from tfwpl.reports.charts import label_charts, learning_charts
from tfwpl.reports.in_service import FIELDS, at_lower_rates, percent, threshold_slider
from tfwpl.reports.worst_mistakes import labels_in_detail
from tfwpl.store.card import Card
from tfwpl.store.quotes import Mistake
from tfwpl.store.record import Record


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tfwpl.reports"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["figure"] = lambda value: "n/a" if value is None else f"{value:.3f}"
    environment.filters["count"] = "{:,}".format
    environment.filters["percent"] = percent
    # The page's policy lets this script run, by its hash, and no other.
    script = (resources.files("tfwpl.reports") / "templates/slider.js").read_text()
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    fixed = {"script": script, "script_hash": f"sha256-{digest}", "fields": FIELDS}
    return environment.get_template("report.html", globals=fixed)


def _details(
    card: Card, record: Record, flags: np.ndarray, weights: np.ndarray, column: int
) -> dict[str, Any]:
    known = weights[:, column] > 0
    truth, score, flags, weights = (
        each[known, column] for each in (*record.reported, flags, weights)
    )
    threshold, rows = card.decisions.thresholds[column], record.reported_rows
    probability = card.decisions.calibration.of_label(column)(score)
    return {
        "intervals": intervals(truth, score, flags, rows.groups[known] if rows else None, weights),
        "charts": label_charts(truth, score, weights, probability, threshold),
        "slider": threshold_slider(truth, score, weights, flags, threshold),
        "brier": np.average((probability - truth) ** 2, weights=weights) if known.any() else 0.0,
    }


class Page:
    """A self-contained HTML page. `flags` are the decisions that its figures count."""

    def __init__(self, card: Card, record: Record, flags: np.ndarray) -> None:
        self._card, self._part = card, list(card.metrics)[-1]
        figures = card.metrics[self._part]["labels"]
        self._labels = [{"name": name, "figures": of_label} for name, of_label in figures.items()]
        weights = service_weights(card.job.labels, *record.reported, card.job.base_rates)
        for column in labels_in_detail(*record.reported, card.decisions.thresholds):
            label = self._labels[column]
            if self._part in card.parts_with_picks:
                label.update(charts=[], slider=None)
                continue
            label.update(_details(card, record, flags, weights, column))
            if label["name"] not in card.job.base_rates:
                share = label["figures"]["positives"] / max(weights[:, column].sum(), 1)
                precision = label["figures"]["precision"], label["intervals"]["precision"]
                label["rates"] = at_lower_rates(float(share), *precision)

    def render(self, mistakes: Sequence[Sequence[Mistake]] = ()) -> str:
        """Quote those of each label's `mistakes` that are still wrong at the card's thresholds."""
        decisions, training, labels = self._card.decisions, self._card.training, []
        for column, label in enumerate(self._labels):
            quoted = [
                (each, decisions.calibration.of_label(column)(each.score).item())
                for each in (mistakes[column] if mistakes else ())
                if each.missed == (each.score < decisions.thresholds[column])
            ]
            labels.append({**label, "mistakes": quoted})
        learning = learning_charts(training["history"], training["best_epoch"]) if training else []
        return _template().render(
            card=self._card.as_json(), part=self._part, labels=labels, learning=learning
        )
