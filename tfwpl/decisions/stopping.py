"""When a search may stop: a test that too many positives remain, valid however often it is asked.

Suppose that the pile has R positives, and that each row read is at least as likely to be one as a
random unread row, whose chance is p. Then a bet that pays `odds / (1 - p (1 - odds))` on a positive
and `1 / (1 - p (1 - odds))` on a negative is at best fair. For each R, one unit is spread over bets
that begin after each find. By Ville's inequality it ever grows to `1 / alpha` with a chance of at
most alpha. A search stops when that has happened for every R at which its recall would be too low.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

# The first bet is that the finds have ended. The others allow for stragglers.
_ODDS, _STAKES = np.array([[1e-4], [0.25], [0.6]]), np.array([[0.65], [0.25], [0.1]])
_SPREAD = 1 / 3  # The stake halves this many finds before the last, for each one allowed missing.
_ROUNDING = 1e-9
# As shares of the rows read. They gave the least error on other labels than the benchmark's.
_RECENT, _WHILE = 0.3, 0.4
_FEWEST_RECENT, _FALLEN = 10, 0.8


@dataclass(frozen=True)
class Reading:
    """What a search has read in the order that it proposed."""

    finds: np.ndarray  # For each positive, its place in that order, from 1.
    read: int
    unread: int
    given: int = 0  # The positives that were answered out of turn. They count as found.
    aside: int = 0  # The rows answered out of turn since it began. They may have been in the draw.

    @property
    def found(self) -> int:
        return len(self.finds) + self.given

    def after(self, negatives: int) -> "Reading":
        return replace(self, read=self.read + negatives, unread=self.unread - negatives)


def _log_winnings(reading: Reading, total: int) -> np.ndarray:
    """`(odds, start)`: what one unit has grown to, if the pile has `total` positives."""
    pile, edges = (
        reading.read + reading.unread + reading.aside,
        np.r_[0, reading.finds, reading.read + 1],
    )
    spared = (total - reading.given - np.arange(len(edges) - 1)) * (1 - _ODDS)
    # Over a run of negatives the rows left fall from `most` to `least + 1`.
    most, least = pile - edges[:-1], pile - edges[1:] + 1
    runs = special.gammaln(most + 1) - special.gammaln(least + 1)
    runs = runs - special.gammaln(most + 1 - spared) + special.gammaln(least + 1 - spared)
    runs[:, :-1] += np.log(_ODDS) - np.log1p(-spared[:, :-1] / least[:-1])
    return np.cumsum(runs[:, ::-1], axis=1)[:, ::-1]


def _most_that_fail(total: int, recall: float) -> int:
    return math.ceil(total * recall - _ROUNDING) - 1


def _stakes(reading: Reading, starts_for: int, spread_for: int, recall: float) -> np.ndarray:
    """Most lies on the last finds before the recall is reached. They add up to under 1."""
    before_last = (
        _most_that_fail(starts_for, recall) - reading.given - np.arange(len(reading.finds) + 1)
    )
    scale = _SPREAD * (spread_for - _most_that_fail(spread_for, recall))
    return scale / ((scale + before_last) * (scale + before_last + 1))


def chance_of_less(reading: Reading, recall: float, enough: float = 1.0) -> float:
    """A p-value against a recall below `recall`, which holds at every look.

    Once it is known to be above `enough`, it is not worked out further.
    """
    fewest, most = (
        math.floor(reading.found / recall + _ROUNDING) + 1,
        reading.found + reading.unread,
    )
    low, weakest = fewest, math.inf
    while low <= most:
        # Within a range of totals the winnings are least at its start, and each stake at an end.
        high = min(low + (low - fewest) // 4, most)
        stakes = np.minimum(*(_stakes(reading, high, end, recall) for end in (low, high)))
        wealth = np.logaddexp.reduce(_log_winnings(reading, low) + np.log(_STAKES * stakes), None)
        low, weakest = high + 1, min(weakest, float(wealth))
        if math.exp(-max(weakest, 0)) > enough:
            break
    return math.exp(-max(weakest, 0))


def rows_to_go(reading: Reading, recall: float, confidence: float) -> int:
    """About how many more rows would allow a stop, if none of them is a positive."""
    too_few, enough = -1, reading.unread
    while enough - too_few > max(1, enough // 50):
        middle = (too_few + enough) // 2
        if chance_of_less(reading.after(middle), recall, 1 - confidence) <= 1 - confidence:
            enough = middle
        else:
            too_few = middle
    return enough


def positives_left(reading: Reading) -> float | None:
    """A rough estimate: the recent rate of finds goes on for a while. None until that falls."""
    if not reading.unread:
        return 0.0
    recent = _RECENT * reading.read
    if not len(reading.finds) or recent < _FEWEST_RECENT:
        return None
    rate = float((reading.finds > reading.read - recent).sum() / recent)
    if rate > _FALLEN * len(reading.finds) / reading.read:
        return None
    return rate * min(_WHILE * reading.read, reading.unread)
