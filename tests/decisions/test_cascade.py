import numpy as np
import pytest
from scipy import special

from tfwpl.decisions.cascade import choose_cascade
from tfwpl.decisions.figures import macro_average_precision
from tfwpl.decisions.shared_slope import fit_shared_slope, probabilities


def logits_of(seed, softmax, rows=20_000):
    """Targets, cheap logits, and better ones on another scale, that see more."""
    rng = np.random.default_rng(seed)
    cheap = rng.normal(0, 4, (rows, 3)) * (1 + softmax) + ([0, 0, -8] if softmax else [-9, -8, -11])
    true = cheap + rng.normal(0, 1.5, cheap.shape)
    if softmax:
        chosen = (rng.random((rows, 1)) > special.softmax(true, 1).cumsum(1)).sum(1)
        return np.eye(3, dtype=bool)[chosen], cheap, 0.5 * true + [1, 2, 3]
    return rng.random(true.shape) < special.expit(true), cheap, 0.5 * true + [1, 2, 3]


def as_scores(softmax):
    return lambda logits: special.log_softmax(logits.astype(float), 1) if softmax else logits


@pytest.mark.parametrize("softmax", [False, True])
def test_the_shared_slope_finds_the_true_probabilities(softmax):
    targets, _, whole = logits_of(0, softmax)
    slope, shifts = fit_shared_slope(targets, whole, softmax)
    true = probabilities(2 * (whole - [1, 2, 3]), softmax)
    assert np.abs(probabilities(slope * whole + shifts, softmax) - true).max() < 0.08


@pytest.mark.parametrize("softmax", [False, True])
def test_the_stated_share_and_loss_hold_on_fresh_rows(softmax):
    scores = as_scores(softmax)
    cascade = choose_cascade(*logits_of(0, softmax), softmax, 0.005, scores)
    targets, cheap, whole = logits_of(1, softmax)
    gates = cascade.gates(cheap)
    assert np.mean(gates > 0) == pytest.approx(cascade.share, abs=0.02)  # Four standard errors.
    assert cascade.share < 0.8
    # What the costly model would say of a settled row is never looked at.
    served = cascade.logits(cheap, np.where(gates[:, None] > 0, whole, 99.0))
    of_cheap, of_served, of_whole = (
        macro_average_precision(targets, scores(each)) for each in (cheap, served, whole)
    )
    assert of_whole - of_served < 0.007 < of_whole - of_cheap
    likely = probabilities(cascade.blend_slope * served + cascade.blend_shifts, softmax)
    np.testing.assert_allclose(likely.sum(axis=0), targets.sum(axis=0), rtol=0.15)


def test_a_smaller_allowance_passes_more_rows_and_none_passes_all():
    given = logits_of(0, False)
    shares = [choose_cascade(*given, False, loss).share for loss in (0.01, 0.0005)]
    assert shares[0] < shares[1]
    targets, cheap, whole = given
    useless = np.random.default_rng(0).permutation(cheap)
    assert choose_cascade(targets, useless, whole, False, 0.005) is None


def test_most_of_a_small_gain_is_kept():
    targets, cheap, whole = logits_of(0, False)
    cascade = choose_cascade(targets, cheap, whole, False, 0.02)
    gain = macro_average_precision(targets, whole) - macro_average_precision(targets, cheap)
    assert 0 < cascade.loss < 0.3 * gain


def test_a_few_lucky_positives_do_not_make_every_cut_look_free():
    rng = np.random.default_rng(0)
    cheap = rng.normal(size=(300, 1))
    targets = cheap > np.sort(cheap, axis=0)[-6]
    cascade = choose_cascade(targets, cheap, cheap + rng.normal(0, 0.3, cheap.shape), False, 0.005)
    assert cascade.share > targets.mean()


def test_rounding_in_the_cheap_logits_moves_no_score_far():
    targets, cheap, whole = logits_of(0, False)
    cascade = choose_cascade(targets, cheap, whole, False, 0.005)
    moved = cascade.logits(cheap + 1e-3, whole) - cascade.logits(cheap, whole)
    assert np.abs(moved).max() < 0.03
