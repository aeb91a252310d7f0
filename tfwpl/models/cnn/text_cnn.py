"""Kim's (2014) text CNN, with an optional linear branch."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np

from tfwpl.errors import check_choice, check_flag, check_integer
from tfwpl.models.bag.bag_of_words import BagOfWords
from tfwpl.models.cnn.window_pool import WindowPool
from tfwpl.models.options import CONVOLUTIONS
from tfwpl.models.token_ops import drop_words, stream_seed, word_dropout_layer
from tfwpl.pairwise.log_odds import against_the_rest
from tfwpl.pairwise.problem import Tensor


def _packed_is_faster() -> bool:
    if keras.backend.backend() != "tensorflow":
        return False
    import tensorflow as tf

    return not tf.config.get_visible_devices("GPU")


@keras.saving.register_keras_serializable("tfwpl")
class TextCNN(keras.Model):
    """Maps token ids, `(batch, tokens)` with 0 for padding, to one float32 logit a label.

    On the TensorFlow backend the ids may also be a `tf.RaggedTensor`, which suits long texts.

    Args:
        vocabulary_size: The number of ids, `Tokenizer.size`.
        outputs: The number of labels.
        embedding_size, widths, filters: The size of a word vector, the windows' widths in tokens,
            and the number of filters of each width.
        dropout: The share of pooled features dropped in training.
        word_dropout: The share of tokens dropped in training.
        hidden_units: The size of a ReLU layer before the head; 0 for none.
        bag_of_words: Whether to add a linear TF-IDF branch. It gives half of each logit, until
            `linear.share` is assigned another value.
        exclusive: Whether each text has exactly one label. Each logit is then set against the
            others, to give the log-odds of a softmax.
        convolution: "packed", "conv1d", or "auto": packed on a CPU and Conv1D on a GPU. They
            share their weights and give the same results.
        storage: The word vectors' dtype. "float16" halves a trained model; do not train it.
    """

    def __init__(
        self,
        vocabulary_size: int,
        outputs: int = 1,
        *,
        embedding_size: int = 300,
        widths: Sequence[int] = (3, 4, 5),
        filters: int = 100,
        dropout: float = 0.5,
        word_dropout: float = 0.0,
        hidden_units: int = 0,
        bag_of_words: bool = False,
        exclusive: bool = False,
        convolution: str = "auto",
        seed: int | None = None,
        storage: str = "float32",
        **kwargs: Any,
    ) -> None:
        check_choice("convolution", convolution, CONVOLUTIONS)
        check_integer("outputs", outputs, 2 if exclusive else 1)
        check_flag("bag_of_words", bag_of_words)
        super().__init__(**kwargs)
        self._arguments = tuple(
            {
                "vocabulary_size": vocabulary_size,
                "outputs": outputs,
                "embedding_size": embedding_size,
                "widths": tuple(widths),
                "filters": filters,
                "dropout": dropout,
                "word_dropout": word_dropout,
                "hidden_units": hidden_units,
                "bag_of_words": bag_of_words,
                "exclusive": exclusive,
                "convolution": convolution,
                "seed": seed,
                "storage": storage,
            }.items()
        )
        self.exclusive = exclusive
        self.packed = _packed_is_faster() if convolution == "auto" else convolution == "packed"
        self.supports_jit = not self.packed  # Its shapes depend on the data.

        seeded = functools.partial(stream_seed, seed)

        def dense(units: int, stream: int, **options: Any) -> keras.layers.Dense:
            initializer = keras.initializers.GlorotUniform(seeded(stream))
            return keras.layers.Dense(units, kernel_initializer=initializer, **options)

        policy = self.dtype_policy
        self.word_dropout = word_dropout_layer(word_dropout, seed)
        self.pool = WindowPool(
            vocabulary_size, embedding_size, widths, filters, seeded(2), storage, dtype=policy
        )
        self.dropout = keras.layers.Dropout(dropout, seed=seeded(3), dtype=policy)
        self.hidden, self.linear = None, None
        features = len(widths) * filters
        if hidden_units:
            self.hidden = dense(hidden_units, 4, activation="relu", dtype=policy)
            self.hidden.build((None, features))
        self.head = dense(outputs, 5, dtype="float32")
        self.head.build((None, hidden_units or features))
        if bag_of_words:
            self.linear = BagOfWords(vocabulary_size, outputs)
        self.built = True

    def set_word_vectors(self, matrix: np.ndarray | None) -> None:
        """Start from `tfwpl.text.embedding_matrix`. Its rows of zeros keep their random values."""
        if matrix is not None:
            known = matrix.any(axis=1, keepdims=True)
            self.pool.embeddings.assign(np.where(known, matrix, self.pool.embeddings.numpy()))

    def read_features(self, features: Tensor) -> Tensor:
        return self.head(features if self.hidden is None else self.hidden(features))

    def call(self, ids: Tensor, training: bool = False) -> Tensor:
        ids = drop_words(self.word_dropout, ids, training)
        features = self.dropout(self.pool(ids, packed=self.packed), training=training)
        logits = self.read_features(features)
        if self.linear is not None:
            logits += self.linear.share * (self.linear(ids, packed=self.packed) - logits)
        return against_the_rest(logits) if self.exclusive else logits

    @contextlib.contextmanager
    def as_served(self) -> Iterator[None]:
        """Take the path that suits a CPU server, until the block ends."""
        from tfwpl.models.cnn.packed import forward_only

        before, self.packed = self.packed, True
        try:
            with forward_only():
                yield
        finally:
            self.packed = before

    def compute_output_spec(self, ids: keras.KerasTensor, **_: Any) -> keras.KerasTensor:
        return keras.KerasTensor((ids.shape[0], self.head.units), "float32")

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "dtype": self.dtype_policy.name, **dict(self._arguments)}
