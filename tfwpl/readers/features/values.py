"""Reading the values of a table's features and times. One that does not fit names its row."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from tfwpl.errors import InputError
from tfwpl.readers.features.parsing import (
    Cells,
    as_array,
    categories,
    in_each_style,
    is_native_number,
    plain_numbers,
)
from tfwpl.readers.tables import ArrowRows, Table, TableRow
from tfwpl.rows.features import ARROW_TYPES, Feature, Kind

_LARGEST = float(np.finfo(np.float32).max)
_WANTED = {Kind.NUMBER: "a number", Kind.BOOLEAN: "true or false", Kind.DATE: "a date"}
_DOUBTS = {
    Kind.NUMBER: "whose comma may mark thousands or decimals",
    Kind.DATE: "which may begin with the day or with the month",
}
Refusal = Callable[[int, str], InputError]  # Takes a cell's index, and what is wrong with it.


def _styled(cells: Cells, feature: Feature, refusal: Refusal) -> np.ndarray:
    kind, style = Kind(feature.kind), feature.style
    readings = in_each_style(as_array(cells), kind, style)
    first, *others = readings.values()
    own = readings.get(style or "", first)
    values, fits = own.values.copy(), own.fits.copy()
    for other in readings.values():
        # 2,5 has one meaning anywhere. But 04/13 among 13/04 puts all the other dates in doubt.
        if not (style and kind == Kind.DATE):
            values[~fits], fits = other.values[~fits], fits | other.fits
    if kind == Kind.NUMBER and (is_native := is_native_number(cells)).any():
        values[is_native] = first.values[is_native]
    if not fits.all():
        as_styled = f" that is {style} (see --column-type)" if style and kind == Kind.DATE else ""
        raise refusal(int(fits.argmin()), f"not {_WANTED[kind]}{as_styled}")
    for other in others if not style else ():
        is_doubtful = np.abs(other.values - first.values) > 0
        if kind == Kind.NUMBER:  # A point marks decimals, unless the file shows otherwise.
            is_doubtful &= np.abs(other.values) < np.abs(first.values)
        if is_doubtful.any():
            choices = " or ".join(f"={name}" for name in readings)
            advice = f"Give --column-type {feature.name!r}{choices}"
            raise refusal(int(is_doubtful.argmax()), f"{_DOUBTS[kind]}. {advice}")
    return values


def _floats(cells: Cells, feature: Feature, refusal: Refusal) -> np.ndarray:
    values = plain_numbers(cells, feature.style) if feature.kind == Kind.NUMBER else None
    values = _styled(cells, feature, refusal) if values is None else values
    if (is_huge := np.abs(values) > _LARGEST).any():
        raise refusal(int(is_huge.argmax()), "which is too large a number")
    return values


def _feature_array(cells: Cells, feature: Feature, refusal: Refusal) -> pa.Array:
    if feature.kind == Kind.CATEGORY:
        return categories(cells)
    values = _floats(cells, feature, refusal)
    if feature.kind == Kind.NUMBER:
        return pa.array(values.astype(np.float32))
    whole = pa.array(values, from_pandas=True).cast(pa.int64())
    return whole.cast(ARROW_TYPES[Kind(feature.kind)])


def _time_array(cells: Cells, feature: Feature, refusal: Refusal) -> pa.Array:
    values = _floats(cells, feature, refusal)
    if (is_blank := np.isnan(values)).any():
        raise refusal(int(is_blank.argmax()), "and every row needs a time")
    return pa.array(values)


class ValueReader:
    """Reads some features, and perhaps a time, from any rows of one table."""

    def __init__(
        self, table: Table, features: Sequence[Feature], time: Feature | None, may_retype: bool
    ) -> None:
        """`may_retype` says whether the user could still give a column another type."""
        self._table, self._may_retype = table, may_retype
        readers = [(each, _feature_array) for each in features] + [(time, _time_array)] * bool(time)
        self._readers = [(each, table.column(each.name), read) for each, read in readers if each]
        self._names, self._has_time = [feature.name for feature in features], bool(time)

    def _refusal(
        self, rows: Sequence[TableRow], column: str, is_feature: bool, index: int, fault: str
    ) -> InputError:
        (cell,) = as_array(self._table.cells(rows[index : index + 1], column)).to_pylist()
        found = repr(cell[:60]) if cell.strip() else "blank"
        where = f"{column!r} in row {rows[index][0]:,} of {self._table.name}"
        advice = f" Correct or blank it or, for names, give --column-type {column!r}=category."
        may_help = is_feature and self._may_retype and fault.startswith("not ")
        return InputError(f"{where} is {found}, {fault}.{advice * may_help}")

    def _arrays(self, rows: Sequence[TableRow]) -> list[pa.Array]:
        def cells(column: str) -> Cells:
            if isinstance(rows, ArrowRows):
                return rows.batch[column]
            return self._table.cells(rows, column)

        return [
            read(cells(column), each, partial(self._refusal, rows, column, read is _feature_array))
            for each, column, read in self._readers
        ]

    def read(
        self, chunks: Iterable[Sequence[TableRow]]
    ) -> tuple[dict[str, pa.Array], np.ndarray | None]:
        """The features by name, and the times. The chunks are passed over once."""
        parts = [self._arrays(rows) for rows in chunks] if self._readers else []
        columns = [list(own) for own in zip(*(parts or [self._arrays([])]), strict=True)]
        del parts
        arrays = [pa.chunked_array(columns.pop(0)).combine_chunks() for _ in self._readers]
        times = arrays.pop().to_numpy() if self._has_time else None
        return dict(zip(self._names, arrays, strict=True)), times
