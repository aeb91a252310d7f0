import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

import tfwpl
from tfwpl.decisions.bootstrap import resampled_figures
from tfwpl.decisions.figures import summarise
from tfwpl.decisions.intervals import intervals


def figures(y, flagged, beta):
    hits = (y & flagged).sum()
    return hits / flagged.sum(), hits / y.sum(), hits / (beta**2 * y.sum() + flagged.sum())


@given(
    seed=st.integers(0, 999), beta=st.sampled_from([0.5, 1, 2]), floor=st.sampled_from([0.3, 0.8])
)
def test_no_cut_off_is_better(seed, beta, floor):
    rng = np.random.default_rng(seed)
    y = np.arange(60) < 12
    scores = np.float32(np.round(rng.normal(size=60) + y, 1))
    scores[0] = 9
    every = [figures(y, scores >= cut, beta) for cut in scores]

    def at_best(**wanted):
        return figures(y, scores >= tfwpl.best_threshold(y, scores, beta=beta, **wanted), beta)

    assert at_best()[2] == max(f for _, _, f in every)
    precision, recall, _ = at_best(min_precision=floor)
    assert precision >= floor
    assert recall == max(r for p, r, _ in every if p >= floor)
    precision, recall, _ = at_best(min_recall=floor)
    assert recall >= floor
    assert precision == max(p for p, r, _ in every if r >= floor)


def test_neighbouring_floats_are_told_apart():
    scores = np.float32([1, np.nextafter(np.float32(1), np.float32(2))])
    assert (scores >= tfwpl.best_threshold([0, 1], scores)).tolist() == [False, True]


def test_unreachable_precision_warns_and_gives_the_nearest():
    with pytest.warns(UserWarning, match="precision 0.9.*precision 0.500"):
        assert tfwpl.best_threshold([0, 1, 0], [1.0, 2.0, 3.0], min_precision=0.9) == 1.5


def test_one_threshold_a_class():
    found = tfwpl.best_threshold([0, 1, 1], [[4.0, 0.0], [2.0, 1.0], [0.0, 3.0]])
    assert found.tolist() == [3.0, 0.5]


@pytest.mark.parametrize("function", [tfwpl.best_threshold, tfwpl.calibrate])
@pytest.mark.parametrize(
    ("y", "scores", "message"),
    [
        ([0, 0], [1, 2], "0 positives"),
        ([1, 2], [1, 2], "Received: 2"),
        ([0, 1], [1, np.nan], "nan"),
        ([0, 1], [1], "shape"),
    ],
)
def test_bad_arrays_are_named(function, y, scores, message):
    with pytest.raises(tfwpl.InputError, match=message):
        function(y, scores)


@pytest.mark.parametrize("distort", [lambda z: 5 * z + 30, lambda z: expit(z / 2 + 1)])
def test_calibration_recovers_the_true_probability(distort):
    rng = np.random.default_rng(0)
    logits = rng.normal(-3, 2, 50_000)
    calibration = tfwpl.calibrate(rng.random(len(logits)) < expit(logits), distort(logits))
    np.testing.assert_allclose(calibration(distort(logits)), expit(logits), atol=0.02)


def test_calibration_never_reverses_scores():
    assert tfwpl.calibrate([1, 1, 0, 0], [-2, -1, 1, 2])([-5, 5]).tolist() == [0.5, 0.5]


def test_undefined_figures_are_none_and_left_out_of_the_mean():
    found = summarise(
        "ab", np.array([[True, False], [False, False]]), np.eye(2) * [1, 0], [0.5, 0.5]
    )
    assert found["macro"] == {"auc": 1, "average_precision": 1, "f1": 1}
    assert {found["labels"]["b"][name] for name in ("auc", "f1", "precision", "recall")} == {None}


