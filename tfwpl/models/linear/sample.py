"""Which rows the linear branch learns from, when its solver could not hold them all."""

from collections.abc import Callable

import numpy as np

from tfwpl.data.strata import Strata
from tfwpl.models.options import LinearOptions
from tfwpl.rows import Rows

_MOST_CHARACTERS, _MOST_ROWS, _MOST_SCORES = 20_000_000, 250_000, 50_000_000
_CHARACTERS_A_TOKEN, _CHARACTERS_A_FEATURE = 6, 2
_LONG, _COST_WHEN_LONG = 3072, 0.25  # Past so many characters, a text mostly repeats its terms.


class Sample(Strata):
    def __init__(self, rows: Rows, max_tokens: int | None) -> None:
        lengths = np.fromiter(map(len, rows.text_view), int)
        lengths = lengths.clip(0, max_tokens and _CHARACTERS_A_TOKEN * max_tokens)
        lengths = np.minimum(lengths, _LONG + (lengths - _LONG).clip(0) * _COST_WHEN_LONG)
        lengths += _CHARACTERS_A_FEATURE * len(rows.feature_arrays)
        most_rows = min(_MOST_ROWS, _MOST_SCORES / rows.flags.shape[1])
        super().__init__(rows, np.maximum(lengths / _MOST_CHARACTERS, 1 / most_rows))


def sampling(seen: Rows, options: LinearOptions) -> tuple[Callable[[Rows], Rows], list[str]]:
    """The function that samples any part of these rows, and a note if it leaves some out."""
    if not options.linear_sample or (sample := Sample(seen, options.max_tokens)).is_whole:
        return lambda rows: rows, []
    message = (
        f"The linear branch learns from {len(sample.draw(seen)[0]):,} of the {len(seen):,} "
        f"{'rows' if seen.feature_arrays else 'texts'}, rare labels first, to save memory. For "
        "all, give --set linear_sample=false."
    )
    return sample.of, [message]
