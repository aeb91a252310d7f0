"""The one tokenizer that training and serving share."""

import tempfile
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import keras
import numpy as np

from tfwpl.errors import check_choice, check_integer
from tfwpl.pairwise.problem import Tensor
from tfwpl.text.copies import FEWEST_TEXTS
from tfwpl.text.limits import FOLDING, check_max_tokens, in_chunks

PADDING, UNKNOWN, FIRST_WORD = 0, 1, 2
_TEXTS_A_CALL, _BYTES_IN_MEMORY = 1024, 2**24


def commonest_words(counts: Counter[bytes], most: int) -> list[str]:
    # A hash breaks ties. Were it the order of the texts, a file sorted by label would have
    # unknown words in its last labels only, and the model would learn that.
    chosen = set(sorted(counts, key=lambda word: (-counts[word], zlib.crc32(word)))[:most])
    return [word.decode() for word, _ in counts.most_common() if word in chosen]


@dataclass(frozen=True)
class Tokens:
    """Many texts' ids, end to end, so that memory does not depend on the longest text."""

    ids: np.ndarray
    offsets: np.ndarray  # Text i is ids[offsets[i]:offsets[i + 1]].
    cut: int  # How many texts were longer than `max_tokens`.

    @property
    def count(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def _prefixes(self, rows: np.ndarray, lengths: np.ndarray) -> Self:
        offsets = np.r_[0, lengths.cumsum()]
        places = np.repeat(self.offsets[rows] - offsets[:-1], lengths) + np.arange(offsets[-1])
        return type(self)(self.ids[places], offsets, 0)

    def take(self, rows: np.ndarray) -> Self:
        return self._prefixes(rows, self.lengths[rows])

    def cut_at(self, most: int) -> Self:
        return self._prefixes(np.arange(self.count), np.minimum(self.lengths, most))

    def ragged(self) -> Tensor:
        import tensorflow as tf

        return tf.RaggedTensor.from_row_splits(self.ids, self.offsets, validate=False)

    def padded(self, rows: np.ndarray) -> np.ndarray:
        starts, ends = self.offsets[rows], self.offsets[rows + 1]
        batch = np.zeros((len(rows), (ends - starts).max(initial=1)), np.int32)
        for row, start, end in zip(batch, starts, ends, strict=True):
            row[: end - start] = self.ids[start:end]
        return batch


@keras.saving.register_keras_serializable("tfwpl")
class Tokenizer(keras.layers.Layer):
    """Turns raw strings, `(batch,)`, into padded token ids, `(batch, longest)`.

    Id 0 is padding, 1 is an unknown word, and `vocabulary[i]` is `i + 2`. A text is cut after
    `max_tokens` tokens; None reads all of it. With `ragged`, the ids are a `tf.RaggedTensor`,
    which `TextCNN` takes too, so that one long text pads no other. `folding` numbers the rules
    for spellings, so that a stored model keeps its own. The layer needs the TensorFlow backend.

    >>> Tokenizer(["oil", "ship"])(["Ship OIL, today"]).numpy()
    array([[3, 2, 1]], dtype=int32)
    """

    def __init__(
        self,
        vocabulary: Sequence[str],
        *,
        max_tokens: int | None = 512,
        folding: int = FOLDING,
        ragged: bool = False,
        **kwargs: Any,
    ) -> None:
        import tensorflow as tf

        check_max_tokens(max_tokens)
        check_choice("folding", folding, range(1, FOLDING + 1))
        super().__init__(**kwargs)
        self._words = "\n".join(vocabulary)  # Keras would walk a list on every call.
        self.max_tokens, self.folding, self.ragged = max_tokens, folding, ragged
        self.supports_jit = False
        self.size = len(vocabulary) + FIRST_WORD
        with tf.init_scope():
            # A table cannot be empty, and no token is the empty string.
            keys = tf.constant(["", *vocabulary])
            entries = tf.lookup.KeyValueTensorInitializer(keys, tf.range(UNKNOWN, self.size))
            self.table = tf.lookup.StaticHashTable(entries, UNKNOWN)
        self.built = True

    @classmethod
    def from_texts(
        cls,
        texts: Sequence[str],
        *,
        max_tokens: int | None = 512,
        max_words: int = 50_000,
        folding: int = FOLDING,
        min_texts: int = FEWEST_TEXTS,
        ragged: bool = False,
    ) -> Self:
        """A tokenizer for the `max_words` commonest words. Give it training texts only.

        A word must occur in `min_texts` different texts, so that an exported model holds nobody's
        name or account number. Copies of a text count once.
        """
        from tfwpl.text.word_profile import count_words

        check_max_tokens(max_tokens)
        check_integer("min_texts", min_texts, 1)
        counts, without_copies = count_words(texts, max_tokens, folding)
        shared = Counter({w: n for w, n in counts.items() if without_copies[w] >= min_texts})
        vocabulary = commonest_words(shared, max_words)
        return cls(vocabulary, max_tokens=max_tokens, folding=folding, ragged=ragged)

    @property
    def vocabulary(self) -> list[str]:
        return self._words.split("\n") if self._words else []

    def _look_up(self, words: Tensor) -> Tensor:
        kept = words[:, : self.max_tokens]
        return kept.with_values(self.table.lookup(kept.values))

    def __call__(self, texts: Any, **kwargs: Any) -> Tensor:
        """Keras would take a list of strings for a structure, and an array of them for numbers."""
        import tensorflow as tf

        if not isinstance(texts, keras.KerasTensor):
            texts = tf.convert_to_tensor(texts, tf.string)
        return super().__call__(texts, **kwargs)

    def call(self, texts: Tensor) -> Tensor:
        import tensorflow as tf

        from tfwpl.text.words import split_words

        ids = self._look_up(split_words(tf.reshape(texts, [-1]), self.folding))
        if self.ragged:
            return ids
        padded = ids.to_tensor(PADDING)
        return tf.pad(padded, [[0, 0], [0, tf.maximum(1 - tf.shape(padded)[1], 0)]])

    def encode(self, texts: Sequence[str]) -> Tokens:
        """Tokenise any number of texts, without padding. Many ids are kept in a mapped file."""
        from tfwpl.text.words import as_tensor, split_words

        lengths = [np.zeros(1, np.int64)]
        with tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY) as file:
            for chunk in in_chunks(texts, _TEXTS_A_CALL):
                words = split_words(as_tensor(chunk), self.folding)
                file.write(self._look_up(words).values.numpy().tobytes())
                lengths.append(words.row_lengths().numpy())
            is_large = file.tell() > _BYTES_IN_MEMORY
            file.seek(0)
            ids = np.memmap(file, "int32", "r") if is_large else np.frombuffer(file.read(), "int32")
        full = np.concatenate(lengths)
        kept = full.clip(0, self.max_tokens)
        return Tokens(np.asarray(ids), kept.cumsum(), int((full > kept).sum()))

    def compute_output_spec(self, texts: keras.KerasTensor) -> keras.KerasTensor:
        return keras.KerasTensor((texts.shape[0], None), "int32", ragged=self.ragged)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "vocabulary": self.vocabulary,
            "max_tokens": self.max_tokens,
            "folding": self.folding,
            "ragged": self.ragged,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{"folding": 1, **config})
