"""Telling from a sample of a column's cells what it holds, and in which style."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from tfwpl.readers.features.parsing import (
    as_array,
    categories,
    in_each_style,
    is_native_number,
    plain_numbers,
)
from tfwpl.rows.features import STYLES, Feature, Kind

# What a column holds when it is no feature.
IDENTIFIER, FREE_TEXT, CONSTANT, NESTED = "identifier", "text", "constant", "lists or objects"
_MOSTLY, _FEW_VALUES, _ENOUGH_TO_TELL = 0.9, 20, 20
_ID_WORDS = {"id", "uuid", "guid", "key", "index", "idx", "ref", "serial", "row", "rowid"}
_NUMBERED = {"number", "num", "no", "nr"}  # As a name's last word.
_CODE_WORDS = {"id", "code", "cd", "zip", "zipcode", "postcode", "plz", "sku", "mcc"}


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)] or [""]


def _whole_numbers(name: str, values: np.ndarray, has_leading_zeros: bool) -> str:
    """Whole numbers that are all different may still be amounts, so it takes another sign."""
    words, distinct = _words(name), len(np.unique(values))
    is_coded = words[-1] in _CODE_WORDS or has_leading_zeros
    if distinct > _MOSTLY * len(values) and values.min() >= 0:
        is_named = is_coded or words[-1] in _ID_WORDS | _NUMBERED or words[0] == "unnamed"
        steps = np.diff(values)
        is_sorted = (steps > 0).all() or (steps < 0).all()
        is_even = is_sorted and np.abs(steps).max(initial=0) <= 20 * np.abs(steps).mean()
        is_dense = distinct == len(values) and np.ptp(values) < 2 * distinct
        if is_named or (len(values) >= _ENOUGH_TO_TELL and (is_even or is_dense)):
            return IDENTIFIER
    return Kind.CATEGORY if is_coded and distinct > 2 else Kind.NUMBER


def _fitting(cells: Sequence[Any], kind: Kind) -> np.ndarray | None:
    """The values, if the cells are of this kind. A few misfits among many values are mistakes."""
    if kind == Kind.NUMBER and (plain := plain_numbers(cells, None)) is not None:
        return plain[~np.isnan(plain)]
    readings = in_each_style(as_array(cells), kind).values()
    values = np.fmax.reduce([each.values for each in readings])
    misfits = (~np.logical_or.reduce([each.fits for each in readings])).sum()
    values = values[~np.isnan(values)]
    may_err = len(np.unique(values)) > _FEW_VALUES and len(values) > _MOSTLY * (
        len(values) + misfits
    )
    return values if len(values) and (not misfits or may_err) else None


def content_of(name: str, cells: Sequence[Any]) -> str:
    """A `Kind`, or what else the column holds."""
    if any(isinstance(cell, list | tuple | dict) for cell in cells):
        return NESTED
    strings = as_array(cells)
    if not any(pc.unique(strings).to_pylist()):
        return CONSTANT
    if (digits := pc.match_substring_regex(strings, r"\d").true_count) and (
        numbers := _fitting(cells, Kind.NUMBER)
    ) is not None:
        is_mostly_words = 2 * digits < len(numbers)  # True and false count as numbers.
        if is_mostly_words or not len(numbers) or (numbers % 1).any():
            return Kind.BOOLEAN if is_mostly_words else Kind.NUMBER
        has_leading_zeros = bool(pc.match_substring_regex(strings, r"^0\d+$").true_count)
        return _whole_numbers(name, numbers, has_leading_zeros)
    if digits and _fitting(cells, Kind.DATE) is not None:
        return Kind.DATE
    if len(pc.unique(strings)) < _FEW_VALUES and _fitting(cells, Kind.BOOLEAN) is not None:
        return Kind.BOOLEAN
    names = [each for each in categories(cells).to_pylist() if each]
    if len(names) < _ENOUGH_TO_TELL and _words(name)[-1] not in _ID_WORDS:
        return Kind.CATEGORY if names else CONSTANT
    if len(set(names)) <= _MOSTLY * len(names):
        return Kind.CATEGORY
    is_coded = sum(" " not in each and bool(re.search(r"[\d@]", each)) for each in names)
    return IDENTIFIER if 2 * is_coded > len(names) else FREE_TEXT


def _shown_style(cells: Sequence[Any], kind: str) -> str | None:
    """The style that more of the cells fit."""
    if kind == Kind.NUMBER:
        is_native = is_native_number(cells)
        cells = [cell for cell, native in zip(cells, is_native, strict=True) if not native]
    strings = as_array(cells)
    if not pc.match_substring_regex(strings, "[.,]" if kind == Kind.NUMBER else ".").true_count:
        return None
    counts = {style: own.fits.sum() for style, own in in_each_style(strings, kind).items()}
    return max(counts, key=counts.__getitem__) if len(set(counts.values())) > 1 else None


def _usual_style(cells: Sequence[Any], kind: str) -> str | None:
    """The style that custom implies, where every cell fits both."""

    def has(pattern: str) -> bool:
        return bool(pc.match_substring_regex(as_array(cells), pattern).true_count)

    if kind == Kind.DATE:
        return "day-first" if has(r"^\s*\d\d?\.\d\d?\.\d") else None
    # 950 beside 1,200: had the comma marked decimals, not all such cells would have three.
    return "decimal-point" if has(",") and has(r"^\D*\d{2,3}\D*$|[$£]") else None


def with_styles(
    features: Sequence[Feature], cells: Mapping[str, Sequence[Any]], stated: Mapping[str, str]
) -> list[Feature]:
    """Each feature's style is the `stated` one, or what its cells or other columns' cells show.

    Failing that it keeps its own, which is that of an earlier file.
    """
    styled = [each for each in features if each.kind in STYLES.values()]
    shown = {each.name: _shown_style(cells[each.name], each.kind) for each in styled}
    found = {}
    for each in styled:
        of_others = {style for style in set(shown.values()) if STYLES.get(style or "") == each.kind}
        of_file = of_others.pop() if len(of_others) == 1 else None
        style = stated.get(each.name) or shown[each.name] or of_file or each.style
        found[each.name] = style or _usual_style(cells[each.name], each.kind)
    return [replace(each, style=found.get(each.name)) for each in features]
