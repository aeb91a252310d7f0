"""The linear branch as it is served."""

from typing import Any

import keras

from tfwpl.pairwise.problem import Tensor


def _sublinear_counts(text: Tensor, item: Tensor, items: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each distinct (text, item), in the order of the texts, with 1 + log of its count."""
    import tensorflow as tf

    both, _, counts = tf.unique_with_counts(text * items + item)
    return both // items, both % items, 1.0 + tf.math.log(tf.cast(counts, tf.float32))


@keras.saving.register_keras_serializable("tfwpl")
class TermModel(keras.layers.Layer):
    """Maps raw strings to one logit a label, by two TF-IDF vectors of length 1.

    One holds words and pairs of words. The other holds runs of characters, which are looked up once
    for each distinct word of a batch. Its length counts every run as if no other word shared it.
    `keys` is sorted, and its last entry stands for all unknown terms.
    """

    def __init__(
        self,
        terms: int,
        outputs: int,
        max_tokens: int,
        folding: int = 1,
        storage: str = "float32",
        name: str | None = None,
    ) -> None:
        super().__init__(name=name, dtype="float32")
        fixed = {"shape": (terms,), "initializer": "zeros", "trainable": False}
        self.keys = self.add_weight(dtype="int64", name="keys", **fixed)
        self.idf = self.add_weight(name="idf", **fixed)
        self.kernel = self.add_weight(
            shape=(terms, outputs),
            initializer="zeros",
            dtype=storage,
            autocast=False,
            name="kernel",
        )
        self.bias = self.add_weight(shape=(outputs,), initializer="zeros", name="bias")
        self.max_tokens, self.folding = max_tokens, folding
        self.supports_jit = False
        self.built = True

    def _known(self, keys: Tensor, owners: Tensor) -> tuple[Tensor, Tensor]:
        """The rows of the keys that the model has, and what each belongs to."""
        import tensorflow as tf

        rows = tf.searchsorted(self.keys.value, keys, out_type=tf.int64)
        found = tf.where(tf.equal(tf.gather(self.keys.value, rows), keys))[:, 0]
        return tf.gather(rows, found), tf.gather(owners, found)

    def call(self, texts: Tensor) -> Tensor:
        import tensorflow as tf

        from tfwpl.models.linear import terms

        count = tf.size(texts)
        words = terms.words_of(tf.reshape(texts, [-1]), self.max_tokens, self.folding)
        distinct = tf.size(words.distinct, tf.int64)

        def sums(
            owners: Tensor, size: Tensor, rows: Tensor, often: Tensor
        ) -> tuple[Tensor, Tensor]:
            values = often * tf.gather(self.idf.value, rows)
            weighted = values[:, None] * tf.cast(tf.gather(self.kernel.value, rows), tf.float32)
            return tuple(
                tf.math.unsorted_segment_sum(each, owners, size) for each in (weighted, values**2)
            )

        pairs, first = terms.pairs_of(words)
        rows, text = self._known(
            tf.concat([tf.gather(words.keys, words.index), pairs], 0),
            tf.concat([words.text, tf.gather(words.text, first)], 0),
        )
        text, rows, frequency = _sublinear_counts(text, rows, self.keys.shape[0])
        of_words = sums(text, count, rows, frequency)

        rows, word = self._known(*terms.grams_of(words.distinct))
        logits, squares = sums(word, distinct, rows, 1.0)
        text, word, frequency = _sublinear_counts(words.text, words.index, distinct + 1)
        of_grams = (
            tf.math.unsorted_segment_sum(frequency[:, None] * tf.gather(logits, word), text, count),
            tf.math.unsorted_segment_sum(frequency**2 * tf.gather(squares, word), text, count),
        )
        return sum(
            (
                total * tf.math.rsqrt(square + 1e-12)[:, None]
                for total, square in (of_words, of_grams)
            ),
            self.bias.value,
        )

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
        }
