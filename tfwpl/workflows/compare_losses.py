"""Comparing losses on a user's own Keras model, on the same folds."""

from collections.abc import Callable, Mapping
from typing import Any

import keras
import pandas as pd

from tfwpl.console import note, verbosity
from tfwpl.decisions.folds import stratified_folds
from tfwpl.errors import InputError, check_integer, checked_ignore_class
from tfwpl.keras_data import as_rows
from tfwpl.reports.loss_table import loss_table
from tfwpl.training.loss_trials import LossTrial, Schedule, standard_losses


def compare_losses(
    build_model: Callable[[], keras.Model],
    x: Any,
    y: Any,
    *,
    losses: Mapping[str, Any] | None = None,
    sample_weight: Any = None,
    ignore_class: int | None = None,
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
        ignore_class: A label value that marks the entries to leave out, by a weight of 0.
        losses: Keras losses by name, to compare in place of the usual ones.
        epochs, patience: The most epochs, and how many may pass without a gain.

    Returns:
        A row for each loss, the best first, with its mean "AP", "AUC", "best F1" and "Brier" on the
        test folds. "verdict" says whether its AP is within noise of the best, and "worse in" lists
        the figures that are not. `attrs["folds"]` has each fold's figures.
    """
    schedule = Schedule(batch_size, epochs, patience)
    check_integer("folds", folds, 2)
    check_integer("seed", seed, 0)
    if losses is not None and not (isinstance(losses, Mapping) and losses):
        raise InputError('`losses` must be a dict, such as {"mine": tfwpl.WPLoss()}.')
    trial = LossTrial(
        build_model, *as_rows(x, y, sample_weight), checked_ignore_class(ignore_class)
    )
    trial.check_size(folds)
    figures: dict[str, list[dict[str, float]]] = {}
    with verbosity(verbose):
        for fold, rows in enumerate(stratified_folds(trial.row_targets, folds, seed)):
            for name, loss in (losses or standard_losses(trial, rows[0])).items():
                title = f"Fold {fold + 1}/{folds}, {name}"
                found = trial.run(loss, rows, seed + fold, schedule, title)
                figures.setdefault(name, []).append(found)
                note(f"{title}: AP {found['AP']:.3f}")
    return loss_table(figures)
