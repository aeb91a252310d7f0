"""What the branches that learn from word ids by gradient descent have in common."""

import abc
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from tfwpl import devices
from tfwpl.data.splits import Splits
from tfwpl.models.branch import Branch, BranchContext, Epoch
from tfwpl.models.gradient_descent.learner import RAGGED_IDS, Learner, Objective
from tfwpl.models.options import WordOptions
from tfwpl.models.word_ids import WordIds, in_calls, only_known
from tfwpl.rows import Rows
from tfwpl.text.tokenizer import Tokens

_SHORT_TEXT = 512  # In tokens.
_TOKENS_A_STEP, _FEWEST_A_STEP = 2**17, 16


class WordBranch(Branch):
    """The learner's model trains in any precision and on any devices. `scorer` is its float32 twin
    on a CPU, which holds the running average. Where nothing tells them apart, they are one.
    """

    def __init__(self, context: BranchContext, options: WordOptions) -> None:
        self.context, self.outputs = context, len(context.splits.labels)
        self.words = WordIds.of(context, options)
        self.notes = self.words.notes
        weighted = context.splits.train.weights is not None
        objective = Objective(context.settings.loss, self.outputs, weighted, context.loss_weight)
        self.learner = Learner(self._build, objective, context.strategy)
        model = self.learner.model
        is_plain = model.compute_dtype == "float32" and not model.supports_jit
        is_plain &= not (context.settings.averaging or devices.is_distributed(context.strategy))
        self.scorer = model if is_plain else self._plain_model(0)
        self._score = tf.function(
            lambda ids: self.scorer(ids), input_signature=[RAGGED_IDS], autograph=False
        )

    @abc.abstractmethod
    def _build(self) -> tuple[keras.Layer, keras.optimizers.Optimizer]:
        """The model to train, and its optimiser."""

    @abc.abstractmethod
    def _plain_model(self, seed: int) -> keras.Layer:
        """An untrained float32 twin of that model."""

    def start(self, splits: Splits, seed: int) -> None:
        self._train, self._seed = splits.train, seed
        # The vocabulary also has the words of a held-out fold. A served model would not know those.
        learnable = self.words.learnable_from(splits.train)
        self._tokens = only_known(self.words.encode(splits.train.text_view), learnable)
        self._is_known = learnable & ~self.words.is_private
        self.batch_cost = max(float(self._tokens.lengths.mean()) / _SHORT_TEXT, 1.0)
        self.learner.reset(self._plain_model(seed).variables, splits.train)

    def _in_steps(self, batches: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Divide each batch of very long texts into several steps, which takes hardly longer."""
        tokens_a_batch = self.context.settings.batch_size * self._tokens.lengths.mean()
        parts = round(tokens_a_batch / _TOKENS_A_STEP)
        if self.batch_cost == 1 or parts < 2:
            return list(batches)
        labels, steps = np.diff(self._train.flags.indptr), []
        for rows in batches:
            count = max(min(parts, len(rows) // _FEWEST_A_STEP), 1)
            # Sorted by their labels, the rows give each step its share of the positives.
            rows = rows[np.argsort(labels[rows], kind="stable")]
            steps += [rows[n::count] for n in range(count)]
        return steps

    def train_epoch(self, epoch: int) -> Epoch:
        batches = self.context.settings.plan_epoch(self._train.flags, self._seed, epoch)
        plan = self._in_steps(batches)
        loss = self.learner.train(self._tokens, self._train, plan)
        if self.scorer is not self.learner.model:
            keep = self.context.settings.averaging * (epoch > 1)
            for old, new in zip(self.scorer.weights, self.learner.model.weights, strict=True):
                value = new.numpy()
                if keep:
                    value *= 1 - keep
                    value += keep * old.numpy()
                old.assign(value)
        return Epoch(loss, len(plan))

    @property
    def variables(self) -> list[keras.Variable]:
        averaged = self.scorer.weights if self.context.settings.averaging else []
        return self.learner.variables + averaged

    def _as_served(self, texts: Sequence[str]) -> Tokens:
        return only_known(self.words.encode(texts), self._is_known)

    def scores(self, rows: Rows) -> np.ndarray:
        calls = in_calls(self._as_served(rows.text_view))
        return np.concatenate([self._score(tokens.ragged()).numpy() for tokens in calls])
