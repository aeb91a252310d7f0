"""The losses on a GPU under JAX or PyTorch: agreement with the CPU, training, and time.

Usage: KERAS_BACKEND=jax|torch python benchmarks/gpu_losses.py [--rehearse]

It needs no TensorFlow. The tests hold the CPU's results to the all-pairs definition.
"""

import argparse
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
from timing import race

import tfwpl

MOST_ERROR, LEAST_AUC = 1e-4, 0.98
Results = dict[str, list[np.ndarray]]


def every_loss() -> dict[str, Any]:
    losses = {
        "CalibratedWPLoss": tfwpl.CalibratedWPLoss(from_logits=True),
        "CalibratedWPLoss, softmax": tfwpl.CalibratedWPLoss(from_logits=True, softmax=True),
        "FocalLoss": tfwpl.FocalLoss(from_logits=True),
        "BiasedCrossEntropy": tfwpl.BiasedCrossEntropy(positive_weight=5, from_logits=True),
    }
    for surrogate in ("exponential", "logistic", "hinge", "squared_hinge"):
        losses[f"AUCLoss, {surrogate}"] = tfwpl.AUCLoss(surrogate=surrogate)
        for weighting in ("margin", "loss", "as_printed"):
            loss = tfwpl.WPLoss(surrogate=surrogate, weighting=weighting)
            losses[f"WPLoss, {surrogate}, {weighting}"] = loss
    return losses


def gpu_name() -> str | None:
    if keras.backend.backend() == "jax":
        import jax

        return jax.devices()[0].device_kind if jax.default_backend() == "gpu" else None
    import torch

    return torch.cuda.get_device_name() if torch.cuda.is_available() else None


def with_gradient(loss: Any, rows: int, labels: int) -> Callable[[], tuple[Any, Any]]:
    """A call that returns the value and gradient on a seeded batch, once the device is done."""
    rng = np.random.default_rng(0)
    truth = np.eye(3)[rng.choice(3, rows, p=[0.02, 0.08, 0.9])][:, :labels]
    y = keras.ops.convert_to_tensor(truth, "float32")
    scores = keras.ops.convert_to_tensor(rng.normal(truth), "float32")
    if keras.backend.backend() == "jax":
        import jax

        compiled = jax.jit(jax.value_and_grad(loss, argnums=1))
        return lambda: jax.block_until_ready(compiled(y, scores))
    import torch

    def call() -> tuple[Any, Any]:
        value = loss(y, scores.requires_grad_())
        gradient = torch.autograd.grad(value, scores)[0]
        return value.cpu(), gradient

    return call


def results(sizes: list[int]) -> Results:
    return {
        f"{name}, {rows} rows": list(
            map(keras.ops.convert_to_numpy, with_gradient(loss, rows, 3)())
        )
        for name, loss in every_loss().items()
        for rows in sizes
    }


def errors_from_the_cpu(sizes: list[int]) -> dict[str, float]:
    no_gpu = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "results")
        subprocess.run([sys.executable, *sys.argv, "--save", file], env=no_gpu, check=True)
        expected: Results = pickle.loads(file.read_bytes())
    return {
        name: np.max(
            [
                np.abs(a - b).max() / np.abs(b).max()
                for a, b in zip(found, expected[name], strict=True)
            ]
        )
        for name, found in results(sizes).items()
    }


def trained_auc(loss: Any, policy: str) -> float:
    keras.utils.set_random_seed(0)
    x = np.random.default_rng(0).normal(size=(2048, 3))
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1, "sigmoid", dtype=policy)])
    model.compile(keras.optimizers.Adam(0.1), loss, metrics=[tfwpl.metrics.ROCAUC()])
    return model.fit(x, x[:, 0] > 1.5, batch_size=128, epochs=5, verbose=0).history["roc_auc"][-1]


def print_times(sizes: list[int]) -> None:
    losses = {
        "cross-entropy": keras.losses.BinaryCrossentropy(from_logits=True),
        "CalibratedWPLoss": tfwpl.CalibratedWPLoss(from_logits=True),
        "WPLoss": tfwpl.WPLoss(),
    }
    for rows in sizes:
        times = race({name: with_gradient(loss, rows, 1) for name, loss in losses.items()})
        plain = times.pop("cross-entropy")
        ratios = ", ".join(f"{name} {seconds / plain:.1f} times" for name, seconds in times.items())
        print(f"{rows} rows: cross-entropy {plain * 1000:.2f} ms, {ratios}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true", help="Run small, without a GPU.")
    parser.add_argument("--save", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    sizes = [300] if given.rehearse else [300, 16384]
    if given.save:
        given.save.write_bytes(pickle.dumps(results(sizes)))
        return
    if keras.backend.backend() not in ("jax", "torch") or not (gpu_name() or given.rehearse):
        raise SystemExit("This needs KERAS_BACKEND=jax or torch, and a GPU that it sees.")
    print(f"Keras {keras.__version__} on {keras.backend.backend()}, {gpu_name() or 'no GPU'}")
    errors = errors_from_the_cpu(sizes)
    print(f"{len(errors)} cases differ from the CPU by at most {max(errors.values()):.0e}")
    failed = [f"{name}: {error:.0e}" for name, error in errors.items() if not error <= MOST_ERROR]
    for policy in ("float32", "mixed_float16", "mixed_bfloat16"):
        for loss in (tfwpl.CalibratedWPLoss(), tfwpl.WPLoss()):
            name, auc = f"{type(loss).__name__}, {policy}", trained_auc(loss, policy)
            print(f"{name}: ROC AUC {auc:.3f}")
            failed += [] if auc >= LEAST_AUC else [name]
    print_times([512] if given.rehearse else [512, 2**16, 2**20])
    if failed:
        raise SystemExit(f"Failed: {'; '.join(failed)}.")


if __name__ == "__main__":
    main()
