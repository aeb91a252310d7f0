"""The gate, which collects the reasons against a new model, then publishes it or holds it back."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tfwpl.console import note
from tfwpl.decisions.chance import against_chance
from tfwpl.decisions.deciding import Decisions, HeldOut
from tfwpl.decisions.refuted_floors import refuted_floors
from tfwpl.errors import InputError, listing
from tfwpl.release.live_comparison import LiveScores
from tfwpl.release.outcomes import NO_RANDOM_SAMPLE, changed_inputs, hold_back, job_warnings
from tfwpl.release.publishing import GraphWriter, Release
from tfwpl.serving.classifier import Classifier
from tfwpl.store.card import Card, Cause, read_card
from tfwpl.store.versions import live_version

_TOO_FEW_TO_TELL = 20  # Held-out positives.
_NOT_AHEAD = Cause("not_ahead", "It is not ahead of the live version (--only-if-better).")
_INVERTED = Cause(
    "relabelled",
    "The live version ranks this file's positives below its negatives, as after an inversion. "
    "Check the file's labels.",
)


class _LiveChanged(Exception):
    pass


class Gate:
    """Make it before training, so that it notices if another version goes live meanwhile."""

    def __init__(self, base: Path, strict: bool, only_if_better: bool = False) -> None:
        self.base, self.live = base, live_version(base)
        self._strict, self._only_if_better = strict, only_if_better
        self.causes: list[Cause] = []
        self._findings: dict[str, Any] = {}

    @property
    def live_card(self) -> Card | None:
        """None if no version is live, or if its card is damaged. `compare` reports damage."""
        try:
            return read_card(self.live) if self.live else None
        except InputError:
            return None

    @property
    def has_measured_live(self) -> bool:
        """A version that was never measured on random rows sets no standard."""
        return bool(self.live) and not ((live := self.live_card) and live.parts_with_picks)

    def check_floors(self, decisions: Decisions, test: HeldOut | None, advice: str) -> None:
        """Object to a floor that the validation rows miss, or that the test rows refute."""
        for message in decisions.remarks:
            note(message)
        if messages := list(decisions.misses):
            messages[-1] += f" {advice}"
        elif test and (messages := list(refuted_floors(decisions, test))):
            messages[-1] += (
                " Choose the threshold on rows like those, with `tfwpl threshold --data`."
            )
        self.causes += (Cause("floor", message) for message in messages)

    def check_chance(self, parts: Sequence[HeldOut]) -> None:
        """Test the first of one or two `parts` against chance, or both if it has few positives."""
        found = against_chance(parts[0].targets, parts[0].scores, parts[0].groups)
        if not found.is_better and found.positives < 2 * _TOO_FEW_TO_TELL and len(parts) > 1:
            both = parts[0] + parts[1]
            found = against_chance(both.targets, both.scores, both.groups)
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
            f"{found.positives:,} held-out positives. Check that the labels belong to their rows, "
            "or label more."
        )
        self.causes.append(Cause("chance", message))

    def check_sample(self, card: Card) -> None:
        """Thresholds from rows that tfwpl chose may not replace those from a random sample."""
        if not card.parts_with_picks:
            return
        if self.has_measured_live:
            self.causes.append(Cause("no_random_sample", NO_RANDOM_SAMPLE))
        else:
            note(f"Unmeasured: {NO_RANDOM_SAMPLE}")

    def check_labels(self, labels: Sequence[str]) -> None:
        if (live := self.live_card) and (lost := [n for n in live.job.labels if n not in labels]):
            fewest = live.settings.get("min_examples", 4)
            message = (
                f"It has lost the live version's label(s) {listing(lost)}, which callers may read. "
                f"Each needs at least {fewest} texts{', some of them early' * bool(live.job.time)}."
            )
            self.causes.append(Cause("lost_label", message))

    def check_inputs(self, card: Card) -> None:
        if (live := self.live_card) and (message := changed_inputs(live, card)):
            self.causes.append(Cause("other_inputs", message))

    def compare(
        self, live_scores: Callable[[Path], LiveScores], new: HeldOut, has_base_rates: bool
    ) -> None:
        """The rows are not reweighted for this, since that would hide a worse model in noise."""
        if not (self.live and self.has_measured_live and (new.is_sample or self._only_if_better)):
            return
        try:
            found = self._findings["against_live"] = (live := live_scores(self.live)).compare(new)
            if has_base_rates:
                found["summary"] += " Both are at these rows' own share of positives."
            is_worse = found["verdict"] == "worse" and live.leads_by_earlier_labels(new)
            is_remembered = is_worse and live.may_lead_by_memory(found)
            is_inverted = live.is_contradicted_by(new)
        except InputError as error:
            message = f"It cannot be compared with the live version {self.live.name}. {error}"
            self.causes.append(Cause("not_comparable", message))
        else:
            note(found["summary"])
            if is_worse and not is_remembered:
                self.causes.append(Cause("worse", found["summary"]))
            elif is_inverted:
                self.causes.append(_INVERTED)
            elif is_remembered:
                note(
                    "But the live version may have learnt these rows with other values. By its own "
                    "held-out AP, the new model is not worse."
                )
            elif found["verdict"] == "worse":
                note("That comes of the changed labels: by the earlier ones it is not worse.")
        if self._only_if_better and not self._findings.get("against_live", {}).get("ahead"):
            self.causes.append(_NOT_AHEAD)

    def _check_live(self) -> None:
        if (self._strict or self._only_if_better) and live_version(self.base) != self.live:
            raise _LiveChanged

    def release(self, release: Release, graph: GraphWriter) -> Classifier:
        """Put the model live, or keep it aside and raise `HeldBack`."""
        release = release.with_card(**self._findings)
        is_blocked = bool(self.causes) if self._strict else _NOT_AHEAD in self.causes
        if not is_blocked:
            try:
                return self._put_live(release, graph)
            except _LiveChanged:
                message = "Another version went live while this command ran. Run it again."
                self.causes.append(Cause("live_changed", message))
        raise hold_back(release, graph, self.base, self.causes)

    def _put_live(self, release: Release, graph: GraphWriter) -> Classifier:
        card = release.card
        for message in (*(c.message for c in self.causes), *job_warnings(self.live, card.job)):
            note(f"Warning: {message}")
        # The card has the floors' messages already.
        overruled = [f"Warning: {cause.message}" for cause in self.causes if cause.kind != "floor"]
        release = release.with_card(notes=[*card.notes, *overruled], held_back=())
        return Classifier(release.publish(graph, self.base, self._check_live))
