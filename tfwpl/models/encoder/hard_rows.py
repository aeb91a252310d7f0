"""Drawing the rows that an epoch learns: all that a pilot model gets wrong, and some of the rest.

It is local case-control sampling (Fithian and Hastie, 2014). A row that has the labels that the
pilot guesses is drawn with a chance that depends on its text alone. So an offset to its logits
undoes the draw, and the model learns the probabilities of all the rows.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from tfwpl.decisions.shared_slope import fit_shared_slope, probabilities

# Each of these is multiplied by a draw's richness.
_LEAST_UNIFORM = 1 / 200
_LEAST_ROWS, _LEAST_OF_A_LABEL = 64, 12


@dataclass(frozen=True)
class Draw:
    """Each array has one entry a training row."""

    chances: np.ndarray  # Of being drawn in an epoch.
    offsets: np.ndarray  # `(rows, labels)`, to add to the logits in training.
    uniform: float  # The chance that even the easiest row has.

    @classmethod
    def of_all(cls, targets: np.ndarray) -> Self:
        return cls(np.ones(len(targets)), np.broadcast_to(np.float32(0), targets.shape), 1.0)

    def rows(self, seed: int, epoch: int) -> np.ndarray:
        """A row comes up at even intervals, so that the epochs together meet as many as can be."""
        phases = np.random.default_rng(seed).random(len(self.chances))
        return np.flatnonzero((phases + epoch * self.chances) % 1 < self.chances)


@dataclass(frozen=True)
class Pilot:
    """What a cheap model thinks of each training row, which it has not learnt."""

    targets: np.ndarray
    guesses: np.ndarray  # `(rows, labels)`: the likeliest labels.
    errors: np.ndarray  # `(rows, labels)`: the chance that each label's guess is wrong.
    softmax: bool  # Whether a row has at most one label.

    @classmethod
    def of(cls, targets: np.ndarray, margins: np.ndarray, softmax: bool) -> Self:
        is_exclusive = softmax and bool(targets.any(axis=1).mean() > 0.98)
        slope, shifts = fit_shared_slope(targets, margins, is_exclusive)
        logits = (slope * margins + shifts.astype(np.float32)).astype(np.float32)
        likely = probabilities(logits, is_exclusive).clip(1e-9, 1 - 1e-6)
        guesses = likely > 0.5
        if softmax:
            guesses &= np.arange(targets.shape[1]) == likely.argmax(axis=1)[:, None]
        return cls(targets, guesses, np.where(guesses, 1 - likely, likely), softmax)

    @property
    def _is_wrong(self) -> np.ndarray:
        return (self.guesses != self.targets).any(axis=1)

    @property
    def _doubts(self) -> np.ndarray:
        """The chance that any guess for a row is wrong."""
        if self.softmax:  # Its one guess is wrong whenever any is.
            guessed = (self.errors * self.guesses).sum(axis=1)
            return np.where(self.guesses.any(axis=1), guessed, self.errors.sum(axis=1).clip(max=1))
        return -np.expm1(np.log1p(-self.errors).sum(axis=1))

    def draw(self, richness: float) -> Draw:
        """Beside each of the pilot's mistakes, draw about `richness` rows that look like it."""
        doubts, is_wrong = self._doubts, self._is_wrong
        # With noisy labels, mistakes turn up even where the pilot is sure, and need their rivals.
        noise = is_wrong[doubts <= np.median(doubts)].mean()
        uniform = min(richness * max(noise, _LEAST_UNIFORM, _LEAST_ROWS / len(doubts)), 1.0)
        of_labels = _LEAST_OF_A_LABEL / np.maximum(self.targets.sum(axis=0), 1)
        wanted = richness * np.maximum(doubts, (self.guesses * of_labels).max(axis=1))
        chances = wanted.clip(uniform, 1)
        offsets = self._offsets(chances[:, None].astype(np.float32))
        return Draw(np.where(is_wrong, 1.0, chances), offsets, float(uniform))

    def _offsets(self, chances: np.ndarray) -> np.ndarray:
        """For each label, the log of a row's chance with it over its chance without."""
        if self.softmax:  # There, "without" is the class of no label.
            is_unlabelled = ~self.guesses.any(axis=1, keepdims=True)
            return np.log(chances) * (self.guesses.astype(np.float32) - is_unlabelled)
        # A row whose guess is right for one label is still drawn if another is wrong.
        right = special.log1p(-self.errors)
        others_right = np.exp(right.sum(axis=1, keepdims=True) - right)
        return np.log1p(-(1 - chances) * others_right) * np.where(
            self.guesses, np.float32(1), np.float32(-1)
        )
