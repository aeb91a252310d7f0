"""What a run takes over from the live version, or from the checkpoint that it resumes."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from tfwpl.console import verbosity
from tfwpl.data.splits import Splits
from tfwpl.decisions.operating_point import BY_LABEL, OTHER_LABELS, OperatingPoint, in_place_of
from tfwpl.errors import InputError, listing
from tfwpl.readers.corpus import Corpus
from tfwpl.readers.headers import name_key
from tfwpl.readers.labels.spelling import key_for, truth
from tfwpl.readers.options import READING_OPTIONS, ReadingOptions
from tfwpl.release.base_rates import (
    BaseRate,
    base_rates_for,
    check_whose_rate,
    describe_rates,
    stated_labels,
)
from tfwpl.rows import SourceColumns
from tfwpl.store.card import Card
from tfwpl.store.job import Job, Recipe
from tfwpl.training.settings import PRESETS, Settings, make_settings

_MACHINE_SETTINGS = ("strategy",)
_FILE_OPTIONS = ("sheet", "header")
_START_ANEW = "To start anew, give --fresh."


def as_stored(named: Mapping[str, Any]) -> dict[str, Any]:
    """The settings as they would be after a round trip through JSON."""

    def plain(value: Any) -> Any:
        return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)

    return json.loads(json.dumps(dict(named), default=plain))


def _settings(
    preset: str | None, columns: SourceColumns | None, named: Mapping[str, Any]
) -> Settings:
    changes = {name: value for name, value in named.items() if name != "embeddings"}
    return make_settings(preset or "default", columns, **changes)


def _has_effect(name: str, recipe: Recipe, columns: SourceColumns) -> bool:
    branches = {n: value for n, value in recipe.named.items() if n == "branches"}
    with verbosity(False):
        settings = _settings(
            recipe.preset, columns if columns.features and not branches else None, branches
        )
    return name == "embeddings" or name in settings.as_json()


def _feature_choice(reading: Mapping[str, Any]) -> list[Any]:
    """What decides which columns are features."""
    options = ReadingOptions(**reading)
    named = options.feature_column, options.ignore_column, options.column_type
    return [bool(options.all_features), *({*map(name_key, names)} for names in named)]


@dataclass(frozen=True)
class RunPlan:
    """A run's flags, with what it inherits filled in."""

    recipe: Recipe
    reading: dict[str, Any]
    point: OperatingPoint
    before: Job | None  # The live version's job, or the checkpoint's.
    kept: list[str]  # A description of each inherited value, to print.
    base_rate: BaseRate  # As it was given.
    columns: SourceColumns | None = None  # The source's, once it has been read.

    @classmethod
    def of(
        cls,
        preset: str | None,
        options: Mapping[str, Any],
        point: OperatingPoint | None,
        base_rate: BaseRate,
        suffix: str,
        before: tuple[Job, Recipe] | None,
    ) -> Self:
        """`options` has both reading and training options. `suffix` ends the source's name."""
        given = {n: v for n, v in options.items() if n in READING_OPTIONS and v is not None}
        named = as_stored({n: v for n, v in options.items() if n not in READING_OPTIONS})
        if not before:
            return cls(Recipe(preset, named), given, point or OperatingPoint(), None, [], base_rate)
        job, old = before
        reading = {**job.columns.options, **job.file_options.get(suffix, {})}
        if "label_column" in given and "label_separator" in reading:
            del reading["label_separator"]
        # A preset that is named now outranks what was named before.
        replaced = {"branches", *PRESETS.get(preset or "", ())}
        replaced = replaced if preset and preset != old.preset else set()
        settings = {n: v for n, v in old.named.items() if n not in {*replaced, *named}}
        recipe = Recipe(preset or old.preset, {**settings, **named})
        settings = {n: v for n, v in settings.items() if _has_effect(n, recipe, job.source_columns)}
        kept = {n: v for n, v in reading.items() if n not in given}
        kept.update({"preset": old.preset} if old.preset and not preset else {}, **settings)
        descriptions = [f"{name}={value!r}" for name, value in kept.items()]
        descriptions += [str(job.operating_point)] * (
            not point and job.operating_point != OperatingPoint()
        )
        if job.base_rates and base_rate is None:
            descriptions.append(f"the base rate of {describe_rates(job.base_rates)}")
        recipe = replace(recipe, named={**settings, **named})
        point = in_place_of(job.operating_point, point)
        return cls(recipe, {**reading, **given}, point, job, descriptions, base_rate)

    def settings(self, **defaults: Any) -> Settings:
        """The run's settings. The preset and the named settings override `defaults`."""
        of_preset = PRESETS.get(self.recipe.preset or "default", {})
        defaults = {name: value for name, value in defaults.items() if name not in of_preset}
        return _settings(self.recipe.preset, self.columns, {**defaults, **self.recipe.named})

    def reading_for(self, branch_features: Sequence[str]) -> dict[str, Any]:
        """All the reading options. The features stay as they were, unless they are chosen anew."""
        job, reading = self.before or Job(), {**self.reading, "branch_features": branch_features}
        earlier = job.source_columns
        keeps = _feature_choice(self.reading) == _feature_choice(job.columns.options)
        keeps &= set(branch_features) <= {each.name for each in job.features}
        keeps &= bool(job.features or job.columns.text_column)
        if earlier.is_table and keeps:
            reading.setdefault("text_column", "")
        return {**reading, "earlier": earlier, "keeps_features": keeps}

    @property
    def stored_recipe(self) -> Recipe:
        named = {n: v for n, v in self.recipe.named.items() if n not in _MACHINE_SETTINGS}
        return replace(self.recipe, named=named)

    def file_options(self, suffix: str) -> dict[str, dict[str, Any]]:
        named = {name: self.reading[name] for name in _FILE_OPTIONS if name in self.reading}
        return {suffix: named} if named else {}

    def explain(self, error: InputError) -> InputError:
        """Add the live version's column roles to a reader's error about a column."""
        expected = self.before.columns.options if self.before else {}
        expected = {n: v for n, v in expected.items() if self.reading.get(n) == v}
        if not expected or "column" not in str(error):
            return error
        roles = ", ".join(f"{name}={value!r}" for name, value in expected.items())
        return InputError(f"{error} The live version was trained with {roles}. {_START_ANEW}")

    def check_extras(self, corpus: Corpus) -> None:
        """Refuse a source that lacks the groups or weights that the live version had."""
        job, rows = self.before or Job(), corpus.train
        groups = None if rows.groups is None or (rows.groups == "").all() else rows.groups
        if job.has_groups and groups is None and (column := self.reading.get("group_column")):
            raise InputError(f"The group column {column!r} is blank in every row. {_START_ANEW}")
        for had, has, name in (
            (job.has_groups, groups, "`groups`"),
            (job.has_weights, rows.weights, "`sample_weight`"),
        ):
            if had and has is None:
                raise InputError(
                    f"The live version was trained with {name}. Give that again, or a column for "
                    f"it. {_START_ANEW}"
                )

    def with_outputs(self, corpus: Corpus, chosen_anew: bool) -> Corpus:
        """Spell the labels as the inherited job does, and make its outputs the default ones."""
        if not self.before:
            return corpus
        names = [*corpus.labels, *self.before.labels]
        is_yes_or_no = len(corpus.labels) <= 2 and None not in map(truth, names)
        key: Callable[[str], object] = truth if is_yes_or_no else key_for(names)
        spellings = {key(label): label for label in self.before.labels}
        labels = [spellings.get(key(label), label) for label in corpus.labels]
        outputs = [label for label in self.before.labels if label in labels]
        if chosen_anew:
            return replace(corpus, labels=labels)
        if not outputs:
            raise InputError(
                f"The live version has the labels {listing(self.before.labels)}, and "
                f"{corpus.name} has {listing(labels)}. Choose another --out or, to replace it, "
                "give --fresh --no-strict."
            )
        return replace(corpus, labels=labels, default_labels=outputs)

    def point_for(self, labels: Sequence[str]) -> OperatingPoint:
        lost = set(self.before.labels) - set(labels) if self.before else set()
        return with_floor_labels(self.point, labels, lost)

    def rates_for(self, splits: Splits) -> dict[str, float]:
        inherited = self.before.base_rates if self.before else {}
        if not splits.chosen:
            share = splits.train.positives[0] / len(splits.train)
            check_whose_rate(self.base_rate, splits, share, inherited)
        return base_rates_for(self.base_rate, splits, inherited)

    def completed(self, job: Job, splits: Splits, suffix: str) -> Job:
        """The job, with the parts that only the flags and the earlier job know."""
        stated = stated_labels(self.base_rate, splits, (self.before or Job()).stated_rates)
        return replace(job, file_options=self.file_options(suffix), stated_rates=stated)

    def as_json(self, splits: Splits, suffix: str) -> dict[str, Any]:
        """The job and the recipe, as a checkpoint stores them."""
        job = Job(splits.labels, operating_point=self.point, base_rates=self.rates_for(splits))
        job = self.completed(job.reading(splits.corpus.columns), splits, suffix)
        return {"job": job.as_json(), "recipe": asdict(self.stored_recipe)}


