"""A linear model on the TF-IDF of token ids, in a packed form and a plain one."""

from typing import Any

import keras
from keras import ops

from tfwpl.models.token_ops import drop_words, end_to_end, is_ragged, look_up, word_dropout_layer
from tfwpl.pairwise.problem import Tensor


def _count_tokens(ids: Tensor, vocabulary_size: int) -> tuple[Tensor, ...]:
    """Each distinct (text, token) of the batch, how often it occurs, and the number of texts."""
    import tensorflow as tf

    ids, text, texts = end_to_end(ids)
    keys = tf.cast(text, tf.int64) * vocabulary_size + tf.cast(ids, tf.int64)
    keys, _, counts = tf.unique_with_counts(tf.boolean_mask(keys, ids > 0))
    return keys // vocabulary_size, tf.cast(keys % vocabulary_size, tf.int32), counts, texts


class BagOfWords(keras.layers.Layer):
    """A linear model on TF-IDF: (1 + log count) x IDF, scaled to length 1. Always float32."""

    # Unit-length features are small. This lets the weights keep up at the CNN's learning rate.
    GAIN = 20.0

    def __init__(self, words: int, outputs: int, **kwargs: Any) -> None:
        super().__init__(dtype="float32", **kwargs)
        self.kernel = self.add_weight(shape=(words, outputs), initializer="zeros", name="kernel")
        self.bias = self.add_weight(shape=(outputs,), initializer="zeros", name="bias")
        self.idf = self.add_weight(shape=(words,), initializer="ones", trainable=False, name="idf")
        # This layer's share of the logits in a `TextCNN`. A `LinearModel` does not use it.
        half = keras.initializers.Constant(0.5)
        self.share = self.add_weight(shape=(), initializer=half, trainable=False, name="share")
        self.built = True

    def contributions(self, ids: Tensor) -> Tensor:
        """What each token adds to each output, `(batch, tokens, outputs)`."""
        counts = ops.sum(ops.cast(ops.equal(ids[:, :, None], ids[:, None, :]), "float32"), axis=2)
        values = (1.0 + ops.log(counts)) * look_up(self.idf, ids) * ops.cast(ids > 0, "float32")
        shares = values / counts  # A word's occurrences divide its value among them.
        scale = ops.rsqrt(ops.sum(values * shares, axis=1, keepdims=True) + 1e-12)
        return (self.GAIN * shares * scale)[..., None] * look_up(self.kernel, ids)

    def call(self, ids: Tensor, packed: bool = False) -> Tensor:
        if not (packed or is_ragged(ids)):
            return ops.sum(self.contributions(ids), axis=1) + self.bias
        text, token, counts, texts = _count_tokens(ids, self.kernel.shape[0])
        values = (1.0 + ops.log(ops.cast(counts, "float32"))) * look_up(self.idf, token)
        scale = ops.rsqrt(ops.segment_sum(values * values, text, texts) + 1e-12)
        sums = ops.segment_sum(values[:, None] * look_up(self.kernel, token), text, texts)
        return self.GAIN * scale[:, None] * sums + self.bias


@keras.saving.register_keras_serializable("tfwpl")
class LinearModel(keras.layers.Layer):
    """Maps token ids, `(batch, tokens)` with 0 for padding, to one float32 logit a label."""

    def __init__(
        self,
        vocabulary_size: int,
        outputs: int,
        word_dropout: float = 0.0,
        seed: int | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(name=name, dtype="float32")
        self.word_dropout = word_dropout_layer(word_dropout, seed)
        self.words = BagOfWords(vocabulary_size, outputs)
        self.seed = seed
        self.supports_jit = False  # Its shapes depend on the data.
        self.built = True

    def call(self, ids: Tensor, training: bool = False) -> Tensor:
        return self.words(drop_words(self.word_dropout, ids, training), packed=True)

    def compute_output_spec(self, ids: keras.KerasTensor, **_: Any) -> keras.KerasTensor:
        return keras.KerasTensor((ids.shape[0], self.words.kernel.shape[1]), "float32")

    def get_config(self) -> dict[str, Any]:
        vocabulary_size, outputs = self.words.kernel.shape
        return {
            "vocabulary_size": vocabulary_size,
            "outputs": outputs,
            "word_dropout": self.word_dropout.rate,
            "seed": self.seed,
            "name": self.name,
        }
