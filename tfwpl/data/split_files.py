"""A folder that holds a training file and a test file, each perhaps in several parts."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import add
from pathlib import Path

from tfwpl.data.corpus import Corpus, aligned
from tfwpl.errors import InputError, listing
from tfwpl.readers.labels import key_for

_TABLE = re.compile(r"(?!\.)(.+)\.(csv|tsv|txt|jsonl?|ndjson|parquet|xlsx)(\.(gz|bz2|xz|zip))?")


def split_files(folder: Path) -> dict[str, list[Path]]:
    """Its tables, or those of its `data` folder, as "train", "test" and "other"."""
    for place in filter(Path.is_dir, (folder, folder / "data")):
        found: dict[str, list[Path]] = {"train": [], "test": [], "other": []}
        for path in filter(Path.is_file, sorted(place.iterdir())):
            if name := _TABLE.fullmatch(path.name.lower()):
                part = re.search(r"(?<![a-z])(train|test)(ing|set)?(?![a-z])", name[1])
                # Below a class's folder, or beside one, a .txt file is just a text.
                is_text = name[2] == "txt" and any(map(Path.is_dir, folder.iterdir()))
                found[part[1] if part and not is_text else "other"].append(path)
        if found["train"]:
            return found
    return {}


def check_parts(paths: Sequence[Path]) -> None:
    if len({re.sub(r"\d+", "", path.name) for path in paths}) > 1:
        names = listing([path.name for path in paths])
        raise InputError(f"Cannot tell which of {names} to read. Name the file, and give --test.")


def joined(parts: Sequence[Corpus]) -> Corpus:
    """The numbered parts of one file. Each row's place names its part."""
    if len(parts) == 1:
        return parts[0]
    spellings = [label for part in reversed(parts) for label in part.labels]
    labels = sorted(dict(zip(map(key_for(spellings), spellings), spellings, strict=True)).values())
    examples = (
        replace(
            aligned(part, part.train, labels),
            places=[f"{part.name}, row {place}" for place in part.train.places],
        )
        for part in parts
    )
    notes = [message for part in parts for message in part.notes]
    return replace(parts[0], labels=labels, train=reduce(add, examples), notes=notes, records=None)
