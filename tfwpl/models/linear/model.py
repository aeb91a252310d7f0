"""The linear branch as it is served."""

from typing import TYPE_CHECKING, Any, NamedTuple

import keras

from tfwpl.pairwise.problem import Tensor

if TYPE_CHECKING:
    from tfwpl.models.linear.terms import Windows, Words

_ANY_LENGTH = 2**30


def _summed(rows: Tensor, owner: Tensor, item: Tensor, often: Tensor, owners: Tensor) -> Tensor:
    """For each owner, its items' rows times `often`. A sparse product copies no item's row."""
    import tensorflow as tf

    shape = tf.stack([owners, tf.shape(rows, tf.int64)[0]])
    matrix = tf.SparseTensor(tf.stack([owner, item], axis=1), often, shape)
    return tf.sparse.sparse_dense_matmul(matrix, rows)


class _Vectors(NamedTuple):
    """What each of some TF-IDF vectors adds to the logits, and its squared length, `(n, 1)`."""

    logits: Tensor
    squares: Tensor

    def summed(self, owner: Tensor, item: Tensor, often: Tensor, owners: Tensor) -> "_Vectors":
        return _Vectors(
            _summed(self.logits, owner, item, often, owners),
            _summed(self.squares, owner, item, often * often, owners),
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

    A text of over `span` words scores as its best stretch of that many, so that length drowns no
    evidence. With a `passage_width`, its best passage's words and pairs add their own weights.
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
        self.max_tokens, self.folding = max_tokens, folding
        self.span, self.passage_width = span, passage_width
        self.supports_jit = False
        self.built = True

    def _rows(self, keys: Tensor) -> tuple[Tensor, Tensor]:
        """The distinct rows of some keys, and each key's place among them."""
        import tensorflow as tf

        distinct, index = tf.unique(keys, tf.int64)
        rows = tf.searchsorted(self.keys.value, distinct)
        is_known = tf.equal(tf.gather(self.keys.value, rows), distinct)
        rows, place = tf.unique(tf.where(is_known, rows, self.keys.shape[0] - 1), tf.int64)
        return rows, tf.gather(place, index)

    def _look_up(self, keys: Tensor) -> tuple[_Vectors, Tensor]:
        import tensorflow as tf

        rows, index = self._rows(keys)
        idf = tf.gather(self.idf.value, rows)[:, None]
        logits = idf * tf.cast(tf.gather(self.kernel.value, rows), tf.float32)
        return _Vectors(logits, idf * idf), index

    def _tf_idf_logits(self, words: "Words", count: Tensor) -> Tensor:
        import tensorflow as tf

        from tfwpl.models.linear import terms

        keys, text = terms.words_and_pairs(words)
        whole, index = self._look_up(keys)
        of_words = whole.of_texts(text, index, count)

        keys, word = terms.grams_of(words.distinct)
        grams, index = self._look_up(keys)
        once = tf.ones_like(index, tf.float32)
        spelt = grams.summed(word, index, once, tf.size(words.distinct, tf.int64))
        return of_words + spelt.of_texts(words.text, words.index, count)

    def span_logits(self, words: "Words", count: Tensor) -> tuple["Windows", Tensor]:
        """The texts' spans, and what each would add to the bias."""
        import tensorflow as tf

        from tfwpl.models.linear import terms

        spans = terms.windows_of(words, count, self.span or _ANY_LENGTH)
        return spans, self._tf_idf_logits(spans.words, tf.size(spans.text, tf.int64))

    def passage_logits(self, words: "Words", count: Tensor) -> tuple["Windows", Tensor]:
        """The same of their passages."""
        import tensorflow as tf

        from tfwpl.models.linear import terms

        assert self.passage_width
        passages = terms.windows_of(words, count, self.passage_width)
        keys, passage = terms.words_and_pairs(passages.words)
        rows, index = self._rows(keys)
        size = tf.size(rows, tf.int64) + 1
        both = tf.unique(passage * size + index)[0]
        weights = tf.cast(tf.gather(self.passage_kernel.value, rows), tf.float32)
        once, total = tf.ones_like(both, tf.float32), tf.size(passages.text, tf.int64)
        return passages, _summed(weights, both // size, both % size, once, total)

    def call(self, texts: Tensor) -> Tensor:
        import tensorflow as tf

        from tfwpl.models.linear import terms

        count = tf.size(texts, tf.int64)
        words = terms.words_of(tf.reshape(texts, [-1]), self.max_tokens, self.folding)
        views = [self.span_logits(words, count)]
        if self.passage_width:
            views.append(self.passage_logits(words, count))
        best = [tf.math.segment_max(logits, windows.text) for windows, logits in views]
        return tf.ensure_shape(tf.add_n(best) + self.bias.value, [None, self.bias.shape[0]])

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
        }
