"""Why a row was flagged: the words and columns without which the served model scores it lower.

Only the model's scores are used, so this works alike for every preset and every stored version.
"""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfwpl.rows import Rows
from tfwpl.rows.features import Kind, as_cells, kind_of

Scorer = Callable[[Rows], np.ndarray]
# A word with its accents, one character of a script that is written without spaces, or a symbol.
_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff"
_LETTER = rf"(?:[^\W{_UNSPACED}]|[\u0300-\u036f\u0900-\u0dff])"
_WORD = re.compile(
    rf"{_LETTER}+(?:['’]{_LETTER}+)*|[{_UNSPACED}$£€!?\u2600-\u27bf\U0001f300-\U0001faff]"
)
_PASSAGE, _PASSAGES_KEPT = 40, 2  # In words. Each word of those that are kept is one more scoring.
_MOST_WORDS, _MOST_REASONS, _LEAST_PART, _LONGEST = 6, 4, 0.2, 80
_ROWS_AT_ONCE, _LONGEST_PASSAGE = 32, 4_000


class _Question(NamedTuple):
    row: int
    labels: list[int]
    text: str  # All of it, or the passages that tell most for the one label.


def _key(word: re.Match[str]) -> str:
    return word[0].casefold()


def _without(text: str, key: str) -> str:
    """Every occurrence goes, since a second one would stand in for the first."""
    return _WORD.sub(lambda word: "" if _key(word) == key else word[0], text)


def _like(rows: Rows, places: list[int], texts: list[str]) -> Rows:
    """These rows' features, with other texts."""
    features = {name: own.take(np.array(places, int)) for name, own in rows.feature_arrays.items()}
    return Rows.of(texts if rows.has_text else None, features=features)


def _questions(score: Scorer, rows: Rows, row: int, labels: list[int]) -> Iterator[_Question]:
    """Taking a word out of a long text says little, so first its passages are scored alone."""
    text = rows.text_view[row]
    starts = [word.start() for word in _WORD.finditer(text)][_PASSAGE::_PASSAGE]
    if len(starts) < _PASSAGES_KEPT:
        yield _Question(row, labels, text[: _PASSAGES_KEPT * _LONGEST_PASSAGE])
        return
    bounds = itertools.pairwise([0, *starts, len(text)])
    passages = [text[start:stop][:_LONGEST_PASSAGE] for start, stop in bounds]
    scores = score(_like(rows, [row] * len(passages), passages))
    for label in labels:
        kept = np.sort(np.argsort(-scores[:, label], kind="stable")[:_PASSAGES_KEPT])
        yield _Question(row, [label], "\n".join(passages[n] for n in kept))


def _usual(array: pa.Array, median: float | None) -> pa.Array:
    """What a column is set against: the held-out rows' median, or else a gap."""
    if (kind := kind_of(array)) == Kind.CATEGORY:
        return pa.DictionaryArray.from_arrays(
            np.zeros(len(array), np.int32), pa.array([""], pa.large_string())
        )
    if kind == Kind.BOOLEAN:
        return pc.invert(array)
    return pa.array([median if kind == Kind.NUMBER else None] * len(array), array.type)


def _column_scores(
    score: Scorer, rows: Rows, medians: Mapping[str, float]
) -> dict[str, np.ndarray]:
    texts, features = rows.texts if rows.has_text else None, rows.feature_arrays
    return {
        name: score(Rows.of(texts, features={**features, name: _usual(own, medians.get(name))}))
        for name, own in features.items()
    }


def _phrases(text: str, effects: Mapping[str, float]) -> dict[str, float]:
    """Join the telling words that stand side by side, and spell each phrase as the text does."""
    words, runs = list(_WORD.finditer(text)), list[list[re.Match[str]]]()
    for before, word in zip([None, *words], words, strict=False):
        if _key(word) in effects:
            is_next = (
                before
                and _key(before) in effects
                and text[before.end() : word.start()] in ("", " ", "-")
            )
            runs[-1].append(word) if is_next else runs.append([word])
    phrases, named = {}, set[str]()
    for run in sorted(runs, key=lambda run: -sum(effects[key] for key in set(map(_key, run)))):
        if new := set(map(_key, run)) - named:
            phrases[text[run[0].start() : run[-1].end()][:_LONGEST]] = sum(
                map(effects.__getitem__, new)
            )
            named |= new
    return phrases


def _told(text: str, of_words: dict[str, float], of_columns: dict[str, float]) -> str:
    least = max(_LEAST_PART * max([*of_words.values(), *of_columns.values(), 0]), 1e-9)
    telling = sorted(of_words, key=lambda key: -of_words[key])[:_MOST_WORDS]
    found = _phrases(text, {key: of_words[key] for key in telling if of_words[key] >= least})
    found |= {name: effect for name, effect in of_columns.items() if effect >= least}
    return "; ".join(sorted(found, key=lambda reason: -found[reason])[:_MOST_REASONS])


def _answers(
    score: Scorer, rows: Rows, questions: list[_Question], medians: Mapping[str, float]
) -> Iterator[tuple[int, int, str]]:
    asked = _like(rows, [each.row for each in questions], [each.text for each in questions])
    whole, by_column = score(asked), _column_scores(score, asked, medians)
    keys = [list(dict.fromkeys(map(_key, _WORD.finditer(each.text)))) for each in questions]
    places = [n for n, own in enumerate(keys) for _ in own]
    shortened = [
        _without(questions[n].text, key)
        for n, key in zip(places, itertools.chain(*keys), strict=True)
    ]
    by_word = score(_like(asked, places, shortened)) if places else whole[:0]
    cells = {name: as_cells(array) for name, array in asked.feature_arrays.items()}
    for n, own in enumerate(np.split(by_word, np.cumsum(list(map(len, keys)))[:-1])):
        for label in questions[n].labels:
            of_words = dict(zip(keys[n], (whole[n, label] - own[:, label]).tolist(), strict=True))
            of_columns = {
                f"{name}: {cells[name][n][:_LONGEST] or 'blank'}": whole[n, label]
                - scores[n, label]
                for name, scores in by_column.items()
            }
            yield questions[n].row, label, _told(questions[n].text, of_words, of_columns)


def explained(
    score: Scorer, rows: Rows, wanted: np.ndarray, medians: Mapping[str, float]
) -> np.ndarray:
    """`(rows, labels)` of text: each `wanted` cell's reasons, the strongest first, and else ""."""
    reasons = np.full(wanted.shape, "", object)
    questions = itertools.chain.from_iterable(
        _questions(score, rows, int(row), np.flatnonzero(wanted[row]).tolist())
        for row in np.flatnonzero(wanted.any(axis=1))
    )
    while some := list(itertools.islice(questions, _ROWS_AT_ONCE)):
        for row, label, told in _answers(score, rows, some, medians):
            reasons[row, label] = told
    return reasons
