"""Tokens such as [SEP], which are found in a text before the rest of it is cut into pieces."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import tensorflow as tf

SPACES = r"\t-\r\x{85}\p{Z}"  # Unicode's white space, for use inside a pattern's brackets.
CUT = b"\xff"  # Valid UTF-8 never has this byte.


class AddedToken(NamedTuple):
    content: str
    id: int
    normalized: bool = False  # It is looked for in the normalised text, and not in the raw one.
    lstrip: bool = False  # It takes the white space before it.
    rstrip: bool = False


def literally(text: str) -> str:
    """A pattern that matches this text."""
    return re.sub(r"[^0-9A-Za-z]", lambda found: rf"\x{{{ord(found[0]):X}}}", text)


def regrouped(inner: tf.RaggedTensor, outer: tf.RaggedTensor) -> tf.RaggedTensor:
    """Joins the rows of `inner`, which has one for each value of `outer`, by `outer`'s rows."""
    splits = tf.gather(inner.row_splits, outer.row_splits)
    return tf.RaggedTensor.from_row_splits(inner.values, splits, validate=False)


def _any_of(tokens: Sequence[AddedToken]) -> str:
    longest_first = sorted((token.content for token in tokens), key=len, reverse=True)
    return "|".join(map(literally, longest_first))


class AddedTokens:
    """Finds some tokens in texts: the leftmost first, and of those the longest."""

    def __init__(self, tokens: Sequence[AddedToken]) -> None:
        self._tokens = [token for token in tokens if token.content]
        if ids := {token.content: token.id for token in self._tokens}:
            entries = tf.lookup.KeyValueTensorInitializer(
                list(ids), list(ids.values()), tf.string, tf.int32
            )
            self._ids = tf.lookup.StaticHashTable(entries, -1)

    def around(
        self, texts: tf.Tensor, pieces: Callable[[tf.Tensor], tf.RaggedTensor]
    ) -> tf.RaggedTensor:
        """Each text's ids: those of these tokens, and what `pieces` makes of the parts between."""
        if not self._tokens:
            return pieces(texts)
        replace = tf.strings.regex_replace
        if before := _any_of([token for token in self._tokens if token.lstrip]):
            texts = replace(texts, f"[{SPACES}]+({before})", r"\1")
        if after := _any_of([token for token in self._tokens if token.rstrip]):
            texts = replace(texts, f"({after})[{SPACES}]+", r"\1")
        # Unlike regex_split, this reads on after a NUL.
        parts = tf.strings.split(replace(texts, _any_of(self._tokens), CUT + rb"\0" + CUT), CUT)
        ids = self._ids.lookup(parts.values)
        found = ids >= 0
        between = pieces(tf.where(found, "", parts.values))
        # A found token's row is empty in `between`, and its id goes in at that row's start.
        inserted = tf.pad(tf.cumsum(tf.cast(found, tf.int64)), [[1, 0]])
        splits = between.row_splits + inserted
        own_places = tf.range(tf.size(between.values, tf.int64))
        own_places += tf.gather(inserted, between.value_rowids())
        places = [tf.cast(each, tf.int32) for each in (own_places, splits[:-1][found])]
        values = tf.dynamic_stitch(places, [tf.cast(between.values, tf.int32), ids[found]])
        return regrouped(tf.RaggedTensor.from_row_splits(values, splits, validate=False), parts)
