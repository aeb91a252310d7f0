"""Sampling rows so that rare labels keep all of theirs."""

import numpy as np

from tfwpl.rows import Role, Rows


class Strata:
    """A rare label keeps all its rows. A commoner one keeps some, which weigh more.

    A row's fingerprint decides, so any part of the rows is sampled as the whole is.
    """

    def __init__(self, rows: Rows, cost: np.ndarray | float) -> None:
        """The `cost` of the sampled rows, given for each or for all alike, adds up to at most 1."""
        self._sizes, cost = rows.positives, np.broadcast_to(cost, len(rows))
        self._without_label = max(int((np.diff(rows.flags.indptr) == 0).sum()), 1)
        self.is_whole = bool(cost.sum() <= 1)
        sizes, self._rows_a_label = self._stratum_sizes(rows), float(len(rows))
        while self._rows_a_label > 1 and cost @ np.minimum(self._rows_a_label / sizes, 1) > 1:
            self._rows_a_label *= 0.9

    def _stratum_sizes(self, rows: Rows) -> np.ndarray:
        """How many rows have each row's rarest label."""
        rarity = rows.flags.multiply(1 / np.maximum(self._sizes, 1)).max(axis=1).toarray().ravel()
        return 1 / np.where(rarity > 0, rarity, 1 / self._without_label)

    def draw(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The rows that are kept, and every row's chance of that."""
        chance = np.minimum(self._rows_a_label / self._stratum_sizes(rows), 1)
        return np.flatnonzero(rows.keys / 2.0**64 < chance), chance

    def of(self, rows: Rows) -> Rows:
        if self.is_whole:
            return rows
        kept, chance = self.draw(rows)
        return rows.with_column(Role.WEIGHT, rows.loss_weights / chance).take(kept)


def at_most(rows: Rows, count: float) -> Rows:
    return Strata(rows, 1 / count).of(rows)
