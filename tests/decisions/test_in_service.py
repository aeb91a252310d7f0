"""Base rates, budgets and costs, against plain references and on simulated scores."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score, precision_score, roc_auc_score

import tfwpl
from tfwpl.decisions.deciding import HeldOut, decide
from tfwpl.decisions.figures import summarise
from tfwpl.decisions.intervals import intervals
from tfwpl.decisions.operating_point import OperatingPoint
from tfwpl.decisions.prevalence import estimate_prevalence
from tfwpl.decisions.service_weights import row_weights, service_weights

GAP = 2.5


def simulated(count, share, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.random(count) < share
    scores = (rng.normal(size=count) + GAP * truth).astype(np.float32)
    return HeldOut(["a"], truth[:, None], scores[:, None], (False,), True)


def real(threshold, rate):
    """The shares of all rows that are hits, and false alarms."""
    return rate * stats.norm.sf(threshold - GAP), (1 - rate) * stats.norm.sf(threshold)


def test_figures_at_a_base_rate_are_scikit_learns_with_weights():
    rows = simulated(500, 0.2)
    weights = rows.weights({"a": 0.01})
    found = summarise("a", rows.targets, rows.scores, [1.5], None, weights)["labels"]["a"]
    truth, scores, own = rows.targets[:, 0], rows.scores[:, 0], {"sample_weight": weights[:, 0]}
    assert found["base_rate"] == pytest.approx(0.01)
    assert found["auc"] == pytest.approx(roc_auc_score(truth, scores))
    assert found["average_precision"] == pytest.approx(
        average_precision_score(truth, scores, **own)
    )
    assert found["precision"] == pytest.approx(precision_score(truth, scores >= 1.5, **own))
    assert found["flag_share"] == pytest.approx(np.average(scores >= 1.5, weights=weights[:, 0]))


def test_one_labels_rate_thins_it_among_the_negatives_of_another():
    classes = np.repeat([0, 1, 2], [200, 200, 600])
    targets, rates = classes[:, None] == np.arange(3), {"a": 0.01, "b": 0.02}
    np.testing.assert_allclose(row_weights("abc", targets, rates) @ targets, [10, 20, 970])
    weights = service_weights("abc", targets, np.zeros(targets.shape), rates)
    for label, shares in enumerate(np.array([[0.01, 0.02, 0.97]] * 3)):
        totals = np.bincount(classes, weights[:, label])
        np.testing.assert_allclose(totals / totals.sum(), shares)


def test_intervals_at_a_base_rate_cover_the_real_figures_and_are_wider():
    hits, alarms = real(2.2, 0.01)
    truths = {"precision": hits / (hits + alarms), "flag_share": hits + alarms}
    truths["f1"], covered = 2 * hits / (0.01 + hits + alarms), []
    for seed in range(100):
        rows = simulated(600, 0.2, seed)
        column = rows.targets[:, 0], rows.scores[:, 0], rows.scores[:, 0] >= 2.2
        found = intervals(*column, None, rows.weights({"a": 0.01})[:, 0])
        covered.append([found[name][0] <= truths[name] <= found[name][1] for name in truths])
    assert (np.mean(covered, axis=0) >= 0.92).all()
    plain = intervals(*column)
    for name in ("precision", "f1", "average_precision"):
        assert np.ptp(plain[name]) < np.ptp(found[name]) < 0.9


def test_probabilities_add_up_to_the_positives_in_service():
    line = decide(simulated(4_000, 0.2), OperatingPoint(), {"a": 0.01}).calibration
    assert line(simulated(200_000, 0.01, 1).scores).mean() == pytest.approx(0.01, rel=0.15)


@pytest.mark.parametrize("rate", [None, 0.01])
def test_a_budget_is_spent_and_holds_on_new_rows(rate):
    rows = simulated(20_000, 0.2)
    chosen = decide(rows, OperatingPoint(flag_share=0.05), {"a": rate} if rate else {})
    weights = rows.weights(chosen.base_rates)
    assert 0.0495 < np.average(rows.scores >= chosen.thresholds, weights=weights) <= 0.05
    assert sum(real(chosen.thresholds[0], rate or 0.2)) == pytest.approx(0.05, rel=0.1)
    assert "it flags" in chosen.remarks[0] and not chosen.misses


@pytest.mark.parametrize("cost", [0.2, 5, 100])
def test_a_cost_finds_the_threshold_of_decision_theory(cost):
    rows = simulated(20_000, 0.2)
    best = GAP / 2 + np.log(0.98 / 0.02 / cost) / GAP
    found = tfwpl.best_threshold(rows.targets, rows.scores, miss_cost=cost, base_rate=0.02)
    assert found == pytest.approx(best, abs=0.2)


def test_floors_bound_a_budget_and_a_cost():
    rows = simulated(3_000, 0.1)

    def figures(**point):
        chosen = decide(rows, OperatingPoint(**point))
        return summarise("a", rows.targets, rows.scores, chosen.thresholds)["labels"]["a"], chosen

    for goal in ({"flag_share": 0.3}, {"miss_cost": 50}):
        assert figures(**goal)[0]["precision"] < 0.5
        assert 0.7 <= figures(**goal, min_precision=0.7)[0]["precision"] < 0.72
    assert figures(miss_cost=50, flag_share=0.1)[0]["flag_share"] <= 0.1
    found, chosen = figures(flag_share=0.05, min_recall=0.9)
    assert found["flag_share"] <= 0.05
    assert "recall 0.9 and flags at most 5% of the rows. The floor needs 1" in chosen.misses[0]
    assert "as few as 0.01% of the rows" in figures(flag_share=0.0001)[1].misses[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"flag_share": 2}, "below 1"),
        ({"flag_share": 0}, "above 0"),
        ({"miss_cost": float("nan")}, "finite"),
        ({"miss_cost": {"a": 2}}, "no names"),
        ({"miss_cost": 5, "beta": 2}, "do not combine"),
        ({"base_rate": 1}, "below 1"),
    ],
)
def test_bad_operating_points_are_refused(options, message):
    with pytest.raises(tfwpl.InputError, match=message):
        tfwpl.best_threshold([0, 1], [0.0, 1.0], **options)


@pytest.mark.parametrize("rate", [0.0, 0.01, 0.3])
def test_the_estimated_share_is_near_and_its_interval_covers(rate):
    errors, covered = [], []
    for seed in range(30):
        rows, new = simulated(800, 0.2, seed), simulated(3_000, rate, 100 + seed).scores[:, 0]
        # A bent scale spoils the calibration, which the interval must not rely on.
        bent = (np.exp(each / 2) for each in (rows.scores[:, 0], new))
        estimate, (low, high) = estimate_prevalence(rows.targets[:, 0], *bent)
        errors.append(abs(estimate - rate))
        covered.append(low <= rate <= high)
        assert 0 <= low <= estimate <= high < rate + 0.12 and estimate > 0
    assert np.mean(covered) >= 0.9 and np.mean(errors) < 0.008 + rate / 15


def test_a_model_no_better_than_chance_cannot_tell_the_share():
    rng = np.random.default_rng(0)
    found = estimate_prevalence(rng.random(300) < 0.2, rng.normal(size=300), rng.normal(size=900))
    assert found.interval == (0, 1)


def test_a_label_with_no_held_out_positive_takes_the_others_decisions():
    rows = simulated(500, 0.2)
    targets, scores = np.hstack([rows.targets, rows.targets & False]), rows.scores.repeat(2, 1)
    chosen = decide(HeldOut(["a", "b"], targets, scores, (False, False), True), OperatingPoint())
    assert chosen.thresholds[1] == chosen.thresholds[0] > 1
    assert chosen.calibration.of_label(1) == chosen.calibration.of_label(0)
