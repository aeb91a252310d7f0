"""A model with its optimiser and its compiled training step."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfwpl.models import TextCNN
from tfwpl.text.tokenizer import Tokens
from tfwpl.training import devices
from tfwpl.training.encoding import Encoding
from tfwpl.training.methods import class_weights, method_loss
from tfwpl.training.optimizer import RowAdam
from tfwpl.training.settings import Settings

_TEXTS_A_SCORING_CALL = 128


class Trainer:
    """Traces its step once. `reset` starts another task or seed on the same graph.

    `model` is trained, in any precision and on any devices. `scorer` is its float32 twin, which
    is validated and exported.
    """

    def __init__(
        self,
        settings: Settings,
        encoding: Encoding,
        outputs: int,
        exclusive: bool = False,
        strategy: tf.distribute.Strategy | None = None,
    ) -> None:
        self.settings, self.encoding = settings, encoding
        self.outputs, self.exclusive = outputs, exclusive and settings.softmax
        self.strategy = strategy or tf.distribute.get_strategy()
        self.precision = devices.resolve_precision(settings.precision)
        self.scorer = self._new_model(settings.seed, "float32", "packed")
        with self.strategy.scope():
            self.model = self._new_model(settings.seed, self.precision, settings.convolution)
            self.optimizer = RowAdam(
                settings.learning_rate,
                self.model.pool.embeddings,
                None if self.model.linear is None else self.model.linear.kernel,
                distinct=self.model.packed and not devices.is_distributed(self.strategy),
            )
            if self.precision == "mixed_float16":
                self.optimizer = keras.optimizers.LossScaleOptimizer(self.optimizer)
            self.optimizer.build(self.model.trainable_variables)
            self._class_weight = tf.Variable(tf.ones(outputs), trainable=False)
        self._optimizer_at_start = [
            value if (value := variable.numpy()).any() else None
            for variable in self.optimizer.variables
        ]

        self.uses_xla = devices.wants_xla(self.strategy) and not self.model.packed
        self._gradients: Any = self._loss_and_gradients
        if self.uses_xla:
            self._gradients = tf.function(self._gradients, jit_compile=True, autograph=False)
        ids, targets = tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None, outputs])
        self.step = tf.function(self._step, input_signature=[ids, targets], autograph=False)
        self._branches = tf.function(
            self.scorer.branch_logits, input_signature=[ids], autograph=False
        )

    def _new_model(self, seed: int, precision: str, convolution: str) -> TextCNN:
        settings, vectors = self.settings, self.encoding.vectors
        return TextCNN(
            self.encoding.tokenizer.size,
            self.outputs,
            embedding_size=settings.embedding_size if vectors is None else vectors.shape[1],
            widths=settings.widths,
            filters=settings.filters,
            dropout=settings.dropout,
            word_dropout=settings.word_dropout,
            hidden_units=settings.hidden_units,
            bag_of_words=settings.bag_of_words,
            exclusive=self.exclusive,
            convolution=convolution,
            seed=seed,
            dtype=precision,
        )

    @property
    def variables(self) -> list[keras.Variable]:
        """All that changes in training, the dropout generators' states included."""
        return [*self.model.variables, *self.optimizer.variables]

    def reset(self, seed: int, targets: np.ndarray) -> None:
        fresh = self._new_model(seed, "float32", "packed")
        fresh.set_word_vectors(self.encoding.vectors)
        if fresh.linear is not None:
            fresh.linear.idf.assign(self.encoding.idf)
        values = [variable.numpy() for variable in fresh.variables] + self._optimizer_at_start
        for variable, value in zip(self.variables, values, strict=True):
            variable.assign(np.zeros(variable.shape, variable.dtype) if value is None else value)
        self._class_weight.assign(class_weights(targets))

    def _loss_and_gradients(
        self, ids: tf.Tensor, targets: tf.Tensor
    ) -> tuple[tf.Tensor, list[Any]]:
        with tf.GradientTape() as tape:
            # Each branch answers for itself. Summed first, the CNN would learn the training
            # texts by heart and leave the linear branch nothing to do.
            branches = self.model.branch_logits(ids, training=True)
            loss = method_loss(
                self.settings,
                tf.tile(targets, [1, len(branches)]),
                tf.concat(branches, axis=1),
                tf.tile(self._class_weight, [len(branches)]),
            )
            scaled = self.optimizer.scale_loss(loss)
        gradients = tape.gradient(scaled, self.model.trainable_variables)
        return loss, list(map(tf.convert_to_tensor, gradients)) if self.uses_xla else gradients

    def _replica_step(self, ids: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        if devices.is_distributed(self.strategy):
            # Every replica is handed the global batch, and takes its own rows.
            replica = tf.distribute.get_replica_context().replica_id_in_sync_group
            stride = self.strategy.num_replicas_in_sync
            ids, targets = ids[replica::stride], targets[replica::stride]
        if self.uses_xla:  # XLA compiles once for each shape, so allow few.
            ids = tf.pad(ids, [[0, 0], [0, -tf.shape(ids)[1] % 64]])
        loss, gradients = self._gradients(ids, targets)
        self.optimizer.apply(gradients, self.model.trainable_variables)
        return loss

    def _step(self, ids: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        losses = self.strategy.run(self._replica_step, (ids, targets))
        return self.strategy.reduce("sum", losses, axis=None)

    def score_branches(self, tokens: Tokens) -> list[np.ndarray]:
        calls = np.array_split(np.arange(tokens.count), tokens.count // _TEXTS_A_SCORING_CALL + 1)
        logits = [self._branches(tokens.padded(rows)) for rows in calls]
        return [np.concatenate(branch) for branch in zip(*logits, strict=True)]

    def score(self, tokens: Tokens) -> np.ndarray:
        """The scorer's logits, `(texts, outputs)`."""
        return np.asarray(self.scorer.blend(self.score_branches(tokens)))
