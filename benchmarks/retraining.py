"""Twenty rounds of retraining with nobody watching, in which some files are broken.

Flags are given only until a model is live. The file grows each round, from 40% of a set's training rows to all
of them. Each version that goes live is checked against its floors on the set's test rows.

Usage: python benchmarks/retraining.py SUITE RESULTS.jsonl [--set NAME]...
"""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from text_sets import arguments

import tfwpl
from tfwpl.paper.tables import markdown_table

ROUNDS, FIRST_SHARE = 20, 0.4
# Each floor is a round figure that the first file can show.
FIRST_FLAGS: dict[str, dict[str, Any]] = {
    "unfair_tos": {"min_recall": 0.7},
    "airbnb_nyc": {"text_column": "name", "label_column": "label", "min_precision": 0.4},
    "clothing_reviews": {
        "text_column": ["Title", "Review Text"],
        "label_column": "label",
        "group_column": "Clothing ID",
        "min_precision": 0.2,
    },
}


def read(suite: Path, name: str, part: str) -> pd.DataFrame:
    if name != "unfair_tos":
        return pd.read_csv(suite / "mixed" / name / f"{part}.csv.gz")
    rows = pd.read_json(suite / "text" / name / f"{part}.jsonl.gz", lines=True)
    return rows.rename(columns={"labels": "label"})


def relabelled(rows: pd.DataFrame, order: np.ndarray) -> pd.DataFrame:
    return rows.assign(label=rows["label"].to_numpy()[order])


def inverted(rows: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(rows["label"].iloc[0], list):
        return rows.assign(label=1 - rows["label"])
    every = set(rows["label"].explode().dropna())
    return rows.assign(label=[sorted(every - set(own)) for own in rows["label"]])


def half_shifted(rows: pd.DataFrame) -> pd.DataFrame:
    """As when a row is lost from the middle of one column."""
    order = np.arange(len(rows))
    return relabelled(rows, np.where(order < len(rows) // 2, order, order - 1))


BREAKS: dict[int, tuple[str, Callable[[pd.DataFrame], pd.DataFrame]]] = {
    4: ("shuffled", lambda rows: relabelled(rows, np.random.default_rng(0).permutation(len(rows)))),
    7: ("shifted", lambda rows: relabelled(rows, np.arange(len(rows)) - 1)),
    10: ("inverted", inverted),
    13: ("truncated", lambda rows: rows[: len(rows) // 3]),
    16: ("no label column", lambda rows: rows.drop(columns="label")),
    18: ("half shifted", half_shifted),
}


def floors_held(model: Any, fresh: Path) -> list[bool]:
    """New rows of known groups come in service too, so every test row counts."""
    figures = tfwpl.evaluate(model, fresh, include_seen=True, verbose=False)["labels"]
    point = model.typed_card.job.operating_point
    return [
        (figures[label][figure] or 0) >= floor
        for label in model.labels
        for figure, floor in point.floors_of(label).asked.items()
    ]


def run(suite: Path, name: str) -> dict[str, Any]:
    rows, rounds = read(suite, name, "train").sample(frac=1, random_state=0), []
    held: list[bool] = []
    with tempfile.TemporaryDirectory() as folder:
        source, fresh, base = (Path(folder, each) for each in ("a.jsonl", "fresh.jsonl", "model"))
        read(suite, name, "test").to_json(fresh, orient="records", lines=True)
        for number, share in enumerate(np.linspace(FIRST_SHARE, 1, ROUNDS), 1):
            kind, damage = BREAKS.get(number, ("good", lambda rows: rows))
            damage(rows[: int(share * len(rows))]).to_json(source, orient="records", lines=True)
            flags = {"preset": "fast", **FIRST_FLAGS[name]} if not held else {}
            try:
                model = tfwpl.train(source, out=base, verbose=False, **flags)
                outcome, held = "live", held + floors_held(model, fresh)
            except tfwpl.HeldBack as stopped:
                causes = stopped.classifier.typed_card.held_back
                outcome = ", ".join(dict.fromkeys(cause.kind for cause in causes))
            except tfwpl.InputError:
                outcome = "refused"
            rounds.append((kind, outcome))
            print(name, number, kind, outcome, f"{sum(held)}/{len(held)}", flush=True)
    return {"rounds": rounds, "floors": len(held), "floors held": sum(held)}


def summary(cell: dict[str, Any]) -> list[str]:
    good = [outcome != "live" for kind, outcome in cell["rounds"] if kind == "good"]
    bad = [outcome == "live" for kind, outcome in cell["rounds"] if kind != "good"]
    counts = (sum(bad), len(bad)), (sum(good), len(good)), (cell["floors held"], cell["floors"])
    return [cell["set"], *(f"{part} of {whole}" for part, whole in counts)]


def main() -> None:
    suite, results, _, sets = arguments(__doc__, ["retraining"], tuple(FIRST_FLAGS))
    for name in sets:
        results.fill("retraining", name, partial(run, suite, name))
    header = ["set", "bad models live", "good models held back", "floors that held"]
    print(markdown_table(header, list(map(summary, results.cells.values()))))


if __name__ == "__main__":
    main()
