"""The reports that quote texts. They lie beside a base path, so that it can be deployed."""

import contextlib
import json
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tfwpl.console import note
from tfwpl.files import replacing
from tfwpl.rows import Place
from tfwpl.store.versions import base_of

REPORT = "assets.extra/report.html"  # A version's own, which quotes nothing.


class Mistake(NamedTuple):
    text: str
    score: float
    place: Place  # In the source.
    missed: bool  # A positive that was not flagged, rather than a false alarm.
    phrases: list[tuple[str, float]]


def quoting_report(version: Path) -> Path:
    """The path `BASE.reports/N.html`, which may not exist."""
    base = base_of(version)
    inside = version.relative_to(base)
    base = base if base.name not in ("", "..") else base.resolve()
    return base.parent / f"{base.name}.reports" / f"{inside}.html"


def _files(version: Path) -> tuple[Path, Path]:
    """The report, and its mistakes as JSON, from which `threshold` builds a later report."""
    return (page := quoting_report(version)), page.with_suffix(".json")


def write_quotes(version: Path, page: str, mistakes: Sequence[Sequence[Mistake]]) -> None:
    contents = page, json.dumps(mistakes, default=int)
    for path, content in zip(_files(version), contents, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(content.encode(errors="replace"))


def read_quotes(version: Path) -> list[list[Mistake]]:
    """Each label's stored mistakes, or an empty list if the file is missing or damaged."""
    try:
        stored = json.loads(_files(version)[1].read_bytes())
        return [[Mistake(*each) for each in of_label] for of_label in stored]
    except (OSError, TypeError, ValueError):
        return []


def copy_quotes(version: Path, copy: Path, own_report_quotes: bool) -> None:
    sources = (version / REPORT,) if own_report_quotes else _files(version)
    for source, target in zip(sources, _files(copy), strict=False):
        if source.is_file():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)


@contextlib.contextmanager
def writing_quotes(version: Path) -> Iterator[None]:
    """Remove stale quotes, and only warn if writing fails, since the version is already live."""
    with contextlib.suppress(OSError):
        for path in _files(version):  # An earlier model may have had this number.
            path.unlink(missing_ok=True)
    try:
        yield
    except OSError as error:
        note(f"Warning: the report with quotes could not be written beside the base path: {error}")
