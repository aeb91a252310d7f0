"""A linear SVM for each label, by conjugate gradients.

It minimises |w|^2 / 2 + C sum(weight * max(0, 1 - y f)^2), as scikit-learn's LinearSVC does. The
weights are kept as a sum of the centred rows, w = X' a. So a step costs one product with X' and one
with X for all the labels, and its line search costs none.
"""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from tfwpl.models.linear.features import Features

# The gradient's squared length, as a share of w's. That also bounds w's distance from the optimum.
TOLERANCE = 0.01
BIAS_FREEDOM = 0.02  # The square of the constant feature. The bias starts at the mean of y.
_MOST_STEPS, _LINE_STEPS, _LABELS_A_BLOCK = 500, 3, 32
_STEPS_FOR_PRODUCT = 24


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", first, second)


def _gram_matrix(features: Features) -> np.ndarray:
    count = features.whole.shape[0]
    units = np.array_split(np.eye(count, dtype=np.float32), count // _LABELS_A_BLOCK + 1, axis=1)
    return np.hstack([features.times(features.transposed_times(each)) for each in units])


class Solver:
    """Each `solve` starts from the one before, which makes a search for C cheap."""

    def __init__(self, features: Features, targets: np.ndarray, weights: np.ndarray) -> None:
        self._features, self._weights = features, weights[:, None].astype(np.float32)
        self._signs = np.where(targets, np.float32(1), np.float32(-1))
        self._offset = np.average(self._signs, 0, weights).astype(np.float32)
        self._rows = np.zeros_like(self._signs)  # The a of w = X' a.
        self._scores = np.zeros_like(self._signs)  # Without the offset.
        # For a few long texts with many labels, X X' itself costs a few steps and saves the rest.
        count, labels = self._signs.shape
        is_small = count <= _STEPS_FOR_PRODUCT * labels and count**2 <= features.whole.nnz
        self._product = _gram_matrix(features) if is_small else None

    def _similarities_times(self, values: np.ndarray) -> np.ndarray:
        total = values.sum(axis=0)
        centred = values - total / len(values)
        if self._product is None:
            product = self._features.times(self._features.transposed_times(centred))
        else:
            product = self._product @ centred
        return product - product.mean(axis=0) + BIAS_FREEDOM * total

    def _solve_block(self, labels: np.ndarray, strength: float) -> None:
        rows, scores, signs = (each[:, labels] for each in (self._rows, self._scores, self._signs))
        goals, cost = signs - self._offset[labels], 2 * strength * self._weights
        direction, moved, earlier = np.zeros((3, *rows.shape), np.float32)
        earlier_length = np.full(len(labels), np.inf, np.float32)
        for steps_left in reversed(range(_MOST_STEPS)):
            errors = scores - goals
            gradient = rows + cost * errors * (signs * errors < 0)
            spread = self._similarities_times(gradient)
            length = _dot(gradient, spread)
            done = (length <= TOLERANCE * _dot(rows, scores) + 1e-9) | (not steps_left)
            if done.any():
                self._rows[:, labels[done]] = rows[:, done]
                self._scores[:, labels[done]] = scores[:, done]
                if done.all():
                    return
                left = ~done  # Go on with only the labels that have not converged.
                labels, length, earlier_length = labels[left], length[left], earlier_length[left]
                rows, scores, signs, goals = (m[:, left] for m in (rows, scores, signs, goals))
                errors, gradient, spread = (m[:, left] for m in (errors, gradient, spread))
                direction, moved, earlier = (m[:, left] for m in (direction, moved, earlier))
            # Polak and Ribiere's rule.
            memory = np.maximum((length - _dot(earlier, spread)) / earlier_length, 0)
            direction, moved = memory * direction - gradient, memory * moved - spread
            earlier, earlier_length = gradient, length
            slope, curve = _dot(rows, moved), _dot(direction, moved)
            step = _line_search(slope, curve, signs * errors, signs * moved, cost)
            rows, scores = rows + step * direction, scores + step * moved

    def solve(self, strength: float) -> tuple[np.ndarray, np.ndarray, float]:
        """The kernel, the bias and the mean loss for this C."""
        count, threads = self._signs.shape[1], os.cpu_count() or 1
        blocks = np.array_split(np.arange(count), max(min(count, 2), count // _LABELS_A_BLOCK))
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda labels: self._solve_block(labels, strength), blocks))
        total = self._rows.sum(axis=0)
        kernel = self._features.transposed_times(self._rows - total / len(self._rows))
        bias = self._offset + BIAS_FREEDOM * total - self._features.times(kernel).mean(axis=0)
        shortfall = np.maximum(1 - self._signs * (self._scores + self._offset), 0)
        return kernel, bias, float(np.mean(self._weights * shortfall**2))


def _line_search(
    slope: np.ndarray, curve: np.ndarray, margins: np.ndarray, rates: np.ndarray, cost: np.ndarray
) -> np.ndarray:
    """Newton's method on each label's line, with bisection where that leaves the bracket."""
    step, low = np.zeros((2, len(slope)), np.float32)
    high, costly = np.full_like(step, np.inf), cost * rates
    for _ in range(_LINE_STEPS):
        now = margins + step * rates
        pull = costly * (now < 0)
        derivative = slope + step * curve + _dot(pull, now)
        low, high = np.where(derivative < 0, step, low), np.where(derivative < 0, high, step)
        step = step - derivative / np.maximum(curve + _dot(pull, rates), 1e-20)
        step = np.where((low <= step) & (step <= high), step, (low + high) / 2)
    return step
