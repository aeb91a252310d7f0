"""What the user wants of a threshold."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tfwpl.errors import InputError, check_number, unknown

CONFIDENCE = 0.9
OTHER_LABELS = "*"  # Among numbers by label, the one for those that are not named.
ByLabel = float | Mapping[str, float] | None  # One number for all labels, or one for each named.
_BOUNDS: dict[str, dict[str, float]] = {
    "min_precision": {"at_least": 0, "at_most": 1},
    "min_recall": {"at_least": 0, "at_most": 1},
    "flag_share": {"above": 0, "below": 1},
    "miss_cost": {"above": 0},
}
BY_LABEL = tuple(_BOUNDS)


class Floors(NamedTuple):
    """One label's least precision and recall."""

    precision: float | None = None
    recall: float | None = None

    @property
    def asked(self) -> dict[str, float]:
        return {name: value for name, value in self._asdict().items() if value is not None}

    def __str__(self) -> str:
        return " and ".join(f"{name} {value:g}" for name, value in self.asked.items())


class Rule(NamedTuple):
    """One label's part of an operating point."""

    beta: float = 1.0
    floors: Floors = Floors()
    confidence: float | None = None
    flag_share: float | None = None
    miss_cost: float | None = None

    @property
    def has_limits(self) -> bool:
        """Whether it asks for something that a model can miss."""
        return bool(self.floors.asked or self.flag_share)

    @property
    def is_f_beta(self) -> bool:
        return not (self.has_limits or self.miss_cost)


def of_label(values: ByLabel, label: str) -> float | None:
    return values.get(label, values.get(OTHER_LABELS)) if isinstance(values, Mapping) else values


class OperatingPoint(NamedTuple):
    beta: float = 1.0
    min_precision: ByLabel = None
    min_recall: ByLabel = None
    confidence: float | None = None  # With None or 0, the measured figure alone meets a floor.
    flag_share: ByLabel = None  # The most that a label may flag of the rows in service.
    miss_cost: ByLabel = None  # In false alarms.

    @property
    def has_floors(self) -> bool:
        return self.min_precision is not None or self.min_recall is not None

    @property
    def is_f_beta(self) -> bool:
        return all(getattr(self, name) is None for name in BY_LABEL)

    @property
    def named_labels(self) -> list[str]:
        options = (getattr(self, name) for name in BY_LABEL)
        names = [name for values in options if isinstance(values, Mapping) for name in values]
        return [name for name in dict.fromkeys(names) if name != OTHER_LABELS]

    def rule_of(self, label: str) -> Rule:
        precision, recall, share, cost = (of_label(getattr(self, n), label) for n in BY_LABEL)
        return Rule(self.beta, Floors(precision, recall), self.confidence, share, cost)

    def floors_of(self, label: str) -> Floors:
        return self.rule_of(label).floors

    def check_labels(self, labels: Sequence[str]) -> None:
        for name in self.named_labels:
            if name not in labels:
                owner = "floor" if self.has_floors else "operating point"
                raise unknown(f"output for the {owner}'s label", name, labels)

    def checked(self) -> "OperatingPoint":
        """Check the values, and return them as the plain numbers and names that a card stores."""
        check_number("beta", self.beta, above=0)
        if self.confidence is not None and self.confidence != 0:
            check_number("confidence", self.confidence, at_least=0.5, below=1)
            if not self.has_floors:
                raise InputError("--confidence needs a floor: --min-precision or --min-recall.")
        plain: dict[str, Any] = {
            name: checked_by_label(name, getattr(self, name), **bounds)
            for name, bounds in _BOUNDS.items()
        }
        for name in ("flag_share", "miss_cost"):
            if self.beta != 1 and isinstance(plain[name], float):
                raise InputError(
                    f"--beta and --{name.replace('_', '-')} each say how far down to flag, so they "
                    "do not combine. Give one of them."
                )
        confidence = None if self.confidence is None else float(self.confidence)
        return OperatingPoint(float(self.beta), confidence=confidence, **plain)

    def with_default_confidence(self) -> "OperatingPoint":
        is_open = self.has_floors and self.confidence is None
        return self._replace(confidence=CONFIDENCE) if is_open else self

    def as_json(self) -> dict[str, Any]:
        occasional = "flag_share", "miss_cost"
        return {n: v for n, v in self._asdict().items() if v is not None or n not in occasional}

    def __str__(self) -> str:
        given = {name: value for name, value in self._asdict().items() if value is not None}
        return ", ".join(f"{name}={value}" for name, value in given.items())


def checked_by_label(name: str, values: Any, **bounds: float) -> ByLabel:
    if values is None:
        return None
    if not isinstance(values, Mapping):
        check_number(name, values, **bounds)
        return float(values)
    if not values:
        raise InputError(f"`{name}` names no label.")
    for label, value in values.items():
        check_number(f"{name}[{label!r}]", value, **bounds)
    return {str(label): float(value) for label, value in values.items()}


def asked_point(*values: Any) -> OperatingPoint | None:
    """The point that has these values in its fields, in order. None if none of them is given."""
    fields = zip(OperatingPoint._fields, values, strict=True)
    given = {name: value for name, value in fields if value is not None}
    return OperatingPoint(**given).checked().with_default_confidence() if given else None


def in_place_of(inherited: OperatingPoint, asked: OperatingPoint | None) -> OperatingPoint:
    """The asked point, if any, or else the inherited one. `--confidence` alone is refused."""
    if asked and inherited.has_floors and asked.confidence is not None and not asked.has_floors:
        raise InputError(f"--confidence needs a floor. Give it again: it was {inherited}.")
    return asked or inherited
