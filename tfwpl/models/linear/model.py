"""The linear branch as it is served."""

from typing import Any, NamedTuple

import keras

from tfwpl.pairwise.problem import Tensor


class _Vectors(NamedTuple):
    """What each of some TF-IDF vectors adds to the logits, and its squared length, `(n, 1)`."""

    logits: Tensor
    squares: Tensor

    def summed(self, owner: Tensor, item: Tensor, often: Tensor, owners: Tensor) -> "_Vectors":
        """For each owner, its items times `often`. A sparse product copies no item's row."""
        import tensorflow as tf

        places = tf.stack([owner, item], axis=1)
        shape = tf.stack([owners, tf.shape(self.logits, tf.int64)[0]])
        return _Vectors(
            *(
                tf.sparse.sparse_dense_matmul(tf.SparseTensor(places, values, shape), rows)
                for values, rows in ((often, self.logits), (often * often, self.squares))
            )
        )

    def of_texts(self, text: Tensor, item: Tensor, texts: Tensor) -> Tensor:
        """The logits of each text's vector at length 1. An item weighs 1 + log of its count."""
        import tensorflow as tf

        items = tf.size(self.squares, tf.int64) + 1
        both, _, counts = tf.unique_with_counts(text * items + item)
        often = 1.0 + tf.math.log(tf.cast(counts, tf.float32))
        logits, squares = self.summed(both // items, both % items, often, texts)
        return logits * tf.math.rsqrt(squares + 1e-12)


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

    def _look_up(self, keys: Tensor) -> tuple[_Vectors, Tensor]:
        """The distinct terms, each searched for once, and each key's place among them."""
        import tensorflow as tf

        distinct, index = tf.unique(keys, tf.int64)
        rows = tf.searchsorted(self.keys.value, distinct)
        is_known = tf.equal(tf.gather(self.keys.value, rows), distinct)
        idf = tf.where(is_known, tf.gather(self.idf.value, rows), 0.0)[:, None]
        logits = idf * tf.cast(tf.gather(self.kernel.value, rows), tf.float32)
        return _Vectors(logits, idf * idf), index

    def call(self, texts: Tensor) -> Tensor:
        import tensorflow as tf

        from tfwpl.models.linear import terms

        count = tf.size(texts, tf.int64)
        words = terms.words_of(tf.reshape(texts, [-1]), self.max_tokens, self.folding)

        pairs, first = terms.pairs_of(words)
        whole, index = self._look_up(tf.concat([tf.gather(words.keys, words.index), pairs], 0))
        text = tf.concat([words.text, tf.gather(words.text, first)], 0)
        of_words = whole.of_texts(text, index, count)

        keys, word = terms.grams_of(words.distinct)
        grams, index = self._look_up(keys)
        once = tf.ones_like(index, tf.float32)
        spelt = grams.summed(word, index, once, tf.size(words.distinct, tf.int64))
        return of_words + spelt.of_texts(words.text, words.index, count) + self.bias.value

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
