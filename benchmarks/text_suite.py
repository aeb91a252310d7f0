"""The presets and their peers on the eight text sets.

Usage: python benchmarks/text_suite.py SUITE RESULTS.jsonl [--row NAME]... [--set NAME]...
"""

import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import text_peers
from text_sets import SHORT, arguments, load, of_encoder

from tfwpl.data import split_corpus
from tfwpl.decisions.deciding import decide
from tfwpl.decisions.figures import macro_average_precision
from tfwpl.decisions.operating_point import OperatingPoint
from tfwpl.readers.corpus import Corpus
from tfwpl.release.publishing import publish
from tfwpl.serving.classifier import Classifier
from tfwpl.text.vector_sources import locate_vectors
from tfwpl.training.fit import fit
from tfwpl.training.settings import make_settings

OURS: dict[str, dict[str, Any]] = {
    "fast": {"preset": "fast"},
    "default": {},
    "best": {"preset": "best"},
    "best, 4 minutes": {"preset": "best", "time_limit": 4},
}
PEERS = {
    "SVM": text_peers.svm,
    "fastText": text_peers.fast_text,
    "transformers": text_peers.transformers_fine_tune,
}


def ours(corpus: Corpus, options: dict[str, Any]) -> dict[str, Any]:
    """The steps of `tfwpl train`. Like a peer's, `seconds` runs until the test texts are scored."""
    settings = make_settings(**options)
    splits, started = split_corpus(corpus, **settings.splitting), time.perf_counter()
    fitted = fit(splits, settings, locate_vectors("auto"))
    seconds = time.perf_counter() - started
    with tempfile.TemporaryDirectory() as folder:
        version = publish(fitted, decide(fitted.validation, OperatingPoint()), Path(folder))
        whole, card = time.perf_counter() - started, Classifier(version).card
    return {
        "ap": card["metrics"]["test"]["macro"]["average_precision"],
        "f1": card["metrics"]["test"]["macro"]["f1"],
        "validation_ap": card["metrics"]["validation"]["macro"]["average_precision"],
        "seconds": seconds,
        "seconds_with_export": whole,
        "blend": {name: round(weight, 3) for name, weight in card["blend"].items()},
        **of_encoder(card),
    }


def peer(corpus: Corpus, name: str) -> dict[str, Any]:
    splits, started = split_corpus(corpus, min_examples=4), time.perf_counter()
    scores = PEERS[name](splits)
    seconds = time.perf_counter() - started
    return {"ap": macro_average_precision(splits.test.targets, scores), "seconds": seconds}


def main() -> None:
    suite, results, rows, sets = arguments(__doc__, [*OURS, *PEERS])
    for name in sets:
        corpus = load(suite, name)
        for row in rows:
            if row in OURS:
                results.fill(row, name, partial(ours, corpus, OURS[row]))
            elif row != "transformers" or name in SHORT:
                results.fill(row, name, partial(peer, corpus, row))
    for figure, form in (("ap", ".3f"), ("seconds", ",.0f")):
        print(results.table([*OURS, *PEERS], figure, form), end="\n\n")


if __name__ == "__main__":
    main()
