import functools

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfwpl

RNG = np.random.default_rng(0)
LOSSES = [
    tfwpl.WPLoss(),
    tfwpl.AUCLoss(surrogate="logistic"),
    tfwpl.FocalLoss(from_logits=True),
    tfwpl.BiasedCrossEntropy(positive_weight=3, from_logits=True),
    tfwpl.CalibratedWPLoss(from_logits=True),
]
every_loss = pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: loss.name)


def same(first, second):
    return float(first) == pytest.approx(float(second), rel=1e-5)


@every_loss
def test_binary_labels_in_every_form(loss):
    y, scores = np.arange(12) % 3 == 0, RNG.normal(size=12)
    for labels in (y, y * 1, y * 2.0 - 1, y[:, None], y.tolist()):
        assert same(loss(labels, scores[:, None]), loss(y, scores))
        assert same(loss(labels, scores), loss(y, scores))


@every_loss
def test_class_ids_and_per_pixel_outputs(loss):
    if hasattr(loss, "softmax"):  # Class ids say so by themselves, and one-hot labels cannot.
        loss = tfwpl.CalibratedWPLoss(from_logits=True, softmax=True)
    ids, scores = RNG.integers(3, size=(4, 5, 2)), RNG.normal(size=(4, 5, 2, 3))
    weights = RNG.random(ids.shape)
    expected = loss(np.eye(3)[ids.ravel()], scores.reshape(-1, 3), weights.ravel())
    for labels in (ids, ids[..., None], np.eye(3)[ids]):
        for form in (weights, weights[..., None], np.repeat(weights[..., None], 3, -1)):
            assert same(loss(labels, scores, form), expected)
    each_image = np.broadcast_to(weights[:, :1, :1], ids.shape)
    assert same(loss(ids, scores, weights[:, 0, 0]), loss(ids, scores, each_image))


@every_loss
def test_keras_mask_removes_rows(loss):
    y, scores = np.float32([[1, 0, 0, 7], [0, 1, 7, 7]]), np.float32(RNG.normal(size=(2, 4, 1)))
    masked = keras.layers.Masking(9.0)(np.where(y[..., None] == 7, 9.0, scores))
    assert same(loss(y, masked), loss(y[y < 7], scores[y < 7]))


@every_loss
@pytest.mark.parametrize(
    ("y", "scores", "weights", "message"),
    [
        ([1, 2, 1], [0.0] * 3, None, "0/1.*: 2"),
        ([-0.5, 1], [0.0] * 2, None, ": -0.5"),
        ([np.nan, 1], [0.0] * 2, None, ": nan"),
        ([0.5, 1], [[0.0] * 3] * 2, None, "Class ids.*: 0.5"),
        ([0, 3], [[0.0] * 3] * 2, None, "Class ids.*: 3"),
        ([0, -1], [[0.0] * 3] * 2, None, "Class ids.*: -1"),
        ([0, 1], [0.0] * 3, None, r"y_true.shape=\(2,\)"),
        ([[0, 1]] * 3, [0.0] * 3, None, r"y_true.shape=\(3, 2\)"),
        ([0, 1], [0.0] * 2, [1, -2], "sample_weight`: -2"),
        ([0, 1], [0.0] * 2, [1, 1, 1], r"sample_weight.shape=\(3,\)"),
    ],
)
def test_bad_input_is_named(loss, y, scores, weights, message):
    with pytest.raises(ValueError, match=message):
        loss(y, scores, weights)


def test_bad_labels_raise_in_a_graph_and_give_nan_under_xla():
    y, scores = tf.constant([1.0, 2.0]), tf.constant([0.3, 0.1])
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"Labels must be 0/1.*\[2\]"):
        tf.function(tfwpl.losses.wp_loss)(y, scores)
    assert np.isnan(tf.function(tfwpl.losses.wp_loss, jit_compile=True)(y, scores))


@pytest.mark.parametrize(
    ("kind", "option", "value"),
    [
        (tfwpl.WPLoss, "surrogate", "exp"),
        (tfwpl.WPLoss, "weighting", "uniform"),
        (tfwpl.WPLoss, "temperature", 0),
        (tfwpl.WPLoss, "temperature", float("nan")),
        (tfwpl.WPLoss, "from_logits", "no"),
        (tfwpl.AUCLoss, "surrogate", None),
        (tfwpl.AUCLoss, "reduction", "sum"),
        (tfwpl.CalibratedWPLoss, "label_smoothing", 2),
        (tfwpl.CalibratedWPLoss, "ranking_weight", -1),
        (tfwpl.FocalLoss, "gamma", -1),
        (tfwpl.BiasedCrossEntropy, "positive_weight", -2),
    ],
)
def test_bad_options_are_named(kind, option, value):
    with pytest.raises(ValueError, match=f"{option}={value!r}"):
        kind(**{option: value})


@every_loss
def test_the_options_of_any_keras_loss(loss):
    y, scores = [1, 0, 1, 0], [0.9, 0.2, 0.4, 0.6]
    config = {**loss.get_config(), "reduction": "mean", "dtype": "float64", "name": "mine"}
    twin = type(loss).from_config(type(loss).from_config(config).get_config())
    assert (twin(y, scores).dtype, twin.name) == ("float64", "mine")
    assert same(twin(y, scores), loss(y, scores))


with_xla = functools.cache(lambda loss: tf.function(loss, jit_compile=True))


@every_loss
@pytest.mark.parametrize("y", [[0.9, 0.1, 0.9, 0.1], [0.7, 0.0, 1.0000001, 0.35]])
def test_soft_labels_prefer_the_right_order(loss, y):
    scores = tf.constant([1.0, -1.0, 1.0, -1.0])
    assert same(with_xla(loss)(tf.constant(y), scores), loss(y, scores))
    assert 0 < float(loss(y, scores)) < float(loss(y, -scores))


def test_a_soft_label_is_a_lighter_hard_one_in_a_pair():
    scores, loss = RNG.normal(size=5), tfwpl.WPLoss()
    assert same(
        loss([1, 0.75, 0.5, 0.1, 0], scores), loss([1, 1, 0, 0, 0], scores, [1, 0.5, 0, 0.8, 1])
    )
