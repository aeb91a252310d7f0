"""How categories, booleans and dates may be written, as rewrites of a lower-case cell.

Arrow and TensorFlow both use RE2, so a file's reader and a served graph apply the same rules.
"""

from typing import Any

Rewrites = list[tuple[str, str]]
LONGEST_CELL = 1000  # In characters. A category's name is cut there.

# Spaces, and gaps as R, pandas, Excel and SQL write them.
_TIDY: Rewrites = [
    (r"[\pZ\x00-\x1f]+", " "),
    (r"^ | $", ""),
    (r"^'([-+=@])", r"\1"),  # The apostrophe that keeps a spreadsheet from seeing a formula.
    (r"^(na|n/a|nan|nat|null|<na>|#n/a|#(div/0|value|ref|num)!|\\n)$", ""),
]
# Where a value cannot be a word, these are gaps too.
STRICTLY_TIDY: Rewrites = [
    *_TIDY,
    (r"^(none|unknown|missing|[-–—?.]+|0000-00-00( 00:00:00)?)$", ""),
]
CATEGORY: Rewrites = [
    *_TIDY,
    (r"^([-+]?\d+)[.,]0{0,2}$", r"\1"),
    (r"^0+(\d+)$", r"\1"),  # Spreadsheets and pandas drop a code's leading zeros.
    ("ς", "σ"),  # Arrow and TensorFlow lower-case these two letters differently.
    (r"i\x{307}", "i"),
]
BOOLEAN: Rewrites = [
    *STRICTLY_TIDY,
    (r"^(true|t|yes|y|\+?1([.,]0*)?)$", "1"),
    (r"^(false|f|no|n|0([.,]0*)?)$", "0"),
]

_MONTHS = (
    *("jan(uary)?", "feb(ruary)?", "mar(ch)?", "apr(il)?", "may", "june?", "july?", "aug(ust)?"),
    *("sep(t|tember)?", "oct(ober)?", "nov(ember)?", "dec(ember)?"),
)
_YEAR_LAST = r"^(\d\d?)[./-](\d\d?)[./-](\d{4}|\d\d)\b"
_ORDERS = {"day-first": r"y\3-\2-\1", "month-first": r"y\3-\1-\2", "year-first": r"y\1-\2-\3"}
_CLOCK = r"(?:(?:t|,? (?:at )?)(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?(?: ?([ap])\.?m\.?)?)?"
_ZONE = r"(?: ?(?:z|utc|gmt))?(?: ?([-+]\d\d):?(\d\d)?)?"
# Year, month, day, hour, minute, second, 1 for am or 2 for pm, and the zone's hours and minutes.
DATE_FIELDS = r"^=\d+( -?\d+){8}$"


def date_rewrites(order: str | None) -> Rewrites:
    """From a date to `DATE_FIELDS`. Without an `order`, 03/04/2021 is no date."""
    months = ((rf"\b{name}\b\.?", f"m{number}") for number, name in enumerate(_MONTHS, 1))
    return [
        *STRICTLY_TIDY,
        (r"^[=y]", "!"),  # These mark a cell that has been rewritten.
        (r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", ""),
        (r"(\d)(st|nd|rd|th)\b", r"\1"),
        *months,
        (r"^(\d\d?)[ ./-]+m(\d+)[ ,/-]+(\d{4}|\d\d)\b", r"y\3-\2-\1"),
        (r"^m(\d+)[ /-]+(\d\d?)[ ,/-]+(\d{4}|\d\d)\b", r"y\3-\1-\2"),
        (r"^(\d{4})[./-](\d\d?)[./-](\d\d?)", r"y\1-\2-\3"),
        (r"^(\d{4})(\d\d)(\d\d)(\.0)?$", r"y\1-\2-\3"),
        (r"^(\d{4})[./-](\d\d)$", r"y\1-\2-1"),
        (r"^(\d\d?)[./-](\d{4})$", r"y\2-\1-1"),
        *([(_YEAR_LAST, _ORDERS[order])] if order else []),
        (r"^y([0-4]\d)-", r"y20\1-"),
        (r"^y(\d\d)-", r"y19\1-"),
        (rf"^y(\d{{4}})-(\d\d?)-(\d\d?){_CLOCK}{_ZONE}$", r"=\1 \2 \3 0\4 0\5 0\6 0\7 0\8 0\9"),
        (" 0a ", " 1 "),
        (" 0p ", " 2 "),
        (r" 0(?:\+|(-))", r" \1"),
    ]


def _days(year: Any, month: Any, day: Any) -> Any:
    """Since 1970. With years that begin in March, a leap day is a year's last."""
    year, month = year + (month - 3) // 12, (month - 3) % 12
    leap_days = year // 4 - year // 100 + year // 400
    return 365 * year + leap_days + (153 * month + 2) // 5 + day - 719_469


def date_seconds(fields: Any) -> tuple[Any, Any]:
    """Seconds since 1970 in UTC, and whether the date exists, from nine integer arrays."""
    year, month, day, hour, minute, second, half, zone_hours, zone_minutes = fields
    days = _days(year, month, day)
    exists = (month >= 1) & (month <= 12) & (day >= 1) & (days < _days(year, month + 1, 1))
    exists &= (hour <= 24) & (minute < 60) & (second <= 60)
    hour = hour - 12 * (hour // 12) * ((half + 1) // 2) + 12 * (half // 2)
    zone_sign = 1 + 2 * (zone_hours // 100)
    minutes = (24 * days + hour - zone_hours) * 60 + minute - zone_sign * zone_minutes
    return 60 * minutes + second, exists
