"""Finding the Keras object that called us, where Keras passes no reference to it."""

import inspect
from collections.abc import Callable
from typing import Any


def caller_locals(method: Callable[..., Any]) -> dict[str, Any] | None:
    """The local variables of the nearest call of `method` that is running, if any is."""
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_code is method.__code__:
            return dict(frame.f_locals)
        frame = frame.f_back
    return None
