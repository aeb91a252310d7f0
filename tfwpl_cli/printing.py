"""Results as tables for a terminal, or as JSON."""

import json
from collections.abc import Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_NAMES = {"auc": "ROC AUC", "average_precision": "AP", "f1": "F1"}


def print_json(result: dict[str, Any]) -> None:
    print(json.dumps(result, allow_nan=False))


def _figure(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"


def _print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    table.add_column(header[0], overflow="fold")
    for name in header[1:]:
        table.add_column(name, justify="right", no_wrap=True)
    for row in rows:  # As Text, a label such as "[red]" is not read as markup.
        table.add_row(*(Text("".join(filter(str.isprintable, cell))) for cell in row))
    console = Console()
    console.width = console.width if console.is_terminal else 200
    console.print(table)


def print_figures(result: dict[str, Any]) -> None:
    keys = [*_NAMES, "precision", "recall", "threshold"]
    rows = [
        [label, *(_figure(row[key]) for key in keys), f"{row['positives']:,}"]
        for label, row in result["labels"].items()
    ]
    if len(rows) > 1:
        rows.append(["(mean)", *(_figure(result["macro"][key]) for key in _NAMES)])
    _print_table(["label", *(_NAMES.get(key, key) for key in keys), "positives"], rows)


def print_comparison(result: dict[str, Any]) -> None:
    def spread(figure: dict[str, Any]) -> str:
        return _figure(figure["mean"]) + (
            " " * 8 if figure["sd"] is None else f" ± {figure['sd']:.3f}"
        )

    rows = [
        [method, *(spread(row[key]) for key in _NAMES), row["verdict"]]
        for method, row in result["methods"].items()
    ]
    _print_table(["method", *_NAMES.values(), "AP against best"], rows)
    print(
        "Test figures: mean ± standard deviation over the seeds. The SVMs have no seed.\n"
        '"Within noise": another seed or test set could close the gap (95% level).'
    )
