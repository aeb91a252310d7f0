"""Loading a CSV of 100,000 labelled texts, beside pandas; and a wide one, beside `csv.reader`."""

import csv
import itertools
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import machine, race

from tfwpl.data import load_corpus

ROWS = 100_000


def wide(path: Path) -> None:
    flags = np.random.default_rng(0).random((10_000, 1_000)) < 0.003
    table = pd.DataFrame(flags.astype(int)).add_prefix("label ")
    table.insert(0, "text", [f"this is text number {n}" for n in range(len(table))])
    table.to_csv(path, index=False)

    def parse() -> object:
        with path.open(newline="") as file:
            return list(csv.reader(file))

    times = race({"tfwpl": partial(load_corpus, path), "csv.reader": parse})
    print("10,000 rows of 1,000 flags")
    for name, seconds in times.items():
        print(f"  {name}: {seconds:.3f} s; ratio {times['tfwpl'] / seconds:.1f}")


def main() -> None:
    demo = load_corpus("demo")
    labels = [demo.labels[row.argmax()] for row in demo.train.targets]
    kinds = {
        "one line a text": [" ".join(text.split()[:20]) for text in demo.train.texts],
        "texts of several lines": demo.train.texts,
    }
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        wide(Path(folder, "wide.csv"))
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