def test_bootstrap_matches_resampling_row_by_row(monkeypatch):
    rng = np.random.default_rng(0)
    y = np.arange(600) < 60
    scores, weights = np.round(rng.normal(size=600) + 2 * y, 1), rng.poisson(1, (300, 600))
    found = intervals(y, scores, scores >= 1)
    monkeypatch.setattr(
        "tfwpl.decisions.bootstrap.group_weights", lambda _: np.split(weights.T, 2, 1)
    )
    resampled = resampled_figures(y[:, None], scores[:, None])
    for name, exact in (
        ("auc", roc_auc_score),
        ("average_precision", average_precision_score),
        ("f1", lambda y, scores, **weights: f1_score(y, scores >= 1, **weights)),
    ):
        values = [exact(y, scores, sample_weight=each) for each in weights]
        # They allow for one more positive than these 60, which widens them by about 1/60.
        np.testing.assert_allclose(found[name], np.percentile(values, (2.5, 97.5)), atol=0.045)
        if name in resampled:
            np.testing.assert_allclose(resampled[name][0], values)


def rare_scores():
    y = np.arange(400) % 20 == 0
    return y, np.random.default_rng(0).normal(size=400) + 3 * y


@pytest.mark.parametrize("outlier", [1e3, 1e6, -1e6, 3e38])
@pytest.mark.parametrize("rows", [[0], [1], [0, 1, 2, 3], [0, 20, 40]])
def test_extreme_scores_do_not_sway_calibration(rows, outlier):
    y, scores = rare_scores()
    spoilt = scores.copy()
    spoilt[rows] = outlier
    expected = tfwpl.calibrate(y, scores)(scores)
    np.testing.assert_allclose(tfwpl.calibrate(y, spoilt)(scores), expected, atol=0.12)


def test_positives_that_stand_far_apart_are_no_outliers():
    y, scores = rare_scores()
    scores = np.where(y & (np.arange(400) < 160), 50, scores - 3 * y)
    assert tfwpl.calibrate(y, scores)([50.0]) > 0.9


@pytest.mark.parametrize("function", [tfwpl.best_threshold, lambda *a: tfwpl.calibrate(*a).slope])
@pytest.mark.parametrize(
    "form",
    [
        sparse.csr_matrix,
        sparse.coo_array,
        tf.sparse.from_dense,
        lambda y: pd.DataFrame(y).astype("Int64"),
        lambda y: pd.DataFrame(y).astype({0: "boolean", 1: "Float32"}),
        lambda y: pd.DataFrame(y).astype("int8[pyarrow]"),
        lambda y: pd.DataFrame(y).astype("Int64").to_numpy(),
    ],
)
def test_labels_in_every_form(function, form):
    y, scores = (np.stack([each, np.roll(each, 7)], axis=1) for each in rare_scores())
    found = function(form(y.astype(int)), pd.DataFrame(scores).astype("Float64"))
    np.testing.assert_array_equal(found, function(y, scores))


def test_gaps_and_swapped_arguments_are_named():
    with pytest.raises(tfwpl.InputError, match="nan"):
        tfwpl.best_threshold(pd.Series([0, 1, None], dtype="Int64"), [1, 2, 3])
    with pytest.raises(tfwpl.InputError, match="Swap"):
        tfwpl.best_threshold([0.2, 0.9, 0.4], [0, 1, 0])


def test_a_small_group_at_high_risk_keeps_its_own_rate():
    rng = np.random.default_rng(0)
    at_risk = rng.random(20_000) < 0.01
    logits = rng.normal(-4, 0.15, len(at_risk)) + 2.2 * at_risk
    y = rng.random(len(logits)) < expit(logits)
    found = tfwpl.calibrate(y, logits)(logits)
    assert found[at_risk].mean() == pytest.approx(y[at_risk].mean(), abs=0.02)


def test_soft_labels_are_rounded_for_a_threshold_and_kept_for_calibration():
    logits = np.random.default_rng(0).normal(-2, 2, 5000)
    assert tfwpl.best_threshold(expit(logits), logits) == pytest.approx(0, abs=0.01)
    np.testing.assert_allclose(
        tfwpl.calibrate(expit(logits), logits)(logits), expit(logits), atol=0.01
    )
