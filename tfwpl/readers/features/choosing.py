"""Which of a table's columns are features, and of which types."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from tfwpl.errors import InputError, listing, unknown
from tfwpl.readers.features.inference import (
    CONSTANT,
    FREE_TEXT,
    IDENTIFIER,
    NESTED,
    are_dates_as_numbers,
    content_of,
)
from tfwpl.readers.features.styles import with_styles
from tfwpl.readers.headers import cell_text
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.stored_rows import StoredRows
from tfwpl.readers.tables import Table, TableRow
from tfwpl.rows import SourceColumns
from tfwpl.rows.features import STYLES, Feature, Kind

FEWEST_FOR_A_TABLE = 3  # So many features outweigh a doubtful text.
_ENOUGH_CELLS, _MOST_CELLS, _ROWS_FOR_A_NOTE = 20, 5_000, 400
_PLURALS = {Kind.NUMBER: "numbers", Kind.CATEGORY: "categories", Kind.BOOLEAN: "booleans"}
_PLURALS[Kind.DATE] = "dates"
_LEFT_OUT = {
    IDENTIFIER: "as identifiers",
    FREE_TEXT: "as texts, which --text-column would add",
    CONSTANT: "as blank",
    NESTED: "as lists or objects",
}


class ColumnSample:
    """Some cells of each column, and what they show it to hold."""

    def __init__(
        self, table: Table, rows: Sequence[TableRow], stored: StoredRows | None = None
    ) -> None:
        """With all the rows `stored`, a column that is nearly blank in `rows` is read whole."""
        self.table, self.rows, self._stored = table, rows, stored
        self.cells: Callable[[str], list[Any]] = cache(self._cells)
        self._contents: dict[str, str] = dict.fromkeys(table.categorical, Kind.CATEGORY)

    def _cells(self, column: str) -> list[Any]:
        filled = list(filter(cell_text, self.table.cells(self.rows, column)))
        if len(filled) < _ENOUGH_CELLS and self._stored:
            return list(
                itertools.islice(filter(cell_text, self._stored.cells(column)), _MOST_CELLS)
            )
        return filled

    def content(self, column: str) -> str:
        if column not in self._contents:
            self._contents[column] = content_of(column, self.cells(column))
        return self._contents[column]

    def look_for_repeats(self, column: str) -> None:
        """In a sample of many rows, a category with many values looks like an identifier."""
        if self._stored and self.content(column) in (IDENTIFIER, FREE_TEXT):
            cells, indices = self._stored.distinct(column)
            counts = np.bincount(indices)[[bool(cell_text(cell)) for cell in cells]]
            if 2 * len(counts) <= counts.sum():
                self._contents[column] = content_of(column, 2 * self.cells(column))

    def thinned(self) -> "ColumnSample":
        """A smaller sample, which is enough for a note."""
        return ColumnSample(self.table, self.rows[:: len(self.rows) // _ROWS_FOR_A_NOTE + 1])

    def usable(self, columns: Collection[str]) -> list[str]:
        return [column for column in columns if self.content(column) in _PLURALS]


def kept_column(table: Table, name: str, trained: SourceColumns) -> str:
    """The column that a model knows by this name. A position counts only without a header."""
    column = table.find(name)
    if column is None or (name.isdecimal() and column != name):
        raise InputError(f"{table.name} lacks a column. {unknown('column', name, table.columns)}")
    if not table.has_header and trained and len(table.columns) != len(trained.all_columns):
        places = [trained.all_columns.index(each) for each in (name, *trained.label_columns)]
        if places[0] != min(places):  # Only labels at the end may be left out.
            raise InputError(
                f"{table.name} has no header, and {len(table.columns):,} columns where the "
                f"training file had {len(trained.all_columns):,}."
            )
    return column


def ignored_columns(table: Table, options: ReadingOptions) -> list[str]:
    """A later file need not have them."""
    find = table.find if options.keeps_features else table.column
    return list(filter(None, map(find, options.ignore_column)))


def _named_kind(sample: ColumnSample, column: str) -> str:
    """The kind of a column that the user asked for, whatever it seems to hold."""
    content = sample.content(column)
    if content == NESTED:
        raise InputError(f"The column {column!r} holds lists or objects, so it is no feature.")
    if content == IDENTIFIER and all(cell_text(c).isdecimal() for c in sample.cells(column)):
        return Kind.NUMBER
    return content if content in _PLURALS else Kind.CATEGORY


def _typed(sample: ColumnSample, names: Sequence[str], options: ReadingOptions) -> list[Feature]:
    """A type is the stated one, or else the earlier one, or else what the cells suggest."""
    table, earlier = sample.table, {each.name: each for each in options.earlier.features}
    stated = {table.find(name): value for name, value in options.column_type.items()}
    features, styles = [], {}
    for name in names:
        value = stated.get(column := table.column(name))
        kind = STYLES.get(value or "", value)
        feature = earlier.get(name) or Feature(name, str(kind or _named_kind(sample, column)))
        features.append(Feature(name, str(kind)) if kind not in (None, feature.kind) else feature)
        if value in STYLES:
            styles[name] = str(value)
    return with_styles(features, {name: sample.cells(table.column(name)) for name in names}, styles)


def kept_features(sample: ColumnSample, options: ReadingOptions) -> list[Feature]:
    """The features of the model that the file is read for, in this file's styles."""
    names = [each.name for each in options.earlier.features]
    for name in names:
        kept_column(sample.table, name, options.trained)
    features = _typed(sample, names, options)
    for old, new in zip(options.earlier.features, features, strict=True):
        if old.style not in (None, new.style):
            sample.table.notes.append(f"Read {new.name!r} as {new.style}, not as {old.style}.")
    return features


