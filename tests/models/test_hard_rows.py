"""The draw of hard rows leaves out easy ones, and its offsets undo that."""

import random

import numpy as np
import pytest
from scipy import special

from tests.support import made_up_text, untimed_encoder
from tfwpl.data import load_corpus, split_corpus
from tfwpl.models.encoder.hard_rows import Draw, Pilot
from tfwpl.models.encoder.head import fit_head
from tfwpl.training.fit import Trainer
from tfwpl.training.settings import make_settings

ROWS = 30_000


def task(kind, noise=0.0):
    """Vectors, targets, and the margins of a pilot that sees less."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(ROWS, 6))
    kernel = 2 * rng.normal(size=(6, 3))
    kernel *= 4.5 / np.linalg.norm(kernel, axis=0)
    logits = x @ kernel + {"rare": [-10], "several": [-10, -8, 0], "classes": [-7, 4, 4]}[kind]
    logits = logits[:, :1] if kind == "rare" else logits
    if kind == "classes":
        likely = special.softmax(np.pad(logits, [(0, 0), (0, 1)]), axis=1)
        targets = np.eye(4, dtype=bool)[(rng.random((ROWS, 1)) > likely.cumsum(1)).sum(1)][:, :3]
        likely = likely[:, :3]
    else:
        likely = special.expit(logits)
        targets = (rng.random(likely.shape) < likely) | (rng.random(likely.shape) < noise)
    margins = special.logit(likely.clip(1e-9, 1 - 1e-9)) + rng.normal(0, 1.5, likely.shape)
    return x, targets, margins / 4


@pytest.mark.parametrize("kind", ["rare", "several", "classes"])
def test_a_model_of_the_drawn_rows_has_the_probabilities_of_all(kind):
    x, targets, margins = task(kind)
    softmax = kind == "classes"
    draw = Pilot.of(targets, margins, softmax).draw(4)
    rows = draw.rows(0, 1)
    assert len(rows) < ROWS * (0.15 if kind == "rare" else 0.65)

    def learnt(rows, offsets):
        weights = np.ones(len(rows))
        kernel, bias, _ = fit_head(x[rows], targets[rows], weights, softmax, None, offsets)
        logits = x @ kernel + bias
        totals = special.logsumexp(logits, axis=1, keepdims=True) if softmax else logits
        return np.exp(logits - np.logaddexp(0, totals))

    of_all = learnt(np.arange(ROWS), 0.0)
    corrected, uncorrected = (
        (np.abs(learnt(rows, offsets) - of_all).sum(axis=0) / of_all.sum(axis=0)).max()
        for offsets in (draw.offsets[rows], 0.0)
    )
    assert corrected < 0.05
    assert uncorrected > 2 * corrected


def test_noisy_labels_get_a_larger_uniform_part():
    def draw(noise):
        _, targets, margins = task("rare", noise)
        return Pilot.of(targets, margins, False).draw(8)

    clean, noisy = draw(0.0), draw(0.03)
    assert clean.uniform == pytest.approx(0.04)
    assert noisy.uniform == pytest.approx(8 * 0.03, rel=0.2)
    assert noisy.chances.min() == noisy.uniform


def test_every_mistake_is_drawn_and_so_is_every_row_of_a_rare_label():
    _, targets, margins = (each[:2_000] for each in task("rare"))
    pilot = Pilot.of(targets, margins, False)
    assert 10 < targets.sum() <= 48
    assert (pilot.guesses & ~targets).any()
    assert set(np.flatnonzero(targets | pilot.guesses)) <= set(pilot.draw(4).rows(3, 2))


def test_a_row_comes_up_at_even_intervals():
    draw = Draw(np.tile([0.25, 0.5, 1.0], 100), np.zeros((300, 1)), 0.25)
    counts = np.bincount(np.concatenate([draw.rows(7, epoch) for epoch in range(1, 5)]))
    np.testing.assert_array_equal(counts, 4 * draw.chances)


@untimed_encoder()
def test_the_branch_learns_from_few_rows_and_its_probabilities_stay_right(encoder):
    rng = random.Random(0)
    labels = rng.choices(["outage", "usual"], (3, 97), k=6_000)
    cues = {"outage": ["down", "offline", "crash"], "usual": ["invoice", "refund", "password"]}
    texts = [made_up_text(cues[label], rng) for label in labels]
    splits = split_corpus(load_corpus((texts, labels)), near_copies=False)
    settings = make_settings(
        branches="encoder", encoder=encoder, encoder_layers=1, encoder_epochs=1
    )
    trainer = Trainer(splits, settings)
    branch = trainer.branches["encoder"]
    branch.prepare([1, 1, 48, 4, 32])
    fitted = trainer.fit(splits, 0)
    assert branch.record()["rows_an_epoch"] < 0.2
    assert fitted.trained.progress.steps < 0.2 * len(splits.train) / 32
    expected = special.expit(branch.scores(splits.train)).sum()
    assert expected == pytest.approx(splits.train.targets.sum(), rel=0.3)
    assert fitted.trained.blend.cascade is None
