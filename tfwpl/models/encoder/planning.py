"""Timing an encoder on this machine, to choose its plan, or a larger encoder."""

import statistics
import timeit
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from tfwpl import devices
from tfwpl.console import note
from tfwpl.models.branch import BranchContext
from tfwpl.models.encoder import plan as plans
from tfwpl.models.encoder.frozen import compiled, in_batches
from tfwpl.models.encoder.hard_rows import Draw
from tfwpl.models.encoder.hub import Larger
from tfwpl.models.encoder.layouts import Packed
from tfwpl.models.encoder.plan import Speed, TuningPlan, Workload
from tfwpl.models.encoder.pretrained import Pretrained, feed
from tfwpl.models.options import EncoderOptions

_MEASURED_ROWS, _MEASURED_BATCH, _MEASURED_TOKENS, _MEASURED_TOTAL = 192, 24, 256, 6_000
_SLOWER_IN_A_RUN = 1.1  # The weights of all the blocks do not fit in a processor's cache.
_LEAST_EPOCHS_OF_LARGER = 3


def measure_speed(encoder: Pretrained, context: BranchContext) -> Speed:
    """Time two blocks on a few real batches. Workers take the chief's times."""
    train, model, blocks = context.splits.train, encoder.model, min(encoder.model.shape.depth, 2)
    sample = train.take(np.random.default_rng(0).permutation(len(train))[:_MEASURED_ROWS])
    reading = encoder.pieces.openings(sample.text_view, min(_MEASURED_TOKENS, encoder.longest))
    count = max(np.searchsorted(reading.passages.offsets, _MEASURED_TOTAL) // _MEASURED_BATCH, 1)
    rows = np.arange(min(count * _MEASURED_BATCH, len(sample)))
    batches, tokens = np.split(rows, rows[::_MEASURED_BATCH][1:]), reading.passages.take(rows)
    learner, _ = encoder.learner(blocks, lambda layout: model.tokens(layout, 0))
    learner.reset(encoder.top_variables(blocks), train)
    inputs = feed(reading, Draw.of_all(sample.targets).offsets)

    @compiled
    def forward(ids: np.ndarray) -> object:
        layout = Packed(ids, model.shape.heads)
        return layout.total(model.tokens(layout, blocks))

    def seconds_a_token(work: Callable[[], object]) -> float:
        work()  # Tracing and compiling.
        seconds = statistics.median(timeit.repeat(work, repeat=3, number=1))
        seconds *= _SLOWER_IN_A_RUN / (blocks * len(tokens.ids))
        return devices.from_every_replica(context.strategy, seconds)[0]

    return Speed(
        seconds_a_token(lambda: in_batches(forward, tokens, model.shape.width)),
        seconds_a_token(lambda: learner.train_on(inputs, sample, batches)),
    )


class Planner(NamedTuple):
    encoder: Pretrained
    context: BranchContext
    options: EncoderOptions
    work: Workload
    speed: Speed

    @classmethod
    def measuring(
        cls,
        encoder: Pretrained,
        context: BranchContext,
        options: EncoderOptions,
        chances: Mapping[int, np.ndarray],
    ) -> "Planner":
        splits = context.splits
        parts = splits.train, splits.validation, splits.test
        train, validation, test = (encoder.pieces.of(part.text_view).lengths + 2 for part in parts)
        refitted = [np.append(train, validation)] * (splits.by_time and not splits.folds)
        refitted += [np.hstack([train, validation, test])] * (splits.learns_test and len(test) > 0)
        facts = len(splits.folds), encoder.model.shape.depth, encoder.is_packed, chances
        has_cascade = context.has_rivals and options.cascade_loss > 0
        work = Workload(train, validation, test, *facts, tuple(refitted), has_cascade)
        return cls(encoder, context, options, work, measure_speed(encoder, context))

    def _plans(self, depth: int) -> list[TuningPlan]:
        options, unlimited = self.options, 2**30
        tokens = (options.max_tokens and max(options.max_tokens, 3)) or unlimited
        most = TuningPlan(
            depth,
            self.context.most_epochs or unlimited,
            tokens if options.encoder_passages else self.encoder.longest,
            unlimited * options.hard_rows,
        )
        wanted = plans.wanted_tokens(self.work.train, len(self.context.splits.labels))
        return plans.allowed_plans(plans.best_first(depth, wanted), options.fixed, most)

    def affords(self, larger: Larger) -> bool:
        """Whether half of its layers can be tuned. A block's time goes by its width squared."""
        factor = (larger.width / self.encoder.model.shape.width) ** 2
        speed = Speed(*(factor * seconds for seconds in self.speed))
        work, seconds = self.work._replace(depth=larger.depth), 60 * self.options.time_limit
        plan = plans.choose_plan(work, speed, seconds, self._plans(larger.depth))
        is_enough = 2 * plan.layers >= larger.depth and plan.epochs >= _LEAST_EPOCHS_OF_LARGER
        return is_enough and work.seconds(plan, speed) <= seconds

    def choose(self) -> TuningPlan:
        """Choose the plan, and print it."""
        work, limit, settings = self.work, self.options.time_limit, self.encoder.settings
        plan = plans.choose_plan(work, self.speed, 60 * limit, self._plans(work.depth))
        minutes = work.seconds(plan, self.speed) / 60
        tuned = (
            f"Tuning {plan.layers} of the encoder's {work.depth} layers for {plan.epochs} epoch(s)"
        )
        rows = np.mean(work.chances.get(plan.richness, 1))
        note(
            f"{tuned if plan.layers else 'Fitting a head on the untuned encoder'}, on {rows:.0%} "
            f"of the rows, with up to {plan.tokens} tokens a text: about {minutes:.1f} minutes "
            f"(--time-limit {limit:g})."
        )
        if minutes > limit:
            note("Warning: that is over the limit, and nothing smaller is allowed.")
        least = 2 * settings.min_positives if settings.batches == "balanced" else 2
        size = max(work.batch_size(plan, settings.batch_size), least)
        return plan._replace(batch_size=min(size, settings.batch_size))
