"""Notes and progress bars. Both go to standard error, which leaves standard output for results."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

_verbose = ContextVar("verbose", default=True)


@contextmanager
def verbosity(verbose: bool) -> Iterator[None]:
    token = _verbose.set(verbose and _verbose.get())
    try:
        yield
    finally:
        _verbose.reset(token)


def note(message: str) -> None:
    if _verbose.get():
        # A file's name may hold characters that a terminal would obey.
        tqdm.write("".join(c if c.isprintable() else " " for c in message), file=sys.stderr)


def progress(**options: Any) -> tqdm:
    """A bar that is drawn only on a terminal, so that logs stay readable."""
    return tqdm(file=sys.stderr, leave=False, disable=None if _verbose.get() else True, **options)
