"""`tfwpl serve` with 16 clients, beside the same export in process, and through new versions.

Usage: python benchmarks/local_server.py SUITE RESULTS.jsonl [--row PRESET]... [--set NAME]...
It reads the server's memory from /proc, so it needs Linux.
"""

import asyncio
import contextlib
import itertools
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from service_tasks import TASKS, enriched, task
from text_sets import arguments
from timing import machine, race

import tfwpl
from tfwpl.paper.tables import markdown_table

CLIENTS, ROUNDS, SECONDS, PUBLICATIONS, SIZES = 16, 3, 1.0, 10, (1, 32)


@contextlib.contextmanager
def server(base: Path) -> Iterator[tuple[int, int]]:
    """Its port and its process."""
    command = [sys.executable, "-m", "tfwpl_cli", "serve", str(base), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            found = (re.search(r"Serving http://[\d.]+:(\d+)", line) for line in process.stderr)
            yield int(next(filter(None, found))[1]), process.pid
        finally:
            process.terminate()


def ask(port: int, path: str = "", content: Any = None) -> Any:
    address, body = f"http://127.0.0.1:{port}/v1/models/task{path}", json.dumps(content).encode()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(address, body if content else None) as reply:
        return json.load(reply)


def load(port: int, batches: list[list[str]], goes_on: Callable[[], bool]) -> tuple[int, int]:
    """How many requests were answered, and how many were not. The clients share the two cores."""
    head = b"POST /v1/models/task:predict HTTP/1.1\r\nHost: here\r\nContent-Length: %d\r\n\r\n"
    bodies = [json.dumps({"instances": texts}).encode() for texts in batches]
    requests, counts = itertools.cycle([head % len(body) + body for body in bodies]), [0, 0]

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while goes_on():
            writer.write(next(requests))
            reply = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(reply.partition(b"content-length: ")[2].split()[0]))
            counts[not reply.startswith(b"HTTP/1.1 200")] += 1
        writer.close()

    async def clients() -> None:
        await asyncio.gather(*(client() for _ in range(CLIENTS)))

    asyncio.run(clients())
    return counts[0], counts[1]


def rates(model: tfwpl.Classifier, port: int, texts: list[str], size: int) -> tuple[float, float]:
    """Texts a second through the server and in process, for calls of this size."""
    batches = [texts[start : start + size] for start in range(0, len(texts), size)]

    def in_process(goes_on: Callable[[], bool]) -> tuple[int, int]:
        calls = itertools.takewhile(lambda _: goes_on(), itertools.cycle(batches))
        return sum(1 for _ in map(model.predict, calls)), 0

    def rate(run: Callable[[Callable[[], bool]], tuple[int, int]]) -> float:
        start = time.perf_counter()
        answered = run(lambda: time.perf_counter() < start + SECONDS)[0]
        return answered * size / (time.perf_counter() - start)

    rounds = [(rate(partial(load, port, batches)), rate(in_process)) for _ in range(ROUNDS)]
    served, alone = map(statistics.median, zip(*rounds, strict=True))
    return served, alone


def through_versions(base: Path, port: int, process: int, texts: list[str]) -> dict[str, Any]:
    def megabytes_once_live(version: tfwpl.Classifier) -> int:
        wanted = {"version": version.path.name, "state": "AVAILABLE"}.items()
        while not any(wanted <= each.items() for each in ask(port)["model_version_status"]):
            time.sleep(0.1)
        time.sleep(1.5)  # The old version is let go at the next look.
        status = Path(f"/proc/{process}/status").read_text()
        return int(status.partition("VmRSS:")[2].split()[0]) // 1024

    memory: list[int] = []
    with ThreadPoolExecutor() as threads:
        clients = threads.submit(
            load, port, [[t] for t in texts], lambda: len(memory) <= PUBLICATIONS
        )
        try:
            for number in range(PUBLICATIONS):
                version = tfwpl.threshold(base, beta=2 + number, verbose=False)
                memory.append(megabytes_once_live(version))
            memory.append(megabytes_once_live(tfwpl.rollback(base, verbose=False)))
        finally:
            memory += [0] * (PUBLICATIONS + 1 - len(memory))
    answered, dropped = clients.result()
    return {"answered": answered, "dropped": dropped, "megabytes": memory}


def measure(suite: Path, preset: str, name: str) -> dict[str, Any]:
    train, rest = enriched(task(suite, name), 2_000, 0)
    texts, found = rest.texts[:1_024], dict[str, Any]()
    with tempfile.TemporaryDirectory() as folder:
        base, labels = Path(folder, "task"), train.targets[:, 0] * 1
        model = tfwpl.train(train.texts, labels, out=base, preset=preset, verbose=False)
        assert model
        with server(base) as (port, process):
            served = np.float32(ask(port, ":predict", {"inputs": texts})["outputs"]["score"])
            found["largest gap"] = f"{np.abs(served - model.predict(texts)['score']).max():.0e}"
            for size in SIZES:
                through, alone = rates(model, port, texts, size)
                found |= {f"texts/s, {size}": round(through), f"ratio, {size}": through / alone}
            in_bulk = (
                len(texts) / race({"all": lambda: model.predict(texts)}, ROUNDS, SECONDS / 2)["all"]
            )
            found["ratio to bulk"] = through / in_bulk
            if preset == "default":
                found |= through_versions(base, port, process, texts)
    return found


def main() -> None:
    suite, results, presets, sets = arguments(__doc__, ["fast", "default"], tuple(TASKS))
    for name in sets:
        for preset in presets:
            results.fill(preset, name, partial(measure, suite, preset, name))
    keys = list(max(results.cells.values(), key=len))
    lines = [[str(cell.get(key, "")) for key in keys] for cell in results.cells.values()]
    print(machine(), markdown_table(keys, lines), sep="\n")


if __name__ == "__main__":
    main()
