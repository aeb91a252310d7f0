"""What `--resume` takes from a checkpoint."""

from collections.abc import Mapping, Sequence
from typing import Any

from tfwpl.release.inheritance import as_stored
from tfwpl.store.job import Job, Recipe
from tfwpl.training import format_1
from tfwpl.training.checkpoints import ADDED_SETTINGS
from tfwpl.training.settings import Settings

Header = Mapping[str, Any]


def stored_request(
    waiting: Sequence[Header], preset: str | None, options: Mapping[str, Any]
) -> tuple[Job, Recipe] | None:
    """The job and the recipe of the waiting run that is most like these flags, if it has them."""
    given = {name: value for name, value in as_stored(options).items() if value is not None}

    def differences(header: Header) -> tuple[int, int]:
        """The flags that contradict it, and then what it named and they do not."""
        recipe = (header.get("request") or {}).get("recipe", {"preset": preset, "named": {}})
        own = {**header["identity"], **recipe["named"]}
        unlike = sum(own[name] != given[name] for name in own.keys() & given.keys())
        unlike += preset is not None and preset != (recipe["preset"] or "default")
        unsaid = len(recipe["named"].keys() - given.keys()) + (preset != recipe["preset"])
        return unlike, unsaid

    if not (waiting and (request := min(waiting, key=differences).get("request"))):
        return None
    return Job.from_json(request["job"]), Recipe(**request["recipe"])


def earlier_defaults(header: Header, settings: Settings) -> dict[str, Any]:
    """A run keeps its two limits, and what it had in effect for settings that came later."""
    identity = header["identity"]
    later = ADDED_SETTINGS.keys() & settings.as_json().keys() - identity.keys()
    return {
        **{name: ADDED_SETTINGS[name] for name in later},
        **{name: identity[name] for name in identity.keys() & {"time_limit", "max_tokens"}},
        **(format_1.DEFAULTS if header["began_in"] == 1 else {}),
    }
