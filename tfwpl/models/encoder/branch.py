"""A pretrained encoder as a branch."""

import functools
import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import keras
import numpy as np

from tfwpl import devices
from tfwpl.console import note
from tfwpl.data.splits import Splits
from tfwpl.errors import InputError
from tfwpl.models.branch import Branch, BranchContext, Effects, Epoch
from tfwpl.models.encoder import hub
from tfwpl.models.encoder.bert import log_odds
from tfwpl.models.encoder.explain import Explainer
from tfwpl.models.encoder.frozen import Frozen, compiled, in_batches
from tfwpl.models.encoder.hard_rows import Draw, Pilot
from tfwpl.models.encoder.head import fit_head
from tfwpl.models.encoder.passages import PassageEncoder, Portions
from tfwpl.models.encoder.plan import RICHNESSES, TuningPlan
from tfwpl.models.encoder.planning import Planner
from tfwpl.models.encoder.pretrained import Pretrained, feed
from tfwpl.models.encoder.reader import PassageReader, Reading
from tfwpl.models.linear.branch import LinearBranch
from tfwpl.models.options import EncoderOptions, LinearOptions
from tfwpl.models.served_inputs import Inputs
from tfwpl.rows import Rows

_FEWEST_TO_DRAW_FROM = 256  # Of fewer rows, even the thinnest draw takes all.
_METHODS_OF_PROBABILITIES = ("ce", "calibrated")  # For other losses, no offset undoes a draw.


