"""Choosing the epoch and the blend, on validation rows or by cross-validation."""

import numpy as np

from tfwpl.console import note
from tfwpl.data.splits import Splits
from tfwpl.models.blend import Blend
from tfwpl.training.epoch_loop import EpochLoop

_AP = "validation_average_precision"


def _validated_epoch(run: EpochLoop, splits: Splits) -> list[float] | None:
    """Train an epoch, add it to the history, and return its best shares."""
    if not (run.may_gain and (entry := run.train_epoch())):
        return None
    shares, entry[_AP] = run.best_blend(run.validation_logits(), splits.validation.targets)
    run.state.history.append(entry)
    return shares


def _report(run: EpochLoop, stage: str = "") -> None:
    entry = run.state.history[-1]
    note(
        f"Epoch {run.state.epoch}/{run.most_epochs}{stage}: loss {entry['loss']:.4f}, "
        f"validation AP {entry[_AP]:.4f}"
    )


def validate(run: EpochLoop, splits: Splits) -> np.ndarray:
    """Train a started run until the validation AP stops rising, and go back to its best epoch."""
    state = run.state
    while (shares := _validated_epoch(run, splits)) is not None:
        if state.best_epoch == state.epoch:
            state.best.clear()  # Before the new copy is made, not after.
            for name, branch in run.branches.items():
                state.best[name] = [variable.numpy() for variable in branch.scoring_variables]
            state.shares = shares
        run.save()
        _report(run)
    for name, branch in run.branches.items():
        for variable, value in zip(branch.scoring_variables, state.best.pop(name), strict=True):
            variable.assign(value)
    scores = Blend(run.branches, state.shares, run.exclusive).scores(splits.validation)
    for branch in run.branches.values():
        branch.finish()
    return scores


def _first_fold(run: EpochLoop, splits: Splits) -> None:
    """Train the first fold, whose early stopping decides how many epochs every fold runs."""
    fold = splits.fold(0)
    run.start(fold)
    while _validated_epoch(run, fold) is not None:
        logits = np.zeros((len(run.branches), *splits.train.targets.shape), np.float32)
        logits[:, splits.folds[0]] = run.validation_logits()
        run.state.out_of_fold.append(logits)
        run.save_if_due()
        _report(run, f" of fold 1/{len(splits.folds)}")


def _later_fold(run: EpochLoop, splits: Splits) -> None:
    state = run.state
    run.start(splits.fold(state.fold))
    for logits in state.out_of_fold[state.epoch :]:
        run.train_epoch()
        logits[:, splits.folds[state.fold]] = run.validation_logits()
        run.save_if_due()
    note(f"Fold {state.fold + 1}/{len(splits.folds)} is done.")


def cross_validate(run: EpochLoop, splits: Splits) -> np.ndarray:
    """Choose by the AP of all folds' scores together, then fit on all the rows."""
    state = run.state
    while state.fold < len(splits.folds):
        (_later_fold if state.fold else _first_fold)(run, splits)
        state.fold, state.epoch = state.fold + 1, 0
    blends = [run.best_blend(logits, splits.train.targets) for logits in state.out_of_fold]
    for entry, (_, precision) in zip(state.history, blends, strict=True):
        entry[_AP] = precision
    best = state.best_epoch
    state.shares, precision = blends[best - 1]
    note(f"Cross-validated AP {precision:.4f}, at epoch {best}. Fitting on all the texts.")
    run.start(splits)
    for _ in range(state.epoch, best):
        run.train_epoch()
        run.save_if_due()
    return Blend(run.branches, state.shares, run.exclusive).mix(list(state.out_of_fold[best - 1]))
