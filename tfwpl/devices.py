"""Choosing the devices, the precision and the compiler."""

import contextlib
import functools
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfwpl.errors import InputError

_PROCESSOR = Path("/proc/cpuinfo")


def _gpu_generation() -> int:
    """The lowest CUDA compute capability among the visible GPUs; 0 without any."""
    details = map(tf.config.experimental.get_device_details, tf.config.get_visible_devices("GPU"))
    return min((gpu.get("compute_capability", (0,))[0] for gpu in details), default=0)


def has_gpu() -> bool:
    return _gpu_generation() > 0


def _cpu_multiplies_bfloat16() -> bool:
    """TensorFlow reaches those instructions through oneDNN alone, and emulates them slowly."""
    allowed = os.environ.get("TF_ENABLE_ONEDNN_OPTS", "1").lower() in ("1", "true")
    return allowed and _PROCESSOR.exists() and "avx512_bf16" in _PROCESSOR.read_text()


def resolve_precision(precision: str, dense: bool = False) -> str:
    """Only a `dense` model, whose time goes on matrix products, gains by bfloat16 on a CPU."""
    if precision != "auto":
        return precision
    generation = _gpu_generation()
    if dense and not generation and _cpu_multiplies_bfloat16():
        return "mixed_bfloat16"
    return (
        "mixed_bfloat16" if generation >= 8 else "mixed_float16" if generation == 7 else "float32"
    )


@contextlib.contextmanager
def true_float32() -> Iterator[None]:
    """Recent GPUs round float32 products to 10 bits, and a server's scores would differ."""
    before = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(before)


def _share_gpu_memory() -> None:
    """Otherwise TensorFlow takes it all. Once a GPU is in use or set up, it is left as it is."""
    for gpu in tf.config.list_physical_devices("GPU"):
        with contextlib.suppress(RuntimeError, ValueError):
            tf.config.experimental.set_memory_growth(gpu, True)


def wants_xla(strategy: tf.distribute.Strategy) -> bool:
    return has_gpu() and not is_distributed(strategy)


def is_distributed(strategy: tf.distribute.Strategy) -> bool:
    return strategy.num_replicas_in_sync > 1


def _join_cluster() -> tf.distribute.Strategy:
    example = (
        '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'
    )
    try:
        config = json.loads(os.environ["TF_CONFIG"])
        config["cluster"][config["task"]["type"]][config["task"]["index"]]
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"The multi-worker strategy needs a TF_CONFIG that lists this task, such as {example}."
        ) from error
    return tf.distribute.MultiWorkerMirroredStrategy()


@functools.cache  # Two strategies in one process would number their collectives alike.
def make_strategy(name: str) -> tf.distribute.Strategy:
    """Call this before any TensorFlow op runs: workers cannot join a cluster afterwards."""
    _share_gpu_memory()
    if name == "multi-worker":
        return _join_cluster()
    if name == "mirrored":
        devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
        return tf.distribute.MirroredStrategy([device.name for device in devices])
    return tf.distribute.get_strategy()


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    return strategy.cluster_resolver is None or bool(strategy.extended.should_checkpoint)


def from_every_replica(strategy: tf.distribute.Strategy, value: Any) -> list[Any]:
    """Each replica's number or array `value`, the chief's first, so that all decide alike."""
    if strategy.cluster_resolver is None:  # One process has nobody to disagree with.
        return [value]
    values = strategy.experimental_distribute_values_from_function(
        lambda _: tf.constant(np.array([value], np.float64))
    )
    return list(strategy.gather(values, axis=0).numpy())
