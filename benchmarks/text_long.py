"""Long documents: the AP, the time and the peak memory of `tfwpl.train`, export included.

Usage: python benchmarks/text_long.py SUITE RESULTS.jsonl [--row NAME]... [--set NAME]...

`buried` is made of goemotions: a document is 60 comments, and in a positive one of them is thanks.
`buried, learnt short` is tested on the same documents, and learns from single comments.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from text_sets import Rows, arguments, halves, of_encoder

import tfwpl
from tfwpl.decisions.figures import macro_average_precision
from tfwpl.paper.tables import markdown_table

SETS = ("cuad", "python_peps", "buried", "buried, learnt short")
ROWS: dict[str, dict[str, Any]] = {
    "fast": {"preset": "fast"},
    "default": {},
    "best": {"preset": "best"},
    "fast, no passages": {"preset": "fast", "passages": False},
    "fast, 512 tokens": {"preset": "fast", "passages": False, "max_tokens": 512},
}
LABEL, COMMENTS, DOCUMENTS, POSITIVE_EVERY = "gratitude", 60, 1500, 8


def buried(comments: Rows) -> Rows:
    rng = np.random.default_rng(0)
    wanted = [text for text, labels in zip(*comments, strict=True) if LABEL in labels]
    others = [text for text, labels in zip(*comments, strict=True) if LABEL not in labels]
    texts, label_sets = [], []
    for number in range(DOCUMENTS):
        parts = [others[n] for n in rng.integers(len(others), size=COMMENTS)]
        if is_positive := number % POSITIVE_EVERY == 0:
            parts[rng.integers(COMMENTS)] = wanted.pop()
        texts.append("\n".join(parts))
        label_sets.append([LABEL] * is_positive)
    return texts, label_sets


def load(suite: Path, name: str) -> tuple[Rows, Rows]:
    if not name.startswith("buried"):
        return halves(suite / "long" / name)
    train, test = halves(suite / "text" / "goemotions")
    short = train[0], [[LABEL] * (LABEL in labels) for labels in train[1]]
    return buried(train) if name == "buried" else short, buried(test)


def measure(suite: Path, name: str, options: dict[str, Any]) -> dict[str, Any]:
    (train, test), started = load(suite, name), time.perf_counter()
    with tempfile.TemporaryDirectory() as out:
        model = tfwpl.train(*train, test=test, out=Path(out, "model"), strict=False, **options)
        seconds = time.perf_counter() - started
        assert model
        scores = model.predict(test[0])["score"]
    metrics, usage = model.card["metrics"], resource.getrusage(resource.RUSAGE_SELF)
    truth = np.array([[label in own for label in model.labels] for own in test[1]])
    return {
        "ap": metrics["test"]["macro"]["average_precision"],
        # The card leaves out near copies of training texts. Others' figures for a set count them.
        "ap_all": macro_average_precision(truth, scores),
        "validation_ap": metrics["validation"]["macro"]["average_precision"],
        "seconds": seconds,
        "cpu_seconds": usage.ru_utime + usage.ru_stime,
        "gigabytes": usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024),
        "blend": {name: round(weight, 3) for name, weight in model.card["blend"].items()},
        "passage_share": model.card["branches"]["linear"]["passage_share"],
        **of_encoder(model.card),
    }


def in_a_new_process(*given: Any) -> dict[str, Any]:
    """So that the peak memory is one run's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, *given).result()


def main() -> None:
    suite, results, rows, sets = arguments(__doc__, list(ROWS), SETS)
    for name in sets:
        for row in rows:
            results.fill(row, name, partial(in_a_new_process, suite, name, ROWS[row]))
    forms = dict.fromkeys(("ap", "ap_all", "validation_ap"), ".3f")
    forms.update(seconds=",.0f", gigabytes=".1f")
    lines = [
        [name, row, *(format(cell[figure], form) for figure, form in forms.items())]
        for (row, name), cell in results.cells.items()
    ]
    header = ["set", "run", "test AP", "with near copies", "validation AP", "seconds", "GB"]
    print(markdown_table(header, lines))


if __name__ == "__main__":
    main()
