import numpy as np
import pytest
from sklearn.metrics import fbeta_score

import tfwpl
from tfwpl.decisions.pooled_thresholds import pooled_thresholds


def labelled(shares, rows=4000):
    rng = np.random.default_rng(0)
    targets = np.stack([rng.permutation(rows) < share * rows for share in shares], axis=1)
    return targets, np.float32(rng.normal(size=targets.shape) + np.where(targets, 2, -2))


def test_one_unlucky_positive_does_not_set_a_rare_labels_threshold():
    targets, scores = labelled([0.1, 0.1, 0.1, 1 / 4000])
    scores[targets[:, 3], 3] = -2
    assert tfwpl.best_threshold(targets, scores)[3] < -1.9
    assert 0 < pooled_thresholds(targets, scores)[3] < 1.5


@pytest.mark.parametrize("beta", [0.3, 1.0, 3.0])
def test_a_common_label_keeps_its_own_level(beta):
    targets, scores = labelled([0.2, 0.2, 0.2])
    scores[:, 0] += 5
    pooled, own = (
        fbeta_score(targets, scores >= cuts, beta=beta, average=None)
        for cuts in (
            pooled_thresholds(targets, scores, beta),
            tfwpl.best_threshold(targets, scores, beta=beta),
        )
    )
    np.testing.assert_allclose(pooled, own, atol=0.002)


def test_one_label_has_nothing_to_borrow():
    targets, scores = labelled([0.1])
    assert pooled_thresholds(targets, scores) == [tfwpl.best_threshold(targets, scores)]


def test_an_extreme_score_does_not_move_the_thresholds():
    y = np.stack([np.arange(400) % 20 == 0, np.arange(400) % 20 == 7], axis=1)
    scores = np.random.default_rng(0).normal(size=y.shape) + 5 * y
    expected = pooled_thresholds(y, scores)
    scores[1, 0] = -1e6
    np.testing.assert_allclose(pooled_thresholds(y, scores), expected, atol=0.05)
