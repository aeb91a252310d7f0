"""Serving base paths over TF Serving's REST interface, without TF Serving."""

import contextlib
import ipaddress
import os
import socket
from collections.abc import Sequence
from pathlib import Path

from tfwpl.console import note, verbosity
from tfwpl.errors import InputError, check_integer
from tfwpl.files import StrPath
from tfwpl.store.versions import find_version


def _by_name(bases: Sequence[StrPath]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for base in map(Path, bases):
        if find_version(base) == base:
            raise InputError(f"{base} is a version folder. Give the base path, {base.parent}.")
        base = Path(os.path.abspath(base))  # noqa: PTH100  A link may come to point elsewhere.
        if ":" in base.name:
            raise InputError(f"A model's name cannot have a colon, so rename {base}.")
        if named.setdefault(base.name, base) != base:
            raise InputError(f"{named[base.name]} and {base} would both be named {base.name!r}.")
    if not named:
        raise InputError("Give at least one base path.")
    return named


def _bound(host: str, port: int) -> socket.socket:
    """It does not listen yet, so no client connects before the models have loaded."""
    listener = socket.socket(
        socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP
    )
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name != "nt")
        listener.bind((host, port))
    except (OSError, OverflowError, TypeError) as error:
        listener.close()
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error}. Check --host and --port."
        ) from error
    return listener


def serve(
    bases: StrPath | Sequence[StrPath],
    *,
    host: str = "127.0.0.1",
    port: int = 8501,
    verbose: bool = True,
) -> None:
    """Answer TF Serving's REST requests for each base path, until the process is interrupted.

    A model is named after its base folder, and its highest version that loads is served. A new one
    is taken up within seconds. There is no authentication, so by default only this machine may ask.
    """
    named = _by_name([bases] if isinstance(bases, str | os.PathLike) else bases)
    check_integer("port", port, 0)
    if not host:
        raise InputError("`host` is empty. To listen on every address, give 0.0.0.0.")
    with verbosity(verbose), _bound(host, port) as listener, contextlib.suppress(KeyboardInterrupt):
        from tfwpl.server.running import run_server  # It loads TensorFlow.

        bound, port = listener.getsockname()[:2]
        if not ipaddress.ip_address(bound).is_loopback:
            note(f"Warning: anyone who can reach {bound} can use the models, with no password.")
        run_server(named, listener, f"http://{f'[{bound}]' if ':' in bound else bound}:{port}")
