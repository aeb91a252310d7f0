"""How fast each preset's export serves, beside fastText and sentence-transformers.

Usage: python benchmarks/text_serving.py SUITE SET [--label NAME] [--best MODEL] [--time-limit M]

With --label, that is the only output. `best` is trained unless --best names one of the same task.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from text_peers import train_fasttext
from text_sets import halves
from timing import machine, race

import tfwpl
from tfwpl.data import load_corpus, split_corpus
from tfwpl.paper.tables import markdown_table

BATCH, REQUESTS = 64, 16
# Words, pairs and runs of 2 to 5 characters, as the linear branch has.
FASTTEXT = {"epoch": 1, "wordNgrams": 2, "minn": 2, "maxn": 5, "bucket": 500_000, "dim": 50}
Serve = Callable[[list[str]], object]


def of_export(path: Path) -> Serve:
    loaded = tf.saved_model.load(str(path))
    return lambda texts: loaded.signatures["serving_default"](text=tf.constant(texts))


def of_fasttext(rows: Any) -> Serve:
    """It is given raw texts, so its time leaves out the tokenising that it expects."""
    model = train_fasttext(rows, FASTTEXT)
    return lambda texts: model.predict([text.replace("\n", " ") for text in texts], k=-1)


def of_sentence_transformers(name: str) -> Serve:
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(name, device="cpu").encode


def timed(rivals: dict[str, Serve], requests: list[list[str]], rounds: int) -> dict[str, float]:
    def caller(serve: Serve) -> Callable[[], object]:
        return lambda: list(map(serve, requests))

    seconds = race({name: caller(serve) for name, serve in rivals.items()}, rounds=rounds)
    return {name: sum(map(len, requests)) / each for name, each in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("set")
    parser.add_argument("--label")
    parser.add_argument("--best", type=Path)
    parser.add_argument("--time-limit", type=float, default=4)
    given = parser.parse_args()
    (learnt, test), positive = (
        halves(given.suite / "text" / given.set),
        given.label and [given.label],
    )
    splits = split_corpus(load_corpus(learnt, test=test), positive=positive)
    drawn = np.random.default_rng(0).permutation(len(splits.test))[: BATCH * REQUESTS]
    requests = [
        splits.test.take(rows).texts for rows in np.split(drawn, range(BATCH, len(drawn), BATCH))
    ]
    with tempfile.TemporaryDirectory() as folder:

        def train(preset: str, **more: Any) -> tfwpl.Classifier:
            options = {"preset": preset, "positive": positive, "strict": False, **more}
            model = tfwpl.train(*learnt, test=test, out=Path(folder, preset), **options)
            assert model
            return model

        models = {preset: train(preset) for preset in ("fast", "default")}
        best = tfwpl.load(given.best) if given.best else train("best", time_limit=given.time_limit)
        models["best"] = best
        ours = {preset: of_export(model.path) for preset, model in models.items()}
    encoder = of_sentence_transformers(best.card["branches"]["encoder"]["name"])
    cheap = {
        "fast": ours["fast"],
        "default": ours["default"],
        "fastText": of_fasttext(splits.train),
    }
    costly = {
        "best": ours["best"],
        "sentence-transformers": encoder,
        "default, beside those": ours["default"],
    }
    rates = timed(cheap, requests, 15) | timed(costly, requests, 3)
    print(machine())
    for preset, model in models.items():
        precision = model.card["metrics"]["test"]["macro"]["average_precision"]
        print(f"{preset}: test AP {precision:.4f}, cascade {model.card.get('cascade')}")
    print(markdown_table(["", "texts a second"], [[n, f"{x:,.0f}"] for n, x in rates.items()]))


if __name__ == "__main__":
    main()
