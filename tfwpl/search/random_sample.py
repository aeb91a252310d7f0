"""The random sample that a search's answers lack, before a model of them can be measured."""

import json
import math
import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tfwpl.console import verbosity
from tfwpl.errors import InputError
from tfwpl.files import check_format, replacing
from tfwpl.search.answers_file import AnswersFile
from tfwpl.search.pile import Pile

_FORMAT, _POSITIVES_WANTED = 1, 20


def _pool_note(output: Path) -> Path:
    return output.with_name(f"{output.name}.pool.json")


def _with_sample(output: Path) -> Path:
    stem, dot, suffixes = output.name.partition(".")
    return output.with_name(f"{stem}-with-sample{dot}{suffixes}")


def sample_answers(output: Path, pile: Pile) -> dict[str, bool]:
    """By text, the answers in the copy that `train` wrote, so that none is asked again."""
    if not _with_sample(output).exists():
        return {}
    if not output.exists():
        raise InputError(
            f"{_with_sample(output)} is from an earlier search, and its answers would join this "
            "one's. Move it, or choose another --output."
        )
    with verbosity(False):
        entries = AnswersFile(_with_sample(output), pile).in_pile.items()
    return {pile.texts[place]: e.answer for place, e in entries if e.answer is not None}


def remember_pool(output: Path, pool: Any, reading: Mapping[str, Any]) -> None:
    """Note beside the answers where their pile is, if it is a file or a folder."""
    if isinstance(pool, str | os.PathLike) and pool != "-":
        relative = os.path.relpath(Path(pool).resolve(), output.resolve().parent)
        content = {"format_version": _FORMAT, "pool": relative, "reading": dict(reading)}
        with replacing(_pool_note(output)) as file:
            file.write(json.dumps(content, indent=2).encode() + b"\n")


def _pile_of(output: Path) -> Pile:
    try:
        content = json.loads(_pool_note(output).read_bytes())
        check_format(_pool_note(output), content, _FORMAT)
        with verbosity(False):
            return Pile(output.resolve().parent / content["pool"], content["reading"])
    except (LookupError, TypeError, json.JSONDecodeError, UnicodeError) as error:
        raise InputError(f"{_pool_note(output)} is damaged.") from error


def write_needed_sample(source: Any, base: Path) -> str | None:
    """Copy the answers with a sample to label, and say what to do. None for another source."""
    if not (
        isinstance(source, str | os.PathLike)
        and Path(source).is_file()
        and _pool_note(output := Path(source)).is_file()
    ):
        return None
    path = _with_sample(output)
    command = shlex.join(["tfwpl", "train", str(path), "--out", str(base)])
    try:
        answers, file = AnswersFile(output, pile := _pile_of(output)), AnswersFile(path, pile)
        drawn = max(file.sample_size, answers.sample_size)
        file.add_from(answers)
        found = sum(bool(entry.answer) for entry in file.in_pile.values())
        needed = math.ceil(_POSITIVES_WANTED * pile.row_count / max(found, 1))
        file.draw_sample(count := min(max(needed, drawn), pile.row_count))
        file.save()
    except (InputError, OSError) as error:
        return f"No sample was drawn. {error} `tfwpl find --sample N` draws one too."
    blank = sum(entry.answer is None and bool(entry.mark.draw) for entry in file.entries)
    if not blank:
        return f"{path} has your answers and a whole random sample. Run `{command}`."
    return (
        f"It needs a random sample of {count:,} rows from {pile.name}, and {blank:,} of those "
        f"have no label yet. {path} has them below your answers. Fill in every blank, and then "
        f"run `{command}`."
    )
