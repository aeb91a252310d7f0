"""How the command's time and memory grow with the data. Linux.

Usage: python benchmarks/scaling.py [stories] [rows] [labels] [table]
"""

import csv
import itertools
import json
import os
import random
import string
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path


def write(path: Path, rows: Iterable[Sequence[object]]) -> Path:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def measure(*arguments: object) -> str:
    start = time.perf_counter()
    command = [sys.executable, "-m", "tfwpl_cli", *map(str, arguments)]
    run = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    marks = [(time.perf_counter(), line) for line in run.stderr or ()]
    _, status, usage = os.wait4(run.pid, 0)
    if status:
        raise SystemExit("".join(line for _, line in marks))
    end, outcome = time.perf_counter(), f"{usage.ru_maxrss // 1024:,} MB"
    if epochs := [moment for moment, line in marks if line.startswith("Epoch")]:
        split = next(moment for moment, line in marks if "Outputs:" in line)
        outcome += f", training {epochs[-1] - split:.0f} s, afterwards {end - epochs[-1]:.0f} s"
    return f"{end - start:.0f} s, {outcome}"


def write_stories(folder: Path) -> None:
    import tfwpl

    corpus = tfwpl.data.load_corpus("reuters")
    rng, ship = random.Random(0), corpus.labels.index("ship")
    stories = list(zip(corpus.train.texts, corpus.train.targets[:, ship], strict=True))
    for times in (1, 10):
        # Each copy has its words shuffled, or it would count as the same text.
        rows = (
            (" ".join(rng.sample(t.split(), len(t.split()))), int(y)) for t, y in stories * times
        )
        write(folder / f"train-{times}.csv", itertools.chain([("text", "label")], rows))
    titles = [text[:60].partition("\n")[0] for text in corpus.train.texts]
    for count in (100_000, 1_000_000):
        write(
            folder / f"predict-{count}.csv",
            [("id", "text"), *zip(range(count), itertools.cycle(titles))],
        )


def made_up_rows(count: int, shares: Sequence[float]) -> Iterator[tuple[object, ...]]:
    """Twelve words from 60,000 by Zipf's law, of which up to two are cues for the label."""
    rng = random.Random(0)
    words = [
        "".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 8))) for _ in range(60_000)
    ]
    zipf = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    yield "id", "text", "label"
    for number, label in enumerate(rng.choices(range(len(shares)), shares, k=count)):
        own = rng.choices(words[1000 + 5 * label : 1005 + 5 * label], k=rng.randint(0, 2))
        own += rng.choices(words, cum_weights=zipf, k=12 - len(own))
        yield number, " ".join(rng.sample(own, 12)), f"class {label}"


def train(source: Path, *flags: object) -> str:
    outcome = measure(
        "train", source, "--out", out := source.with_suffix(""), "--no-strict", *flags
    )
    size = sum(path.stat().st_size for path in out.rglob("*")) / 1e6
    card = json.loads((out / "1/assets.extra/card.json").read_text())
    precision = card["metrics"]["test"]["macro"]["average_precision"]
    return f"{outcome}, version {size:.0f} MB, AP {precision:.3f}"


def stories(folder: Path) -> Iterator[str]:
    # A child's peak memory starts at its parent's, so this process must stay small.
    code = f"import pathlib, scaling; scaling.write_stories(pathlib.Path({str(folder)!r}))"
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parent, check=True)
    for times in (1, 10):
        yield f"train, {times} x Reuters: {train(folder / f'train-{times}.csv', '--epochs', 2)}"
    for count in (100_000, 1_000_000):
        outcome = measure("predict", folder / "train-10", folder / f"predict-{count}.csv")
        yield f"predict, {count:,} headlines: {outcome}"


def rows(folder: Path) -> Iterator[str]:
    for count in (200_000, 2_000_000):
        source = write(folder / f"rows-{count}.csv", made_up_rows(count, (90, 8, 2)))
        yield f"train, {count:,} short rows: {train(source, '--epochs', 1)}"


def labels(folder: Path) -> Iterator[str]:
    for count, flags in ((1_000, ()), (2_000, ("--epochs", 2))):
        source = write(folder / f"labels-{count}.csv", made_up_rows(20_000, [1] * count))
        yield f"train, 20,000 rows and {count:,} labels: {train(source, *flags)}"


def write_table(path: Path, count: int) -> None:
    """Forty numbers, eight categories, a flag and a date. A few make 1% of the rows positive."""
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(count, 40)).round(4)).add_prefix("number_")
    for n in range(8):
        names = np.array([f"kind {kind}" for kind in range(3 ** (n + 1))])
        frame[f"category_{n}"] = names[rng.zipf(1.3, count) % len(names)]
    frame["flag"] = rng.choice(["yes", "no"], count)
    frame["day"] = np.datetime64("2024-01-01") + rng.integers(0, 730, count)
    risk = 2 * frame["number_0"] * frame["number_1"] + 2 * (frame["category_1"] == "kind 2")
    risk += frame["number_2"].abs() + rng.logistic(size=count)
    frame.assign(label=(risk > risk.quantile(0.99)).astype(int)).to_csv(path, index=False)


def table(folder: Path) -> Iterator[str]:
    for count in (250_000, 1_000_000):
        source = folder / f"table-{count}.csv"
        code = f"import scaling; scaling.write_table({str(source)!r}, {count})"
        subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parent, check=True)
        yield f"train, {count:,} rows of 50 columns: {train(source)}"


def main() -> None:
    parts = {part.__name__: part for part in (stories, rows, labels, table)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            for line in parts[name](Path(folder)):
                print(line, flush=True)


if __name__ == "__main__":
    main()
