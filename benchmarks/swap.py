"""What changing one line, the loss, does to a Keras model.

Usage: python benchmarks/swap.py SUITE RESULTS.jsonl [LOSS...]
SUITE holds the data: see docs/benchmarks.md. Finished runs are kept in the results file and skipped
the next time. Naming parts of some losses' names runs only those, so processes can share the work.
"""

import json
import math
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score
from swap_learners import BATCH, KERAS_LOSSES, LIBAUC, KerasLearner, LibAUCLearner
from swap_tasks import IMAGES, MULTI_LABEL, TABLES, Part, Split, split

SPLITS = 5
# A table's test part has as few as 12 positives, so the closest pair of losses gets more splits.
CLOSE_SPLITS, CLOSE_LOSSES = 20, ("cross-entropy", "`CalibratedWPLoss()`")
RATES = (1e-3, 3e-3, 1e-2)  # The first is Adam's default.
CHECKPOINTS = np.geomspace(10, 6000, 30).astype(int).tolist()
Learner = KerasLearner | LibAUCLearner


def measure(learner: Learner, part: Part) -> tuple[float, float]:
    """Macro AP, and the squared error for each positive."""
    p = np.nan_to_num(learner.predict(part.x))
    ap = np.mean(list(map(average_precision_score, part.y.T, p.T)))
    return round(float(ap), 4), round(float(((p - part.y) ** 2).sum() / part.y.sum()), 4)


def run(learner: Learner, data: Split, seed: int) -> dict[str, Any]:
    """Test figures after five epochs, and at the rate and checkpoint best on validation data."""
    five_epochs = 5 * math.ceil(len(data.train.y) / BATCH)
    early, best = [], (-1.0, 0, 0.0, (0.0, 0.0))
    for rate in RATES:
        learner.start(data.train, seed, rate)
        done, peak = 0, (-1.0, 0)
        for steps in sorted({five_epochs, *CHECKPOINTS}):
            learner.train(steps - done)
            done, ap = steps, measure(learner, data.validation)[0]
            if steps == five_epochs:
                early.append((ap, measure(learner, data.test)))
            if ap > best[0]:
                best = ap, steps, rate, measure(learner, data.test)
            peak = max(peak, (ap, steps), key=lambda each: each[0])
            if steps >= max(five_epochs, 600, 5 * peak[1]):
                break
    tuned = max(early, key=lambda each: each[0])
    return {
        "early_ap": early[0][1][0],
        "tuned_early_ap": tuned[1][0],
        **dict(zip(("validation_ap", "steps", "rate"), best[:3], strict=True)),
        **dict(zip(("ap", "brier"), best[3], strict=True)),
    }


def read(path: Path) -> list[dict[str, Any]]:
    return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []


def run_missing(suite: Path, path: Path, losses: list[str]) -> None:
    for task in (*TABLES, MULTI_LABEL, IMAGES):
        for loss in losses if task in TABLES else [each for each in losses if each != LIBAUC]:
            done = {row["seed"] for row in read(path) if (row["task"], row["loss"]) == (task, loss)}
            splits = CLOSE_SPLITS if task in TABLES and loss in CLOSE_LOSSES else SPLITS
            learner: Learner | None = None
            for seed in sorted(set(range(splits)) - done):
                data = split(suite, task, seed)
                if learner is None:
                    learner = LibAUCLearner() if loss == LIBAUC else KerasLearner(data.train, loss)
                row = {"task": task, "loss": loss, "seed": seed, **run(learner, data, seed)}
                with path.open("a") as file:
                    print(json.dumps(row), file=file)


def print_table(rows: pd.DataFrame) -> None:
    """Differences from cross-entropy, with their standard error over tables, or over splits."""
    figures = rows.set_index(["loss", "task", "seed"])
    unit, plain = "task" if rows["task"].nunique() > 1 else "seed", figures.loc["cross-entropy"]
    print("| loss | AP, five epochs | the same, rate tuned | AP, best checkpoint | its Brier |")
    print("| --- | --- | --- | --- | --- |")
    names = ["early_ap", "tuned_early_ap", "ap"]
    print("| cross-entropy |", *(f"{plain[name].mean():.3f} |" for name in [*names, "brier"]))
    for loss in [*KERAS_LOSSES, LIBAUC][1:]:
        if loss in figures.index:
            gaps = (figures.loc[loss] - plain).dropna().groupby(unit).mean()
            cells = [f"{gaps[name].mean():+.3f} ± {gaps[name].sem():.3f} |" for name in names]
            ratio = 1 + gaps["brier"].mean() / plain["brier"].mean()
            print(f"| {loss} |", *cells, f"× {ratio:.2f} |")


if __name__ == "__main__":
    suite, results, *chosen = sys.argv[1:]
    every = [*KERAS_LOSSES, LIBAUC]
    run_missing(
        Path(suite), Path(results), [n for n in every if any(c in n for c in chosen or [""])]
    )
    frame = pd.DataFrame(read(Path(results)))
    tables = frame[frame["task"].isin(TABLES)]
    for title, rows in (
        (f"Tables, {CLOSE_SPLITS} splits", tables[tables["loss"].isin(CLOSE_LOSSES)]),
        (f"Tables, the first {SPLITS} splits", tables[tables["seed"] < SPLITS]),
        ("Multi-label", frame[frame["task"] == MULTI_LABEL]),
        ("Images", frame[frame["task"] == IMAGES]),
    ):
        print(f"\n{title}\n")
        print_table(rows)
