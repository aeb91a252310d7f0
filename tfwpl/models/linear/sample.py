"""Which rows the linear branch learns from, when its solver could not hold them all."""

import numpy as np

from tfwpl.rows import Role, Rows

_MOST_CHARACTERS, _MOST_ROWS, _MOST_SCORES = 20_000_000, 250_000, 50_000_000
_CHARACTERS_A_TOKEN = 6
_LONG, _COST_WHEN_LONG = 3072, 0.25  # Past so many characters, a text mostly repeats its terms.


class Sample:
    """A rare label keeps all its rows. A commoner one keeps some, which weigh more.

    A text's fingerprint decides, so any part of the rows is sampled as the whole is.
    """

    def __init__(self, rows: Rows, max_tokens: int | None) -> None:
        self._sizes = rows.positives
        self._without_label = max(int((np.diff(rows.flags.indptr) == 0).sum()), 1)
        lengths = np.fromiter(map(len, rows.text_view), int)
        lengths = lengths.clip(0, max_tokens and _CHARACTERS_A_TOKEN * max_tokens)
        lengths = np.minimum(lengths, _LONG + (lengths - _LONG).clip(0) * _COST_WHEN_LONG)
        most_rows = min(_MOST_ROWS, _MOST_SCORES / len(self._sizes))
        cost = np.maximum(lengths / _MOST_CHARACTERS, 1 / most_rows)
        self.is_whole = bool(cost.sum() <= 1)
        sizes, self._rows_a_label = self._stratum_sizes(rows), float(len(rows))
        while self._rows_a_label > 1 and cost @ np.minimum(self._rows_a_label / sizes, 1) > 1:
            self._rows_a_label *= 0.9

    def _stratum_sizes(self, rows: Rows) -> np.ndarray:
        """How many rows have each row's rarest label."""
        rarity = rows.flags.multiply(1 / np.maximum(self._sizes, 1)).max(axis=1).toarray().ravel()
        return 1 / np.where(rarity > 0, rarity, 1 / self._without_label)

    def of(self, rows: Rows) -> Rows:
        if self.is_whole:
            return rows
        chance = np.minimum(self._rows_a_label / self._stratum_sizes(rows), 1)
        kept = np.flatnonzero(rows.keys / 2.0**64 < chance)
        return rows.with_column(Role.WEIGHT, rows.loss_weights / chance).take(kept)
