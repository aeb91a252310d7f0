import keras
import numpy as np
import pytest

import tfwpl
from tests.reference import assert_same, value_and_gradient

RNG = np.random.default_rng(0)
Y, LOGITS = np.float32(RNG.random((20, 2)) < 0.3), np.float32(RNG.normal(size=(20, 2)) * 2)


@pytest.mark.parametrize(
    "reduction", ["sum_over_batch_size", "sum", "mean_with_sample_weight", None]
)
@pytest.mark.parametrize("from_logits", [True, False])
def test_unweighted_classes_match_keras(from_logits, reduction):
    options = {"from_logits": from_logits, "reduction": reduction}
    arrays = Y, LOGITS if from_logits else 1 / (1 + np.exp(-LOGITS)), np.float32(RNG.random(20))
    for ours, theirs in (
        (tfwpl.FocalLoss(**options), keras.losses.BinaryFocalCrossentropy(**options)),
        (
            tfwpl.BiasedCrossEntropy(positive_weight=1, **options),
            keras.losses.BinaryCrossentropy(**options),
        ),
    ):
        assert_same(value_and_gradient(ours, *arrays), value_and_gradient(theirs, *arrays))


def test_soft_labels_match_keras():
    soft, options = 0.8 * Y + 0.1, {"from_logits": True}
    assert_same(
        value_and_gradient(tfwpl.BiasedCrossEntropy(positive_weight=1, **options), soft, LOGITS),
        value_and_gradient(keras.losses.BinaryCrossentropy(**options), soft, LOGITS),
    )


def test_each_label_has_its_own_weight():
    loss = tfwpl.BiasedCrossEntropy(positive_weight=np.array([3, 5]))
    expected = -(3 * np.log(0.8) + np.log(0.9) + np.log(0.7) + 5 * np.log(0.4)) / 4
    assert float(loss([[1, 0], [0, 1]], [[0.8, 0.1], [0.3, 0.4]])) == pytest.approx(expected, 1e-5)
    with pytest.raises(ValueError, match="2 weights for 1 score columns"):
        loss([1, 0], [0.5, 0.5])


@pytest.mark.parametrize(
    ("scores", "from_logits"), [([-1e4, 1e4, 1e4], True), ([0.0, 1.0, 1.0], False)]
)
def test_saturated_mistakes_are_finite_and_pushed_back(scores, from_logits):
    loss = tfwpl.FocalLoss(gamma=0.5, from_logits=from_logits)
    value, gradient = value_and_gradient(loss, [1, 0, 1], scores)
    assert np.isfinite([value, *gradient]).all()
    assert gradient[0] < 0 < gradient[1]


def test_logits_are_not_taken_for_probabilities():
    with pytest.raises(ValueError, match=r"from_logits=True.*2\.5"):
        tfwpl.FocalLoss()([1, 0], [2.5, 0.1])
