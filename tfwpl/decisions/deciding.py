"""Deciding: from held-out scores to thresholds and calibration."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from tfwpl.decisions.calibration import Calibration, calibrate_columns
from tfwpl.decisions.candidate_thresholds import Cuts
from tfwpl.decisions.operating_point import OperatingPoint
from tfwpl.decisions.pooled_thresholds import pooled_thresholds
from tfwpl.decisions.service_weights import effective_counts, service_weights
from tfwpl.decisions.thresholds import Choice, choose_cut, describe_limits, describe_miss

ON_VALIDATION = "On validation data for "  # How each note on a threshold begins.
_CROSS_FITS = 10
_Limited = dict[str, tuple[Cuts, Choice]]


@dataclass(frozen=True)
class HeldOut:
    """A model's scores, `(rows, labels)`, on rows that it did not learn from.

    A score is NaN where the row's label is not known, as only a user's own Keras model has it.
    """

    labels: list[str]
    targets: np.ndarray
    scores: np.ndarray
    of_probabilities: tuple[bool, ...]  # For each label; otherwise its scores are logits.
    shared_scale: bool  # A score means about the same for every label.
    exclusive: bool = False
    other_label: str | None = None  # Of two classes, the one that is not the output.
    groups: np.ndarray | None = None  # A number a row. Rows that share one are not independent.
    is_sample: bool = True  # False if tfwpl chose some of the rows, for want of random ones.

    def take(self, rows: np.ndarray) -> Self:
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, targets=self.targets[rows], scores=self.scores[rows], groups=groups)

    def __add__(self, other: Self) -> Self:
        first, second = (
            np.arange(len(p.scores)) if p.groups is None else p.groups for p in (self, other)
        )
        targets, scores = (
            np.vstack([self.targets, other.targets]),
            np.vstack([self.scores, other.scores]),
        )
        return replace(
            self, targets=targets, scores=scores, groups=np.append(first, first.max() + 1 + second)
        )

    def weights(self, base_rates: Mapping[str, float]) -> np.ndarray:
        return service_weights(self.labels, self.targets, self.scores, base_rates)

    @property
    def usable(self) -> np.ndarray:
        """For each label, whether it has both positives and known negatives."""
        return self.targets.any(axis=0) & (~self.targets & ~np.isnan(self.scores)).any(axis=0)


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
    misses: tuple[str, ...] = ()  # One message for each label that misses a floor or a budget.
    unshown: tuple[str, ...] = ()  # The labels that keep a floor on too few rows to show it.
    remarks: tuple[str, ...] = ()  # Other notes, such as each floor's interval.


def _choose(held_out: HeldOut, before: Decisions) -> tuple[np.ndarray, _Limited]:
    """The thresholds and, for each label with a floor or a budget, its cuts and its choice."""
    point, usable = before.operating_point, np.flatnonzero(held_out.usable)
    thresholds, limited = np.array(before.thresholds, float), {}
    targets, scores, weights = (
        held_out.targets,
        held_out.scores,
        held_out.weights(before.base_rates),
    )
    rules = [point.rule_of(held_out.labels[n]) for n in usable]
    if held_out.shared_scale and any(rule.is_f_beta for rule in rules):
        both = targets[:, usable], scores[:, usable]
        thresholds[usable] = pooled_thresholds(*both, point.beta, weights[:, usable])
    for n, rule in zip(usable, rules, strict=True):
        if not (rule.is_f_beta and held_out.shared_scale):
            cuts = Cuts.of(targets[:, n], scores[:, n], held_out.groups, weights[:, n])
            thresholds[n] = cuts.threshold((choice := choose_cut(cuts, rule)).cut)
            if rule.has_limits:
                limited[held_out.labels[n]] = cuts, choice
    return thresholds, limited


def _findings(
    held_out: HeldOut, point: OperatingPoint, limited: _Limited
) -> Iterator[tuple[str, str, str]]:
    """Yield a kind ("miss", "unshown" or "remark"), a label and a message."""
    some_show_it = any(choice.shown for _, choice in limited.values())
    for label, is_usable in zip(held_out.labels, held_out.usable, strict=True):
        rule, may_be_unshown = point.rule_of(label), label not in point.named_labels
        may_be_unshown &= some_show_it
        if not is_usable:
            kind = "remark" if not rule.has_limits else "unshown" if may_be_unshown else "miss"
            new = "is the other labels' usual one" if held_out.shared_scale else "is out of reach"
            fate = f"its threshold stays or, in a new model, {new}"
            yield kind, label, f"It needs both positives and negatives, so {fate}."
        if label not in limited:
            continue
        cuts, choice = limited[label]
        if not held_out.is_sample:
            yield "miss", label, "Rows that tfwpl chose can show no floor and no budget."
            continue
        if choice.too_rare and may_be_unshown:
            message = f"Unshown: {cuts.positives:,.0f} positives cannot show {rule.floors}."
            yield "unshown", label, message
        elif not choice.shown:
            yield "miss", label, describe_miss(cuts, choice.cut, rule)
            continue
        yield "remark", label, describe_limits(cuts, choice.cut, rule)


def with_thresholds(before: Decisions, held_out: HeldOut) -> Decisions:
    """Choose thresholds for the operating point. A label with only one class here keeps its own."""
    before.operating_point.check_labels(before.labels)
    thresholds, limited = _choose(held_out, before)
    findings = [
        (kind, label, f"{ON_VALIDATION}{label!r}: {message}")
        for kind, label, message in _findings(held_out, before.operating_point, limited)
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
    slope, intercept = list(before.calibration.slope), list(before.calibration.intercept)
    weights, kinds = held_out.weights(before.base_rates), held_out.of_probabilities
    for n in np.flatnonzero(held_out.usable):
        counts, unit = effective_counts(held_out.targets[:, n], weights[:, n])
        both = held_out.targets[:, [n]], held_out.scores[:, [n]]
        line = calibrate_columns(*both, (kinds[n],), counts[:, None])
        slope[n], intercept[n] = line.slope[0], line.intercept[0] - float(np.log(unit))
    of_probabilities = kinds if len(set(kinds)) > 1 else kinds[0]
    calibration = Calibration(tuple(slope), tuple(intercept), of_probabilities)
    return replace(before, calibration=calibration)


def _filled_in(decisions: Decisions, usable: np.ndarray) -> Decisions:
    """A label with no held-out positive takes the others' usual threshold and calibration."""
    if usable.all() or not usable.any():
        return decisions

    def filled(values: Sequence[float]) -> list[float]:
        return np.where(usable, values, np.median(np.compress(usable, values))).tolist()

    line = decisions.calibration
    line = replace(line, slope=tuple(filled(line.slope)), intercept=tuple(filled(line.intercept)))
    return replace(decisions, thresholds=filled(decisions.thresholds), calibration=line)


def _never_given(decisions: Decisions, usable: np.ndarray) -> Decisions:
    """Where the labels share no scale, nothing says when to give one that has no positives."""
    line = decisions.calibration
    slope, intercept, thresholds = (
        tuple(np.where(usable, values, never).tolist())
        for values, never in ((line.slope, 0), (line.intercept, -20), (decisions.thresholds, 1e4))
    )
    line = replace(line, slope=slope, intercept=intercept)
    return replace(decisions, thresholds=list(thresholds), calibration=line)


def decide(
    validation: HeldOut, point: OperatingPoint, base_rates: Mapping[str, float] | None = None
) -> Decisions:
    labels, classes = validation.labels, (validation.exclusive, validation.other_label)
    rates = {label: rate for label, rate in (base_rates or {}).items() if label in labels}
    plain = Calibration((1.0,) * len(labels), (0.0,) * len(labels))
    unset = Decisions(labels, [0.0] * len(labels), plain, *classes, point, rates)
    decisions = with_thresholds(with_calibration(unset, validation), validation)
    return (_filled_in if validation.shared_scale else _never_given)(decisions, validation.usable)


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
