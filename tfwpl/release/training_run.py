"""One run of `train`, from its flags to a fitted model and its decisions."""

import itertools
import zlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from tfwpl.console import note, verbosity
from tfwpl.data.splits import Splits, split_corpus
from tfwpl.data.telling_columns import refuse_leaks
from tfwpl.decisions.deciding import Decisions, decide
from tfwpl.decisions.operating_point import OperatingPoint
from tfwpl.errors import InputError
from tfwpl.files import StrPath
from tfwpl.readers.corpus import Corpus
from tfwpl.release.base_rates import BaseRate
from tfwpl.release.inheritance import RunPlan, with_live_outputs
from tfwpl.release.learnt_rows import roles_so_far
from tfwpl.release.resuming import Header, nearest_first, resumed_settings
from tfwpl.store.card import Card, read_card
from tfwpl.store.job import Job, Recipe
from tfwpl.store.versions import check_same_labels, live_version
from tfwpl.text.vector_sources import locate_vectors
from tfwpl.training.checkpoints import Checkpoints
from tfwpl.training.fitted import Fitted
from tfwpl.training.folds_for_floors import (
    CROSS_VALIDATING,
    too_few_after_all,
    too_few_from_the_start,
)
from tfwpl.training.leaks import with_fair_test, with_fair_validation


class Request(NamedTuple):
    """The flags. Whatever was not given is None, or missing from `options`."""

    preset: str | None
    options: Mapping[str, Any]
    point: OperatingPoint | None
    base_rate: BaseRate
    positives: list[str]
    suffix: str  # Of the source's file name, such as ".csv".
    fresh: bool
    resume: bool


def _devices() -> Any:
    return import_module("tfwpl.devices")  # It loads TensorFlow.


def _live_card(base: Path) -> Card | None:
    try:
        return read_card(live) if (live := live_version(base)) else None
    except InputError as error:
        raise InputError(f"{error} Roll back, or start anew with --fresh.") from error


