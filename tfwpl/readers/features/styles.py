"""Telling in which style a file writes its numbers and its dates."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tfwpl.readers.features.parsing import as_array, in_each_style, matches
from tfwpl.rows.features import STYLES, Feature, Kind

_ENOUGH_DATES = 3  # So many overturn an earlier file's style. Fewer may be typing mistakes.
_SHORT_DATE = r"^\s*(?P<first>\d\d)[./-]\d\d[./-](?P<last>\d\d)\b"


def _are_year_first(strings: pa.Array) -> bool:
    """Whether dates such as 24-01-31 have few first numbers, and last ones that run as days do."""
    parts = pc.extract_regex(strings, _SHORT_DATE).drop_null()
    firsts, lasts = (set(map(int, parts.field(end).to_pylist())) for end in ("first", "last"))
    return len(lasts) > max(2 * len(firsts), 12) and lasts <= set(range(1, 32)) and min(firsts) > 12


def _shown(strings: pa.Array, feature: Feature) -> str | None:
    """The style that more of the cells fit."""
    if not matches(strings, "[.,]" if feature.kind == Kind.NUMBER else ".").any():
        return None
    if feature.kind == Kind.DATE and _are_year_first(strings):
        return "year-first"
    readings = in_each_style(strings, feature.kind, feature.style)
    counts = {style: own.fits.sum() for style, own in readings.items()}
    best = max(counts, key=counts.__getitem__)
    if feature.kind == Kind.DATE and feature.style not in (None, best):
        is_clear = counts[best] - counts[str(feature.style)] >= _ENOUGH_DATES
        return best if is_clear else None
    return best if len(set(counts.values())) > 1 else None


def _usual(strings: pa.Array, kind: str) -> str | None:
    """The style that custom implies, where every cell fits both."""
    if kind == Kind.DATE:
        return "day-first" if matches(strings, r"^\s*\d\d?\.\d\d?\.\d").any() else None
    # 950 beside 1,200: had the comma marked decimals, not all such cells would have three.
    has_small = matches(strings, r"^\D*[1-9]\d{1,2}\D*$").any()
    if matches(strings, ",").any() and (has_small or matches(strings, "[$£]").any()):
        return "decimal-point"
    is_grouped = matches(strings, r"\.\d\d0\b").any() and has_small
    return (
        "decimal-comma" if is_grouped or matches(strings, r"€.*\.\d{3}|\.\d{3}.*€").any() else None
    )


def with_styles(
    features: Sequence[Feature], cells: Mapping[str, Sequence[Any]], stated: Mapping[str, str]
) -> list[Feature]:
    """Each feature's style is the `stated` one, or what its cells show.

    Failing that, it is what other columns show anew, or else its own, which is an earlier file's.
    """
    styled = [each for each in features if each.kind in STYLES.values()]
    strings = {f.name: as_array([c for c in cells[f.name] if isinstance(c, str)]) for f in styled}
    shown = {each.name: _shown(strings[each.name], each) for each in styled}
    news = {shown[each.name] for each in styled if shown[each.name] != each.style}
    found = {}
    for each in styled:
        of_others = [style for style in news if STYLES.get(style or "") == each.kind]
        of_file = of_others[0] if len(of_others) == 1 else None
        style = stated.get(each.name) or shown[each.name] or of_file or each.style
        found[each.name] = style or _usual(strings[each.name], each.kind)
    return [replace(each, style=found.get(each.name)) for each in features]
