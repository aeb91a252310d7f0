"""From texts to the passages that the encoder reads, while a run trains."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import tensorflow as tf

from tfwpl.data.strata import at_most
from tfwpl.models.encoder.passage_ops import Chosen, candidates, choose, passage_ids
from tfwpl.models.encoder.passages import PassageChooser, Portions
from tfwpl.models.encoder.subwords import Subwords
from tfwpl.models.linear import terms
from tfwpl.models.linear.features import sparse_counts
from tfwpl.models.linear.passages import Passages, fit_passages
from tfwpl.rows import Rows
from tfwpl.text.copies import FEWEST_TEXTS, identities
from tfwpl.text.limits import FOLDING, in_chunks
from tfwpl.text.tokenizer import Tokens
from tfwpl.text.words import as_tensor

_PIECES_A_CALL = 2**19
_MOST_ROWS, _MOST_TERMS, _MOST_WEIGHTS = 4_000, 200_000, 4_000_000  # Of the chooser.
_PIECES = tf.RaggedTensorSpec([None, None], tf.int32)


@dataclass(frozen=True)
class Reading:
    """Some texts, as passages."""

    passages: Tokens
    starts: np.ndarray  # Text i has the passages from starts[i] up to starts[i + 1].
    shares: np.ndarray  # `(passages, labels)`, or one column for all. A text's add up to 1.

    @classmethod
    def of_whole(cls, texts: Tokens) -> Self:
        return cls(texts, np.arange(texts.count + 1), np.ones((texts.count, 1), np.float32))

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.starts)

    def take(self, texts: np.ndarray) -> Self:
        numbers = Tokens(np.arange(self.passages.count), self.starts, 0).take(texts)
        return type(self)(
            self.passages.take(numbers.ids), numbers.offsets, self.shares[numbers.ids]
        )

    def combined(self, logits: np.ndarray) -> np.ndarray:
        """The texts' logits, from their passages'."""
        return np.add.reduceat(self.shares * logits, self.starts[:-1]) if len(logits) else logits

    def padded(self, places: int) -> tuple[np.ndarray, np.ndarray]:
        """The ids, `(texts, places, tokens)`, and the shares. A place without a passage has 0s."""
        is_used = np.arange(places) < self.counts[:, None]
        flat = self.passages.padded(np.arange(self.passages.count)), self.shares
        ids, shares = (np.zeros((*is_used.shape, each.shape[1]), each.dtype) for each in flat)
        ids[is_used], shares[is_used] = flat
        return ids, shares


def _in_calls(pieces: Tokens) -> Iterator[tf.RaggedTensor]:
    edges = np.flatnonzero(np.diff(pieces.offsets[:-1] // _PIECES_A_CALL)) + 1
    return (pieces.take(rows).ragged() for rows in np.split(np.arange(pieces.count), edges))


class Pieces:
    """Texts' pretrained ids. Those of the `known` texts are worked out once."""

    def __init__(self, tokenizer: Subwords, known: Sequence[str]) -> None:
        self.tokenizer, self._known = tokenizer, tokenizer.encode(known)
        self._row_of = {text: row for row, text in enumerate(known)}

    def has(self, texts: Sequence[str]) -> bool:
        return all(text in self._row_of for text in texts)

    def _rows(self, texts: Sequence[str]) -> np.ndarray:
        return np.array([self._row_of[text] for text in texts], int)

    def of(self, texts: Sequence[str]) -> Tokens:
        return (
            self._known.take(self._rows(texts)) if self.has(texts) else self.tokenizer.encode(texts)
        )

    def lengths(self, texts: Sequence[str]) -> np.ndarray:
        return self._known.lengths[self._rows(texts)] if self.has(texts) else self.of(texts).lengths

    def openings(self, texts: Sequence[str], tokens: int) -> Reading:
        """Each text cut at so many tokens."""
        marked = self.tokenizer.marked(self.of(texts).cut_at(tokens - 2).ragged())
        return Reading.of_whole(Tokens(marked.values.numpy(), marked.row_splits.numpy(), 0))


