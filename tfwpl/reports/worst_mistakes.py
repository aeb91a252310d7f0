"""A model's worst mistakes, with the phrases behind them."""

import re
from collections.abc import Callable

import numpy as np

from tfwpl.rows import Rows
from tfwpl.store.quotes import Mistake

_MOST_IN_DETAIL, _IN_DETAIL_OF_MORE = 200, 20


def excerpt(text: str, length: int = 600) -> str:
    text = " ".join(re.sub(r"[\x00-\x1f]", " ", text[: 20 * length]).split())
    return text if len(text) <= length else text[:length] + " …"


def labels_in_detail(targets: np.ndarray, scores: np.ndarray, thresholds: list[float]) -> set[int]:
    """The labels that get charts and quotes: all or, of very many, those with most mistakes."""
    if len(thresholds) <= _MOST_IN_DETAIL:
        return set(range(len(thresholds)))
    mistakes = ((scores >= np.array(thresholds, scores.dtype)) != targets).sum(axis=0)
    return set(np.argsort(-mistakes, kind="stable")[:_IN_DETAIL_OF_MORE].tolist())


def worst_mistakes(
    rows: Rows,
    scores: np.ndarray,
    thresholds: list[float],
    phrases: Callable[[str, int], list[tuple[str, float]]] = lambda text, label: [],
) -> list[list[Mistake]]:
    """For each label, the false alarms and the misses that are farthest from its threshold.

    A row that repeats is shown once. `phrases` gives what drove a text's score for a label.
    """
    each_kind = 5 if len(thresholds) <= 5 else 2
    mistakes: list[list[Mistake]] = [[] for _ in thresholds]

    def identity(row: int) -> object:
        return rows.keys[row] if rows.feature_arrays else rows.text_view[row]

    for label in labels_in_detail(rows.targets, scores, thresholds):
        truth, score, threshold = rows.targets[:, label], scores[:, label], thresholds[label]
        order = np.argsort(-np.abs(score - threshold), kind="stable")
        wrong = order[((score >= threshold) != truth)[order]]
        shown = [
            row
            for kind in (wrong[~truth[wrong]], wrong[truth[wrong]])
            for row in list({identity(row): row for row in kind}.values())[:each_kind]
        ]
        for row in shown:
            text, place, missed = rows.text_view[row], rows.places[row], bool(truth[row])
            why = [(excerpt(phrase, 60), effect) for phrase, effect in phrases(text, label)]
            quote = " ".join(filter(None, map(excerpt, (text, rows.features_text(row)))))
            mistakes[label].append(Mistake(quote, float(score[row]), place, missed, why))
    return mistakes