class TrainingRun:
    """Call `split`, `start` and `fit` in turn. `split` does not load TensorFlow."""

    def __init__(self, request: Request, base: Path) -> None:
        self._request, self._base = request, base
        self.checkpoints = Checkpoints(base, request.resume)
        headers = self.checkpoints.waiting().values()
        self._waiting = nearest_first(headers, request.preset, request.options)
        self._live = None if request.fresh else _live_card(base)
        self._make_plan()
        self.is_chief = not self._has_workers or _devices().is_chief(self._strategy())

    def _make_plan(self) -> None:
        """Fill in the flags that were left out, from the first waiting run or the live version."""
        request = self._request
        before, self._inherits_from = None, "the live version"
        if self._live:
            before = self._live.job, self._live.recipe
        if self._waiting:
            stored = self._waiting[0]["request"]
            job, recipe = stored["job"], Recipe(**stored["recipe"])
            if job:
                before, self._inherits_from = (Job.from_json(job), recipe), "the checkpoint"
            elif before:
                before = before[0], recipe
        self.plan = RunPlan.of(
            request.preset,
            request.options,
            request.point,
            request.base_rate,
            request.suffix,
            before,
        )
        with verbosity(False):  # Which settings are idle depends on the source's columns.
            self.settings, self._near_copies = self.plan.settings(), True

    @property
    def _has_workers(self) -> bool:
        return self.settings.strategy == "multi-worker"

    def _strategy(self) -> Any:
        return _devices().make_strategy(self.settings.strategy)

    def _from_every_worker(self, value: float) -> list[float]:
        if not self._has_workers:
            return [value]
        return _devices().from_every_replica(self._strategy(), value)

    def _split(self, corpus: Corpus) -> Splits:
        positives, splitting = self._request.positives, self.settings.splitting
        splits = split_corpus(
            corpus, positive=positives, near_copies=self._near_copies, **splitting
        )
        if self._live and not positives:
            splits = with_live_outputs(self._live, splits, self._source_picks_labels)
        return with_fair_test(splits) if self._near_copies else splits

    def _resumed_splits(self, corpus: Corpus) -> tuple[Header, Splits] | None:
        """Rebuild a checkpoint's splits and adopt its settings. None if none fits the source."""
        planned = self.settings
        for header in self._waiting:
            self.settings = resumed_settings(self.plan, header) or planned
            self._near_copies = header["request"]["near_copies"]
            for roles, needs_folds in itertools.product((corpus.earlier, None), (False, True)):
                splits = self._split(replace(corpus, earlier=roles, needs_folds=needs_folds))
                if splits.fingerprint() == header["identity"]["data"]:
                    return header, splits
        self.settings, self._near_copies = planned, True
        return None

    def _with_folds(self) -> Splits:
        splits = self._split(replace(self.splits.corpus, needs_folds=True))
        return replace(splits, notes=[*splits.notes, CROSS_VALIDATING])

    def _agreed(self, value: float) -> bool:
        return len(set(self._from_every_worker(value))) == 1

    def split(self, read: Callable[[dict[str, Any]], Corpus]) -> None:
        """Read the source by calling `read` with the reading options, and split it."""
        plan, positives = self.plan, self._request.positives
        if plan.kept:
            note(f"Kept from {self._inherits_from}: {', '.join(plan.kept)}.")
        known = self._live.data.get("labels", ()) if self._live else ()
        reading = plan.reading_for(self.settings.feature_columns)
        try:
            corpus = read({**reading, "known_labels": known})
        except InputError as error:
            raise plan.explain(error) from error.__cause__
        plan.check_extras(corpus)
        self.plan = plan = replace(plan, columns=corpus.columns)
        self.settings = plan.settings()
        self._source_picks_labels = bool(corpus.default_labels)
        corpus, roles = plan.with_outputs(corpus, bool(positives)), roles_so_far(self._base)
        if not self._agreed(len(roles.held_out) if roles else 0):
            note("Warning: the workers do not share --out, so other texts may be held out now.")
            roles = None
        corpus = replace(corpus, earlier=roles)
        resumed = self._resumed_splits(corpus)
        if resumed and resumed[0]["request"] != self._waiting[0]["request"]:
            self._waiting = [resumed[0]]  # The source is another waiting run's, so its job counts.
            self._make_plan()
            return self.split(read)
        self.splits = resumed[1] if resumed else self._split(corpus)
        refuse_leaks(self.splits)
        if positives and self._live:
            check_same_labels(
                self._base, self.splits.labels, " or, to replace it, give --fresh --no-strict"
            )
        self._point, self._rates = plan.point_for(self.splits.labels), plan.rates_for(self.splits)
        if not resumed and too_few_from_the_start(self.splits, self.settings, self._point):
            self.splits = self._with_folds()
        if not self._agreed(_digest(self.settings.as_json(), self.splits)):
            raise InputError(
                "The workers differ in their data or in what they inherit. Give them the same "
                "file, and a shared --out or --fresh."
            )

    def start(self, data_dir: StrPath | None) -> None:
        """Find the word vectors, and set the devices up before any model runs on them."""
        self.splits.announce()
        embeddings = self.plan.recipe.named.get("embeddings", "auto")
        reads_vectors = self.settings.reads_vectors
        self._vectors = locate_vectors(embeddings, data_dir) if reads_vectors else None
        self._strategy()

    def fit(self) -> tuple[Fitted, Decisions]:
        from tfwpl.training.fit import fit

        while True:
            splits, suffix = self.splits, self._request.suffix
            request = self.plan.as_json(splits, suffix)
            self.checkpoints.request = {**request, "near_copies": self._near_copies}
            fitted = with_fair_validation(
                fit(splits, self.settings, self._vectors, self.checkpoints)
            )
            decisions = decide(fitted.validation, self._point, self._rates)
            too_few = too_few_after_all(splits, self.settings, fitted.validation, decisions)
            if not self._from_every_worker(too_few)[0]:
                return fitted, decisions
            note(CROSS_VALIDATING)
            if self.is_chief:
                self.checkpoints.discard()
            self.splits, self.checkpoints = self._with_folds(), Checkpoints(self._base, False)


def _digest(settings: Mapping[str, Any], splits: Splits) -> float:
    sizes = [len(part) for part in (splits.train, splits.validation, splits.test)]
    return zlib.crc32(repr((settings, splits.labels, sizes)).encode())
