"""A model's worst mistakes, with the phrases behind them."""

import re

import numpy as np

from tfwpl.models.blend import Blend
from tfwpl.rows import Rows
from tfwpl.store.quotes import Mistake
from tfwpl.text.words import as_tensor, split_words

_PHRASES_EACH_WAY, _MOST_IN_DETAIL, _IN_DETAIL_OF_MORE = 3, 200, 20


def excerpt(text: str, length: int = 600) -> str:
    text = " ".join(re.sub(r"[\x00-\x1f]", " ", text[: 20 * length]).split())
    return text if len(text) <= length else text[:length] + " …"


def _phrases(model: Blend, text: str, label: int) -> list[tuple[str, float]]:
    """The strongest phrases for the label, then the strongest against, none inside another."""
    words = [word.decode() for word in split_words(as_tensor([text])).values.numpy()]
    if not words:
        return []
    effects = model.explain(text, label)
    phrases = []
    for sign in (1, -1):
        shown: list[range] = []
        for span in sorted(effects, key=lambda span: -sign * effects[span]):
            overlaps = any(span[0] < other.stop and other.start < span[1] for other in shown)
            if sign * effects[span] > 0 and not overlaps and len(shown) < _PHRASES_EACH_WAY:
                shown.append(range(*span))
                phrases.append((excerpt(" ".join(words[slice(*span)]), 60), float(effects[span])))
    return phrases


def labels_in_detail(targets: np.ndarray, scores: np.ndarray, thresholds: list[float]) -> set[int]:
    """All of them or, of very many, those with the most mistakes."""
    if len(thresholds) <= _MOST_IN_DETAIL:
        return set(range(len(thresholds)))
    mistakes = ((scores >= np.array(thresholds, scores.dtype)) != targets).sum(axis=0)
    return set(np.argsort(-mistakes, kind="stable")[:_IN_DETAIL_OF_MORE].tolist())


def worst_mistakes(
    examples: Rows, scores: np.ndarray, thresholds: list[float], model: Blend | None = None
) -> list[list[Mistake]]:
    """For each label, the false alarms and the misses that are farthest from its threshold.

    A text that repeats is shown once. Without the model there are no phrases.
    """
    each_kind = 5 if len(thresholds) <= 5 else 2
    mistakes: list[list[Mistake]] = [[] for _ in thresholds]
    for label in labels_in_detail(examples.targets, scores, thresholds):
        truth, score, threshold = examples.targets[:, label], scores[:, label], thresholds[label]
        order = np.argsort(-np.abs(score - threshold), kind="stable")
        wrong = order[((score >= threshold) != truth)[order]]
        rows = [
            row
            for kind in (wrong[~truth[wrong]], wrong[truth[wrong]])
            for row in list({examples.text_view[row]: row for row in kind}.values())[:each_kind]
        ]
        texts = [examples.text_view[row] for row in rows]
        mistakes[label].extend(
            [
                Mistake(
                    excerpt(text),
                    float(score[row]),
                    examples.places[row],
                    bool(truth[row]),
                    _phrases(model, text, label) if model else [],
                )
                for row, text in zip(rows, texts, strict=True)
            ]
        )
    return mistakes
