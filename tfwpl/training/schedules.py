"""Choosing the epoch and the blend, on validation rows or by cross-validation, and refitting."""

from collections.abc import Callable

import numpy as np

from tfwpl.console import note
from tfwpl.data.splits import Splits
from tfwpl.training.epoch_loop import EpochLoop

_AP = "validation_average_precision"


def _validated_epoch(run: EpochLoop, splits: Splits) -> list[float] | None:
    """Train an epoch, add it to the history, and return its best shares."""
    if not (run.may_gain and (entry := run.train_epoch())):
        return None
    shares, entry[_AP] = run.best_blend(run.validation_logits(), splits.validation)
    run.state.history.append(entry)
    return shares


def _report(run: EpochLoop, stage: str = "") -> None:
    entry = run.state.history[-1]
    note(
        f"Epoch {run.state.epoch}/{run.most_epochs}{stage}: loss {entry['loss']:.4f}, "
        f"validation AP {entry[_AP]:.4f}"
    )


def _validate(run: EpochLoop, splits: Splits) -> np.ndarray:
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
    run.back_to_best()
    return run.served_scores(run.validation_logits(), splits.validation)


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


def _cross_validate(run: EpochLoop, splits: Splits) -> np.ndarray:
    """Choose the epoch and the blend by the AP of all folds' scores together."""
    state, rows = run.state, splits.folded
    while state.fold < len(splits.folds):
        (_later_fold if state.fold else _first_fold)(run, splits)
        state.fold, state.epoch = state.fold + 1, 0
    held_out = splits.train.take(rows)
    blends = [run.best_blend(logits[:, rows], held_out) for logits in state.out_of_fold]
    for entry, (_, precision) in zip(state.history, blends, strict=True):
        entry[_AP] = precision
    best = state.best_epoch
    state.shares, precision = blends[best - 1]
    note(f"Cross-validated AP {precision:.4f}, at epoch {best}. Fitting on all the {splits.unit}.")
    return run.served_scores(state.out_of_fold[best - 1][:, rows], held_out)


def _fit_again(run: EpochLoop, splits: Splits) -> None:
    run.start(splits)
    for _ in range(run.state.epoch, run.state.best_epoch):
        run.train_epoch()
        run.save_if_due()


def _set_aside(run: EpochLoop, part: str, scores: np.ndarray) -> None:
    """Keep a finished fit's scores, and move on to the next fit."""
    state = run.state
    state.held_out[part], state.fold, state.epoch = scores, state.fold + 1, 0


def train_and_score(
    run: EpochLoop, splits: Splits, started: Callable[[], None]
) -> tuple[np.ndarray, np.ndarray | None]:
    """Train the finished model, and return the validation rows' and the test rows' scores.

    Where the rows have times, each part is learnt once it has been scored. `started` is called
    if the branches start only once, after they have.
    """
    held_out = run.state.held_out

    def test_scores() -> np.ndarray | None:
        return run.blend.scores(splits.test) if len(splits.test) else None

    if splits.folds:
        validation = _cross_validate(run, splits)
    elif splits.by_time:
        if "validation" not in held_out:
            run.start(splits)
            _set_aside(run, "validation", _validate(run, splits))
        validation = held_out["validation"]
    else:
        run.start(splits)
        started()
        validation = _validate(run, splits)
        for branch in run.branches.values():
            branch.finish()
        return validation, test_scores()
    if "test" not in held_out:
        if not splits.folds:
            note("Fitting again, on the validation rows too.")
        before_test = splits.train + splits.validation if splits.learns_test else splits.seen
        _fit_again(run, splits.learning(before_test))
        if (test := test_scores()) is None or not splits.learns_test:
            return validation, test
        _set_aside(run, "test", test)
    note("The test rows are scored. Fitting once more, on those too.")
    _fit_again(run, splits.learning(splits.seen))
    return validation, held_out["test"]