def chosen_time(
    sample: ColumnSample, column: str | None, options: ReadingOptions
) -> Feature | None:
    if column is None:
        return None
    is_date = sample.content(column) == Kind.DATE or _named_kind(sample, column) == Kind.CATEGORY
    is_date |= are_dates_as_numbers(sample.cells(column))
    time = Feature(column, str(Kind.DATE if is_date else Kind.NUMBER))
    if (earlier := options.earlier.time) and sample.table.find(earlier.name) == column:
        time = replace(earlier, name=column)
    return _typed(sample, [column], replace(options, earlier=SourceColumns(features=[time])))[0]


def _describe(table: Table, features: Sequence[Feature]) -> str:
    by_kind = defaultdict(list)
    for each in features:
        is_notable = each.style not in (None, "decimal-point")
        by_kind[_PLURALS[Kind(each.kind)] + f" ({each.style})" * is_notable].append(each.name)
    kinds = "; ".join(f"{kind} {listing(names)}" for kind, names in by_kind.items())
    return f"Features of {table.name}: {kinds}. Correct a type with --column-type."


def _every_usable(sample: ColumnSample, free: list[str]) -> list[str]:
    for column in free:
        sample.look_for_repeats(column)
    for content, reason in _LEFT_OUT.items():
        if columns := [column for column in free if sample.content(column) == content]:
            sample.table.notes.append(f"Left out {reason}: {listing(columns)}.")
    return sample.usable(free)


def _check_has_texts(sample: ColumnSample, texts: list[str], unused: list[str]) -> None:
    """A table may have a column for the odd note. Taken for the text, it would lose most rows."""
    filled = sum(bool(text.strip()) for text in sample.table.texts(sample.rows, texts))
    if 2 * filled < len(sample.rows) and len(unused) >= FEWEST_FOR_A_TABLE:
        raise InputError(
            f"{listing(texts)} is blank in most rows of {sample.table.name}. To learn from every "
            "row and column, give --all-features. To learn from only the texts that there are, "
            "name their column with --text-column."
        )


def choose_features(
    sample: ColumnSample, read: SourceColumns, options: ReadingOptions
) -> SourceColumns:
    """Add the features to the columns whose roles are known, and note what is used and what not."""
    table = sample.table
    if options.for_model:
        return replace(read, features=kept_features(sample, options))
    named = list(dict.fromkeys(map(table.column, options.named_features)))
    ignored = ignored_columns(table, options)
    if both := [column for column in named if column in ignored]:
        raise InputError(f"The column {both[0]!r} cannot be both a feature and ignored.")
    taken = {*read.text_columns, *read.label_columns, *named, *ignored, *table.export.bookkeeping}
    taken |= {
        read.weight_column or "",
        read.group_column or "",
        read.time.name if read.time else "",
    }
    lists = [each for each in (*read.label_columns, *read.text_columns) if table.list_parts([each])]
    taken.update(*map(table.repeats, lists))
    free = [column for column in table.columns if column not in taken]
    takes_all = bool(options.all_features or not (read.text_columns or named))

    if options.keeps_features:
        features = kept_features(sample, options)
    else:
        typed = [column for column in map(table.column, options.column_type) if column in free]
        others = [column for column in free if column not in typed]
        wanted = {*named, *([*typed, *_every_usable(sample, others)] if takes_all else ())}
        spelt = {table.find(each.name): each.name for each in options.earlier.features}
        spelt |= {table.column(name): name for name in options.branch_features}
        features = _typed(sample, [spelt.get(c, c) for c in table.columns if c in wanted], options)
    used = {table.column(each.name) for each in (*features, *filter(None, [read.time]))}
    if idle := [name for name in options.column_type if table.column(name) not in used]:
        raise InputError(f"--column-type names {listing(idle)}, which is no feature.")
    if not (features or read.text_columns):
        raise InputError(f"{table.name} has no text, and no other column to learn from.")

    if features:
        table.notes.append(_describe(table, features))
    unused = [] if table.export.tool else [column for column in free if column not in used]
    if takes_all and options.keeps_features and (new := sample.usable(unused)):
        table.notes.append(
            f"No input for {listing(new)}, since the live version has none. To start anew, give "
            "--fresh."
        )
    elif read.text_columns and not takes_all and (unused := sample.thinned().usable(unused)):
        if not (features or options.text_column):
            _check_has_texts(sample, read.text_columns, unused)
        table.notes.append(
            f"Not used: {listing(unused)}. To learn from other columns too, give --feature-column "
            "or --all-features."
        )
    asked = {
        "feature_column": list(map(table.column, options.feature_column)),
        "all_features": takes_all,
        "ignore_column": list(options.ignore_column),
        "column_type": dict(options.column_type),
    }
    asked = {name: value for name, value in asked.items() if value}
    return replace(read, features=features, feature_options=asked or None)
