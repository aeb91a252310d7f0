"""Each branch alone, under the losses that it could have had. No test text is scored.

Usage: python benchmarks/text_defaults.py SUITE RESULTS.jsonl [--row NAME]... [--set NAME]...
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from text_peers import search_strength, words_and_characters
from text_sets import arguments, load

from tfwpl.data import split_corpus
from tfwpl.data.splits import Splits
from tfwpl.decisions.figures import macro_average_precision
from tfwpl.text.vector_sources import locate_vectors
from tfwpl.training.fit import fit
from tfwpl.training.settings import make_settings

ENCODER_TEXTS = 2_000
CNN = {"branches": "cnn"}
ENCODER = {"branches": "encoder", "encoder_layers": 2, "encoder_epochs": 2, "encoder_tokens": 64}
ENCODER |= {"hard_rows": False, "encoder_passages": False}
TABLES: list[dict[str, dict[str, Any]]] = [
    {
        "CNN, WPLoss": CNN,
        "with word dropout": {**CNN, "word_dropout": 0.1},
        "CNN, calibrated": {**CNN, "method": "calibrated"},
        "CNN, cross-entropy": {**CNN, "method": "ce"},
    },
    {
        "linear, squared hinge": {"branches": "linear", "softmax": False},
        "logistic": {},
        "WPLoss, on words": {"branches": "words", "softmax": False},
    },
    {
        "encoder, cross-entropy": ENCODER,
        "encoder, calibrated": {**ENCODER, "encoder_method": "calibrated"},
        "encoder, WPLoss": {**ENCODER, "encoder_method": "wploss"},
    },
]
ROWS = {row: options for table in TABLES for row, options in table.items()}


def sample(splits: Splits) -> Splits:
    rows = np.random.default_rng(0).permutation(len(splits.train))[:ENCODER_TEXTS]
    splits = replace(splits, train=splits.train.take(rows))
    return splits.only(np.flatnonzero(splits.train.targets.any(axis=0)).tolist())


def measure(splits: Splits, row: str) -> dict[str, float]:
    if row == "logistic":
        x = words_and_characters().fit_transform(splits.seen.texts)
        model = LogisticRegression(solver="liblinear", dual=True, tol=0.1, random_state=0)
        return {"validation_ap": search_strength(model, (3.0, 10.0, 30.0), x, splits)[0]}
    splits = sample(splits) if row.startswith("encoder") else splits
    held_out = fit(splits, make_settings(**ROWS[row]), locate_vectors("auto")).validation
    return {"validation_ap": macro_average_precision(held_out.targets, held_out.scores)}


def main() -> None:
    suite, results, rows, sets = arguments(__doc__, list(ROWS))
    for name in sets:
        splits = split_corpus(load(suite, name), min_examples=4)
        splits = replace(splits, test=splits.test.take(np.zeros(0, int)))
        for row in rows:
            results.fill(row, name, partial(measure, splits, row))
    for table in TABLES:
        print(results.table(table, "validation_ap", ".3f"), end="\n\n")


if __name__ == "__main__":
    main()
