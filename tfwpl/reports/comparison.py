"""Which of several methods is best on one test set, and which are within noise of it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats

from tfwpl.data.splits import Splits
from tfwpl.decisions.bootstrap import mean_of_labels, resampled_figures
from tfwpl.decisions.figures import MACRO_FIGURES, summarise
from tfwpl.decisions.pooled_thresholds import pooled_thresholds

Scores = tuple[np.ndarray, np.ndarray]  # On validation data, and on test data.


def _spread(splits: Splits, runs: list[Scores]) -> dict[str, Any]:
    macros = []
    for validation, test in runs:
        thresholds = pooled_thresholds(splits.validation.targets, validation)
        macros.append(summarise(splits.labels, splits.test.targets, test, thresholds)["macro"])
    values = {name: [macro[name] for macro in macros] for name in MACRO_FIGURES}
    return {
        name: {
            "mean": float(np.mean(each)),
            "sd": float(np.std(each, ddof=1)) if len(each) > 1 else None,
            "runs": each,
        }
        for name, each in values.items()
    }


def noise_margin(
    first: Sequence[float], second: Sequence[float], resampled_gaps: np.ndarray
) -> float:
    """How far apart two means could be by chance, at 95%, given the seeds and the test set."""
    seeded = [
        (np.var(runs, ddof=1) / len(runs), len(runs) - 1)
        for runs in (first, second)
        if len(runs) > 1
    ]
    variance = sum(part for part, _ in seeded) + np.nanvar(resampled_gaps)
    doubt = sum(part**2 / freedom for part, freedom in seeded)  # Welch and Satterthwaite's.
    return float(stats.t.ppf(0.975, variance**2 / doubt if doubt else np.inf) * np.sqrt(variance))


def judge(splits: Splits, runs: dict[str, list[Scores]]) -> dict[str, Any]:
    rows = {method: _spread(splits, each) for method, each in runs.items()}

    def resampled_precision(scores: np.ndarray) -> np.ndarray:
        return mean_of_labels(resampled_figures(splits.test.targets, scores)["average_precision"])

    resampled = {
        method: np.mean([resampled_precision(test) for _, test in each], axis=0)
        for method, each in runs.items()
    }
    precision = {method: row["average_precision"] for method, row in rows.items()}
    order = sorted(rows, key=lambda method: -precision[method]["mean"])
    best = order[0]
    for method, row in rows.items():
        gap = precision[best]["mean"] - precision[method]["mean"]
        margin = noise_margin(
            precision[best]["runs"], precision[method]["runs"], resampled[best] - resampled[method]
        )
        verdict = "best" if method == best else "worse" if gap > margin else "within noise"
        row.update(gap=gap, noise=margin, verdict=verdict)
    return {"labels": splits.labels, "methods": {method: rows[method] for method in order}}
