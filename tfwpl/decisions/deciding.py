"""Deciding: from held-out scores to thresholds and calibration."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from tfwpl.decisions.calibration import Calibration, calibrate_columns
from tfwpl.decisions.candidate_thresholds import Cuts, negative_weight
from tfwpl.decisions.figures import has_both_classes
from tfwpl.decisions.operating_point import OperatingPoint
from tfwpl.decisions.pooled_thresholds import pooled_thresholds
from tfwpl.decisions.thresholds import Choice, choose_cut, describe_floors, describe_miss

ON_VALIDATION = "On validation data for "  # How each note on a threshold begins.
_CROSS_FITS = 10
_Floored = dict[str, tuple[Cuts, Choice]]


@dataclass(frozen=True)
class HeldOut:
    """A model's scores, `(rows, labels)`, on rows that it did not learn from."""

    labels: list[str]
    targets: np.ndarray
    scores: np.ndarray
    of_probabilities: tuple[bool, ...]  # For each label; otherwise its scores are logits.
    shared_scale: bool  # A score means about the same for every label.
    exclusive: bool = False
    other_label: str | None = None  # Of two classes, the one that is not the output.
    groups: np.ndarray | None = None  # A number a row. Rows that share one are not independent.

    def take(self, rows: np.ndarray) -> Self:
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, targets=self.targets[rows], scores=self.scores[rows], groups=groups)


@dataclass(frozen=True)
class Decisions:
    labels: list[str]
    thresholds: list[float]
    calibration: Calibration
    exclusive: bool
    other_label: str | None
    operating_point: OperatingPoint
    # By label, the share of positives in service, where that is not the held-out rows' own.
    base_rates: Mapping[str, float] = field(default_factory=dict)
    misses: tuple[str, ...] = ()  # One message for each label that misses a floor.
    unshown: tuple[str, ...] = ()  # The labels that keep a floor on too few rows to show it.
    remarks: tuple[str, ...] = ()  # Other notes, such as each floor's interval.


def _choose(held_out: HeldOut, before: Decisions) -> tuple[np.ndarray, _Floored]:
    """The thresholds and, for each label with a floor, its cuts and the choice among them."""
    point, usable = before.operating_point, np.flatnonzero(has_both_classes(held_out.targets))
    thresholds, floored = np.array(before.thresholds, float), {}
    labels = [held_out.labels[n] for n in usable]
    rates = [before.base_rates.get(label) for label in labels]
    if held_out.shared_scale and not all(point.floors_of(label).asked for label in labels):
        both = held_out.targets[:, usable], held_out.scores[:, usable]
        thresholds[usable] = pooled_thresholds(*both, point.beta, rates)
    for n, label, rate in zip(usable, labels, rates, strict=True):
        floors = point.floors_of(label)
        if floors.asked or not held_out.shared_scale:
            cuts = Cuts.of(held_out.targets[:, n], held_out.scores[:, n], held_out.groups, rate)
            choice = choose_cut(cuts, point.beta, floors, point.confidence)
            thresholds[n] = cuts.threshold(choice.cut)
            if floors.asked:
                floored[label] = cuts, choice
    return thresholds, floored


def _findings(
    held_out: HeldOut, point: OperatingPoint, floored: _Floored
) -> Iterator[tuple[str, str, str]]:
    """Yield a kind ("miss", "unshown" or "remark"), a label and a message."""
    some_show_it = any(choice.shown for _, choice in floored.values())
    for label, is_usable in zip(held_out.labels, has_both_classes(held_out.targets), strict=True):
        floors, may_be_unshown = point.floors_of(label), label not in point.named_labels
        may_be_unshown &= some_show_it
        if not is_usable:
            kind = "remark" if not floors.asked else "unshown" if may_be_unshown else "miss"
            yield kind, label, "It needs both positives and negatives, so its threshold stays."
        if label not in floored:
            continue
        cuts, choice = floored[label]
        about = cuts, choice.cut, floors, point.confidence
        if choice.too_rare and may_be_unshown:
            message = f"Unshown: {cuts.positives:,.0f} positives cannot show {floors}."
            yield "unshown", label, message
        elif not choice.shown:
            yield "miss", label, describe_miss(*about)
            continue
        yield "remark", label, describe_floors(*about)


def with_thresholds(before: Decisions, held_out: HeldOut) -> Decisions:
    """Choose thresholds for the operating point. A label with only one class here keeps its own."""
    before.operating_point.check_labels(before.labels)
    thresholds, floored = _choose(held_out, before)
    findings = [
        (kind, label, f"{ON_VALIDATION}{label!r}: {message}")
        for kind, label, message in _findings(held_out, before.operating_point, floored)
    ]
    return replace(
        before,
        thresholds=thresholds.tolist(),
        misses=tuple(message for kind, _, message in findings if kind == "miss"),
        unshown=tuple(label for kind, label, _ in findings if kind == "unshown"),
        remarks=tuple(message for kind, _, message in findings if kind != "miss"),
    )


def with_calibration(before: Decisions, held_out: HeldOut) -> Decisions:
    """Fit the calibration at the base rates. A label with only one class here keeps its own."""
    fitted = calibrate_columns(held_out.targets, held_out.scores, held_out.of_probabilities)
    slope, intercept = list(before.calibration.slope), list(before.calibration.intercept)
    for n in np.flatnonzero(has_both_classes(held_out.targets)):
        weight = negative_weight(held_out.targets[:, n], before.base_rates.get(before.labels[n]))
        slope[n], intercept[n] = fitted.slope[n], fitted.intercept[n] - float(np.log(weight))
    calibration = replace(fitted, slope=tuple(slope), intercept=tuple(intercept))
    return replace(before, calibration=calibration)


def decide(
    validation: HeldOut, point: OperatingPoint, base_rates: Mapping[str, float] | None = None
) -> Decisions:
    labels, classes = validation.labels, (validation.exclusive, validation.other_label)
    rates = {label: rate for label, rate in (base_rates or {}).items() if label in labels}
    plain = Calibration((1.0,) * len(labels), (0.0,) * len(labels))
    unset = Decisions(labels, [0.0] * len(labels), plain, *classes, point, rates)
    return with_thresholds(with_calibration(unset, validation), validation)


def cross_fitted_flags(held_out: HeldOut, decisions: Decisions) -> np.ndarray:
    """Each row's decisions, by thresholds that were chosen in the same way without its group."""
    groups = np.arange(len(held_out.scores)) if held_out.groups is None else held_out.groups
    # Groups with a positive are dealt first, so that each part gets its share of them.
    has_positive = np.bincount(groups, held_out.targets.any(axis=1)) > 0
    shuffled = np.random.default_rng(0).permutation(len(has_positive))
    order = shuffled[np.argsort(~has_positive[shuffled], kind="stable")]
    parts = (np.argsort(order) % _CROSS_FITS)[groups]
    # With no row of a label left to choose by, none is flagged.
    unset = replace(decisions, thresholds=[np.inf] * len(decisions.labels))
    flags = np.zeros(held_out.targets.shape, bool)
    for part in np.unique(parts):
        thresholds = _choose(held_out.take(parts != part), unset)[0]
        flags[parts == part] = held_out.scores[parts == part] >= thresholds
    return flags
