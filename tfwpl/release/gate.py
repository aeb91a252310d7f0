"""The gate: it gathers the causes against a model, and puts that live or holds it back."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfwpl.console import note
from tfwpl.decisions.chance import against_chance
from tfwpl.decisions.clusters import design_effect
from tfwpl.decisions.cuts import negative_weight
from tfwpl.decisions.deciding import Decisions, HeldOut
from tfwpl.decisions.figures import has_both_classes
from tfwpl.decisions.proportions import share_interval, with_odds_times
from tfwpl.errors import HeldBack, InputError, listing
from tfwpl.release.rival import Rival
from tfwpl.serving.classifier import Classifier
from tfwpl.serving.publishing import GraphWriter, Release
from tfwpl.store.card import Card, Cause, read_card
from tfwpl.store.versions import HELD_BACK, check_same_labels, live_version

_TOO_FEW_TO_TELL = 20  # Held-out positives.
_CONTRADICTED = 0.99  # The interval on test rows that must lie wholly under a floor.
_NOT_AHEAD = Cause("not_ahead", "It is not ahead of the live version (--only-if-better).")


class _LiveChanged(Exception):
    pass


class Gate:
    """Made before the work begins, so that it knows what was live then."""

    def __init__(self, base: Path, strict: bool, only_if_better: bool = False) -> None:
        self.base, self.live = base, live_version(base)
        self._strict, self._only_if_better = strict, only_if_better
        self.causes: list[Cause] = []
        self._findings: dict[str, Any] = {}

    @property
    def live_card(self) -> Card | None:
        """None too if it is damaged, which comparing will report."""
        try:
            return read_card(self.live) if self.live else None
        except InputError:
            return None

    def check_floors(self, decisions: Decisions, advice: str = "") -> None:
        for message in decisions.remarks:
            note(message)
        self.causes += [Cause("floor", message) for message in decisions.misses[:-1]]
        self.causes += [
            Cause("floor", f"{last} {advice}".strip()) for last in decisions.misses[-1:]
        ]

    def check_floors_on_test(self, decisions: Decisions, test: HeldOut) -> None:
        """Test rows choose nothing, but they may refute a floor."""
        for n in np.flatnonzero(has_both_classes(test.targets)):
            label, truth, scores = test.labels[n], test.targets[:, n], test.scores[:, n]
            flagged = scores >= decisions.thresholds[n]
            for figure, floor in decisions.operating_point.floors_of(label).asked.items():
                counts = np.array(
                    [(truth & flagged).sum(), (flagged, truth)[figure == "recall"].sum()]
                )
                effect = design_effect(truth, scores, test.groups)
                highest = share_interval(counts[0] / effect, counts[1] / effect, _CONTRADICTED)[1]
                if figure == "precision":
                    weight = negative_weight(truth, decisions.base_rates.get(label))
                    highest = with_odds_times(highest, 1 / weight)
                if highest < floor and not decisions.misses:
                    message = (
                        f"On the test rows, {label!r} has {figure} {counts[0]:,} of {counts[1]:,}, "
                        f"clearly under the floor of {floor:g}. Choose the threshold on rows like "
                        "those, with `tfwpl threshold --data`."
                    )
                    self.causes.append(Cause("floor", message))

    def check_chance(self, parts: Sequence[HeldOut]) -> None:
        """`parts` are the test rows, then any validation rows, which join in if those are few."""
        found = against_chance(parts[0].targets, parts[0].scores, parts[0].groups)
        if not found.is_better and found.positives < 2 * _TOO_FEW_TO_TELL and len(parts) > 1:
            found = against_chance(*_joined(parts))
        if found.is_better:
            self._findings["unproven"] = False
            return
        live = self.live_card
        if found.positives <= _TOO_FEW_TO_TELL and (not self.live or (live and live.unproven)):
            self._findings["unproven"] = True
            note(
                f"Unproven: {found.positives} held-out positives are too few to tell this model "
                "from chance. Label more before you rely on it."
            )
            return
        message = (
            f"It is not shown to be better than chance: its ROC AUC is {found.auc:.2f}, on "
            f"{found.positives:,} held-out positives. Check that the labels belong to their texts, "
            "or label more."
        )
        self.causes.append(Cause("chance", message))

    def check_labels(self, labels: Sequence[str]) -> None:
        if (live := self.live_card) and (lost := [n for n in live.job.labels if n not in labels]):
            message = (
                f"It has lost the live version's label(s) {listing(lost)}, which callers may read. "
                "Check that the file has enough rows of each."
            )
            self.causes.append(Cause("lost_label", message))

    def compare(self, rival: Callable[[Path], Rival], new: HeldOut) -> None:
        if not self.live:
            return
        try:
            found = self._findings["against_live"] = (live := rival(self.live)).compare(new)
            is_worse = found["verdict"] == "worse" and live.leads_by_earlier_labels(new)
        except InputError as error:
            message = f"It cannot be compared with the live version {self.live.name}. {error}"
            self.causes.append(Cause("not_comparable", message))
        else:
            note(found["summary"])
            if is_worse:
                self.causes.append(Cause("worse", found["summary"]))
            elif found["verdict"] == "worse":
                note("That comes of the changed labels: by the earlier ones it is not worse.")
        if self._only_if_better and not self._findings.get("against_live", {}).get("ahead"):
            self.causes.append(_NOT_AHEAD)

    def add(self, causes: Iterable[Cause]) -> None:
        self.causes += causes

    def _check_live(self) -> None:
        if live_version(self.base) != self.live:
            raise _LiveChanged

    def release(self, release: Release, graph: GraphWriter) -> Classifier:
        """Put the model live, or keep it aside and raise `HeldBack`."""
        release, guarded = release.noting(**self._findings), self._strict or self._only_if_better
        if not (self.causes if self._strict else _NOT_AHEAD in self.causes):
            warnings = [f"Warning: {cause.message}" for cause in self.causes]
            for message in warnings:
                note(message)
            others = [m for m, c in zip(warnings, self.causes, strict=True) if c.kind != "floor"]
            passed = release.noting(notes=[*release.card.notes, *others], held_back=())
            try:
                check = self._check_live if guarded else lambda: None
                return Classifier(passed.publish(graph, self.base, check))
            except _LiveChanged:
                message = "Another version went live while this command ran. Run it again."
                self.causes.append(Cause("live_changed", message))
        raise hold_back(release, graph, self.base, self.causes)


def _joined(parts: Sequence[HeldOut]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    groups, taken = [], 0
    for part in parts:
        groups.append(taken + (np.arange(len(part.scores)) if part.groups is None else part.groups))
        taken = groups[-1].max() + 1
    targets, scores = (
        np.vstack([getattr(p, name) for p in parts]) for name in ("targets", "scores")
    )
    return targets, scores, np.concatenate(groups)


def hold_back(release: Release, graph: GraphWriter, base: Path, causes: list[Cause]) -> HeldBack:
    """Keep the model where TF Serving does not look, and give the error that says so."""
    version = release.noting(held_back=tuple(causes)).publish(graph, base / HELD_BACK)
    shown = [cause.message for cause in causes[:5]]
    shown += [f"Its card has {len(causes) - 5:,} more causes."] * (len(causes) > 5)
    return HeldBack(
        f"The model is held back in {version}, and nothing went live. {' '.join(shown)} To put it "
        f"live all the same, run `tfwpl rollback {base} --to {version}`, or give --no-strict"
        + " without --only-if-better" * (_NOT_AHEAD in causes)
        + "."
        + " Until a version is live, each run needs its flags." * (not live_version(base)),
        Classifier(version),
    )


def floor_warnings(decisions: Decisions, strict: bool) -> list[str]:
    """For Python callers, who may see no notes."""
    names = listing(decisions.unshown)
    unshown = f"Too rare to show the floor, which they keep as measured: {names}."
    return [*(() if strict else decisions.misses), *[unshown] * bool(decisions.unshown)]


def past_floors(release: Release, graph: GraphWriter, base: Path, strict: bool) -> Path:
    """Publish a model that was fitted elsewhere. Only its floors and its labels are checked."""
    labels, misses = release.card.job.labels, release.card.decisions.misses
    check_same_labels(base, labels)
    if strict and misses:
        raise hold_back(release, graph, base, [Cause("floor", message) for message in misses])
    return release.publish(graph, base, lambda: check_same_labels(base, labels))
