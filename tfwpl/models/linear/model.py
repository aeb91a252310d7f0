"""The linear branch as it is served."""

import contextlib
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np

from tfwpl.pairwise.problem import Tensor


@keras.saving.register_keras_serializable("tfwpl")
class TermModel(keras.layers.Layer):
    """Maps raw strings to one logit a label, by two TF-IDF vectors of length 1.

    One holds words and pairs of words. The other holds runs of characters, which are looked up once
    for each distinct word of a batch. Its length counts every run as if no other word shared it.
    `keys` is sorted, and its last entry stands for all unknown terms.

    A text of over `span` words scores as its best stretch of that many, so that length drowns no
    evidence. With a `passage_width`, its best passage's words and pairs add their own weights.

    `spelt_words` common words have their runs added up beforehand, which only saves time.
    `word_keys` is sorted, and ends as `keys` does.
    """

    def __init__(
        self,
        terms: int,
        outputs: int,
        max_tokens: int | None,
        folding: int = 1,
        storage: str = "float32",
        name: str | None = None,
        span: int | None = None,
        passage_width: int | None = None,
        spelt_words: int = 0,
    ) -> None:
        super().__init__(name=name, dtype="float32")
        fixed = {"shape": (terms,), "initializer": "zeros", "trainable": False}
        self.keys = self.add_weight(dtype="int64", name="keys", **fixed)
        self.idf = self.add_weight(name="idf", **fixed)
        table = {"shape": (terms, outputs), "initializer": "zeros", "dtype": storage}
        self.kernel = self.add_weight(autocast=False, name="kernel", **table)
        self.bias = self.add_weight(shape=(outputs,), initializer="zeros", name="bias")
        if passage_width:
            self.passage_kernel = self.add_weight(autocast=False, name="passage_kernel", **table)
        if spelt_words:
            self.word_keys = self.add_weight((spelt_words,), "zeros", "int64", trainable=False)
            self.spellings = self.add_weight((spelt_words, outputs + 1), "zeros", trainable=False)
        self.spelt_words = spelt_words
        self.row_of_key: Any = None
        self.max_tokens, self.folding = max_tokens, folding
        self.span, self.passage_width = span, passage_width
        self.supports_jit = False
        self.built = True

    @contextlib.contextmanager
    def as_served(self) -> Iterator[None]:
        """An export finds its terms by a hash table, which is quicker than searching `keys`."""
        import tensorflow as tf

        if self.spelt_words and self.row_of_key is None:  # Only such a model's keys are final.
            keys, rows = np.unique(self.keys.numpy(), return_index=True)
            entries = tf.lookup.KeyValueTensorInitializer(keys, rows.astype(np.int32))
            self.row_of_key = tf.lookup.StaticHashTable(entries, self.keys.shape[0] - 1)
        yield

    def call(self, texts: Tensor) -> Tensor:
        from tfwpl.models.linear.scoring import text_logits  # Other backends lack TensorFlow.

        return text_logits(self, texts)

    def compute_output_spec(self, texts: keras.KerasTensor) -> keras.KerasTensor:
        return keras.KerasTensor((texts.shape[0], self.kernel.shape[1]), "float32")

    def get_config(self) -> dict[str, Any]:
        terms, outputs = self.kernel.shape
        return {
            "terms": terms,
            "outputs": outputs,
            "max_tokens": self.max_tokens,
            "folding": self.folding,
            "storage": self.kernel.dtype,
            "name": self.name,
            "span": self.span,
            "passage_width": self.passage_width,
            "spelt_words": self.spelt_words,
        }
