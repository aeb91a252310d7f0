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
_OF_THE_MACHINE = ("precision", "strategy")


def nearest_first(
    waiting: Iterable[Header], preset: str | None, options: Mapping[str, Any]
) -> list[Header]:
    """The waiting runs, beginning with the one that is most like these flags."""
    given = {name: value for name, value in as_stored(options).items() if value is not None}

    def differences(header: Header) -> tuple[int, int]:
        """The flags that contradict it, and then what it named and they do not."""
        recipe = header["request"]["recipe"]
        own = {**header["identity"], **recipe["named"]}
        unlike = sum(own[name] != given[name] for name in own.keys() & given.keys())
        unlike += not _has_preset(header, preset)
        unsaid = len(recipe["named"].keys() - given.keys()) + (preset != recipe["preset"])
        return unlike, unsaid

    return sorted(waiting, key=differences)


def _has_preset(header: Header, preset: str | None) -> bool:
    """A run that stored no job did not store its preset either."""
    request = header["request"]
    return not request["job"] or preset in (None, request["recipe"]["preset"] or "default")


def resumed_settings(plan: RunPlan, header: Header) -> Settings | None:
    """The run's own settings, whatever the defaults are now. None if the flags rule it out."""
    identity = header["identity"]
    stored = {
        n: v for n, v in identity.items() if n in setting_names() and n not in _OF_THE_MACHINE
    }
    if not _has_preset(header, plan.recipe.preset):
        return None
    try:
        with verbosity(False):  # Any warning has been given.
            return replace(plan.settings(**stored), folding=identity.get("folding", FOLDING))
    except InputError:
        return None
