"""The model card: what a version folder says about itself."""

import json
import platform
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from tfwpl.decisions.calibration import Calibration
from tfwpl.decisions.deciding import ON_VALIDATION, Decisions
from tfwpl.decisions.operating_point import OperatingPoint
from tfwpl.errors import InputError
from tfwpl.files import check_format
from tfwpl.rows import SourceColumns
from tfwpl.rows.inputs import Input, served_inputs
from tfwpl.store.job import Job, Recipe
from tfwpl.store.migrations.cards import upgraded_card

FORMAT_VERSION = 5
CARD = "assets.extra/card.json"
_REQUIRED: dict[str, Any] = {
    "kind": str,
    "labels": list,
    "thresholds": list,
    "calibration": {"slope": list, "intercept": list, "of_probabilities": bool | list},
    "exclusive": bool,
    "other_label": str | None,
    "operating_point": {"beta": int | float},
    "settings": dict,
    "data": {"source": str, "sizes": dict},
    "metrics": {"validation": {"labels": dict, "macro": dict}},
    "notes": list,
}
_LIBRARIES = {"tfwpl", "keras", "tensorflow", "tensorflow-text", "numpy"}
_STAMP = ("format_version", "created", "versions")
_TRAINING = ("history", "best_epoch", "blend", "branches", "cascade", "column_effects")


class Cause(NamedTuple):
    """A reason not to put a model live."""

    kind: str
    message: str


@dataclass(frozen=True)
class Card:
    kind: str  # "text" for a model of texts or rows, or "keras" for one that takes arrays.
    job: Job
    recipe: Recipe
    decisions: Decisions
    settings: dict[str, Any]  # Defaults included. Empty if tfwpl did not train the model.
    data: dict[str, Any]  # Where the rows came from.
    notes: list[str]  # The notes on thresholds are not here, but in `decisions`.
    training: dict[str, Any] = field(default_factory=dict)  # Its history, and its branches.
    cross_validated: list[str] = field(default_factory=list)  # Out-of-fold parts of `metrics`.
    metrics: dict[str, Any] = field(default_factory=dict)
    thresholds_from: dict[str, Any] | None = None  # The rows given to `threshold --data`.
    against_live: dict[str, Any] | None = None
    unproven: bool = False  # Too few positives to tell it from chance.
    held_back: tuple[Cause, ...] = ()
    stamp: dict[str, Any] = field(default_factory=dict)  # The format, the time and the libraries.
    periods: list[dict[str, Any]] = field(default_factory=list)  # The figures, by time.

    @property
    def source_columns(self) -> SourceColumns:
        return SourceColumns.from_json(self.data.get("columns"))

    @property
    def inputs(self) -> list[Input]:
        return served_inputs(self.source_columns)

    @property
    def parts_with_picks(self) -> list[str]:
        """The parts of `metrics` whose rows tfwpl chose. They have no figures."""
        return list(self.data.get("picked", {}).get("held_out", ()))

    def reads_other_columns(self, read: SourceColumns) -> bool:
        """Whether a source was read for other features, or for other text columns that it has."""
        own = self.source_columns
        kinds = [{each.name: each.kind for each in columns.features} for columns in (own, read)]
        if kinds[0] != kinds[1] or own.is_table != read.is_table:
            return True
        trained = own.text_columns
        return (
            bool(trained) and trained != read.text_columns and set(trained) <= set(read.all_columns)
        )

    def stamped(self) -> Self:
        libraries = {library: _version(library) for library in sorted(_LIBRARIES)}
        versions = {"python": platform.python_version(), **libraries}
        values = FORMAT_VERSION, datetime.now(UTC).isoformat(timespec="seconds"), versions
        return replace(self, stamp=dict(zip(_STAMP, values, strict=True)))

    def as_json(self) -> dict[str, Any]:
        decisions = self.decisions
        inputs = self.inputs if self.job.features else ()
        occasional = {
            "thresholds_from": self.thresholds_from,
            "against_live": self.against_live,
            "periods": self.periods,
            "inputs": [{**each._asdict(), "dtype": each.dtype} for each in inputs],
        }
        content = {
            **self.stamp,
            "kind": self.kind,
            "job": self.job.as_json(),
            "recipe": asdict(self.recipe),
            "settings": self.settings,
            "data": self.data,
            "notes": [*self.notes, *decisions.misses, *decisions.remarks],
            **self.training,
            "cross_validated": self.cross_validated,
            "labels": decisions.labels,
            "thresholds": decisions.thresholds,
            "calibration": asdict(decisions.calibration),
            "exclusive": decisions.exclusive,
            "other_label": decisions.other_label,
            "operating_point": decisions.operating_point.as_json(),
            "floors_missed": decisions.misses,
            "unshown": decisions.unshown,
            "unproven": self.unproven,
            "held_back": [cause._asdict() for cause in self.held_back],
            "metrics": self.metrics,
            **{name: value for name, value in occasional.items() if value},
        }
        return json.loads(json.dumps(content, allow_nan=False, default=np.generic.item))

    @classmethod
    def from_json(cls, card: Mapping[str, Any]) -> Self:
        job, misses = Job.from_json(card["job"]), tuple(card["floors_missed"])
        on_thresholds = [each for each in card["notes"] if each.startswith(ON_VALIDATION)]
        decisions = Decisions(
            card["labels"],
            card["thresholds"],
            Calibration(**card["calibration"]),
            card["exclusive"],
            card["other_label"],
            OperatingPoint(**card["operating_point"]),
            job.base_rates,
            misses,
            tuple(card["unshown"]),
            tuple(each for each in on_thresholds if each not in misses),
        )
        return cls(
            card["kind"],
            job,
            Recipe(**card["recipe"]),
            decisions,
            card["settings"],
            card["data"],
            [each for each in card["notes"] if not each.startswith(ON_VALIDATION)],
            {name: card[name] for name in _TRAINING if name in card},
            card["cross_validated"],
            card["metrics"],
            card.get("thresholds_from"),
            card.get("against_live"),
            card["unproven"],
            tuple(Cause(**each) for each in card["held_back"]),
            {name: card[name] for name in _STAMP},
            card.get("periods", []),
        )


def _version(library: str) -> str | None:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return None


def write_card(folder: Path, card: Card) -> None:
    (folder / CARD).write_text(json.dumps(card.as_json(), indent=2) + "\n", encoding="utf-8")


def _check_entries(path: Path, found: Any, required: dict[str, Any]) -> None:
    for key, kind in required.items():
        is_nested = isinstance(kind, dict)
        if key not in found or not isinstance(found[key], dict if is_nested else kind):
            raise InputError(f"{path} is damaged: its {key!r} is missing, or of the wrong kind.")
        if is_nested:
            _check_entries(path, found[key], kind)


def read_card(folder: Path) -> Card:
    path = folder / CARD
    try:
        card = json.loads(path.read_bytes())
    except FileNotFoundError as error:
        raise InputError(f"{folder} is not a tfwpl model: it has no {CARD}.") from error
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is damaged, or cannot be read: {error}.") from error
    check_format(path, card, FORMAT_VERSION)
    _check_entries(path, card, _REQUIRED)
    try:
        return Card.from_json(upgraded_card(card))
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error} is missing, or of the wrong kind.") from error
