"""Timing rivals fairly: in one process, in alternation, by the median."""

import os
import platform
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path


def race(
    rivals: Mapping[str, Callable[[], object]], rounds: int = 7, seconds: float = 0.2
) -> dict[str, float]:
    """Seconds a call. In each round, each rival is called for at least `seconds`."""
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for call in rivals.values():
        call()  # Tracing and compiling are not timed.
    for _ in range(rounds):
        for name, call in rivals.items():
            start, calls = time.perf_counter(), 0
            while (elapsed := time.perf_counter() - start) < seconds or not calls:
                call()
                calls += 1
            times[name].append(elapsed / calls)
    return {name: statistics.median(values) for name, values in times.items()}


def machine() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    return f"{os.cpu_count()} cores of {names[0] if names else platform.processor()}"
