"""A user's own Keras model under each loss, on the same folds."""

import itertools
import random
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import keras
import numpy as np
import pandas as pd
from scipy import stats

from tfwpl.arrays import as_rows
from tfwpl.console import note, progress, verbosity
from tfwpl.errors import InputError, check_integer
from tfwpl.training.user_model import Task, standard_losses

_LOWER_IS_BETTER = {"Brier"}
_VALIDATION_PARTS = 5


def _strata(targets: np.ndarray) -> np.ndarray:
    """Each row's rarest label, or -1. A label too rare to spread over folds is passed over."""
    counts = targets.sum(axis=0)
    rarity = np.where(targets & (counts > 1), counts, np.inf)
    return np.where(np.isfinite(rarity).any(axis=1), rarity.argmin(axis=1), -1)


def _deal(rows: np.ndarray, strata: np.ndarray, parts: int, seed: int) -> list[np.ndarray]:
    shuffled = np.random.default_rng(seed).permutation(rows)
    ordered = shuffled[np.argsort(strata[shuffled], kind="stable")]
    return [np.sort(ordered[part::parts]) for part in range(parts)]


def _folds(targets: np.ndarray, folds: int, seed: int) -> Iterator[tuple[np.ndarray, ...]]:
    """Training, validation and test rows, stratified."""
    rows, strata = np.arange(len(targets)), _strata(targets)
    for test in _deal(rows, strata, folds, seed):
        rest = np.setdiff1d(rows, test)
        validation = _deal(rest, strata, _VALIDATION_PARTS, seed)[0]
        yield np.setdiff1d(rest, validation), validation, test


def within_noise(gaps: np.ndarray) -> bool:
    """Whether gaps to the best, one a fold, could be chance, at 95%.

    Folds share training rows, so the variance has Nadeau and Bengio's (2003) correction.
    """
    folds = len(gaps)
    error = np.sqrt(gaps.var(ddof=1) * (1 / folds + 1 / (folds - 1)))
    return bool(gaps.mean() <= stats.t.ppf(0.975, folds - 1) * error)


def _table(figures: dict[str, list[dict[str, float]]]) -> pd.DataFrame:
    runs = {name: pd.DataFrame(each) for name, each in figures.items()}
    table = pd.DataFrame({name: each.mean(skipna=False) for name, each in runs.items()}).T
    table = table.sort_values("AP", ascending=False, kind="stable").rename_axis("loss")
    if table["AP"].isna().all():
        raise InputError("Training diverged under every loss. Are the inputs finite and scaled?")
    worse: dict[str, list[str]] = {name: [] for name in table.index}
    for figure, name in itertools.product(table.columns, table.index):
        sign = -1 if figure in _LOWER_IS_BETTER else 1
        best = (sign * table[figure]).idxmax()
        if not within_noise(sign * (runs[best][figure] - runs[name][figure]).to_numpy()):
            worse[name].append(figure)
    verdicts = ["worse" if "AP" in each else "within noise" for each in worse.values()]
    table = table.round(4)
    table["verdict"] = np.where(table["AP"].isna(), "diverged", ["best", *verdicts[1:]])
    table["worse in"] = [", ".join(each) for each in worse.values()]
    table.attrs["folds"] = figures
    return table


def compare_losses(
    build_model: Callable[[], keras.Model],
    x: Any,
    y: Any,
    *,
    losses: Mapping[str, Any] | None = None,
    sample_weight: Any = None,
    folds: int = 5,
    epochs: int = 30,
    patience: int = 5,
    batch_size: int = 64,
    seed: int = 0,
    verbose: bool = True,
) -> pd.DataFrame:
    """Cross-validate a model under plain cross-entropy and under each of tfwpl's losses.

    In a fold, every loss starts from the same weights and meets the same batches. A fifth of the
    training rows chooses the epoch, by average precision (AP).

    Args:
        build_model: Returns a new model with one output, of probabilities or logits. If it is
            compiled, its optimizer is used; otherwise Adam.
        x, y, sample_weight: Arrays, as for `fit`. Weights count in training and in the figures.
        losses: Keras losses by name, to compare in place of the usual ones.
        epochs, patience: The most epochs, and how many may pass without a gain.

    Returns:
        A row for each loss, the best first, with its mean "AP", "AUC", "best F1" and "Brier" on the
        test folds. "verdict" says whether its AP is within noise of the best, and "worse in" lists
        the figures that are not. `attrs["folds"]` has each fold's figures.
    """
    minimums = {"folds": 2, "epochs": 1, "patience": 1, "batch_size": 1, "seed": 0}
    for name, value in zip(minimums, (folds, epochs, patience, batch_size, seed), strict=True):
        check_integer(name, value, minimums[name])
    if isinstance(build_model, keras.Layer) or not callable(build_model):
        raise InputError("`build_model` must be a function that returns a new model.")
    if losses is not None and not (isinstance(losses, Mapping) and losses):
        raise InputError('`losses` must be a dict, such as {"mine": tfwpl.WPLoss()}.')
    task = Task(build_model, *as_rows(x, y, sample_weight))
    if (most := np.minimum(task.row_targets.sum(axis=0), task.row_negatives).max()) < 3 * folds:
        raise InputError(
            f"{folds} folds need {3 * folds} rows with a label and as many without. "
            f"The rarer side has {most}."
        )

    figures: dict[str, list[dict[str, float]]] = {}
    states = random.getstate(), np.random.get_state()  # noqa: NPY002  Keras seeds both.
    with verbosity(verbose):
        try:
            for fold, rows in enumerate(_folds(task.row_targets, folds, seed)):
                for name, loss in (losses or standard_losses(task, rows[0])).items():
                    title = f"Fold {fold + 1}/{folds}, {name}"
                    with progress(total=epochs, desc=title, unit="epoch") as bar:
                        run = task.run(loss, rows, seed + fold, batch_size, epochs, patience, bar)
                    figures.setdefault(name, []).append(run)
                    note(f"{title}: AP {run['AP']:.3f}")
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])  # noqa: NPY002
    return _table(figures)
