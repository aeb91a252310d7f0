"""What the layers that read token ids share."""

import keras
from keras import ops

from tfwpl.pairwise.problem import Tensor


def look_up(table: keras.Variable, ids: Tensor) -> Tensor:
    """Rows of a table that is kept in float32, with a gradient only for those rows."""
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        return tf.gather(table.value, ids)
    return ops.take(table, ids, axis=0)


def is_ragged(ids: Tensor) -> bool:
    return hasattr(ids, "row_splits")


def end_to_end(ids: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Padded or ragged ids as one vector, the text of each, and the number of texts. All int32."""
    import tensorflow as tf

    from tfwpl.text.words import row_numbers

    if is_ragged(ids):
        return ids.values, tf.cast(row_numbers(ids.row_splits), tf.int32), ids.nrows(tf.int32)
    texts, width = tf.unstack(tf.shape(ids))
    return tf.reshape(ids, [-1]), tf.range(texts * width) // tf.maximum(width, 1), texts


def stream_seed(seed: int | None, stream: int) -> int | None:
    """A seed for each of a model's sources of randomness."""
    return None if seed is None else (seed * 1000 + stream * 100) % 2**30


def word_dropout_layer(rate: float, seed: int | None) -> keras.layers.Dropout:
    """Models with the same seed drop the same words."""
    return keras.layers.Dropout(rate, seed=stream_seed(seed, 1), dtype="float32")


def drop_words(dropout: keras.layers.Dropout, ids: Tensor, training: bool) -> Tensor:
    if is_ragged(ids):
        return ids.with_values(drop_words(dropout, ids.values, training))
    ids = ops.cast(ids, "int32")
    if not (training and dropout.rate):
        return ids
    return ops.where(dropout(ops.ones_like(ids, "float32"), training=True) > 0, ids, 0)
