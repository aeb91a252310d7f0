import numpy as np
import pytest
from scipy import stats

import tfwpl
from tfwpl.decisions.candidate_thresholds import Cuts
from tfwpl.decisions.chance import against_chance
from tfwpl.decisions.deciding import HeldOut, cross_fitted_flags, decide
from tfwpl.decisions.figures import summarise
from tfwpl.decisions.floors import cuts_that_keep, positives_lacking
from tfwpl.decisions.intervals import all_intervals
from tfwpl.decisions.operating_point import Floors, OperatingPoint


def held_out(targets, scores, groups=None):
    labels = list("abcdefghij")[: targets.shape[1]]
    return HeldOut(labels, targets, scores, (False,) * len(labels), True, groups=groups)


def is_shown(truth, scores, groups=None, **floors):
    return cuts_that_keep(Cuts.of(truth, scores, groups), Floors(**floors), 0.9).any()


@pytest.mark.parametrize("copies", [1, 5])
def test_a_floor_that_no_cut_keeps_is_seldom_shown(copies):
    """Every cut's true precision is 0.79."""
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(600), copies)
    shown = [
        is_shown((rng.random(600) < 0.79)[groups], rng.random(600)[groups], groups, precision=0.8)
        for _ in range(400)
    ]
    assert np.mean(shown) <= 0.05


@pytest.mark.parametrize("figure", ["precision", "recall"])
def test_a_perfect_model_needs_29_positives_for_nine_in_ten(figure):
    scores = -np.arange(200.0)
    found = [is_shown(np.arange(200) < n, scores, **{figure: 0.9}) for n in (28, 29)]
    assert found == [False, True]


def test_one_wrong_label_at_the_top_does_not_end_the_search():
    truth, scores = (np.arange(2_000) < 400) & (np.arange(2_000) != 2), -np.arange(2_000.0)
    assert tfwpl.best_threshold(truth, scores, min_precision=0.9, confidence=0.9) == -399.5


def test_the_positives_said_to_be_lacking_are_about_enough():
    truth, scores = np.arange(100) < 10, -np.arange(100.0)
    assert 19 <= positives_lacking(Cuts.of(truth, scores), Floors(precision=0.9), 0.9) <= 30
    assert positives_lacking(Cuts.of(truth, -scores), Floors(precision=0.9), 0.9) is None


def test_a_rare_label_is_unshown_unless_it_is_named_alone_or_misses():
    rows = np.arange(1_000)
    targets = np.stack([rows < 300, rows >= 995], axis=1)
    scores = targets + np.linspace(0, 0.1, 1_000)[:, None]

    def outcome(floor, own=scores, columns=(0, 1)):
        point = OperatingPoint(min_precision=floor, confidence=0.9)
        found = decide(held_out(targets[:, columns], own[:, columns]), point)
        return found.unshown, len(found.misses)

    assert outcome(0.9) == (("b",), 0)
    assert outcome({"a": 0.9}) == ((), 0)
    assert outcome({"*": 0.9, "b": 0.9}) == ((), 1)
    assert outcome(0.9, columns=(1,)) == ((), 1)
    assert outcome(0.9, scores * [1, -1]) == ((), 1)
    with pytest.raises(tfwpl.InputError, match="no output for the floor's label 'c'"):
        outcome({"c": 0.9})


def test_a_base_rate_equals_repeating_the_negatives():
    rng = np.random.default_rng(0)
    targets = np.arange(2_000)[:, None] < 1_000
    scores = rng.normal(size=targets.shape) + 2.5 * targets
    repeated = np.r_[np.arange(1_000), np.tile(np.arange(1_000, 2_000), 9)]
    for point in (OperatingPoint(), OperatingPoint(min_precision=0.8)):
        weighted = decide(held_out(targets, scores), point, {"a": 0.1})
        plain = decide(held_out(targets[repeated], scores[repeated]), point)
        assert weighted.thresholds == plain.thresholds
    probabilities = weighted.calibration(scores[repeated])
    assert probabilities.mean() == pytest.approx(0.1, abs=0.005)


def test_cross_fitted_precision_is_that_of_fresh_rows():
    rng, own, fitted, true = np.random.default_rng(0), [], [], []
    targets = np.arange(200)[:, None] < 20
    for _ in range(150):
        rows = held_out(targets, rng.normal(size=targets.shape) + 1.5 * targets)
        decisions = decide(rows, OperatingPoint())
        for figures, flags in ((own, None), (fitted, cross_fitted_flags(rows, decisions))):
            figures.append(summarise("a", targets, rows.scores, decisions.thresholds, flags))
        hits, alarms = stats.norm.sf(decisions.thresholds[0] - np.array([1.5, 0])) * (20, 180)
        true.append(hits / (hits + alarms))
    own, fitted = (np.mean([f["labels"]["a"]["precision"] for f in each]) for each in (own, fitted))
    assert own > np.mean(true) + 0.03
    assert np.mean(true) - 0.05 < fitted < np.mean(true) + 0.01


@pytest.mark.parametrize(("positives", "labels", "gap"), [(4, 1, 3.0), (4, 1, 1.0), (5, 6, 1.0)])
def test_intervals_cover_the_truth_with_few_positives(positives, labels, gap):
    rng, share = np.random.default_rng(0), 0.05
    cuts = gap + stats.norm.ppf((np.arange(2_000) + 0.5) / 2_000)
    hits, alarms = share * stats.norm.sf(cuts - gap), (1 - share) * stats.norm.sf(cuts)
    truth = {
        "auc": stats.norm.cdf(gap / 2**0.5),
        "average_precision": np.mean(hits / (hits + alarms)),
    }
    targets, covered = np.tile(np.arange(20 * positives)[:, None] < positives, labels), []
    for _ in range(60):
        scores = rng.normal(size=targets.shape) + gap * targets
        found = all_intervals(list("abcdef")[:labels], targets, scores, scores > 2)["macro"]
        covered.append([found[name][0] <= value <= found[name][1] for name, value in truth.items()])
    assert (np.mean(covered, axis=0) >= 0.92).all()


def test_chance_is_told_from_skill():
    rng, targets = np.random.default_rng(0), np.arange(300)[:, None] < 30
    groups = np.repeat(np.arange(300), 8)

    def passes(gap, rows=slice(None), groups=None):
        scores = rng.normal(size=targets.shape) + gap
        return against_chance(targets[rows], scores[rows], groups).is_better

    assert sum(passes(0, groups, groups) for _ in range(40)) <= 1
    assert all(passes(1.5 * targets) for _ in range(10))
    a_few_sure_hits = 9 * (np.arange(300)[:, None] < 6)
    assert all(passes(a_few_sure_hits) for _ in range(10))
