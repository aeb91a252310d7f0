"""From cells as people save them to numbers, categories, booleans and dates."""

import contextlib
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfwpl.readers.headers import cell_text
from tfwpl.rows import spellings
from tfwpl.rows.features import STYLES, Kind

Cells: TypeAlias = Sequence[Any] | pa.Array
_NATIVE_NUMBERS = {int, float, bool, Decimal, type(None)}
_CURRENCY = (
    r"(?:[a-z]{0,2}\p{Sc}|usd|eur|gbp|chf|jpy|cny|inr|cad|aud|brl|mxn|sek|nok|dkk|pln|czk"
    r"|(?:kr|rs|fr)\.?|zł|kč|円|元)"
)
_BARE_NUMBER: spellings.Rewrites = [
    *spellings.STRICTLY_TIDY,
    (r"^true$", "1"),
    (r"^false$", "0"),
    (r"[−–]", "-"),
    (rf"^{_CURRENCY} ?-$|^- ?{_CURRENCY}$", "0"),  # Excel's accounting format.
    (rf"^([-+(]?) ?{_CURRENCY} ?([-+(]?[\d.,])", r"\1\2"),
    (rf"([\d)]) ?{_CURRENCY}(\)?)$", r"\1\2"),
    (r"^\(([^-+].*)\)$", r"-\1"),  # An accountant's minus,
    (r"^([^-+].*)-$", r"-\1"),  # and SAP's.
    (r"^\+", ""),
    (r" %$", "%"),
]
_EXPONENT = r"(e[-+]?\d+)?%?$"


def _number_pattern(mark: str, separators: str) -> str:
    whole = rf"([1-9]\d{{0,2}}([{separators}]\d{{2,3}})*[{separators}]\d{{3}}|\d+)"
    return rf"^-?({whole}([{mark}]\d*)?|[{mark}]\d+){_EXPONENT}"


_MARKS = {"decimal-point": (".", ", '’"), "decimal-comma": (",", ". '’")}


class Parsed(NamedTuple):
    values: np.ndarray  # Float64, with NaN for a gap or a misfit. Dates are in seconds.
    fits: np.ndarray  # Whether each cell is a gap, or a value of the kind.


def as_array(cells: Cells) -> pa.Array:
    if isinstance(cells, pa.Array):
        return pc.utf8_slice_codeunits(cells, 0, spellings.LONGEST_CELL)
    cut = (cell_text(cell)[: spellings.LONGEST_CELL].encode(errors="replace") for cell in cells)
    return pa.array(cut, pa.string(), size=len(cells))


def rewritten(strings: pa.Array, rewrites: spellings.Rewrites) -> pa.Array:
    strings = pc.utf8_lower(strings)
    for pattern, replacement in rewrites:
        strings = pc.replace_substring_regex(strings, pattern, replacement)
    return strings


def matches(strings: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(strings, pattern).to_numpy(False)


def _numbers(strings: pa.Array, style: str) -> Parsed:
    mark, separators = _MARKS[style]
    bare = rewritten(pc.utf8_normalize(strings, "NFKC"), _BARE_NUMBER)  # For full-width digits.
    is_number = matches(bare, _number_pattern(mark, separators))
    digits = pc.replace_substring_regex(pc.if_else(is_number, bare, "nan"), f"[{separators}%]", "")
    values = pc.replace_substring(digits, ",", ".").cast(pa.float64()).to_numpy()
    # A sheet stores 12% as 0.12, and shows and exports it as 12%.
    return Parsed(values / np.where(matches(bare, "%"), 100, 1), is_number | matches(bare, "^$"))


def _dates(strings: pa.Array, style: str) -> Parsed:
    fields = rewritten(strings, spellings.date_rewrites(style))
    is_date = matches(fields, spellings.DATE_FIELDS)
    filled = pc.utf8_ltrim(pc.if_else(is_date, fields, "0 " * 8 + "0"), "=")
    numbers = pc.split_pattern(filled, " ").flatten().cast(pa.int64()).to_numpy()
    seconds, exists = spellings.date_seconds(numbers.reshape(-1, 9).T)
    return Parsed(np.where(exists, seconds, np.nan), exists | matches(fields, "^$"))


def _booleans(strings: pa.Array) -> Parsed:
    digits = rewritten(strings, spellings.BOOLEAN)
    is_known = matches(digits, "^[01]$")
    values = np.where(is_known, matches(digits, "1"), np.nan)
    return Parsed(values, is_known | matches(digits, "^$"))


def in_each_style(strings: pa.Array, kind: str, own: str | None = None) -> dict[str, Parsed]:
    """The cells as the kind's usual styles, and their `own`, read them. A boolean's is ""."""
    coded = strings.dictionary_encode()
    distinct, places = coded.dictionary, coded.indices.to_numpy()
    parse = _numbers if kind == Kind.NUMBER else _dates
    styles = [s for s in STYLES if STYLES[s] == kind and (s != "year-first" or s == own)]
    found = {style: parse(distinct, style) for style in styles}
    found = found or {"": _booleans(distinct)}
    return {style: Parsed(each.values[places], each.fits[places]) for style, each in found.items()}


def plain_numbers(cells: Cells, style: str | None) -> np.ndarray | None:
    """A fast path for Python's numbers, and for strings as programs write them. Otherwise None."""
    with contextlib.suppress(ValueError, OverflowError):
        if not isinstance(cells, pa.Array) and set(map(type, cells)) <= _NATIVE_NUMBERS:
            return np.array(cells, np.float64)
        if style != "decimal-comma":
            strings = cells if isinstance(cells, pa.Array) else as_array(cells)
            filled = pc.if_else(pc.equal(strings, ""), None, strings)
            return filled.cast(pa.float64()).to_numpy(False)
    return None


def is_native_number(cells: Cells) -> np.ndarray:
    """Whether each cell is stored as a number, so that no style applies to it."""
    if isinstance(cells, pa.Array):
        return np.zeros(len(cells), bool)
    return np.array([type(cell) in _NATIVE_NUMBERS for cell in cells], bool)


def categories(cells: Cells) -> pa.Array:
    """Each cell's category, in its one spelling. A gap is ""."""
    coded = as_array(cells).dictionary_encode()
    # Older Arrow's own NFC leaves letters decomposed.
    composed = [unicodedata.normalize("NFC", name) for name in coded.dictionary.to_pylist()]
    names = rewritten(pa.array(composed, pa.string()), spellings.CATEGORY)
    return names.cast(pa.large_string()).dictionary_encode().take(coded.indices)
