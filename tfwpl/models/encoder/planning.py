"""Timing an encoder on this machine, to choose its plan, or a larger encoder."""

import statistics
import timeit
from collections.abc import Callable, Mapping

import numpy as np

from tfwpl import devices
from tfwpl.console import note
from tfwpl.models.branch import BranchContext
from tfwpl.models.encoder import plan as plans
from tfwpl.models.encoder.frozen import compiled, in_batches
from tfwpl.models.encoder.hard_rows import Draw
from tfwpl.models.encoder.hub import Larger
from tfwpl.models.encoder.layouts import Packed
from tfwpl.models.encoder.passages import Portions
from tfwpl.models.encoder.plan import Speed, TuningPlan, Workload
from tfwpl.models.encoder.pretrained import Pretrained, feed
from tfwpl.models.options import EncoderOptions

_MEASURED_ROWS, _MEASURED_BATCH, _MEASURED_TOKENS, _MEASURED_TOTAL = 192, 24, 256, 6_000
_LEAST_EPOCHS_OF_LARGER, _TEST_SAMPLE, _UNLIMITED = 3, 2_000, 2**30


def measure_speed(encoder: Pretrained, context: BranchContext) -> Speed:
    """Time two blocks on a few real batches. Workers take the chief's times."""
    train, model, blocks = context.splits.train, encoder.model, min(encoder.model.shape.depth, 2)
    sample = train.take(np.random.default_rng(0).permutation(len(train))[:_MEASURED_ROWS])
    reading = encoder.pieces.openings(sample.text_view, min(_MEASURED_TOKENS, encoder.longest))
    enough = int(np.searchsorted(reading.passages.offsets, _MEASURED_TOTAL))
    count = max(enough // _MEASURED_BATCH, 1)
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
        seconds = statistics.median(timeit.repeat(work, repeat=5, number=1))
        seconds /= blocks * len(tokens.ids)
        return devices.from_every_replica(context.strategy, seconds)[0]

    return Speed(
        seconds_a_token(lambda: in_batches(forward, tokens, model.shape.width)),
        seconds_a_token(lambda: learner.train_on(inputs, sample, batches)),
    )


class Planner:
    """`chances` are as in `Workload`, and `spent` is the seconds that it took to find them."""

    def __init__(
        self,
        encoder: Pretrained,
        context: BranchContext,
        options: EncoderOptions,
        chances: Mapping[int, np.ndarray],
        spent: float,
    ) -> None:
        self._encoder, self._context, self._options = encoder, context, options
        splits, test_count = context.splits, len(context.splits.test)
        parts = (
            splits.train,
            splits.validation,
            splits.test.take(range(0, test_count, test_count // _TEST_SAMPLE + 1)),
        )
        train, validation, test = (encoder.pieces.lengths(part.text_view) + 2 for part in parts)
        test = np.resize(test, test_count)
        refitted = [np.append(train, validation)] * (splits.by_time and not splits.folds)
        refitted += [np.hstack([train, validation, test])] * (splits.learns_test and test_count > 0)
        facts = len(splits.folds), encoder.model.shape.depth, encoder.is_packed, chances
        has_cascade = context.has_rivals and options.cascade_loss > 0
        self._work = Workload(train, validation, test, *facts, tuple(refitted), has_cascade)
        self._speed = measure_speed(encoder, context)
        fits = 1 + len(splits.folds) + len(refitted)  # Each has a pilot of its own.
        self._overhead = fits * devices.from_every_replica(context.strategy, spent)[0]
        self._seconds = 60 * options.time_limit - self._overhead

    def _plans(self, depth: int) -> list[TuningPlan]:
        options = self._options
        tokens = max(options.max_tokens or _UNLIMITED, 3)
        most = TuningPlan(
            depth,
            self._context.most_epochs or _UNLIMITED,
            tokens if options.encoder_passages else self._encoder.longest,
            max(self._work.chances, default=0),
        )
        wanted = plans.wanted_tokens(self._work.train, len(self._context.splits.labels))
        return plans.allowed_plans(plans.best_first(depth, wanted), options.fixed, most)

    def affords(self, larger: Larger) -> bool:
        """Whether half of its layers can be tuned. A block's time goes by its width squared."""
        factor = (larger.width / self._encoder.model.shape.width) ** 2
        speed = Speed(*(factor * seconds for seconds in self._speed))
        work = self._work._replace(depth=larger.depth)
        plan = plans.choose_plan(work, speed, self._seconds, self._plans(larger.depth))
        is_enough = 2 * plan.layers >= larger.depth and plan.epochs >= _LEAST_EPOCHS_OF_LARGER
        return is_enough and work.seconds(plan, speed) <= self._seconds

    def _batch_size(self, plan: TuningPlan) -> int:
        encoder, longest_text = self._encoder, int(self._work.train.max())
        whole, *_, places = Portions.within(plan.tokens, encoder.longest)
        padded = longest_text if longest_text <= whole else whole * places
        replicas, settings = self._context.strategy.num_replicas_in_sync, encoder.settings
        size = self._work.batch_size(plan, replicas, None if encoder.is_packed else padded)
        least = 2 * settings.min_positives if settings.batches == "balanced" else 0
        return min(max(size, least), settings.batch_size)

    def choose(self) -> TuningPlan:
        """Choose the plan, and print it."""
        work, limit = self._work, self._options.time_limit
        plan = plans.choose_plan(work, self._speed, self._seconds, self._plans(work.depth))
        plan = plan._replace(batch_size=self._batch_size(plan))
        minutes = (work.seconds(plan, self._speed) + self._overhead) / 60
        tuned = (
            f"Tuning {plan.layers} of the encoder's {work.depth} layers for {plan.epochs} epoch(s) "
            f"in batches of {plan.batch_size}"
        )
        rows = np.mean(work.chances.get(plan.richness, 1))
        note(
            f"{tuned if plan.layers else 'Fitting a head on the untuned encoder'}, on {rows:.0%} "
            f"of the rows, with up to {plan.tokens} tokens a text: about {minutes:.1f} minutes "
            f"(--time-limit {limit:g})."
        )
        if minutes > limit:
            note("Warning: that is over the limit, and nothing smaller is allowed.")
        return plan
