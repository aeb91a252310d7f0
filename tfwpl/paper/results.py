"""The results file of `tfwpl reproduce`: JSON Lines, one finished cell a line."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from tfwpl.errors import InputError
from tfwpl.files import check_format, replacing

FORMAT_VERSION = 1


class Cell(NamedTuple):
    corpus: str
    topic: str
    method: str
    seed: int


Results = dict[Cell, dict[str, Any]]


def read_results(path: Path) -> Results:
    """The cells in a file. Files from several machines can be joined with `cat`."""
    results: Results = {}
    for number, line in enumerate(path.read_bytes().splitlines() if path.exists() else [], 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
            check_format(path, record, FORMAT_VERSION)
            results[Cell(*(record[name] for name in Cell._fields))] = record
        except (json.JSONDecodeError, UnicodeError, KeyError) as error:
            raise InputError(f"Line {number} of {path} is not a result: {error}.") from error
    return results


def add_result(path: Path, cell: Cell, figures: dict[str, Any]) -> None:
    """Add a cell. Processes that share the file take turns, and a crash never tears it."""
    import fcntl  # Windows has none, and can still read results.

    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(f".{path.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        results = read_results(path)
        results[cell] = {"format_version": FORMAT_VERSION, **cell._asdict(), **figures}
        with replacing(path) as file:
            file.writelines(f"{json.dumps(results[key])}\n".encode() for key in sorted(results))
