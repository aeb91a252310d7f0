"""What `--resume` takes from a checkpoint."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from tfwpl.console import verbosity
from tfwpl.errors import InputError
from tfwpl.release.inheritance import RunPlan, as_stored
from tfwpl.text.limits import FOLDING
from tfwpl.training.settings import Settings, setting_names

Header = Mapping[str, Any]
_MACHINE_SETTINGS = ("precision", "strategy")


def nearest_first(
    waiting: Iterable[Header], preset: str | None, options: Mapping[str, Any]
) -> list[Header]:
    """Sort the checkpoints' headers, starting with the run that best matches these flags."""
    given = {name: value for name, value in as_stored(options).items() if value is not None}

    def differences(header: Header) -> tuple[int, int]:
        """How many flags contradict the run, and how many that it named are left out."""
        recipe = header["request"]["recipe"]
        stored = {**header["identity"], **recipe["named"]}
        unlike = sum(stored[name] != given[name] for name in stored.keys() & given.keys())
        unlike += not _has_preset(header, preset)
        unsaid = len(recipe["named"].keys() - given.keys()) + (preset != recipe["preset"])
        return unlike, unsaid

    return sorted(waiting, key=differences)


def _has_preset(header: Header, preset: str | None) -> bool:
    """Whether the run may have had this preset. One that stored no job may have had any."""
    request = header["request"]
    return not request["job"] or preset in (None, request["recipe"]["preset"] or "default")


def resumed_settings(plan: RunPlan, header: Header) -> Settings | None:
    """The checkpoint's settings, in place of today's defaults. None if the flags conflict."""
    identity = header["identity"]
    names = [name for name in setting_names() if name not in _MACHINE_SETTINGS]
    stored = {name: value for name, value in identity.items() if name in names}
    if not _has_preset(header, plan.recipe.preset):
        return None
    try:
        with verbosity(False):  # Any warning has been given.
            return replace(plan.settings(**stored), folding=identity.get("folding", FOLDING))
    except InputError:
        return None