def with_floor_labels(
    point: OperatingPoint, labels: Sequence[str], lost: set[str] | None = None
) -> OperatingPoint:
    """Spell the point's labels as `labels` do, and drop what it says of `lost` labels."""
    key = key_for([*labels, *point.named_labels])
    spellings = {key(label): label for label in labels}

    def spelt(floor: Any) -> Any:
        if not isinstance(floor, Mapping):
            return floor
        return {
            name if name == OTHER_LABELS else spellings.get(key(name), name): value
            for name, value in floor.items()
            if name not in (lost or ())
        } or None

    point = point._replace(**{name: spelt(getattr(point, name)) for name in BY_LABEL})
    point.check_labels(labels)
    return point if point.has_floors else point._replace(confidence=None)


def with_live_outputs(live: Card, splits: Splits, source_picks_labels: bool) -> Splits:
    """Keep the live version's `top_label`, and note any new class that gets no output."""
    corpus, before = splits.corpus, live.decisions
    # Labels that the live version left out by choice need no note.
    known = live.data.get("labels", ()) if source_picks_labels or before.other_label else ()
    picked, notes = live.data.get("positive"), list(splits.notes)
    other_label = splits.other_label
    if all(name and truth(name) is False for name in (other_label, before.other_label)):
        known, other_label = [*known, other_label], before.other_label  # "0" is the old "no".
    answered = {*splits.labels, *before.labels, before.other_label}
    others = [label for label in corpus.labels if label not in answered]
    if new := [label for label in others if not (picked or label in known)]:
        notes.append(
            f"No output for {listing(new)}, since the live version has none. {_START_ANEW}"
        )
    splits = replace(splits, notes=notes, chosen=splits.labels if picked else [])
    if not corpus.train.has_one_label_each:
        return splits
    exclusive = before.exclusive and len(splits.labels) > 1
    return replace(splits, exclusive=exclusive, other_label=other_label or before.other_label)