class PassageReader:
    """Chooses passages by what it learnt from the rows of the latest `start`."""

    def __init__(self, pieces: Pieces, portions: Portions, seen: Rows) -> None:
        self._pieces, self._portions, outputs = pieces, portions, seen.targets.shape[1]
        most_terms = min(_MOST_TERMS, _MOST_WEIGHTS // outputs)
        texts = _without_copies(at_most(seen, _MOST_ROWS).text_view)
        self._keys = _shared_terms(pieces.of(texts), most_terms)
        self._chooser = PassageChooser(len(self._keys), outputs, portions)
        self._chooser.keys.assign(self._keys)
        self._unlearnt: Rows | None = None

        def read(ids: tf.RaggedTensor) -> tuple[Chosen, tf.RaggedTensor]:
            chosen = choose(self._chooser, ids)
            return chosen, passage_ids(pieces.tokenizer, portions, ids, chosen)

        self._read = tf.function(read, input_signature=[_PIECES], autograph=False)

    def start(self, train: Rows) -> None:
        self._unlearnt = train

    def fitted_chooser(self) -> PassageChooser:
        """It is fitted only once it is needed, which is never in a fold of short texts."""
        if self._unlearnt is not None:
            self._learn(at_most(self._unlearnt, _MOST_ROWS))
            self._unlearnt = None
        return self._chooser

    def _learn(self, rows: Rows) -> None:
        calls = _in_calls(self._pieces.of(rows.text_view))
        passages = Passages.of_windows(
            (candidates(c, self._portions)[0] for c in calls), self._keys
        )
        count = len(text := passages.text)
        having = (sparse_counts(text, np.arange(count), (len(rows), count)) @ passages.terms).sign()
        kernel, bias = fit_passages(passages, having, rows.targets, rows.loss_weights)
        self._chooser.kernel.assign(kernel.toarray())
        self._chooser.bias.assign(bias)

    def _are_short(self, pieces: Tokens) -> bool:
        return bool(pieces.lengths.max(initial=0) <= self._portions.whole)

    def read(self, texts: Sequence[str]) -> Reading:
        if self._are_short(pieces := self._pieces.of(texts)):
            return self._pieces.openings(texts, self._portions.whole + 2)
        self.fitted_chooser()
        parts = [
            (ids.values, ids.row_lengths(), np.bincount(chosen.text), chosen.shares)
            for chosen, ids in map(self._read, _in_calls(pieces))
        ]
        ids, lengths, counts, shares = map(np.concatenate, zip(*parts, strict=True))
        passages = Tokens(ids, np.r_[0, lengths.cumsum()], 0)
        return Reading(passages, np.r_[0, counts.cumsum()], shares)

    def spans(self, pieces: np.ndarray, label: int) -> list[tuple[slice, float]]:
        """The passages of one text's pieces, each with its share of the label's logit."""
        if self._are_short(text := Tokens(pieces, np.array([0, len(pieces)]), 0)):
            return [(slice(len(pieces)), 1.0)]
        self.fitted_chooser()
        _, starts, stops, shares = (each.numpy() for each in self._read(text.ragged())[0])
        return list(zip(map(slice, starts, stops), shares[:, label].tolist(), strict=True))


def _without_copies(texts: Sequence[str]) -> list[str]:
    """Copies have the same words, whatever their punctuation and case."""
    found = []
    for chunk in in_chunks(texts, _MOST_ROWS):
        words = terms.words_of(as_tensor(chunk), None, FOLDING)
        lengths = np.bincount(words.text, minlength=len(chunk))
        found.append(identities(words.keys.numpy()[words.index], lengths))
    return [texts[row] for row in np.unique(np.concatenate(found), return_index=True)[1].tolist()]


def _shared_terms(pieces: Tokens, most: int) -> np.ndarray:
    """Sorted keys of the commonest terms that several texts have, and a last one for others."""
    whole, found = Portions(2**30, 2**30, 2, 1), []
    for call in _in_calls(pieces):
        keys, text = map(np.asarray, terms.words_and_pairs(candidates(call, whole)[0].words))
        found.append(pd.DataFrame({"key": keys, "text": text}).drop_duplicates()["key"].to_numpy())
    keys, texts = np.unique(np.concatenate(found), return_counts=True)
    kept = np.argsort(-texts, kind="stable")[: min(most, int((texts >= FEWEST_TEXTS).sum()))]
    return np.append(np.sort(keys[kept]), terms.KEYS)
