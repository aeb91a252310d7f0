"""The two ways in which the model reads token ids. Each has a packed form and a plain one."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from tfwpl.pairwise.problem import Tensor


def look_up(table: keras.Variable, ids: Tensor) -> Tensor:
    """Rows of a table that is kept in float32, with a gradient only for those rows."""
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        return tf.gather(table.value, ids)
    return ops.take(table, ids, axis=0)


class WindowPool(keras.layers.Layer):
    """Embedding, convolution, ReLU and max over time.

    A window starts at each real token and reads zeros past the end of the text. So a one-word
    text has a window, an empty one pools to zero, and padding changes nothing.
    """

    def __init__(
        self,
        words: int,
        size: int,
        widths: Sequence[int],
        filters: int,
        seed: int | None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        seeds = [None if seed is None else seed + n for n in range(len(widths) + 1)]
        spread = 0.5 * (3 / size) ** 0.5  # Half the length of a pretrained vector.
        self.embeddings = self.add_weight(
            shape=(words, size),
            initializer=keras.initializers.RandomUniform(-spread, spread, seeds.pop()),
            autocast=False,
            name="embeddings",
        )
        self.kernels, self.biases = [], []
        for width, kernel_seed in zip(widths, seeds, strict=True):
            limit = (6 / (width * (size + filters))) ** 0.5  # Glorot's, as for Conv1D.
            initializer = keras.initializers.RandomUniform(-limit, limit, kernel_seed)
            self.kernels.append(
                self.add_weight(shape=(width, filters, size), initializer=initializer)
            )
            self.biases.append(self.add_weight(shape=(filters,), initializer="zeros"))
        self.built = True

    def _embed(self, ids: Tensor) -> Tensor:
        vectors = ops.cast(look_up(self.embeddings, ids), self.compute_dtype)
        return vectors * ops.cast(ids > 0, self.compute_dtype)[..., None]

    def _in_compute_dtype(self, weights: list[keras.Variable]) -> list[Tensor]:
        return [ops.cast(ops.convert_to_tensor(weight), self.compute_dtype) for weight in weights]

    def responses(self, ids: Tensor) -> Tensor:
        """Every filter's response to every window, `(batch, tokens, filters)`, by plain Conv1D."""
        vectors, maps = self._embed(ids), []
        kernels, biases = map(self._in_compute_dtype, (self.kernels, self.biases))
        for kernel, bias in zip(kernels, biases, strict=True):
            padded = ops.pad(vectors, [[0, 0], [0, kernel.shape[0] - 1], [0, 0]])
            kernel = ops.transpose(kernel, (0, 2, 1))
            maps.append(ops.conv(padded, kernel, data_format="channels_last") + bias)
        is_token = ops.cast(ids > 0, self.compute_dtype)[..., None]
        return ops.relu(ops.concatenate(maps, axis=-1)) * is_token

    def call(self, ids: Tensor, packed: bool = False) -> Tensor:
        if not packed:
            return ops.max(self.responses(ids), axis=1)
        from tfwpl.models.packed import packed_convolution

        kernels, biases = map(self._in_compute_dtype, (self.kernels, self.biases))
        return packed_convolution(ids, self._embed, kernels, biases)


class BagOfWords(keras.layers.Layer):
    """A linear model on TF-IDF: (1 + log count) x IDF, scaled to length 1. Always float32."""

    # Unit-length features are small. This lets the weights keep up at the CNN's learning rate.
    GAIN = 20.0

    def __init__(self, words: int, outputs: int, **kwargs: Any) -> None:
        super().__init__(dtype="float32", **kwargs)
        self.kernel = self.add_weight(shape=(words, outputs), initializer="zeros", name="kernel")
        self.bias = self.add_weight(shape=(outputs,), initializer="zeros", name="bias")
        self.idf = self.add_weight(shape=(words,), initializer="ones", trainable=False, name="idf")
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
        if not packed:
            return ops.sum(self.contributions(ids), axis=1) + self.bias
        from tfwpl.models.packed import count_tokens

        text, token, counts = count_tokens(ids, self.kernel.shape[0])
        texts = ops.shape(ids)[0]
        values = (1.0 + ops.log(ops.cast(counts, "float32"))) * look_up(self.idf, token)
        scale = ops.rsqrt(ops.segment_sum(values * values, text, texts) + 1e-12)
        sums = ops.segment_sum(values[:, None] * look_up(self.kernel, token), text, texts)
        return self.GAIN * scale[:, None] * sums + self.bias
