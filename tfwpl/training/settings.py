"""Everything that decides how a model is trained. docs/training.md explains each setting."""

import itertools
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

import numpy as np

from tfwpl.console import note
from tfwpl.data.splits import check_splitting
from tfwpl.errors import InputError, check_choice, check_flag, check_integer, listing, unknown
from tfwpl.models.gradient_descent.settings import DescentSettings
from tfwpl.models.registry import BRANCHES
from tfwpl.rows import SourceColumns
from tfwpl.text.limits import FOLDING

_OF_FEATURES = ("table", "forest")
STRATEGIES = ("none", "mirrored", "multi-worker")


@dataclass(frozen=True)
class Settings(DescentSettings):
    """The run's own settings, and in `options` those that are given for its branches."""

    branches: tuple[str, ...] = ("cnn", "linear")
    softmax: bool = True
    epochs: int | None = None
    patience: int = 2
    folds: int | str = "auto"
    min_examples: int = 4
    seed: int = 0
    strategy: str = "none"
    options: Mapping[str, Any] = field(default_factory=dict, kw_only=True)
    # No user sets this. A resumed run, and the paper's grid, keep the rules that they began with.
    folding: int = field(default=FOLDING, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        names = self.branches
        names = names if isinstance(names, list | tuple) else str(names).split(",")
        object.__setattr__(self, "branches", tuple(dict.fromkeys(str(n).strip() for n in names)))
        for name in self.branches:
            check_choice("branches", name, BRANCHES)
            self.options_of(name)
        if not self.branches:
            raise InputError("`branches` names no branch to train.")
        check_choice("strategy", self.strategy, STRATEGIES)
        check_flag("softmax", self.softmax)
        check_integer("patience", self.patience, 1)
        check_splitting(self.folds, self.min_examples)
        check_integer("seed", self.seed, 0)
        if self.epochs is not None:
            check_integer("epochs", self.epochs, 1)

    @property
    def feature_columns(self) -> list[str]:
        """The columns that the branches' own options name."""
        named = (BRANCHES[name].feature_columns(self.options_of(name)) for name in self.branches)
        return list(dict.fromkeys(itertools.chain(*named)))

    @property
    def reads_vectors(self) -> bool:
        return any(BRANCHES[name].reads_vectors for name in self.branches)

    @property
    def splitting(self) -> dict[str, Any]:
        """The arguments of `split_corpus`."""
        return {"seed": self.seed, "folds": self.folds, "min_examples": self.min_examples}

    def options_of(self, branch: str) -> Any:
        kind = BRANCHES[branch].options
        return kind(**{name: self.options[name] for name in _names(kind) if name in self.options})

    def as_json(self) -> dict[str, Any]:
        """Every setting that has an effect on the run, by the name that users give it."""
        values = {name: getattr(self, name) for name in _names(Settings)}
        for branch in self.branches:
            values.update(asdict(self.options_of(branch)))
        if self.folding != FOLDING:
            values["folding"] = self.folding
        return {name: list(v) if isinstance(v, tuple) else v for name, v in values.items()}


def _names(kind: type) -> list[str]:
    return [each.name for each in fields(kind) if not each.kw_only]


PRESETS: dict[str, dict[str, Any]] = {
    "fast": {"branches": ("linear",)},
    "default": {},
    "best": {"branches": ("cnn", "linear", "encoder")},
    # Kim's (2014) CNN, and nothing else.
    "paper": {
        "branches": ("cnn",),
        "folds": 0,
        "min_examples": 5,
        "max_tokens": 128,
        "widths": (3, 4, 5),
        "filters": 100,
        "dropout": 0.5,
        "word_dropout": 0.0,
        "softmax": False,
        "temperature": 1.0,
        "learning_rate": 1e-3,
        "averaging": 0.0,
        "patience": 2,
    },
}


def setting_names() -> list[str]:
    kinds = Settings, *(branch.options for branch in BRANCHES.values())
    return list(dict.fromkeys(itertools.chain(*map(_names, kinds))))


def _branches_for(preset: str, columns: SourceColumns) -> tuple[str, ...]:
    """A preset's branches for a source that has features."""
    own = PRESETS[preset].get("branches", Settings.branches)
    if preset == "fast":
        return own
    return _OF_FEATURES if columns.is_table else (*own, *_OF_FEATURES)


def _check_branches(settings: Settings, columns: SourceColumns) -> None:
    has = {"text": not columns.is_table, "features": bool(columns.features)}
    for name in settings.branches:
        if not any(has[each] for each in BRANCHES[name].reads):
            raise InputError(
                f"The branch {name!r} reads {BRANCHES[name].reads[0]}, and the source has none. "
                "Choose other `branches`, or give --text-column or --feature-column."
            )
    if columns.features and not any("features" in BRANCHES[n].reads for n in settings.branches):
        raise InputError(
            f"None of the branches {listing(settings.branches)} reads features. Add linear, table "
            "or forest."
        )


def make_settings(
    preset: str = "default", columns: SourceColumns | None = None, /, **changes: Any
) -> Settings:
    """`columns` are the source's, once it has been read. The branches depend on them."""
    preset = changes.pop("preset", preset)
    check_choice("preset", preset, PRESETS)
    known = setting_names()
    values = dict(PRESETS[preset])
    if columns is not None and columns.features:
        values["branches"] = _branches_for(preset, columns)
        if columns.is_table and "method" in changes:  # It has no other model with a loss.
            values["table_method"] = changes["method"]
    for name, value in changes.items():
        if name not in known:
            raise unknown("setting", name, known)
        # Neither Keras's seeds nor JSON take NumPy's numbers.
        values[name] = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    of_the_run = {name: values.pop(name) for name in _names(Settings) if name in values}
    settings = Settings(**of_the_run, options=values)
    if columns is not None:
        _check_branches(settings, columns)
    if idle := [name for name in changes if name not in settings.as_json()]:
        if "encoder" in idle:
            raise InputError(
                "Only --preset best has an encoder, for texts. Add that, or leave --encoder out."
            )
        note(f"Warning: none of the branches {listing(settings.branches)} has {listing(idle)}.")
    return settings
