"""The losses' value and gradient beside keras-rs and LibAUC: first agreement, then time.

Usage: python benchmarks/loss_speed.py [PLOT.png]
"""

import sys
from collections.abc import Callable
from typing import Any

import keras
import keras_rs
import numpy as np
import torch
from libauc.losses import PairwiseAUCLoss, tpAUC_KL_Loss
from loss_cases import SURROGATES, WEIGHTINGS, batch, our_loss, with_gradient
from matplotlib.figure import Figure
from timing import machine, race

import tfwpl

Call = Callable[[], tuple[Any, Any]]


def libauc_call(loss: Any, y: np.ndarray, scores: np.ndarray) -> Call:
    labels, tensor, rows = (
        torch.tensor(y),
        torch.tensor(scores, requires_grad=True),
        torch.arange(len(y)),
    )

    def call() -> tuple[Any, Any]:
        value = loss(tensor, labels, rows)
        return value.item(), torch.autograd.grad(value, tensor)[0]

    return call


def keras_rs_call(loss: Any, y: np.ndarray, scores: np.ndarray) -> Call:
    return with_gradient(loss, y.T, scores.T, xla=True)  # It pairs along the last axis.


def check_agreement() -> None:
    y, scores = batch(512)
    pairs_a_row = float(y.sum() * (1 - y).sum() / len(y))  # keras-rs divides by rows, not pairs.
    cases: dict[str, tuple[Any, Call, float]] = {}
    for name, peer in (
        ("logistic", keras_rs.losses.PairwiseLogisticLoss),
        ("hinge", keras_rs.losses.PairwiseHingeLoss),
    ):
        cases[f"keras-rs {peer.__name__}"] = (
            our_loss(name, "uniform"),
            keras_rs_call(peer(), y, scores),
            pairs_a_row,
        )
    for name in SURROGATES[1:]:
        plain = libauc_call(PairwiseAUCLoss(name), y, scores)
        cases[f"LibAUC PairwiseAUCLoss, {name}"] = our_loss(name, "uniform"), plain, 1.0
        weighted = tpAUC_KL_Loss(len(y), tau=2.0, Lambda=2.0, gammas=(1, 1), surr_loss=name)
        ours = tfwpl.WPLoss(surrogate=name, weighting="loss", temperature=2.0, detach_weights=True)
        cases[f"LibAUC tpAUC_KL_Loss, {name}"] = ours, libauc_call(weighted, y, scores), 1.0
    for name, (ours, call, scale) in cases.items():
        error = max(
            np.abs(np.ravel(a) - np.ravel(b) / scale).max() / np.abs(a).max()
            for a, b in zip(with_gradient(ours, y, scores, xla=False)(), call(), strict=True)
        )
        print(f"{name}: relative difference {error:.0e}")
        if not error < 1e-4:
            raise SystemExit("The values or gradients disagree.")


def by_size() -> dict[int, dict[str, float]]:
    times = {}
    for size in (64, 512, 4096, 2**16, 2**20):
        arrays = batch(size)
        rivals = {}
        for name, loss in (
            ("CalibratedWPLoss", tfwpl.CalibratedWPLoss(from_logits=True)),
            ("WPLoss", tfwpl.WPLoss()),
            ("cross-entropy", keras.losses.BinaryCrossentropy(from_logits=True)),
        ):
            rivals[name] = with_gradient(loss, *arrays, xla=False)
            rivals[f"{name}, XLA"] = with_gradient(loss, *arrays, xla=True)
        if size <= 4096:
            rivals["keras-rs, XLA"] = keras_rs_call(keras_rs.losses.PairwiseLogisticLoss(), *arrays)
            rivals["LibAUC"] = libauc_call(PairwiseAUCLoss(), *arrays)
        times[size] = race(rivals, rounds=15, seconds=0.05)
        print(size, {name: f"{seconds * 1000:.2f} ms" for name, seconds in times[size].items()})
    return times


def by_combination() -> None:
    arrays = batch(4096)
    rivals = {"keras-rs": keras_rs_call(keras_rs.losses.PairwiseLogisticLoss(), *arrays)}
    for surrogate in SURROGATES:
        for weighting in WEIGHTINGS:
            for xla in (False, True):
                name = f"{surrogate}, {weighting}" + ", XLA" * xla
                rivals[name] = with_gradient(our_loss(surrogate, weighting), *arrays, xla)
    times = race(rivals, rounds=5, seconds=0.03)
    for name, seconds in times.items():
        print(f"{name}: {seconds * 1000:.2f} ms, {times['keras-rs'] / seconds:.0f} times keras-rs")


def plot(times: dict[int, dict[str, float]], path: str) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    panel = figure.subplots()
    for name in times[64]:
        sizes = [size for size in times if name in times[size]]
        style = "o--" if "XLA" in name else "o-"
        panel.loglog(sizes, [times[size][name] * 1000 for size in sizes], style, label=name)
    panel.set(xlabel="batch size, 2% positives", ylabel="ms for value and gradient")
    panel.legend()
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    print(machine())
    check_agreement()
    measured = by_size()
    by_combination()
    if len(sys.argv) > 1:
        plot(measured, sys.argv[1])
