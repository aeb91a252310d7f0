"""How the command's time and memory grow with the data. Linux."""

import csv
import itertools
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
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
    epochs = [moment for moment, line in marks if line.startswith("Epoch")]
    epoch = f", second epoch {epochs[1] - epochs[0]:.1f} s" if epochs else ""
    return f"{time.perf_counter() - start:.0f} s, {usage.ru_maxrss // 1024:,} MB{epoch}"


def write_files(folder: Path) -> None:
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


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # A child's peak memory starts at its parent's, so this process must stay small.
        subprocess.run([sys.executable, __file__, name], check=True, stderr=subprocess.DEVNULL)
        for times in (1, 10):
            outcome = measure(
                "train", folder / f"train-{times}.csv", "--epochs", 2, "--out", folder / "model"
            )
            print(f"train, {times} x Reuters: {outcome}", flush=True)
        for count in (100_000, 1_000_000):
            outcome = measure("predict", folder / "model", folder / f"predict-{count}.csv")
            print(f"predict, {count:,} headlines: {outcome}", flush=True)


if __name__ == "__main__":
    write_files(Path(sys.argv[1])) if len(sys.argv) > 1 else main()
