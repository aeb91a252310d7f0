"""A pretrained encoder as a branch."""

import math
import statistics
import timeit
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfwpl import devices
from tfwpl.console import note
from tfwpl.data.splits import Splits
from tfwpl.models.branch import Branch, BranchContext, Effects, Epoch
from tfwpl.models.encoder.bert import log_odds
from tfwpl.models.encoder.blocks import apply_blocks
from tfwpl.models.encoder.explain import effects_by_omission, word_effects, word_pieces
from tfwpl.models.encoder.frozen import Frozen, batches_by_length, compiled
from tfwpl.models.encoder.head import fit_head
from tfwpl.models.encoder.layouts import Packed, TokenLayout
from tfwpl.models.encoder.plan import Speed, TuningPlan, Workload, choose_plan
from tfwpl.models.encoder.tuning import Top, TuningAdam, cross_entropy
from tfwpl.models.gradient_descent.learner import Learner, Objective
from tfwpl.models.gradient_descent.methods import ScoredBatch
from tfwpl.models.options import EncoderOptions
from tfwpl.models.served_inputs import Inputs
from tfwpl.rows import Rows

_MEASURED_BATCHES = 5
_MOST_TOKENS = 512  # Attention takes time that grows with the square of a text's length.


class EncoderBranch(Branch):
    """`scorer` is the whole encoder in float32. The learner tunes a copy of its top layers."""

    def __init__(self, context: BranchContext, options: EncoderOptions) -> None:
        # The hub's client is slow to import, and no other branch needs it.
        from tfwpl.models.encoder.hub import choose_source
        from tfwpl.models.encoder.loading import load_bert, load_tokenizer
        from tfwpl.models.encoder.sentence_files import read_usage

        self._context, self._options = context, options
        self._settings = replace(context.settings, method=options.encoder_method, sampler="auto")
        seen = context.splits.seen
        source = choose_source(options.encoder, seen.text_view, not options.encoder_files)
        self.tokenizer = load_tokenizer(source, _MOST_TOKENS, options.encoder_prompt)
        usage = read_usage(source)
        # Only the user takes an encoder beyond the length that it was made for.
        longest = options.encoder_tokens or min(usage.length or _MOST_TOKENS, _MOST_TOKENS)
        self.tokenizer.max_tokens = max(min(longest, options.max_tokens or longest), 3)
        softmax = bool(seen.targets.shape[1] > 1 and seen.targets.sum(axis=1).max() == 1)
        self.scorer = load_bert(source, seen.targets.shape[1], softmax)
        self.tokenizer.max_tokens = min(self.tokenizer.max_tokens, self.scorer.shape.positions)
        self._about = about = source.describe()
        self.fingerprints = {"encoder's weights": about["revision"]}
        self.notes = ["The encoder is {name}: {megabytes:,} MB, licence {licence}.".format(**about)]
        if not source.plain:
            self.fingerprints["encoder's other files"] = source.digest()
        if usage.other_prompts and options.encoder_prompt is None and not usage.prompt:
            self.notes.append(
                "The encoder has no default prompt, so none is used. To use one of "
                f"{', '.join(map(repr, usage.other_prompts))}, set encoder_prompt to it."
            )
        self._packed = not devices.has_gpu()
        self._score = compiled(self.scorer)
        heads = self.scorer.shape.heads
        self._tokens_of = compiled(lambda ids: self.scorer.tokens(Packed(ids, heads)))
        self._plan: TuningPlan | None = None

    def _loss(self, batch: ScoredBatch) -> tf.Tensor:
        if self._settings.method == "ce":
            return cross_entropy(batch, self.scorer.softmax)
        logits = log_odds(batch.logits, self.scorer.softmax)
        return self._settings.loss(batch._replace(logits=logits))

    def _new_learner(self, layers: int, below: Callable[[TokenLayout], tf.Tensor]) -> Learner:
        def build() -> tuple[Top, TuningAdam]:
            top = Top(self.scorer, layers, below, self._context.dense_precision, self._packed)
            self._optimizer = TuningAdam(self._options.encoder_rate, top.head.weights)
            return top, self._optimizer

        weighted = self._context.splits.train.weights is not None
        objective = Objective(self._loss, self.scorer.head.units, weighted)
        return Learner(build, objective, self._context.strategy)

    def _top_variables(self, layers: int) -> list[keras.Variable]:
        blocks = self.scorer.blocks[len(self.scorer.blocks) - layers :]
        return [variable for layer in (*blocks, self.scorer.head) for variable in layer.weights]

    def _measure(self) -> Speed:
        """Time one block on a few real batches. Workers take the chief's times."""
        train, size = self._context.splits.train, self._settings.batch_size
        shuffled = np.random.default_rng(0).permutation(len(train))
        sample = train.take(shuffled[: size * _MEASURED_BATCHES])
        most_tokens = self._options.fixed.get("tokens", 256)
        tokens = self.tokenizer.encode(sample.text_view).cut_at(most_tokens)
        batches = self._settings.plan_epoch(sample.targets, 0, 1)
        learner = self._new_learner(1, lambda layout: self.scorer.tokens(layout, 0))
        learner.reset(self._top_variables(1), train)
        forward = compiled(learner.model)

        def seconds_a_token(work: Callable[[], object], count: int) -> float:
            work()  # Tracing and compiling.
            seconds = statistics.median(timeit.repeat(work, repeat=3, number=1)) / count
            return devices.from_every_replica(self._context.strategy, seconds)[0]

        def run_forward() -> list[np.ndarray]:
            return [forward(tokens.padded(rows)).numpy() for rows in batches_by_length(tokens)]

        learnt = int(tokens.lengths[np.concatenate(batches)].sum())
        return Speed(
            seconds_a_token(run_forward, len(tokens.ids)),
            seconds_a_token(lambda: learner.train(tokens, sample, batches), learnt),
        )

    def _choose_plan(self) -> TuningPlan:
        splits, depth = self._context.splits, self.scorer.shape.depth
        limit = self._options.time_limit
        parts = splits.train, splits.validation, splits.test
        train, validation, test = (self.tokenizer.encode(part.text_view).lengths for part in parts)
        refitted = [np.append(train, validation)] * (splits.by_time and not splits.folds)
        refitted += [np.hstack([train, validation, test])] * (splits.learns_test and len(test) > 0)
        folds = len(splits.folds)
        work = Workload(train, validation, test, folds, depth, self._packed, tuple(refitted))
        speed = self._measure()
        most = TuningPlan(depth, self._context.most_epochs or 2**30, self.tokenizer.max_tokens)
        plan = choose_plan(work, speed, 60 * limit, self._options.fixed, most)
        minutes = work.seconds(plan, speed) / 60
        tuned = f"Tuning {plan.layers} of the encoder's {depth} layers for {plan.epochs} epoch(s)"
        note(
            f"{tuned if plan.layers else 'Fitting a head on the untuned encoder'}, with up to "
            f"{plan.tokens} tokens a text: about {minutes:.1f} minutes (--time-limit {limit:g})."
        )
        if minutes > limit:
            note("Warning: that is over the limit, and nothing smaller is allowed.")
        return plan

    def prepare(self, plan: Any) -> Any:
        if self._plan is None:
            self._plan = TuningPlan(*plan) if plan else self._choose_plan()
            layers, self.least_epochs, self.tokenizer.max_tokens = self._plan
            self.most_epochs = self.least_epochs
            texts, frozen = self._context.splits.seen.text_view, self.scorer.shape.depth - layers
            cache = self._packed and bool(layers and frozen)
            self.frozen = Frozen(self.scorer, texts, self.tokenizer.encode(texts), frozen, cache)
            self._pretrained = [variable.numpy() for variable in self._top_variables(layers)[:-2]]
            self.learner = self._new_learner(layers, self.frozen.below) if layers else None

            @compiled
            def score_seen(ids: tf.Tensor) -> tf.Tensor:
                layout = Packed(ids, self.scorer.shape.heads)
                tuned, below = self.scorer.blocks[frozen:], self.frozen.below(layout)
                return self.scorer.read(apply_blocks(tuned, below, layout), layout)

            self._score_seen, self._tuned = score_seen, self._top_variables(layers)
        return list(self._plan)

    def start(self, splits: Splits, seed: int) -> None:
        self._train, self._seed = (train := splits.train), seed
        vectors = self.frozen.vectors(train.text_view)
        softmax = self.scorer.softmax
        *head, self._head_loss = fit_head(vectors, train.targets, train.loss_weights, softmax)
        self._set_weights([*self._pretrained, *head])
        if self.learner:
            self.learner.reset(self._tuned, train)
            steps = math.ceil(len(train) / self._settings.batch_size)
            self._optimizer.steps.assign(self.least_epochs * steps)

    def _set_weights(self, values: Sequence[Any]) -> None:
        for variable, value in zip(self._tuned, values, strict=True):
            variable.assign(np.asarray(value))

    def train_epoch(self, epoch: int) -> Epoch | None:
        if epoch > self.least_epochs:
            return None
        if not self.learner:
            return Epoch(self._head_loss, 1)
        batches = self._settings.plan_epoch(self._train.targets, self._seed, epoch)
        loss = self.learner.train(self.frozen.tokens(self._train.text_view), self._train, batches)
        self._set_weights(self.learner.model.weights)
        return Epoch(loss, len(batches))

    @property
    def variables(self) -> list[keras.Variable]:
        return [*self._tuned, *(self.learner.variables if self.learner else ())]

    @property
    def scoring_variables(self) -> list[keras.Variable]:
        return self._tuned

    def record(self) -> dict[str, Any]:
        assert self._plan
        reading = {"pooling": self.scorer.pooling.mode, "prompt": self.tokenizer.prefix}
        precision = self._context.dense_precision
        return {**self._about, **reading, **self._plan._asdict(), "precision": precision}

    def scores(self, rows: Rows) -> np.ndarray:
        if not self.frozen.has(texts := rows.text_view):
            tokens, score = self.tokenizer.encode(texts), self._score
        elif self.learner:
            tokens, score = self.frozen.tokens(texts), self._score_seen
        else:
            of_head = self.scorer.head(self.frozen.vectors(texts))
            return log_odds(of_head, self.scorer.softmax).numpy()
        logits = np.empty((len(texts), self.scorer.head.units), np.float32)
        for call in batches_by_length(tokens):
            logits[call] = score(tokens.padded(call))
        return logits

    def graph(self, inputs: Inputs) -> keras.KerasTensor:
        return self.scorer(self.tokenizer(inputs.text))

    def explain(self, text: str, label: int) -> Effects:
        ids, words = word_pieces(self.tokenizer, text)
        if not self.scorer.pooling.is_a_sum:
            return effects_by_omission(ids, words, lambda x: float(self._score(x[None])[0, label]))
        column = self.scorer.head.kernel.value[:, label].numpy()
        return word_effects(self._tokens_of(ids[None]).numpy(), words, column)
