"""Holding a model back, and warning of what a published one lacks."""

import contextlib
import warnings
from collections.abc import Iterator
from pathlib import Path

from tfwpl.decisions.deciding import Decisions
from tfwpl.errors import HeldBack, InputError, listing
from tfwpl.release.publishing import GraphWriter, Release
from tfwpl.serving.classifier import Classifier
from tfwpl.store.card import Card, Cause, read_card
from tfwpl.store.job import Job
from tfwpl.store.versions import HELD_BACK, check_same_labels, live_version

_MOST_CAUSES_SHOWN = 5
NO_RANDOM_SAMPLE = (
    "Nearly all its positives are in rows that tfwpl chose, which are unlike those in service. So "
    "its thresholds and probabilities are guesses. Label a random sample too, with about 20 "
    "positives, and add it to the file or give it to `tfwpl threshold --data`."
)


def hold_back(release: Release, graph: GraphWriter, base: Path, causes: list[Cause]) -> HeldBack:
    """Store the model where TF Serving does not look, and return the error to raise."""
    version = release.with_card(held_back=tuple(causes)).publish(graph, base / HELD_BACK)
    parts = [f"The model is held back in {version}, and nothing went live."]
    parts += [cause.message for cause in causes[:_MOST_CAUSES_SHOWN]]
    if len(causes) > _MOST_CAUSES_SHOWN:
        parts.append(f"Its card has {len(causes) - _MOST_CAUSES_SHOWN:,} more causes.")
    parts.append(f"To put it live all the same, run `tfwpl rollback {base} --to {version}`.")
    if all(cause.kind != "not_ahead" for cause in causes):
        parts.append("--no-strict skips these checks.")
    if not live_version(base):
        parts.append("Until a version is live, each run needs its flags.")
    return HeldBack(" ".join(parts), Classifier(version))


def _dropped(before: Job, now: Job) -> Iterator[str]:
    old, new = before.operating_point, now.operating_point
    for label in now.labels:
        lost = old.floors_of(label).asked.keys() - new.floors_of(label).asked.keys()
        yield from (f"{figure} floor" for figure in sorted(lost))
        was, is_now = old.rule_of(label), new.rule_of(label)
        yield from ["review budget"] * (bool(was.flag_share) > bool(is_now.flag_share))
        yield from ["cost of a miss"] * (bool(was.miss_cost) > bool(is_now.miss_cost))
    yield from ["groups"] * (before.has_groups > now.has_groups)
    yield from ["weights"] * (before.has_weights > now.has_weights)
    yield from ["time column"] * (bool(before.time) > bool(now.time))
    yield from ["base rate"] * (bool(before.base_rates) > bool(now.base_rates))


def job_warnings(live: Path | None, job: Job) -> list[str]:
    """Warn of the limits, groups, weights or base rates that the live job has and `job` lacks."""
    with contextlib.suppress(InputError):
        if live and (dropped := list(dict.fromkeys(_dropped(read_card(live).job, job)))):
            return [
                f"This model lacks the {' and '.join(dropped)} of version {live.name}, and so "
                "will the runs that follow it."
            ]
    return []


def changed_inputs(live: Card, card: Card) -> str | None:
    """A message, if requests that the live version takes would fail on this one."""
    if (per_token := card.data.get("per_token", False)) != live.data.get("per_token", False):
        return (
            f"It answers for each {'token' if per_token else 'row'}, unlike the live version, so "
            "callers would misread it. Choose another --out."
        )
    old, new = ({(own.name, own.dtype) for own in each.inputs} for each in (live, card))
    if old == new or "keras" in (live.kind, card.kind):
        return None
    changes = {"takes": new - old, "no longer takes": old - new}
    told = (f"{verb} {listing(sorted(dict(own)))}" for verb, own in changes.items() if own)
    return (
        f"It {' and '.join(told)}, so requests that suit the live version would fail. Change its "
        "callers first, or choose another --out."
    )


def floor_warnings(decisions: Decisions, strict: bool) -> list[str]:
    """Missed and unshown floors as warnings, since a Python caller may have notes switched off."""
    names = listing(decisions.unshown)
    unshown = f"Too rare to show the floor, which they keep as measured: {names}."
    return [*(() if strict else decisions.misses), *[unshown] * bool(decisions.unshown)]


def publish_checking_floors(release: Release, graph: GraphWriter, base: Path, strict: bool) -> Path:
    """Publish a model that was fitted elsewhere, checking only its floors, labels and inputs."""
    labels, misses = release.card.job.labels, release.card.decisions.misses
    check_same_labels(base, labels)
    causes = [Cause("floor", message) for message in misses]
    with contextlib.suppress(InputError):  # A damaged live version is no reason to keep it.
        live = live_version(base)
        if live and (changed := changed_inputs(read_card(live), release.card)):
            causes.append(Cause("other_inputs", changed))
    if strict and causes:
        raise hold_back(release, graph, base, causes)
    for message in job_warnings(live_version(base), release.card.job):
        warnings.warn(message, stacklevel=3)
    return release.publish(graph, base, lambda: check_same_labels(base, labels))
