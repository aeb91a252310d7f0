"""Reading texts and their labels from a table."""

import contextlib
import gc
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfwpl.errors import InputError, listing
from tfwpl.readers.columns import (
    extra_columns,
    label_columns,
    require_trained_columns,
    row_texts,
    text_columns,
)
from tfwpl.readers.extras import read_features, read_groups, read_weights
from tfwpl.readers.labels import Labels, Unlabelled, are_codes
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.repeated_columns import list_parts
from tfwpl.readers.row_labels import row_labels
from tfwpl.readers.rows import MAX_LABELS, LabelledRows
from tfwpl.readers.spools import RowSpool
from tfwpl.readers.table_files import open_table
from tfwpl.readers.tables import Row, Table
from tfwpl.readers.unpacking import plain_name
from tfwpl.rows.texts import text_column

_INFERENCE_ROWS, _INFERENCE_CELLS = 5_000, 100_000
_MOST_COLUMNS = MAX_LABELS + 100


def _class_names(table: Table, column: str, options: ReadingOptions) -> Sequence[str]:
    """A model that learnt ids goes on reading ids."""
    own = table.class_names.get(column, ())
    if not options.trained:
        return own
    return (own or names) if (names := options.trained.get("class_names", ())) else ()


def _check_width(table: Table, options: ReadingOptions) -> None:
    is_told = options.label_column or options.trained
    if len(table.columns) > _MOST_COLUMNS and not is_told:
        raise InputError(
            f"{table.name} has {len(table.columns):,} columns, and the limit is {MAX_LABELS:,} "
            "labels. Name the ones to read with --label-column."
        )


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Rows hold no cycles, but so many new lists make Python search all of TensorFlow for some."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _choose_columns(table: Table, spool: RowSpool, options: ReadingOptions) -> dict[str, Any]:
    """How the table is read, as a model's card keeps it."""
    if isinstance(spool.first[0][1], dict):  # A key may first appear late.
        keys = itertools.chain.from_iterable(cells for _, cells in spool)
        table.columns = list(dict.fromkeys(itertools.chain(table.columns, keys)))
    questions: list[str] = []
    if annotations := table.export.annotations:
        questions = annotations.questions(table.record(cells) for _, cells in spool)
        table.columns = list(dict.fromkeys([*table.columns, *questions]))
    require_trained_columns(table, options)
    most = min(_INFERENCE_ROWS, max(_INFERENCE_CELLS // max(len(table.columns), 1), 20))
    sample = list(itertools.islice(spool, 0, None, spool.count // most + 1))
    texts = text_columns(table, sample, options)
    labels = label_columns(table, sample, spool, options, texts, questions)
    tool = table.export.tool
    table.notes.append(
        f"{table.name}{f' ({tool})' if tool else ''}: text from {listing(texts)}; "
        f"labels from {listing(labels)}."
    )
    names = _class_names(table, labels[0], options)
    return {
        "all_columns": table.columns,
        "text_columns": texts,
        "feature_columns": list(options.feature_columns),
        "label_columns": labels,
        "label_separator": options.label_separator,
        **{f"{kind}_column": column for kind, column in extra_columns(table, options).items()},
        **({"class_names": names} if names else {}),
        **({"export": tool} if tool else {}),
    }


def _usable(
    table: Table, spool: RowSpool, text_columns: list[str], label_sets: list[Labels]
) -> Iterator[tuple[list[Row], list[str], list[Any]]]:
    """Chunks of the rows that have a text and a label, with those."""
    remaining: Iterator[Any] = iter(label_sets)
    for rows in spool.chunks():
        texts, own = (
            row_texts(table, rows, text_columns),
            list(itertools.islice(remaining, len(rows))),
        )
        if Unlabelled in map(type, own) or not all(texts) or any(map(str.isspace, texts)):
            kept = [
                bool(text.strip()) and not isinstance(each, Unlabelled)
                for text, each in zip(texts, own, strict=True)
            ]
            for row in itertools.filterfalse(kept.__getitem__, range(len(rows))):
                reason = own[row].reason if texts[row].strip() else "no text"
                table.skip(reason, rows[row][0])
            rows, texts = (
                list(itertools.compress(rows, kept)),
                list(itertools.compress(texts, kept)),
            )
            own = list(itertools.compress(own, kept))
        yield rows, texts, own


@_collector_paused()
def read_labelled_table(source: Any, options: ReadingOptions) -> LabelledRows:
    with open_table(source, options) as table:
        _check_width(table, options)
        spool = RowSpool(table.rows)
    if not spool.count:
        raise InputError(f"{table.name} has no rows.")
    columns, extras = _choose_columns(table, spool, options), extra_columns(table, options)
    places: list[int] = []
    label_sets: list[tuple[str, ...]] = []
    cells: dict[str, list[Any]] = {kind: [] for kind in extras}

    features: list[dict[str, Any]] = []

    def chunks_of_texts() -> Iterator[list[str]]:
        every = row_labels(table, spool, columns, options)
        for rows, texts, own in _usable(table, spool, columns["text_columns"], every):
            places.extend(number for number, _ in rows)
            label_sets.extend(own)
            for kind, column in extras.items():
                cells[kind] += table.cells(rows, column)
            features.append(read_features(table, rows, options.feature_columns))
            yield texts

    texts = text_column(chunks_of_texts())
    if options.trained.get("codes") or are_codes(itertools.chain(*set(label_sets))):
        columns["codes"] = True
    weights = groups = None
    if "weight" in cells:
        weights = read_weights(
            cells["weight"], lambda n: f"The weight in row {places[n]:,} of {table.name}"
        )
    if "group" in cells:
        groups = read_groups(cells["group"])
    name = Path(plain_name(source.name)).stem if isinstance(source, Path) else "texts"
    names = columns["label_columns"]
    declared = names if names[1:] and not list_parts(table, names) else []
    records: Any = {place: table.record(own) for place, own in spool} if options.keep_rows else None
    return LabelledRows(
        name,
        texts,
        label_sets,
        places,
        declared,
        table.report(),
        columns,
        weights,
        groups,
        {n: np.concatenate([each[n] for each in features]) for n in features[0]},
        records,
    )
