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
    """`BASE.reports/N.html`, whether or not it is there."""
    base = base_of(version)
    inside = version.relative_to(base)
    base = base if base.name not in ("", "..") else base.resolve()
    return base.parent / f"{base.name}.reports" / f"{inside}.html"


def _files(version: Path) -> tuple[Path, Path]:
    """The page, and its mistakes as data, for the report of a later `threshold`."""
    return (page := quoting_report(version)), page.with_suffix(".json")


def remove_quotes(version: Path) -> None:
    """Those of an earlier model that had this number."""
    for path in _files(version):
        path.unlink(missing_ok=True)


def write_quotes(version: Path, page: str, mistakes: Sequence[Sequence[Mistake]]) -> None:
    for path, content in zip(
        _files(version), (page, json.dumps(mistakes, default=int)), strict=True
    ):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(content.encode(errors="replace"))


def read_quotes(version: Path) -> list[list[Mistake]]:
    """For each label. Empty if their owner has removed them, or left them on another machine."""
    try:
        stored = json.loads(_files(version)[1].read_bytes())
        return [[Mistake(*each) for each in own] for own in stored]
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
    """For writing the report with quotes. The version is there by now, so this must not fail."""
    with contextlib.suppress(OSError):
        remove_quotes(version)
    try:
        yield
    except OSError as error:
        note(f"Warning: the report with quotes could not be written beside the base path: {error}")
