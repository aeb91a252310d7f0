"""The signs that new texts differ from held-out ones: in their scores, and in their words."""

from typing import Any

import numpy as np

from tfwpl.decisions.deciding import Decisions
from tfwpl.decisions.drift_tests import LEAST_DISTANCE, LEVEL, distance, surprise
from tfwpl.rows.fingerprints import places_among
from tfwpl.store.record import WordProfile
from tfwpl.text.word_profile import count_words, unknown_shares, word_keys

_LEAST_RATIO, _LEAST_WORD_GAIN = 1.5, 0.02  # Less is not worth an alarm.
_FOLDED_SLACK, _FOLDED_RATIO = 0.4, 3  # Out-of-fold scores are other models', so differ anyway.
_WORDS_SHOWN = 10


def score_drift(
    decisions: Decisions, before: np.ndarray, now: np.ndarray, folded: bool
) -> dict[str, Any]:
    level, cuts = LEVEL / len(decisions.labels), np.array(decisions.thresholds, np.float32)
    old, new = ((scores >= cuts).sum(axis=0) for scores in (before, now))
    rose = surprise(old, len(before), new, len(now))
    chance = np.minimum(rose, surprise(new, len(now), old, len(before)))
    found = {}
    for n, label in enumerate(decisions.labels):
        gap, is_sure = distance(before[:, n], now[:, n], level, _FOLDED_SLACK * folded)
        shares = float(old[n] / len(before)), float(new[n] / len(now))
        found[label] = {
            "median_score": _pair(np.median(before[:, n]), np.median(now[:, n])),
            "score_distance": gap,
            "scores_moved": is_sure and gap >= LEAST_DISTANCE,
            "flagged": _pair(*shares),
            "flagged_moved": bool(chance[n] < level / 2)
            and max(shares) >= (_FOLDED_RATIO if folded else _LEAST_RATIO) * min(shares),
        }
    return found


def _pair(before: Any, now: Any) -> dict[str, float]:
    return {"held_out": float(before), "new": float(now)}


def unknown_words(words: WordProfile, texts: list[str], expected: float) -> dict[str, Any]:
    """The share `expected` of the texts may differ anyway."""
    shares = unknown_shares(texts, words.known)
    gap, is_sure = distance(words.unknown, shares, LEVEL, expected)
    grew = is_sure and gap >= LEAST_DISTANCE and bool(shares.mean() > words.unknown.mean())
    return {**_pair(words.unknown.mean(), shares.mean()), "grew": grew}


def grown_words(words: WordProfile, texts: list[str], expected: float) -> list[dict[str, Any]]:
    """The words whose share of texts rose most surprisingly. `grew` marks those beyond chance.

    A word's share may grow by the factor `expected` anyway.
    """
    if not (counts := count_words(texts)[0]):
        return []
    spellings, new = list(counts), np.array(list(counts.values()))
    old = np.append(words.texts_using, 0)[places_among(word_keys(spellings), words.used)]
    before, now = old / len(words.unknown), new / len(texts)
    rose = np.flatnonzero(
        (now >= before + _LEAST_WORD_GAIN) & (now >= _LEAST_RATIO * expected * before)
    )
    # A profile leaves out the words of one text, so a count of 0 may have been 1.
    allowed = np.minimum(np.round(expected * old[rose].clip(1)), len(words.unknown)).astype(int)
    chance = surprise(allowed, len(words.unknown), new[rose], len(texts)) * len(counts)
    order = np.lexsort((before[rose] - now[rose], chance))[:_WORDS_SHOWN]
    return [
        {"word": spellings[n].decode(), **_pair(before[n], now[n]), "grew": bool(own < LEVEL)}
        for n, own in zip(rose[order], chance[order], strict=True)
    ]
