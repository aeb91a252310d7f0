"""The HTML report that goes with every model."""

import re
from collections.abc import Sequence
from typing import Any

import jinja2
import numpy as np

from tfwpl.decisions.bootstrap import intervals
from tfwpl.reports.charts import label_charts, learning_charts
from tfwpl.reports.mistakes import Mistake

_FEW_POSITIVES = 20


def _excerpt(text: str, length: int = 600) -> str:
    text = " ".join(re.sub(r"[\x00-\x1f]", " ", text[: 20 * length]).split())
    return text if len(text) <= length else text[:length] + " …"


def render_report(
    card: dict[str, Any],
    part: str,
    targets: np.ndarray,
    scores: np.ndarray,
    probabilities: np.ndarray,
    mistakes: Sequence[Sequence[Mistake]] | None = None,
) -> str:
    """One page with no script and no outside file. `part` names the data that was scored."""
    labels = []
    for column, (name, figures) in enumerate(card["metrics"][part]["labels"].items()):
        truth, score, probability = targets[:, column], scores[:, column], probabilities[:, column]
        labels.append(
            {
                "name": name,
                "figures": figures,
                "intervals": intervals(truth, score, figures["threshold"]),
                "charts": label_charts(truth, score, probability, figures["threshold"]),
                "brier": np.mean((probability - truth) ** 2),
                "few": figures["positives"] < _FEW_POSITIVES,
                "mistakes": [(m, probability[m.row]) for m in mistakes[column]] if mistakes else [],
            }
        )
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tfwpl.reports"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["figure"] = lambda value: "n/a" if value is None else f"{value:.3f}"
    environment.filters["count"] = "{:,}".format
    environment.filters["excerpt"] = _excerpt
    learning = learning_charts(card["history"], card["best_epoch"]) if "history" in card else []
    return environment.get_template("report.html").render(
        card=card, part=part, labels=labels, learning=learning, few=_FEW_POSITIVES
    )
