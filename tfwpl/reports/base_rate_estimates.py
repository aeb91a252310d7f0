"""Each label's share of some unlabelled rows, and the command that makes it the base rate."""

import shlex
from pathlib import Path
from typing import Any

import numpy as np

from tfwpl.decisions.deciding import Decisions, HeldOut
from tfwpl.decisions.prevalence import estimate_prevalence
from tfwpl.store.versions import base_of, live_version


def estimated_base_rates(held_out: HeldOut, scores: np.ndarray) -> dict[str, dict[str, Any]]:
    """For each label that the held-out rows have both classes of."""
    found = {}
    for n in np.flatnonzero(held_out.usable):
        before = held_out.targets[:, n], held_out.scores[:, n]
        own = estimate_prevalence(
            *before, scores[:, n], held_out.of_probabilities[n], held_out.groups
        )
        found[held_out.labels[n]] = {"estimate": own.estimate, "interval": list(own.interval)}
    return found


def command_to_apply(
    version: Path, decisions: Decisions, estimates: dict[str, dict[str, Any]]
) -> str | None:
    rates = {label: own["estimate"] for label, own in estimates.items()}
    if decisions.exclusive and rates:  # The commonest class gets what the others leave.
        total = max(sum(rates.values()), 1)
        del rates[max(rates, key=rates.__getitem__)]
        rates = {label: rate / total for label, rate in rates.items()}
    if not rates:
        return None
    model = base_of(version) if version == live_version(base_of(version)) else version
    values = [f"{label}={min(rate, 0.999):.3g}" for label, rate in rates.items()]
    flags = [part for value in values for part in ("--base-rate", value)]
    return shlex.join(["tfwpl", "threshold", str(model), *flags])
