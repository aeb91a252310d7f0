"""Rows with features: the presets and their peers on the four mixed sets and the ten tables.

Usage: python benchmarks/rows_suite.py SUITE RESULTS.jsonl [--row NAME]... [--set NAME]...
Every AP is on all the test rows, and tfwpl's is that of its export.
"""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import rows_peers
import swap
from sklearn.metrics import average_precision_score
from swap_learners import KerasLearner
from swap_tasks import TABLES, Part, Split, split
from text_sets import Results, arguments

import tfwpl
from tfwpl.data import load_corpus, split_corpus
from tfwpl.paper.tables import markdown_table

TEXT_COLUMNS = {
    "airbnb_nyc": ["name"],
    "clothing_reviews": ["Title", "Review Text"],
    "hadoop_bugs": ["Summary", "Description"],
    "mine_injuries": ["NARRATIVE"],
}
TIME_COLUMNS = {"hadoop_bugs": "Created", "mine_injuries": "ACCIDENT_DT"}
SPLITS = 3
SWAP_RESULTS = (
    Path(__file__).parent.parent / "docs/results/swap.jsonl"
)  # Its runs are not repeated.
OURS: dict[str, dict[str, Any]] = {
    "default": {"all_features": True},
    "text alone": {},
    "fast": {"preset": "fast", "all_features": True},
    "fast, text alone": {"preset": "fast"},
}
MIXED_PEERS = {"CatBoost": rows_peers.cat_boost, "SVM": rows_peers.svm}
TABLE_ROWS, TIME_ROWS = ("default", "fast", "LightGBM", "MLP"), ("random split", "time split")


def ours(source: Any, later: pd.DataFrame, **options: Any) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "model")
        model = tfwpl.train(source, out=out, positive="1", strict=False, verbose=False, **options)
        assert model
        scores, card = model.predict(later)["score"][:, 0], model.card
    return {
        "ap": average_precision_score(later["label"], scores),
        "reported_ap": card["metrics"]["test"]["macro"]["average_precision"],
        "validation_ap": card["metrics"]["validation"]["macro"]["average_precision"],
        "blend": {name: round(weight, 3) for name, weight in card["blend"].items()},
        "linear_has_features": card["branches"].get("linear", {}).get("features"),
    }


def on_mixed(suite: Path, name: str, row: str) -> dict[str, Any]:
    train, test = (suite / "mixed" / name / f"{part}.csv.gz" for part in ("train", "test"))
    later, reading = pd.read_csv(test), {"text_column": TEXT_COLUMNS[name]}
    if row in OURS:
        return ours(train, later, test=test, **reading, **OURS[row])
    if row in TIME_ROWS:  # With no test file, a run reports on rows of its own choice.
        time_column = TIME_COLUMNS[name] if row == "time split" else None
        return ours(train, later, **reading, all_features=True, time_column=time_column)
    corpus = load_corpus(train, test=test, text_column=TEXT_COLUMNS[name], all_features=True)
    scores = MIXED_PEERS[row](split_corpus(corpus, positive=["1"], min_examples=4))
    return {"ap": average_precision_score(later["label"], scores)}


def _frame(*parts: Part) -> pd.DataFrame:
    x, y = map(np.vstack, zip(*parts, strict=True))
    return pd.DataFrame(x).add_prefix("x").assign(label=y[:, 0].astype(int))


def on_table(suite: Path, name: str, seed: int, row: str) -> dict[str, Any]:
    """On the swap benchmark's splits. The MLP is that benchmark's, at its best checkpoint."""
    data: Split = split(suite, name, seed)
    if row == "MLP":
        finished = {(run["task"], run["seed"], run["loss"]): run for run in swap.read(SWAP_RESULTS)}
        run = finished.get((name, seed, "cross-entropy"))
        return {
            "ap": (run or swap.run(KerasLearner(data.train, "cross-entropy"), data, seed))["ap"]
        }
    if row == "LightGBM":
        return {"ap": average_precision_score(data.test.y, rows_peers.light_gbm(data))}
    test = _frame(data.test)
    return ours(_frame(data.train, data.validation), test, test=test, seed=seed, **OURS[row])


def print_tables(results: Results) -> None:
    cells = pd.DataFrame(results.cells.values())
    cells["name"] = cells["set"].str.partition("/")[0]
    of_time = cells["row"].isin(TIME_ROWS)
    for own, order in (
        (cells[cells["name"].isin(TEXT_COLUMNS) & ~of_time], [*OURS, *MIXED_PEERS]),
        (cells[cells["name"].isin(TABLES)], TABLE_ROWS),
    ):
        if len(own):
            table = own.pivot_table("ap", "name", "row").reindex(columns=order)
            table.loc["**mean**"] = table.mean(skipna=False)
            lines = table.map("{:.3f}".format).reset_index().to_numpy().tolist()
            print(markdown_table(["test AP", *order], lines), end="\n\n")
    tables = cells[cells["name"].isin(TABLES)].pivot_table("ap", "name", "row")
    for peer in sorted({"LightGBM", "MLP"} & set(tables)) if "default" in tables else ():
        gaps = tables["default"] - tables[peer]
        print(f"default less {peer}: {gaps.mean():+.3f} ± {gaps.sem():.3f}")
    lines = [
        [cell["set"], cell["row"], f"{cell['reported_ap']:.3f}", f"{cell['ap']:.3f}"]
        for cell in cells[of_time].to_dict("records")
    ]
    print(markdown_table(["set", "run", "reported AP", "AP on the later file"], lines))


def main() -> None:
    every_row = list(dict.fromkeys([*OURS, *MIXED_PEERS, *TABLE_ROWS, *TIME_ROWS]))
    suite, results, rows, sets = arguments(__doc__, every_row, (*TEXT_COLUMNS, *TABLES))
    for name in (name for name in sets if name in TEXT_COLUMNS):
        for row in rows:
            if row in (*OURS, *MIXED_PEERS, *TIME_ROWS * (name in TIME_COLUMNS)):
                results.fill(row, name, partial(on_mixed, suite, name, row))
    for seed in range(SPLITS):
        for name in (name for name in sets if name in TABLES):
            for row in (row for row in rows if row in TABLE_ROWS):
                measure = partial(on_table, suite, name, seed, row)
                results.fill(row, f"{name}/{seed}", measure)
    print_tables(results)


if __name__ == "__main__":
    main()
