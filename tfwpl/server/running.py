"""Answering requests on a socket, while a thread looks for new versions."""

import contextvars
import gc
import socket
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import uvicorn

from tfwpl.console import note
from tfwpl.devices import true_float32
from tfwpl.errors import InputError
from tfwpl.server.app import RestApp
from tfwpl.server.batching import BATCHES_AT_ONCE
from tfwpl.server.watched_model import WatchedModel

_SECONDS_A_LOOK, _SECONDS_TO_FINISH = 1.0, 30


def _watch(models: Sequence[WatchedModel], stopped: threading.Event) -> None:
    changed = False
    while not stopped.wait(_SECONDS_A_LOOK):
        if changed:  # By now the old version's last requests are answered.
            gc.collect()
        changed = False
        for model in models:
            try:
                changed |= model.refresh()
            except OSError:  # The folder is being replaced, or its disk is away.
                continue
            except Exception as error:  # One version's surprise must not end the watch.
                note(f"Warning: {model.name} could not look for versions: {type(error).__name__}.")


@true_float32()
def run_server(bases: Mapping[str, Path], listener: socket.socket, address: str) -> None:
    """Serve until a signal comes, and then finish the requests that have begun."""
    models, stopped = [WatchedModel(*each) for each in bases.items()], threading.Event()
    for model in models:
        if not model.refresh():
            raise InputError(f"No version in {bases[model.name]} can be loaded.")
    watcher = threading.Thread(
        target=contextvars.copy_context().run, args=(_watch, models, stopped)
    )
    with ThreadPoolExecutor(BATCHES_AT_ONCE * len(models)) as threads:
        config = uvicorn.Config(
            RestApp(models, threads),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        try:
            listener.listen(config.backlog)
        except OSError as error:  # Another server took the port while the models loaded.
            raise InputError(f"Cannot listen on {address}: {error}. Check --port.") from error
        for model in models:
            note(f"Serving {address}/v1/models/{model.name}:predict")
        watcher.start()
        try:
            uvicorn.Server(config).run([listener])
        finally:
            stopped.set()
            watcher.join()
