"""The eight text sets, and a file of results that a run can be resumed from."""

import argparse
import gzip
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import tfwpl
from tfwpl.paper.tables import markdown_table
from tfwpl.readers.corpus import Corpus

SHORT = ("trec_fine", "clinc150", "germeval2018", "goemotions", "unfair_tos")
SETS = (*SHORT, "screening_nudging", "reuters", "20newsgroups")


Rows = tuple[list[str], list[list[str]]]


def halves(folder: Path) -> tuple[Rows, Rows]:
    """The training and the test texts, each with their labels."""

    def half(part: str) -> Rows:
        with gzip.open(folder / f"{part}.jsonl.gz", "rt", encoding="utf-8") as lines:
            rows = list(map(json.loads, lines))
        return [row["text"] for row in rows], [row["labels"] for row in rows]

    return half("train"), half("test")


def load(suite: Path, name: str) -> Corpus:
    if name in ("reuters", "20newsgroups"):
        return tfwpl.data.load_corpus(name)
    train, test = halves(suite / "text" / name)
    return tfwpl.data.load_corpus(train, test=test)


def of_encoder(card: dict[str, Any]) -> dict[str, Any]:
    """What a model's encoder was given, and its cascade."""
    encoder = card["branches"].get("encoder")
    kept = "name", "layers", "epochs", "tokens", "rows_an_epoch", "uniform"
    return {"plan": encoder and {key: encoder[key] for key in kept}, "cascade": card.get("cascade")}


class Results:
    """One line a cell: a row of a table, on one set."""

    def __init__(self, path: Path) -> None:
        self._path = path
        lines = path.read_text().splitlines() if path.exists() else []
        self.cells = {(cell["row"], cell["set"]): cell for cell in map(json.loads, lines)}

    def fill(self, row: str, name: str, measure: Callable[[], dict[str, Any]]) -> None:
        if (row, name) in self.cells:
            return
        figures = {k: round(v, 4) if isinstance(v, float) else v for k, v in measure().items()}
        self.cells[row, name] = cell = {"row": row, "set": name, **figures}
        with self._path.open("a") as file:
            print(json.dumps(cell), file=file)
        print(cell, flush=True)

    def table(self, rows: Iterable[str], figure: str, form: str) -> str:
        """The sets run down the page. A mean is given only where every set has been run."""
        found = {
            row: [self.cells.get((row, name), {}).get(figure) for name in SETS] for row in rows
        }
        columns = {
            row: [*values, None if None in values else sum(values) / len(values)]
            for row, values in found.items()
            if any(values)
        }
        lines = [
            [name, *("" if value is None else format(value, form) for value in values)]
            for name, *values in zip([*SETS, "**mean**"], *columns.values(), strict=True)
        ]
        return markdown_table([figure, *columns], lines)


def arguments(
    usage: str, rows: list[str], known: tuple[str, ...] = SETS, usual: tuple[str, ...] = ()
) -> tuple[Path, Results, list[str], list[str]]:
    """The suite's folder, the results so far, and the rows and sets to run."""
    parser = argparse.ArgumentParser(description=usage)
    parser.add_argument("suite", type=Path)
    parser.add_argument("results", type=Path, help="Finished cells are kept here, and skipped.")
    parser.add_argument("--row", action="append", choices=rows)
    parser.add_argument("--set", action="append", choices=known)
    parser.add_argument("--report", action="store_true", help="Print the tables; run nothing.")
    given = parser.parse_args()
    sets = [] if given.report else given.set or list(usual or known)
    return given.suite, Results(given.results), given.row or rows, sets
