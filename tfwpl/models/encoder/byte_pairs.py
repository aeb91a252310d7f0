"""Byte-level BPE (Radford et al., 2019) in core ops, since tensorflow-text has none for it."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfwpl.models.encoder.added_tokens import CUT, SPACES, regrouped

_WORD = rf"'(?:[stmd]|re|ve|ll)| ?\p{{L}}+| ?\p{{N}}+| ?[^{SPACES}\p{{L}}\p{{N}}]+|[{SPACES}]+"


def _words(texts: tf.Tensor) -> tf.RaggedTensor:
    """GPT-2's words. Some are empty."""
    replace = tf.strings.regex_replace
    # The last space before a word is parted from the rest of its run. RE2 cannot look ahead.
    texts = replace(texts, f"[{SPACES}][^{SPACES}]", CUT + rb"\0")
    return tf.strings.split(replace(texts, _WORD, rb"\0" + CUT), CUT)


def _previous(values: tf.Tensor) -> tf.Tensor:
    return tf.concat([tf.zeros([1], values.dtype), values], 0)[:-1]


def _following(values: tf.Tensor, last: int) -> tf.Tensor:
    return tf.concat([values, [last]], 0)[1:]


def _pair_keys(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    return tf.cast(left, tf.int64) * 2**31 + tf.cast(right, tf.int64)


class Merger:
    """`byte_ids` has each byte's id, or -1 if it is dropped.

    Each row of `merges` has the ids of a pair and of its result. An earlier row goes first.
    """

    def __init__(self, byte_ids: Sequence[int], merges: np.ndarray) -> None:
        self._byte_ids, self._no_merge = np.array(byte_ids, np.int32), len(merges)
        ranks = np.arange(len(merges), dtype=np.int32)
        entries = tf.lookup.KeyValueTensorInitializer(_pair_keys(merges[:, 0], merges[:, 1]), ranks)
        self._ranks = tf.lookup.StaticHashTable(entries, self._no_merge)
        self._results = np.append(merges[:, 2], 0).astype(np.int32)
        # If a result is part of an earlier merge, that one may go before the pair's next place.
        first_use = np.full(merges.max() + 1, len(merges))
        np.minimum.at(first_use, merges[:, :2], ranks[:, None])
        self._one_at_a_time = np.append(first_use[merges[:, 2]] < ranks, False)

    def _merge_once(self, ids: tf.Tensor, words: tf.Tensor, count: tf.Tensor) -> list[tf.Tensor]:
        """Merges each word's best pair. Gives the ids, which go on, and which are final."""
        ranks = self._ranks.lookup(_pair_keys(ids, _following(ids, 0)))
        ranks = tf.where(tf.equal(words, _following(words, -1)), ranks, self._no_merge)
        best = tf.gather(tf.math.unsorted_segment_min(ranks, words, count), words)
        final = tf.equal(best, self._no_merge)
        wanted, places = tf.equal(ranks, best) & ~final, tf.range(tf.size(ids))
        # The pairs of "aaaa" overlap, so every other one of a run is merged.
        runs = tf.cumsum(tf.cast(~(wanted & _previous(wanted)), tf.int32)) - 1
        starts = tf.gather(tf.math.unsorted_segment_min(places, runs, tf.size(ids)), runs)
        firsts = tf.math.unsorted_segment_min(tf.where(wanted, places, tf.size(ids)), words, count)
        merged = wanted & tf.where(
            tf.gather(self._one_at_a_time, ranks),
            tf.equal(places, tf.gather(firsts, words)),
            tf.equal((places - starts) % 2, 0),
        )
        ids = tf.where(merged, tf.gather(self._results, ranks), ids)
        return [ids, ~final & ~_previous(merged), final]

    def _pieces_of_words(self, spellings: tf.Tensor) -> tf.RaggedTensor:
        count = tf.size(spellings)
        codes = tf.io.decode_raw(tf.strings.reduce_join(spellings), tf.uint8)
        ids = tf.gather(self._byte_ids, tf.cast(codes, tf.int32))
        words = tf.repeat(tf.range(count), tf.strings.length(spellings))

        def step(active: tf.Tensor, done: tf.Tensor) -> list[tf.Tensor]:
            """A finished word leaves the loop, so that one long word does not slow the others."""
            ids, going_on, final = self._merge_once(active[:, 0], active[:, 1], count)
            rows = tf.stack([ids, active[:, 1]], axis=1)
            return [rows[going_on], tf.concat([done, rows[final]], 0)]

        _, done = tf.while_loop(
            lambda active, _: tf.size(active) > 0,
            step,
            [tf.stack([ids, words], axis=1)[ids >= 0], tf.zeros([0, 2], tf.int32)],
            shape_invariants=[tf.TensorShape([None, 2])] * 2,
        )
        done = tf.gather(done, tf.argsort(done[:, 1], stable=True))
        rows, count = tf.cast(done[:, 1], tf.int64), tf.cast(count, tf.int64)
        return tf.RaggedTensor.from_value_rowids(done[:, 0], rows, count, validate=False)

    def pieces(self, texts: tf.Tensor) -> tf.RaggedTensor:
        words = _words(texts)
        distinct, which = tf.unique(words.values)
        return regrouped(tf.gather(self._pieces_of_words(distinct), which), words)
