"""The epoch loop, with early stopping on validation average precision."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from sklearn.metrics import average_precision_score

from tfwpl.console import note, progress
from tfwpl.data.pipelines import token_batches
from tfwpl.errors import InputError
from tfwpl.training.devices import from_every_replica
from tfwpl.training.methods import plan_epoch
from tfwpl.training.progress import Progress
from tfwpl.training.trainer import Trainer

# An epoch of a small data set is a few steps, so both limits also have a floor in steps.
_MOST_EPOCHS, _MOST_STEPS = 15, 600
_PATIENCE_STEPS = 100
_LINEAR_SHARES = (0.5, 0.3, 0.7, 0.85)  # A tie goes to the first.


def _train_epoch(
    trainer: Trainer, targets: np.ndarray, plan: list[np.ndarray], title: str
) -> float:
    batches = token_batches(trainer.encoding.train, targets, plan)
    with progress(iterable=batches, total=len(plan), desc=title, unit="batch") as bar:
        return float(np.mean([trainer.step(*batch).numpy() for batch in bar]))


def _validate(trainer: Trainer, state: Progress, targets: np.ndarray) -> float:
    """Bring the scorer up to date, blend its branches as suits `targets`, and return its AP."""
    weights, keep = trainer.model.get_weights(), trainer.settings.averaging
    if keep and state.averaged:
        weights = [
            keep * old + (1 - keep) * new for old, new in zip(state.averaged, weights, strict=True)
        ]
    state.averaged = weights
    trainer.scorer.set_weights(weights)
    branches = trainer.score_branches(trainer.encoding.validation)
    if not np.isfinite(branches).all():
        raise InputError("Training diverged: the scores are not finite. Lower the learning rate.")

    def precision() -> float:
        scores = np.asarray(trainer.scorer.blend(branches))
        value = np.mean(list(map(average_precision_score, targets.T, scores.T)))
        return from_every_replica(trainer.strategy, float(value))[0]

    if (linear := trainer.scorer.linear) is None:
        return precision()
    tried = {}
    for share in _LINEAR_SHARES:
        linear.share.assign(share)
        tried[share] = precision()
    linear.share.assign(max(tried, key=tried.__getitem__))
    return max(tried.values())


def fit(
    trainer: Trainer,
    targets: np.ndarray,
    validation_targets: np.ndarray,
    *,
    seed: int,
    restore: Callable[[], Progress] = Progress,
    after_epoch: Callable[[Progress], None] | None = None,
) -> Progress:
    """Train from the start, or from what `restore` loads. `trainer.scorer` ends at its best."""
    settings = replace(trainer.settings, seed=seed)
    trainer.reset(seed, targets)
    state = restore()
    steps = math.ceil(len(targets) / settings.batch_size)
    epochs = settings.epochs or max(_MOST_EPOCHS, math.ceil(_MOST_STEPS / steps))
    patience = max(settings.patience, math.ceil(_PATIENCE_STEPS / steps))

    while len(state.history) < epochs and state.epochs_without_gain < patience:
        epoch = len(state.history) + 1
        plan, title = plan_epoch(settings, targets, epoch), f"Epoch {epoch}/{epochs}"
        loss = _train_epoch(trainer, targets, plan, title)
        precision = _validate(trainer, state, validation_targets)
        state.history.append(
            {"loss": loss, "validation_average_precision": precision, "steps": len(plan)}
        )
        if state.best_epoch == epoch:
            state.best = trainer.scorer.get_weights()
        if after_epoch:
            after_epoch(state)
        note(f"{title}: loss {loss:.4f}, validation AP {precision:.4f}")
    trainer.scorer.set_weights(state.best)
    return state
