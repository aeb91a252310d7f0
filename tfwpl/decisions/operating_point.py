"""What the user wants of a threshold."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tfwpl.errors import InputError, check_number, unknown

CONFIDENCE = 0.9
OTHER_LABELS = "*"  # Among floors by label, the one for those that are not named.
Floor = float | Mapping[str, float] | None


class Floors(NamedTuple):
    """One label's least precision and recall."""

    precision: float | None = None
    recall: float | None = None

    @property
    def asked(self) -> dict[str, float]:
        return {name: value for name, value in self._asdict().items() if value is not None}

    def __str__(self) -> str:
        return " and ".join(f"{name} {value:g}" for name, value in self.asked.items())


class OperatingPoint(NamedTuple):
    """A floor is one number for all labels, or a number for each label that it names."""

    beta: float = 1.0
    min_precision: Floor = None
    min_recall: Floor = None
    confidence: float | None = None  # With None or 0, the measured figure alone meets a floor.

    @property
    def has_floors(self) -> bool:
        return self.min_precision is not None or self.min_recall is not None

    @property
    def named_labels(self) -> list[str]:
        floors = (self.min_precision, self.min_recall)
        names = [name for floor in floors if isinstance(floor, Mapping) for name in floor]
        return [name for name in dict.fromkeys(names) if name != OTHER_LABELS]

    def floors_of(self, label: str) -> Floors:
        return Floors(
            *(
                floor.get(label, floor.get(OTHER_LABELS)) if isinstance(floor, Mapping) else floor
                for floor in (self.min_precision, self.min_recall)
            )
        )

    def check_labels(self, labels: Sequence[str]) -> None:
        for name in self.named_labels:
            if name not in labels:
                raise unknown("output for the floor's label", name, labels)

    def checked(self) -> "OperatingPoint":
        """Check the values, and return them as the plain numbers and names that a card stores."""
        check_number("beta", self.beta, above=0)
        if self.confidence is not None and self.confidence != 0:
            check_number("confidence", self.confidence, at_least=0.5, below=1)
            if not self.has_floors:
                raise InputError("--confidence needs a floor: --min-precision or --min-recall.")
        return OperatingPoint(
            float(self.beta),
            _checked_floor("min_precision", self.min_precision),
            _checked_floor("min_recall", self.min_recall),
            None if self.confidence is None else float(self.confidence),
        )

    def with_default_confidence(self) -> "OperatingPoint":
        is_open = self.has_floors and self.confidence is None
        return self._replace(confidence=CONFIDENCE) if is_open else self

    def __str__(self) -> str:
        given = {name: value for name, value in self._asdict().items() if value is not None}
        return ", ".join(f"{name}={value}" for name, value in given.items())


def _checked_floor(name: str, floor: Any) -> Floor:
    if floor is None:
        return None
    if not isinstance(floor, Mapping):
        check_number(name, floor, at_least=0, at_most=1)
        return float(floor)
    if not floor:
        raise InputError(f"`{name}` names no label.")
    for label, value in floor.items():
        check_number(f"{name}[{label!r}]", value, at_least=0, at_most=1)
    return {str(label): float(value) for label, value in floor.items()}


def asked_point(
    beta: float | None, min_precision: Floor, min_recall: Floor, confidence: float | None
) -> OperatingPoint | None:
    """The point that these options make together. None if none of them is given."""
    if all(value is None for value in (beta, min_precision, min_recall, confidence)):
        return None
    point = OperatingPoint(1.0 if beta is None else beta, min_precision, min_recall, confidence)
    return point.checked().with_default_confidence()


def in_place_of(inherited: OperatingPoint, asked: OperatingPoint | None) -> OperatingPoint:
    """The asked point, if any, or else the inherited one. `--confidence` alone is refused."""
    if asked and inherited.has_floors and asked.confidence is not None and not asked.has_floors:
        raise InputError(f"--confidence needs a floor. Give it again: it was {inherited}.")
    return asked or inherited
