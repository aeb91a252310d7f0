"""Convolution over token ids, in a packed form and a plain one."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.lib.stride_tricks import sliding_window_view

from tfwpl.models.token_ops import end_to_end, is_ragged, look_up
from tfwpl.pairwise.problem import Tensor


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
        storage: str = "float32",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        seeds = [None if seed is None else seed + n for n in range(len(widths) + 1)]
        spread = 0.5 * (3 / size) ** 0.5  # Half the length of a pretrained vector.
        self.embeddings = self.add_weight(
            shape=(words, size),
            initializer=keras.initializers.RandomUniform(-spread, spread, seeds.pop()),
            dtype=storage,
            autocast=False,
            name="embeddings",
        )
        self.kernels, self.biases = [], []
        for width, kernel_seed in zip(widths, seeds, strict=True):
            limit = (6 / (width * (size + filters))) ** 0.5  # Glorot's, as for Conv1D.
            initializer = keras.initializers.RandomUniform(-limit, limit, kernel_seed)
            shape = width, filters, size
            self.kernels.append(self.add_weight(shape=shape, initializer=initializer))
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

    def _pooled_as_one_row(self, ids: Tensor) -> Tensor:
        """Conv1D over ragged texts, laid end to end with a window's worth of padding between."""
        import tensorflow as tf

        ids, text, texts = end_to_end(ids)
        gap = max(kernel.shape[0] for kernel in self.kernels)
        places = tf.range(tf.size(ids)) + gap * text
        row = tf.scatter_nd(places[:, None], ids, [tf.size(ids) + gap * texts + 1])
        responses = tf.gather(self.responses(row[None])[0], places)
        return tf.nn.relu(tf.math.unsorted_segment_max(responses, text, texts))

    def winning_windows(self, ids: Tensor) -> np.ndarray:
        """Where each filter's best window starts in one text, `(1, tokens)`, with no padding."""
        count, widest = ids.shape[1], max(kernel.shape[0] for kernel in self.kernels)
        tokens, places = np.unique(np.pad(ids[0], (0, widest)), return_inverse=True)
        vectors, at = np.asarray(self._embed(tokens)), sliding_window_view(places, count)
        filters = (own for k in self.kernels for own in (k.numpy() @ vectors.T).swapaxes(0, 1))
        return np.array([np.argmax(sum(map(np.take, products, at))) for products in filters])

    def call(self, ids: Tensor, packed: bool = False) -> Tensor:
        if not packed and is_ragged(ids):
            return self._pooled_as_one_row(ids)
        if not packed:
            return ops.max(self.responses(ids), axis=1)
        from tfwpl.models.cnn.packed import packed_convolution

        kernels, biases = map(self._in_compute_dtype, (self.kernels, self.biases))
        return packed_convolution(ids, self._embed, kernels, biases)
