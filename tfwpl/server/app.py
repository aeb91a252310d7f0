"""The addresses of TF Serving's REST interface, and their errors."""

import re
from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Any

import orjson
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from tfwpl.console import note
from tfwpl.server.batching import Batcher
from tfwpl.server.loaded_version import LoadedVersion
from tfwpl.server.protocol import Refusal, read_prediction, write_prediction
from tfwpl.server.watched_model import WatchedModel

MOST_BYTES, _MOST_BYTES_WAITING = 2**24, 2**28
_ADDRESS = re.compile(
    r"/v1/models(?:/(?P<name>[^/:]+))?(?:/versions/(?P<version>[0-9]{1,18})|/labels/(?P<label>[^/:]+))?"
    r"(?P<verb>:predict|:classify|:regress|/metadata|)",
    re.IGNORECASE,
)
_TOO_LARGE = f"A request may have at most {MOST_BYTES >> 20} MiB. Send fewer rows at a time."


def _json(content: Any) -> bytes:
    return orjson.dumps(content, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


class RestApp:
    """An ASGI application. It logs nothing of a request."""

    def __init__(self, models: Sequence[WatchedModel], threads: Executor) -> None:
        self._models = {model.name: model for model in models}
        self._batchers = {model.name: Batcher(threads) for model in models}
        self._bytes_waiting = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            status, content = 200, await self._answer(Request(scope, receive))
        except Refusal as refusal:
            status, content = refusal.status, _json({"error": str(refusal)})
        except ClientDisconnect:
            return
        except Exception as error:  # Its message might quote a text.
            note(message := f"A request failed with {type(error).__name__}.")
            status, content = 500, _json({"error": message})
        await Response(content, status, media_type="application/json")(scope, receive, send)

    async def _answer(self, request: Request) -> bytes:
        path, method = request.scope["path"], request.method
        found = _ADDRESS.fullmatch(path)
        if not found or method != ("POST" if found["verb"].startswith(":") else "GET"):
            status = 400 if path.lower().startswith("/v1/") else 404
            raise Refusal(f"Malformed request: {method} {path[:200]!a}".replace("'", ""), status)
        name, verb, number = found["name"], found["verb"].lower(), found["version"]
        if not name:
            raise Refusal("Missing model name in request.")
        if found["label"]:
            raise Refusal(f"Unrecognized servable version label: {found['label']}")
        if not verb:
            return _json({"model_version_status": self._statuses(name, number)})
        version = self._version(name, number)
        if verb == "/metadata":
            spec = {"name": name, "signature_name": "", "version": str(version.number)}
            signatures = {"signature_def": {"signature_def": version.metadata}}
            return _json({"model_spec": spec, "metadata": signatures})
        if verb != ":predict":
            raise Refusal(f"The model has no signature for {verb}. Use :predict.")
        return await self._predict(request, version, self._batchers[name])

    def _statuses(self, name: str, number: str | None) -> list[dict[str, Any]]:
        statuses = self._models[name].statuses() if name in self._models else {}
        if number is not None and int(number) not in statuses:
            raise Refusal(f"Could not find version {int(number)} of model {name}", 404)
        if not statuses:
            raise Refusal(f"Could not find any versions of model {name}", 404)
        return list(statuses.values()) if number is None else [statuses[int(number)]]

    def _version(self, name: str, number: str | None) -> LoadedVersion:
        live = self._models[name].live if name in self._models else None
        if not live or (number is not None and int(number) != live.number):
            wanted = f"Latest({name})" if number is None else f"Specific({name}, {int(number)})"
            raise Refusal(f"Servable not found for request: {wanted}", 404)
        return live

    async def _predict(self, request: Request, version: LoadedVersion, batcher: Batcher) -> bytes:
        if int(request.headers.get("content-length", 0)) > MOST_BYTES:
            raise Refusal(_TOO_LARGE, 413)
        if request.headers.get("content-encoding", "identity") != "identity":
            raise Refusal("Send the request without compression.", 415)
        body = bytearray()
        try:
            async for chunk in request.stream():
                body += chunk
                self._bytes_waiting += len(chunk)
                if len(body) > MOST_BYTES:
                    raise Refusal(_TOO_LARGE, 413)
                if self._bytes_waiting > _MOST_BYTES_WAITING:
                    raise Refusal("Too many requests are waiting. Try again soon.", 503)
            inputs, is_by_row = read_prediction(bytes(body), version.specs)
            return write_prediction(await batcher.predict(version, inputs), is_by_row)
        finally:
            self._bytes_waiting -= len(body)
