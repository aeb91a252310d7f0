"""What a model reads of a date."""

from typing import Any

DATE_PARTS = 4


def date_parts(seconds: Any) -> list[Any]:
    """The day since 1970, the day of the year, the weekday and the hour, in UTC. NaN stays NaN."""
    days = seconds // 86_400
    return [days, days % 365.2425, (days + 3) % 7, seconds % 86_400 // 3600]
