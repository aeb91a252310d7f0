"""tfwpl's two exceptions, and the checks that raise the one that means "fix your input"."""

import difflib
import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any


class InputError(ValueError):
    """A file, option or value that tfwpl cannot use. The message names the cause."""


class HeldBack(RuntimeError):
    """The gate kept a model from going live. The message gives the causes.

    `classifier` is the model, if it was kept aside, and otherwise None.
    """

    def __init__(self, message: str, classifier: Any = None) -> None:
        super().__init__(message)
        self.classifier = classifier


def listing(names: Collection[object], limit: int = 20) -> str:
    """Quote names for a message, shortening a long list."""
    shown = ", ".join(repr(name)[:60] for name in list(names)[:limit])
    return shown + (f" and {len(names) - limit:,} more" if len(names) > limit else "")


def unknown(kind: str, name: str, known: Collection[str]) -> InputError:
    """The error for a name that is not among `known`, suggesting the nearest."""
    nearest = difflib.get_close_matches(name, list(known), n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"There is no {kind} {name!r}.{hint} Choose from: {listing(known)}.")


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in list(choices):
        raise InputError(f"`{name}` must be one of {listing(choices)}. Received: {name}={value!r}")


def check_flag(name: str, value: object) -> None:
    if value not in (True, False):
        raise InputError(f"`{name}` must be True or False. Received: {name}={value!r}")


def check_integer(name: str, value: object, minimum: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(
            f"`{name}` must be a whole number, at least {minimum}. Received: {name}={value!r}"
        )


def checked_ignore_class(value: Any) -> int | None:
    """As a plain integer, which JSON can hold. Labels are compared with it in float32."""
    if value is None:
        return None
    check_integer("ignore_class", value, -(2**24))
    return int(value)


def check_number(
    name: str,
    value: object,
    *,
    above: float | None = None,
    at_least: float | None = None,
    below: float | None = None,
    at_most: float | None = None,
) -> None:
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if (
        math.isfinite(number)
        and (above is None or number > above)
        and (at_least is None or number >= at_least)
        and (below is None or number < below)
        and (at_most is None or number <= at_most)
    ):
        return
    bounds = {"above": above, "at least": at_least, "below": below, "at most": at_most}
    limits = " and ".join(f"{word} {edge:g}" for word, edge in bounds.items() if edge is not None)
    raise InputError(f"`{name}` must be a finite number, {limits}. Received: {name}={value!r}")
