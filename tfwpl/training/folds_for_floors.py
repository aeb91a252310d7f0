"""Deciding to cross-validate, when the validation rows are too few to show a floor."""

from tfwpl.data.splits import Splits
from tfwpl.decisions.deciding import Decisions, HeldOut, decide
from tfwpl.decisions.floors import fewest_positives
from tfwpl.decisions.operating_point import OperatingPoint
from tfwpl.training.settings import Settings

# A floor costs much recall, with fewer than this many times the positives a perfect model needs.
_AMPLE = 3
CROSS_VALIDATING = "The validation texts are too few to show the floor, so it is cross-validated."


def _may_cross_validate(splits: Splits, settings: Settings, point: OperatingPoint) -> bool:
    return bool(point.confidence) and settings.folds == "auto" and not splits.folds


def too_few_from_the_start(splits: Splits, settings: Settings, point: OperatingPoint) -> bool:
    if not (_may_cross_validate(splits, settings, point) and point.confidence):
        return False
    floors = map(point.floors_of, splits.labels)
    return any(
        of_label.asked
        and positives < _AMPLE * fewest_positives(of_label, point.confidence) < float("inf")
        for of_label, positives in zip(floors, splits.validation.positives, strict=True)
    )


def too_few_after_all(
    splits: Splits, settings: Settings, validation: HeldOut, decisions: Decisions
) -> bool:
    """Whether every missed floor is met as measured, so that more rows might show it."""
    point, rates = decisions.operating_point, decisions.base_rates
    if not (decisions.misses and _may_cross_validate(splits, settings, point)):
        return False
    return not decide(validation, point._replace(confidence=0), rates).misses
