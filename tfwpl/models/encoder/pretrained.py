"""A pretrained encoder, loaded for a run's texts, and the learner that tunes it."""

from collections.abc import Callable
from dataclasses import replace

import keras
import numpy as np
import tensorflow as tf

from tfwpl import devices
from tfwpl.models.branch import BranchContext
from tfwpl.models.encoder.bert import log_odds
from tfwpl.models.encoder.hub import Source
from tfwpl.models.encoder.layouts import TokenLayout
from tfwpl.models.encoder.loading import load_bert, load_tokenizer
from tfwpl.models.encoder.reader import Pieces, Reading
from tfwpl.models.encoder.sentence_files import read_usage
from tfwpl.models.encoder.tuning import Top, TuningAdam, cross_entropy
from tfwpl.models.gradient_descent.learner import Feed, Learner, Objective
from tfwpl.models.gradient_descent.methods import ScoredBatch
from tfwpl.models.options import EncoderOptions

_MOST_AT_ONCE = 512  # Attention takes time that grows with the square of a passage's length.
_RATE, _WIDTH_OF_RATE = 1e-4, 384  # A wider encoder takes steps that are smaller in proportion.


def feed(reading: Reading, offsets: np.ndarray) -> Feed:
    """The inputs of `Top`. XLA compiles once for each shape, so there are two counts of places."""
    most = int(reading.counts.max())

    def inputs(rows: np.ndarray) -> tuple[np.ndarray, ...]:
        own = reading.take(rows)
        return *own.padded(1 if own.counts.max() == 1 else most), offsets[rows]

    return inputs


class Pretrained:
    """`model` is the whole encoder in float32. It takes `longest` tokens at once."""

    def __init__(self, source: Source, context: BranchContext, options: EncoderOptions) -> None:
        self._context, self._options, seen = context, options, context.splits.seen
        self.settings = replace(context.settings, method=options.encoder_method, sampler="auto")
        self.tokenizer = load_tokenizer(source, _MOST_AT_ONCE, options.encoder_prompt)
        usage = read_usage(source)
        softmax = bool(seen.targets.shape[1] > 1 and seen.targets.sum(axis=1).max() == 1)
        self.model = load_bert(source, seen.targets.shape[1], softmax)
        # Only the user takes an encoder beyond the length that it was made for.
        longest = options.encoder_tokens or min(usage.length or _MOST_AT_ONCE, _MOST_AT_ONCE)
        longest = max(min(longest, options.max_tokens or longest), 3)
        self.longest = min(longest, self.model.shape.positions)
        whole_text = options.max_tokens and max(options.max_tokens, 3)
        # Without passages, one more token shows which texts are cut.
        self.tokenizer.max_tokens = whole_text if options.encoder_passages else self.longest + 1
        self.pieces = Pieces(self.tokenizer, seen.text_view)
        self.is_packed = not devices.has_gpu()

        self.about = about = source.describe()
        self.fingerprints = {"encoder's weights": about["revision"]}
        self.notes = ["The encoder is {name}: {megabytes:,} MB, licence {licence}.".format(**about)]
        if not source.plain:
            self.fingerprints["encoder's other files"] = source.digest()
        if usage.other_prompts and options.encoder_prompt is None and not usage.prompt:
            self.notes.append(
                "The encoder has no default prompt, so none is used. To use one of "
                f"{', '.join(map(repr, usage.other_prompts))}, set encoder_prompt to it."
            )

    def _loss(self, batch: ScoredBatch) -> tf.Tensor:
        if self.settings.method == "ce":
            return cross_entropy(batch, self.model.softmax)
        logits = log_odds(batch.logits, self.model.softmax)
        return self.settings.loss(batch._replace(logits=logits))

    def top_variables(self, layers: int) -> list[keras.Variable]:
        blocks = self.model.blocks[len(self.model.blocks) - layers :]
        return [variable for layer in (*blocks, self.model.head) for variable in layer.weights]

    def learner(
        self, layers: int, below: Callable[[TokenLayout], tf.Tensor]
    ) -> tuple[Learner, TuningAdam]:
        """For a copy of the top layers. The optimiser is without any wrapper for loss scaling."""
        rate = self._options.encoder_rate or _RATE * min(_WIDTH_OF_RATE / self.model.shape.width, 1)
        made = []

        def build() -> tuple[Top, TuningAdam]:
            top = Top(self.model, layers, below, self._context.dense_precision, self.is_packed)
            made.append(TuningAdam(rate, top.head.weights))
            return top, made[0]

        outputs, weighted = self.model.head.units, self._context.splits.train.weights is not None
        of_passages = [tf.TensorSpec([None] * 3, dtype) for dtype in (tf.int32, tf.float32)]
        inputs = [*of_passages, tf.TensorSpec([None, outputs])]
        objective = Objective(self._loss, outputs, weighted)
        return Learner(build, objective, self._context.strategy, inputs), made[0]
