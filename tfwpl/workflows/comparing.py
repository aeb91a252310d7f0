"""Every method and a linear SVM on one data set."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import stats

from tfwpl.console import note, verbosity
from tfwpl.data.splits import Splits
from tfwpl.errors import InputError, check_choice, check_integer
from tfwpl.files import StrPath
from tfwpl.metrics.bootstrap import resampled_average_precision
from tfwpl.metrics.figures import MACRO_FIGURES, summarise
from tfwpl.metrics.pooling import pooled_thresholds
from tfwpl.text.vectors import locate_vectors
from tfwpl.training.baseline import svm_scores
from tfwpl.training.encoding import Encoding, encode
from tfwpl.training.settings import SAMPLER_OF_METHOD, Settings
from tfwpl.training.trainer import Trainer
from tfwpl.workflows.preparing import read_and_split, sort_options, with_labels
from tfwpl.workflows.trials import run_trial

METHODS = (*SAMPLER_OF_METHOD, "svm")
_RESAMPLES = 200

_Scores = tuple[np.ndarray, np.ndarray]  # On validation data, and on test data.


def _cnn_scores(
    settings: Settings, encoding: Encoding, splits: Splits, seeds: int
) -> list[_Scores]:
    columns = list(range(len(splits.labels)))
    models = [[column] for column in columns] if settings.batches == "recombination" else [columns]
    trainer = Trainer(settings, encoding, len(models[0]), splits.exclusive and len(models) == 1)
    runs = []
    for seed in range(settings.seed, settings.seed + seeds):
        note(
            f"Training {settings.method}, seed {seed}"
            + (", one model a label" if len(models) > 1 else "")
        )
        trials = [run_trial(trainer, splits, model, seed) for model in models]
        runs.append(
            (
                np.hstack([t.validation_scores for t in trials]),
                np.hstack([t.test_scores for t in trials]),
            )
        )
    return runs


def _spread(splits: Splits, runs: list[_Scores]) -> dict[str, Any]:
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


def _judge(splits: Splits, runs: dict[str, list[_Scores]]) -> dict[str, Any]:
    rows = {method: _spread(splits, each) for method, each in runs.items()}
    weights = np.random.default_rng(0).poisson(1, (_RESAMPLES, len(splits.test))).astype(np.float32)
    resampled = {
        method: np.mean(
            [resampled_average_precision(splits.test.targets, test, weights) for _, test in each],
            axis=0,
        )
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
        row.update(
            gap=gap,
            noise=margin,
            verdict="best" if method == best else "worse" if gap > margin else "within noise",
        )
    return {"labels": splits.labels, "methods": {method: rows[method] for method in order}}


def compare(
    source: Any,
    labels: Any = None,
    *,
    methods: Sequence[str] = METHODS,
    seeds: int = 3,
    positive: str | Sequence[str] | None = None,
    test: Any = None,
    embeddings: StrPath = "auto",
    data_dir: StrPath | None = None,
    preset: str = "default",
    verbose: bool = True,
    **options: Any,
) -> dict[str, Any]:
    """Train each method with several seeds on the same splits, and return test figures.

    Methods come best first, by average precision. Each has the mean and standard deviation of its
    macro figures, its `gap` to the best, and a `verdict` on whether that is within `noise`. The
    other arguments are `train`'s. Nothing is exported.
    """
    reading, settings = sort_options(preset, options)
    check_integer("seeds", seeds, 1)
    for method in methods or [""]:
        check_choice("methods", method, METHODS)
    with verbosity(verbose):
        _, splits = read_and_split(
            with_labels(source, labels, None), test, positive, settings.seed, data_dir, reading
        )
        if not (splits.test.targets.any(axis=0) & ~splits.test.targets.all(axis=0)).any():
            raise InputError("The test texts hold only one class, so methods cannot be compared.")
        encoding = encode(splits, settings, locate_vectors(embeddings, data_dir))
        runs = {
            method: [svm_scores(splits)]
            if method == "svm"
            else _cnn_scores(replace(settings, method=method), encoding, splits, seeds)
            for method in dict.fromkeys(methods)
        }
    return _judge(splits, runs)
