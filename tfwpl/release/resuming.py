"""What `--resume` takes from a checkpoint."""

from collections.abc import Mapping, Sequence
from typing import Any

from tfwpl.store.job import Job, Recipe
from tfwpl.training import format_1
from tfwpl.training.checkpoints import ADDED_SETTINGS
from tfwpl.training.settings import Settings

Header = Mapping[str, Any]


def stored_request(
    waiting: Sequence[Header], preset: str | None, options: Mapping[str, Any]
) -> tuple[Job, Recipe] | None:
    """The job and the recipe of the waiting run that is most like these flags, if any has them."""

    def differences(request: Header) -> tuple[int, int]:
        recipe = request["recipe"]
        own, given = {**recipe["named"], "preset": recipe["preset"]}, {**options, "preset": preset}
        unlike = {n for n in own if own[n] != given.get(n)}
        return sum(given.get(n) is not None for n in unlike), len(unlike) - len(own.keys() & given)

    requests = [header["request"] for header in waiting if header.get("request")]
    if not (request := min(requests, key=differences, default=None)):
        return None
    return Job.from_json(request["job"]), Recipe(**request["recipe"])


def earlier_defaults(headers: Sequence[Header], settings: Settings) -> dict[str, Any]:
    """A run keeps its time limit, and what it had in effect for settings that came later."""
    defaults = {}
    for header in headers:
        identity = header["identity"]
        later = ADDED_SETTINGS.keys() & settings.as_json().keys() - identity.keys()
        defaults.update({name: ADDED_SETTINGS[name] for name in later})
        defaults.update({name: identity[name] for name in identity.keys() & {"time_limit"}})
        defaults.update(format_1.DEFAULTS if header["began_in"] == 1 else {})
    return defaults
