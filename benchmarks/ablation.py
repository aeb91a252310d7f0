"""The default settings with one thing taken away at a time.

Usage: python benchmarks/ablation.py RESULTS.json CORPUS...
Finished runs are kept in that file, and skipped the next time.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import tfwpl
from tfwpl.data.splits import Splits
from tfwpl.decisions.figures import summarise
from tfwpl.decisions.pooling import pooled_thresholds
from tfwpl.files import replacing
from tfwpl.paper.tables import markdown_table
from tfwpl.text.vectors import locate_vectors
from tfwpl.training.fit import fit
from tfwpl.training.settings import make_settings

CHANGES: dict[str, dict[str, Any]] = {
    "the defaults": {},
    "cross-entropy for WPLoss, same batches": {"method": "ce", "sampler": "balanced"},
    "temperature 1": {"temperature": 1.0},
    "no linear branch": {"bag_of_words": False},
    "no softmax across exclusive classes": {"softmax": False},
    "no word dropout": {"word_dropout": 0.0},
    "no weight averaging": {"averaging": 0.0},
    "128 tokens": {"max_tokens": 128},
    "widths 3, 4 and 5": {"widths": (3, 4, 5)},
    "the paper preset": {"preset": "paper"},
}


def measure(splits: Splits, changes: dict[str, Any]) -> list[float]:
    """Validation AP, test AP, test F1, and test F1 if thresholds were not pooled."""
    parts = fit(splits, make_settings(**changes), locate_vectors("auto")).held_out
    validation = splits.validation.targets, parts["validation"].scores
    pooled, own = pooled_thresholds(*validation), tfwpl.best_threshold(*validation)
    test, unpooled = (
        summarise(splits.labels, splits.test.targets, parts["test"].scores, np.ravel(cuts).tolist())
        for cuts in (pooled, own)
    )
    figures = (
        summarise(splits.labels, *validation, pooled)["macro"]["average_precision"],
        test["macro"]["average_precision"],
        test["macro"]["f1"],
        unpooled["macro"]["f1"],
    )
    return [round(figure, 4) for figure in figures]


def load(name: str) -> Splits:
    corpus = tfwpl.data.load_corpus(name)
    if name == "demo":  # With every package as a class, it stands for short texts and many labels.
        corpus = replace(corpus, default_labels=None)
    return tfwpl.data.split_corpus(corpus)


def shown(figures: list[float]) -> str:
    return " / ".join(f"{figure:.3f}" for figure in figures)


def main(path: Path, corpora: list[str]) -> None:
    results = json.loads(path.read_text()) if path.exists() else {}
    for corpus in corpora:
        splits = load(corpus)
        for name, changes in CHANGES.items():
            applies = splits.exclusive or "softmax" not in changes
            if corpus not in results.setdefault(name, {}) and applies:
                results[name][corpus] = measure(splits, changes)
                with replacing(path) as file:
                    file.write(json.dumps(results, indent=1).encode())
    rows = [[name, *(shown(results[name].get(c, [])[:3]) for c in corpora)] for name in CHANGES]
    defaults = [results["the defaults"][corpus] for corpus in corpora]
    rows.insert(-1, ["no pooled thresholds", *(shown([*d[:2], d[3]]) for d in defaults)])
    print(markdown_table(["", *corpora], rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
