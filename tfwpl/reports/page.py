"""The HTML report that goes with every model."""

import base64
import hashlib
import json
import re
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from tfwpl.decisions.bootstrap import intervals
from tfwpl.decisions.calibration import Calibration
from tfwpl.reports.charts import label_charts, learning_charts, threshold_slider
from tfwpl.reports.mistakes import Mistake, labels_in_detail

REPORT = "assets.extra/report.html"
_FEW_POSITIVES = 20
Scored = tuple[np.ndarray, np.ndarray]  # Targets and scores.


def quoted_mistakes(version: Path) -> list[list[Mistake]]:
    """From a version's report, the only file that holds texts. Its owner may have removed it."""
    page = (version / REPORT).read_bytes() if (version / REPORT).is_file() else b""
    found = re.search(rb'<script type="application/json" id="mistakes">(.*?)</script>', page)
    return [[Mistake(*each) for each in own] for own in json.loads(found[1])] if found else []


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
    # The page's policy lets this script run, by its hash, and no other.
    script = (resources.files("tfwpl.reports") / "templates/slider.js").read_text()
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    fixed = {"script": script, "script_hash": f"sha256-{digest}", "few": _FEW_POSITIVES}
    return environment.get_template("report.html", globals=fixed)


def render_report(
    card: dict[str, Any], judged: Scored, validation: Scored, mistakes: Sequence[Sequence[Mistake]]
) -> str:
    """One page with no outside file. Of `mistakes`, it shows those that the thresholds make."""
    part, labels = list(card["metrics"])[-1], []
    detailed = labels_in_detail(*judged, card["thresholds"])
    for column, (name, figures) in enumerate(card["metrics"][part]["labels"].items()):
        labels.append(
            {"name": name, "figures": figures, "few": figures["positives"] < _FEW_POSITIVES}
        )
        if column not in detailed:
            continue
        truth, score, threshold = judged[0][:, column], judged[1][:, column], figures["threshold"]
        calibration = Calibration(**card["calibration"]).of_label(column)
        probability = calibration(score)
        labels[-1].update(
            {
                "intervals": intervals(truth, score, threshold),
                "charts": label_charts(truth, score, probability, threshold),
                "slider": threshold_slider(
                    validation[0][:, column], validation[1][:, column], threshold
                ),
                "brier": np.mean((probability - truth) ** 2),
                "mistakes": [
                    (each, calibration(each.score).item())
                    for each in (mistakes[column] if mistakes else ())
                    if each.missed == (each.score < threshold)
                ],
            }
        )
    learning = learning_charts(card["history"], card["best_epoch"]) if "history" in card else []
    return _template().render(
        card=card, part=part, labels=labels, learning=learning, mistakes=mistakes
    )
