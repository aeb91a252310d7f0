"""The part of an encoder that is tuned, with its loss and its optimiser."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

from tfwpl.models.encoder.bert import Bert, with_none
from tfwpl.models.encoder.blocks import apply_blocks, dense, top_blocks
from tfwpl.models.encoder.layouts import Packed, Padded, TokenLayout
from tfwpl.models.gradient_descent.methods import ScoredBatch
from tfwpl.models.gradient_descent.optimizer import RowAdam

_HEAD_RATE, _WARM_UP, _LONGEST_GRADIENT = 100.0, 0.1, 1.0


class Top(keras.layers.Layer):
    """A twin of an encoder's last blocks and head, which gives the head's own logits.

    `below` gives the token vectors that enter those blocks.
    """

    def __init__(
        self,
        model: Bert,
        depth: int,
        below: Callable[[TokenLayout], tf.Tensor],
        precision: str,
        packed: bool,
    ) -> None:
        super().__init__(name="encoder", dtype=precision, autocast=False)
        self._heads, self._below, self._packed = model.shape.heads, below, packed
        self.blocks = top_blocks(model.shape, depth, precision)
        self._vectors = model.pooling.vectors  # Not the layer, whose fixed weights need no twin.
        self.head = dense(model.pooling.width, model.head.units, "float32")
        self.supports_jit = not packed
        self.built = True

    def call(
        self, ids: tf.Tensor, shares: tf.Tensor, offsets: tf.Tensor, training: bool = False
    ) -> tf.Tensor:
        """`ids` and `shares` are as `Reading.padded` gives them, and `offsets` as in a `Draw`."""
        texts, places, width = tf.unstack(tf.shape(ids))
        ids = tf.reshape(ids, [texts * places, width])
        shares = tf.reshape(shares, [texts * places, tf.shape(shares)[2]])
        text = tf.range(texts * places) // places
        if self._packed:
            used = tf.where(ids[:, 0] > 0)[:, 0]
            ids, shares, text = (tf.gather(each, used) for each in (ids, shares, text))
        layout = Packed(ids, self._heads, training) if self._packed else Padded(ids, self._heads)
        tokens = apply_blocks(self.blocks, tf.stop_gradient(self._below(layout)), layout)
        logits = shares * self.head(self._vectors(tokens, layout))
        return tf.ensure_shape(
            tf.math.unsorted_segment_sum(logits, text, texts) + offsets, offsets.shape
        )


def cross_entropy(batch: ScoredBatch, softmax: bool) -> tf.Tensor:
    """Summed over the labels. Its mean is over the rows of all replicas, which add their parts."""
    if softmax:
        losses = tf.reduce_logsumexp(with_none(batch.logits), axis=1)
    else:
        losses = tf.reduce_sum(tf.math.softplus(batch.logits), axis=1)
    losses -= tf.reduce_sum(batch.targets * batch.logits, axis=1)
    replica = tf.distribute.get_replica_context()
    rows = replica.all_reduce("sum", tf.cast(tf.size(losses), "float32"))
    return tf.reduce_sum(losses if batch.weights is None else losses * batch.weights) / rows


class TuningAdam(RowAdam):
    """Adam with a linear warm-up and decay over `steps`, clipped gradients, and a faster head."""

    def __init__(self, learning_rate: float, head: Sequence[keras.Variable]) -> None:
        super().__init__(learning_rate)
        self._head_ids = frozenset(map(id, head))
        self.steps = tf.Variable(1.0, trainable=False)

    def apply(self, grads: Sequence[Any], trainable_variables: Any = None) -> None:
        # Keras would clip each replica's part before adding them, and so depend on their number.
        replica = tf.distribute.get_replica_context()
        norm = tf.linalg.global_norm(replica.all_reduce("sum", list(grads)))
        scale = _LONGEST_GRADIENT / tf.maximum(norm, _LONGEST_GRADIENT)
        super().apply([gradient * scale for gradient in grads], trainable_variables)

    def update_step(self, gradient: Any, variable: tf.Variable, learning_rate: Any) -> None:
        done = (tf.cast(self.iterations, tf.float32) + 0.5) / self.steps
        share = tf.nn.relu(tf.minimum(done / _WARM_UP, (1 - done) / (1 - _WARM_UP)))
        is_head = self._ids[self._get_variable_index(variable)] in self._head_ids
        rate = learning_rate * share * (_HEAD_RATE if is_head else 1)
        super().update_step(gradient, variable, rate)
