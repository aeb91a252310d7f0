"""Finding texts that are nearly the same, from sketches that quote nothing.

A text's features are its words and pairs of words, with all numbers alike. Those that many texts
have are left out, so a shared form or signature makes no copies. Two texts are near copies if they
share 60% of the rest, or if they differ only in case, spacing and punctuation.

In a row that also has other columns, a short or much repeated text is no sign of a copy, since
different rows share those. Such a row matches only itself.

A sketch is one byte of each of 64 min-hashes. Stored models depend on how it is made.
"""

import hashlib
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from tfwpl.rows import Rows
from tfwpl.rows.fingerprints import folded

_BYTES, _LEAST_SHARED, _FEWEST_FEATURES, _FEWEST_BESIDE_COLUMNS = 64, 0.6, 5, 20
_COMMON_TEXTS, _COMMON_SHARE = 15, 0.01  # A feature is common if it passes both.
_SAMPLE, _WORDS_A_BATCH, _NEIGHBOURS = 10_000, 200_000, 3
# A word, or one character of a script that is written without spaces.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W_\u0e00-\u0eff\u3040-\u9fff]+")
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_MULTIPLIERS = np.frombuffer(hashlib.shake_128(b"near copies").digest(4 * _BYTES), "<u4") | 1


def _words(text: str) -> list[str]:
    plain = folded(text)
    return (_ASCII_WORD if plain.isascii() else _WORD).findall(plain) or plain.split()


def _batches(texts: Iterable[str]) -> Iterator[list[list[str]]]:
    batch, size = [], 0
    for text in texts:
        batch.append(_words(text))
        if (size := size + len(batch[-1]) + 1) >= _WORDS_A_BATCH:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _mixed(values: np.ndarray) -> np.ndarray:
    values = (values ^ (values >> 16)) * np.uint32(0x45D9F3B)
    return values ^ (values >> 15)


def _features(batch: list[list[str]]) -> tuple[np.ndarray, np.ndarray]:
    """The text number and the hash of each text's distinct features, in the order of the texts."""
    spellings = [word for words in batch for word in words]
    key_of = {
        word: 0 if word.isdecimal() else zlib.crc32(word.encode(errors="replace"))
        for word in set(spellings)
    }
    words = _mixed(np.fromiter(map(key_of.get, spellings), np.uint32, len(spellings)) + 1)
    text = np.repeat(np.arange(len(batch), dtype=np.uint64), list(map(len, batch)))
    inside = text[1:] == text[:-1]
    pairs = _mixed(words[:-1] * np.uint32(0x9E3779B1) + words[1:])[inside]
    both = np.sort(np.append(text, text[1:][inside]) << 32 | np.append(words, pairs))
    both = both[np.diff(both, prepend=~both[:1]) != 0]
    return (both >> 32).astype(int), both.astype(np.uint32)


def _common_features(texts: Sequence[str], with_repeats: bool) -> np.ndarray:
    rows = np.unique(np.linspace(0, len(texts) - 1, min(len(texts), _SAMPLE)).astype(int))
    sample = [" ".join(_words(texts[row])) for row in rows.tolist()]
    sample = sample if with_repeats else list(dict.fromkeys(sample))
    found = [np.zeros(0, np.uint32), *(_features(batch)[1] for batch in _batches(sample))]
    features, counts = np.unique(np.concatenate(found), return_counts=True)
    return features[counts > max(_COMMON_TEXTS, _COMMON_SHARE * len(sample))]


def _sketch(batch: list[list[str]], common: np.ndarray, keys: np.ndarray | None) -> np.ndarray:
    text, features = _features(batch)
    distinctive = ~np.isin(features, common)
    sizes = np.bincount(text[distinctive], minlength=len(batch))
    has_enough = sizes >= (_FEWEST_FEATURES if keys is None else _FEWEST_BESIDE_COLUMNS)
    features, sketches = (
        features[distinctive & has_enough[text]],
        np.zeros((len(batch), _BYTES), np.uint8),
    )
    starts = np.cumsum(sizes[has_enough]) - sizes[has_enough]
    for byte, multiplier in enumerate(_MULTIPLIERS if len(features) else ()):
        least = np.minimum.reduceat(features * multiplier, starts)
        sketches[has_enough, byte] = _mixed(least) >> 8
    for row in np.flatnonzero(~has_enough):  # Only the same words match these.
        content = " ".join(batch[row]) if keys is None else str(keys[row])
        whole = hashlib.sha512(content.encode(errors="replace"))
        sketches[row] = np.frombuffer(whole.digest(), np.uint8)
    return sketches


def _bands(sketches: np.ndarray) -> np.ndarray:
    """The sketches in 16 bands of four bytes. Near copies almost surely agree in one."""
    return np.ascontiguousarray(sketches).view("<u4").T


def _alike(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first == second).sum(axis=1) >= _LEAST_SHARED * _BYTES


class Sketches(NamedTuple):
    common: np.ndarray  # The sorted keys of the features that are left out.
    rows: np.ndarray  # `(text, byte)`

    @classmethod
    def of(cls, rows: Rows, common: np.ndarray | None = None) -> Self:
        """Leave out the `common` features, by default those that are common in these texts."""
        texts, keys = rows.text_view, rows.keys if rows.feature_arrays else None
        common = _common_features(texts, keys is not None) if common is None else common
        parts = [np.zeros((0, _BYTES), np.uint8)]
        for batch in _batches(texts):
            parts.append(_sketch(batch, common, keys))
            keys = None if keys is None else keys[len(batch) :]
        return cls(common, np.concatenate(parts))

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.common, self.rows[rows])

    def families(self) -> np.ndarray:
        """A number for each text, which it shares with its near copies, and with theirs."""
        links = [np.zeros((2, 0), int)]
        for band in _bands(self.rows):
            order = np.argsort(band, kind="stable")
            for step in range(1, _NEIGHBOURS + 1):
                pairs = np.stack([order[:-step], order[step:]])
                pairs = pairs[:, band[pairs[0]] == band[pairs[1]]]
                links.append(pairs[:, _alike(*self.rows[pairs])])
            links = [np.unique(np.hstack(links), axis=1)]
        shape = (len(self.rows),) * 2
        graph = sparse.coo_array((np.ones(links[0].shape[1], bool), tuple(links[0])), shape)
        return sparse.csgraph.connected_components(graph, directed=False)[1]

    def has_copy_of(self, others: Rows) -> np.ndarray:
        """For each of the `others`, whether a sketched text is a near copy of its text."""
        asked, found = self.of(others, self.common).rows, np.zeros(len(others), bool)
        for stored, theirs in zip(_bands(self.rows), _bands(asked), strict=True):
            order = np.argsort(stored, kind="stable")
            first, end = (
                np.searchsorted(stored[order], theirs, side) for side in ("left", "right")
            )
            for step in range(2 * _NEIGHBOURS):
                rows = np.flatnonzero(~found & (first + step < end))
                found[rows] = _alike(asked[rows], self.rows[order[first[rows] + step]])
        return found
