"""Loading a CSV of 100,000 labelled texts, beside `pandas.read_csv`."""

import csv
import itertools
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
from timing import machine, race

from tfwpl.data import load_corpus

ROWS = 100_000


def main() -> None:
    demo = load_corpus("demo")
    labels = [demo.labels[row.argmax()] for row in demo.train.targets]
    kinds = {
        "one line a text": [" ".join(text.split()[:20]) for text in demo.train.texts],
        "texts of several lines": demo.train.texts,
    }
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        for kind, texts in kinds.items():
            path, rows = Path(folder, "texts.csv"), itertools.cycle(zip(texts, labels, strict=True))
            with path.open("w", newline="", encoding="utf-8") as file:
                body = ((n, *next(rows)) for n in range(ROWS))
                csv.writer(file).writerows([("id", "text", "label"), *body])
            rivals = {
                "tfwpl": partial(load_corpus, path),
                "pandas": partial(pd.read_csv, path),
                "pandas, to Python strings": partial(pd.read_csv, path, dtype=object),
            }
            times = race(rivals)
            print(f"{kind}, {path.stat().st_size / 1e6:.0f} MB")
            for name, seconds in times.items():
                print(f"  {name}: {seconds:.3f} s; ratio {times['tfwpl'] / seconds:.1f}")


if __name__ == "__main__":
    main()
