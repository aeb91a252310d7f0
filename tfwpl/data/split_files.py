"""A folder that holds a training file and a test file, each perhaps in several parts."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import add
from pathlib import Path

from tfwpl.errors import InputError, listing
from tfwpl.readers.containers.folders import class_files, class_folders
from tfwpl.readers.corpus import Corpus, aligned
from tfwpl.readers.labelled import read_labelled_table
from tfwpl.readers.labels.minus_one import check_parts_agree
from tfwpl.readers.labels.spelling import key_for
from tfwpl.readers.options import ReadingOptions
from tfwpl.rows import Role

_TABLE = re.compile(
    r"(?!\.)(.+)\.(csv|tsv|txt|jsonl?|ndjson|parquet|xlsx|ris|mbox)(\.(gz|bz2|xz|zip))?"
)


def _tables(folder: Path) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = {"train": [], "test": [], "other": []}
    for path in filter(Path.is_file, sorted(folder.iterdir())):
        if name := _TABLE.fullmatch(path.name.lower()):
            part = re.search(r"(?<![a-z])(train|test)(ing|set)?(?![a-z])", name[1])
            found[part[1] if part else "other"].append(path)
    return found


def _are_parts(paths: Sequence[Path]) -> bool:
    """Whether the names differ only in their numbers."""
    return len({re.sub(r"\d+", "", path.name) for path in paths}) < 2


def split_files(folder: Path) -> dict[str, list[Path]]:
    """Tables as "train", "test" and "other". They may be in folders so named, or in `data`."""
    inside = {path.name.lower(): path for path in class_folders(folder)}
    found = _tables(folder)
    # Beside folders that may be classes, only a file named just "train" is taken for the data.
    is_plain = any(re.match(r"train(ing)?\.", path.name.lower()) for path in found["train"])
    if found["train"] and (is_plain or len(inside) < 2):
        return found
    train = inside.get("train")
    if train and not class_folders(train) and _are_parts(class_files(train)):
        for part in inside.keys() & {"train", "test"}:
            own = itertools.chain(*_tables(inside[part]).values())
            found[part] = sorted(path for path in own if path.suffix != ".txt")
        return found if found["train"] else {}
    return split_files(inside["data"]) if list(inside) == ["data"] else {}


def read_parts(paths: Sequence[Path], options: ReadingOptions) -> Corpus:
    """One file, or its numbered parts. Then each row's place names its part."""
    if not _are_parts(paths):
        names = listing([path.name for path in paths])
        raise InputError(f"Cannot tell which of {names} to read. Name the file, and give --test.")
    parts = [read_labelled_table(paths[0], options)]
    alike = replace(options, earlier=parts[0].columns, keeps_features=True)
    alike = replace(alike, text_column=[""]) if parts[0].columns.is_table else alike
    parts += [read_labelled_table(path, alike) for path in paths[1:]]
    if len(parts) == 1:
        return parts[0]
    spellings = [label for part in reversed(parts) for label in part.labels]
    labels = sorted(dict(zip(map(key_for(spellings), spellings), spellings, strict=True)).values())
    check_parts_agree([part.columns.minus_one for part in parts], labels, parts[0].name)
    examples = (
        aligned(part, part.train, labels).with_column(
            Role.PLACE, [f"{part.name}, row {place}" for place in part.train.places]
        )
        for part in parts
    )
    notes = [message for part in parts for message in part.notes]
    return replace(parts[0], labels=labels, train=reduce(add, examples), notes=notes, records=None)