class EncoderBranch(Branch):
    """`scorer` is the whole encoder in float32. The learner tunes a copy of its top layers."""

    # On noisy labels its logits spread several times as wide as the others', so a little is much.
    further_shares = (0.07,)

    def __init__(self, context: BranchContext, options: EncoderOptions) -> None:
        self._context, self._options, self.may_lose = context, options, options.cascade_loss
        texts = context.splits.seen.text_view
        source = hub.choose_source(options.encoder, texts, not options.encoder_files)
        self.encoder = Pretrained(source, context, options)
        self.fingerprints = self.encoder.fingerprints
        # A number of layers is meant for the usual encoder.
        may_change = options.encoder == "auto" and options.encoder_layers is None
        self._larger = hub.LARGER.get(source.name) if may_change else None
        self._piloted: str | None = None  # The fingerprint of the rows that `_pilot` is of.
        self._stored_plan: list[Any] | None = None

    @functools.cached_property
    def _linear(self) -> LinearBranch | None:
        try:
            return LinearBranch(self._context, LinearOptions(self._options.max_tokens, True, False))
        except InputError:  # The texts have no words, though they may have pieces.
            return None

    def _draw(self, train: Rows, richness: int) -> Draw:
        if not (richness and len(train) > _FEWEST_TO_DRAW_FROM and self._linear):
            return Draw.of_all(train.targets)
        if (rows := train.fingerprint()) != self._piloted:
            margins = self._linear.margins_out_of_fold(train)
            margins = devices.from_every_replica(self._context.strategy, margins)[0]
            self._pilot = Pilot.of(train.targets, margins, self.encoder.model.softmax)
            self._piloted = rows
        return self._pilot.draw(richness)

    def _fetched(self, larger: hub.Larger) -> Pretrained | None:
        """The larger encoder, if every worker can get it."""
        encoder = None
        try:
            source = hub.Source(larger.name, not self._options.encoder_files)
            encoder = Pretrained(source, self._context, self._options)
        except InputError as error:
            note(f"There is time for a larger encoder, but it is not to be had. {error}")
        has_it = devices.from_every_replica(self._context.strategy, encoder is not None)
        return encoder if all(has_it) else None

    def _new_plan(self) -> list[Any]:
        """A `TuningPlan`, and after it the name and the fingerprints of any larger encoder."""
        options, train, started = self._options, self._context.splits.train, time.perf_counter()
        can_draw = options.hard_rows and options.encoder_method in _METHODS_OF_PROBABILITIES
        chances = {r: self._draw(train, r).chances for r in (RICHNESSES if can_draw else ())}
        facts = self._context, options, chances, time.perf_counter() - started
        planner, larger = Planner(self.encoder, *facts), self._larger
        if not (larger and planner.affords(larger) and (encoder := self._fetched(larger))):
            return list(planner.choose())
        self.encoder = encoder
        return [*Planner(encoder, *facts).choose(), larger.name, encoder.fingerprints]

    def _load_again(self, name: str, fingerprints: dict[str, str]) -> None:
        source = hub.Source(name, not self._options.encoder_files)
        self.encoder = Pretrained(source, self._context, self._options)
        if self.encoder.fingerprints != fingerprints:
            raise InputError(f"Cannot resume, because {name} has changed. Train without --resume.")

    def prepare(self, plan: Any) -> Any:
        if self._stored_plan is None:
            fields = len(TuningPlan._fields)
            if plan and plan[fields:]:
                self._load_again(*plan[fields:])
            self._stored_plan = plan or self._new_plan()
            self.plan = TuningPlan(*self._stored_plan[:fields])
            self.scorer, self.notes = self.encoder.model, self.encoder.notes
            self._prepare_reading()
            self._prepare_tuning()
        return self._stored_plan

    def _prepare_reading(self) -> None:
        encoder, seen, tokens = self.encoder, self._context.splits.seen, self.plan.tokens
        portions, most = Portions.within(tokens, encoder.longest), self._options.max_tokens
        lengths = encoder.pieces.lengths(seen.text_view)
        if self._options.encoder_passages:
            self._reader: PassageReader | None = PassageReader(encoder.pieces, portions, seen)
            fate = f"reads the opening and the {portions.most - 1} most telling passage(s) of"
        else:
            self._reader, encoder.tokenizer.max_tokens = None, tokens
            fate = f"reads only the first {tokens:,} tokens of"
        if long := int((lengths > portions.whole).sum()):
            self.notes = [*self.notes, f"The encoder {fate} {long:,} long text(s)."]
        if self._reader and most and (cut := int((lengths + 2 >= most).sum())):
            message = f"The encoder stops at {most:,} tokens (--max-tokens) in {cut:,} text(s)."
            self.notes = [*self.notes, message]
        self._explainer = Explainer(encoder.tokenizer, self.scorer, self._reader)

    def _prepare_tuning(self) -> None:
        encoder, layers = self.encoder, self.plan.layers
        self.least_epochs = self.most_epochs = self.plan.epochs
        size = self.plan.batch_size or encoder.settings.batch_size
        self._settings = replace(encoder.settings, batch_size=size)
        frozen = self.scorer.shape.depth - layers
        self.frozen = Frozen(self.scorer, frozen, encoder.is_packed and bool(layers and frozen))
        self._tuned = encoder.top_variables(layers)
        self._pretrained = [variable.numpy() for variable in self._tuned[:-2]]
        self._vectors, self.learner = compiled(self.scorer.vectors), None
        if layers:
            self.learner, self._optimizer = encoder.learner(layers, self.frozen.below)

    def read(self, texts: Sequence[str]) -> Reading:
        if self._reader:
            return self._reader.read(texts)
        return self.encoder.pieces.openings(texts, self.plan.tokens)

    def start(self, splits: Splits, seed: int) -> None:
        self._train, self._seed = (train := splits.train), seed
        if self._reader:
            self._reader.start(train)
        self._drawn = self._draw(train, self.plan.richness)
        epochs = [self._drawn.rows(seed, epoch + 1) for epoch in range(self.plan.epochs)]
        self._set_weights(self._pretrained, self._tuned[:-2])
        first, offsets = train.take(epochs[0]), self._drawn.offsets[epochs[0]]
        reading, softmax = self.read(first.text_view), self.scorer.softmax
        vectors = self.frozen.untuned_vectors(reading.passages)
        *head, self._head_loss = fit_head(
            vectors, first.targets, first.loss_weights, softmax, reading, offsets
        )
        self._set_weights(head, self._tuned[-2:])
        if self.learner:
            self.learner.reset(self._tuned, train)
            steps = (math.ceil(len(rows) / self._settings.batch_size) for rows in epochs)
            self._optimizer.steps.assign(sum(steps))

    @staticmethod
    def _set_weights(values: Sequence[Any], variables: Sequence[keras.Variable]) -> None:
        for variable, value in zip(variables, values, strict=True):
            variable.assign(np.asarray(value))

    def train_epoch(self, epoch: int) -> Epoch | None:
        if epoch > self.plan.epochs:
            return None
        if not self.learner:
            return Epoch(self._head_loss, 1)
        rows = self._train.take(drawn := self._drawn.rows(self._seed, epoch))
        reading = self.read(rows.text_view)
        reading = replace(reading, passages=self.frozen.placed(reading.passages))
        batches = self._settings.plan_epoch(rows.targets, self._seed, epoch)
        loss = self.learner.train_on(feed(reading, self._drawn.offsets[drawn]), rows, batches)
        self._set_weights(self.learner.model.weights, self._tuned)
        return Epoch(loss, len(batches))

    @property
    def variables(self) -> list[keras.Variable]:
        return [*self._tuned, *(self.learner.variables if self.learner else ())]

    @property
    def scoring_variables(self) -> list[keras.Variable]:
        return self._tuned

    def record(self) -> dict[str, Any]:
        return {
            **self.encoder.about,
            "pooling": self.scorer.pooling.mode,
            "prompt": self.encoder.tokenizer.prefix,
            **self.plan._replace(batch_size=self._settings.batch_size)._asdict(),
            "rows_an_epoch": round(float(self._drawn.chances.mean()), 3),
            "uniform": round(self._drawn.uniform, 3),
            "precision": self._context.dense_precision,
        }

    def scores(self, rows: Rows) -> np.ndarray:
        reading, head = self.read(rows.text_view), self.scorer.head
        if not self.encoder.pieces.has(rows.text_view):  # These are scored once, as when served.
            vectors = in_batches(self._vectors, reading.passages, self.scorer.pooling.width)
        elif self.learner:
            vectors = self.frozen.vectors(reading.passages)
        else:
            vectors = self.frozen.untuned_vectors(reading.passages)
        logits = reading.combined(vectors @ head.kernel.numpy() + head.bias.numpy())
        return np.asarray(log_odds(logits, self.scorer.softmax))

    def graph(self, inputs: Inputs) -> keras.KerasTensor:
        tokenizer = self.encoder.tokenizer
        if not self._reader:
            return self.scorer(tokenizer(inputs.text))
        chooser = self._reader.fitted_chooser()
        return PassageEncoder(tokenizer, chooser, self.scorer, "encoder")(inputs.text)

    def explain(self, text: str, label: int) -> Effects:
        return self._explainer.effects(text, label)
