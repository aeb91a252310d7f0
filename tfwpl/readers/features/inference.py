"""Telling from a sample of a column's cells what it holds."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfwpl.readers.features.parsing import (
    as_array,
    categories,
    in_each_style,
    matches,
    plain_numbers,
)
from tfwpl.rows.features import Kind

# What a column holds when it is no feature.
IDENTIFIER, FREE_TEXT, CONSTANT, NESTED = "identifier", "text", "constant", "lists or objects"
_MOSTLY, _FEW_VALUES, _ENOUGH_TO_TELL = 0.9, 20, 20
_LONG_NUMBER = 100_000
_ID_WORDS = {"id", "uuid", "guid", "key", "ref", "serial", "row", "rowid"}
_NUMBERED = {"number", "num", "no", "nr"}  # As a name's last word.
_CODE_WORDS = {"id", "code", "cd", "zip", "zipcode", "postcode", "plz", "sku", "mcc"}
_CODE = re.compile(r"[a-z]{0,16}[-_#]?[0-9a-f][-_/0-9a-f]*[a-z]?")
_DAY, _MONTH, _YEAR = "(0[1-9]|[12][0-9]|3[01])", "(0[1-9]|1[0-2])", r"(19|20)\d\d"
_COMPACT_DATE = rf"^{_YEAR}{_MONTH}{_DAY}(\.0)?$"
_NUMERIC_DATES = (
    rf"^(0?[1-9]|1[0-2])\.{_YEAR}$",
    rf"^{_YEAR}\.(0?[1-9]|1[0-2])$",
    rf"^([1-9]|{_DAY}){_DAY}{_YEAR}$",
)


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)] or [""]


def _whole_numbers(name: str, values: np.ndarray, has_leading_zeros: bool) -> str:
    """Whole numbers that are all different may still be amounts, so it takes another sign."""
    words, distinct = _words(name), len(np.unique(values))
    is_coded = words[-1] in _CODE_WORDS or has_leading_zeros
    is_coded |= words[-1] in _NUMBERED and bool(values.min() >= _LONG_NUMBER)
    if distinct > _MOSTLY * len(values) and values.min() >= 0:
        is_named = (
            is_coded
            or words[-1] in _ID_WORDS | _NUMBERED
            or words[0] in ("unnamed", "index", "idx")
        )
        steps = np.diff(values)
        is_sorted = (steps > 0).all() or (steps < 0).all()
        is_even = is_sorted and np.abs(steps).max(initial=0) * len(steps) <= 20 * np.ptp(values)
        is_dense = distinct == len(values) and np.ptp(values) < 2 * distinct
        if is_named or (len(values) >= _ENOUGH_TO_TELL and (is_even or is_dense)):
            return IDENTIFIER
    return Kind.CATEGORY if is_coded and distinct > 2 else Kind.NUMBER


def _have_decimals(values: np.ndarray) -> bool:
    return bool((values != values.round()).any() or np.isinf(values).any())


def _fitting(cells: Sequence[Any], kind: Kind) -> np.ndarray | None:
    """The values, if the cells are of this kind. A few misfits among many values are mistakes."""
    if kind == Kind.NUMBER and (plain := plain_numbers(cells, None)) is not None:
        return plain[~np.isnan(plain)]
    readings = in_each_style(as_array(cells), kind).values()
    values = np.fmax.reduce([each.values for each in readings])
    misfits = (~np.logical_or.reduce([each.fits for each in readings])).sum()
    values = values[~np.isnan(values)]
    least = 0.5 if _have_decimals(values) else _MOSTLY  # Whole numbers among words may be codes.
    may_err = len(np.unique(values)) > _FEW_VALUES and len(values) > least * (len(values) + misfits)
    return values if len(values) and (not misfits or may_err) else None


def _are_booleans(cells: Sequence[Any], names: list[str]) -> bool:
    """More than two single letters, such as f, n, t and y, are a category's codes."""
    letters = {name for name in names if len(name) == 1 and name.isalpha()}
    is_few = len(letters) <= 2 and len(set(names)) < _FEW_VALUES
    return is_few and _fitting(cells, Kind.BOOLEAN) is not None


def _words_content(name: str, names: list[str]) -> str:
    is_named_as_id = _words(name)[-1] in _ID_WORDS | _NUMBERED
    if len(names) < _ENOUGH_TO_TELL and not is_named_as_id:
        return Kind.CATEGORY if names else CONSTANT
    if len(set(names)) <= _MOSTLY * len(names):
        return Kind.CATEGORY
    with_digits = [each for each in names if " " not in each and re.search(r"\d", each)]
    is_even = len(set(map(len, with_digits))) == 1
    codes = sum(is_even or bool(_CODE.fullmatch(each)) for each in with_digits)
    return IDENTIFIER if is_named_as_id or 2 * codes > len(names) else FREE_TEXT


def content_of(name: str, cells: Sequence[Any]) -> str:
    """A `Kind`, or what else the column holds."""
    if not set(map(type, cells)).isdisjoint((list, tuple, dict)):
        return NESTED
    if not len(strings := as_array(cells)):
        return CONSTANT
    if matches(strings, _COMPACT_DATE).all():
        return Kind.DATE
    digits = matches(strings, r"\d").sum()
    if digits and (numbers := _fitting(cells, Kind.NUMBER)) is not None:
        is_mostly_words = 2 * digits < len(numbers)  # True and false count as numbers.
        if is_mostly_words or not len(numbers) or _have_decimals(numbers):
            return Kind.BOOLEAN if is_mostly_words else Kind.NUMBER
        return _whole_numbers(name, numbers, bool(matches(strings, r"^0\d+$").any()))
    if digits and _fitting(cells, Kind.DATE) is not None:
        return Kind.DATE
    names = [each for each in categories(cells).to_pylist() if each]
    return Kind.BOOLEAN if _are_booleans(cells, names) else _words_content(name, names)


def are_dates_as_numbers(cells: Sequence[Any]) -> bool:
    """Whether the cells are such as 11.2022 or 29012024, which would sort wrongly as numbers."""
    strings = as_array(cells)
    return any(matches(strings, each).all() for each in _NUMERIC_DATES)
