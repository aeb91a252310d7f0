import functools

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse, special

from tests.reference import assert_same, calibrated, value_and_gradient
from tfwpl import CalibratedWPLoss

ON_LOGITS = CalibratedWPLoss(from_logits=True)


def batch(seed=0, rows=40, labels=3, share=0.2, spread=3.0):
    rng = np.random.default_rng(seed)
    y = np.float32(rng.random((rows, labels)) < share)
    return y, np.float32(rng.normal(size=y.shape) * spread), np.float32(rng.random(y.shape) * 3)


def behind(activation, loss):
    return lambda y, logits, weights=None: loss(y, activation(logits), weights)


@given(
    seed=st.integers(0, 999),
    rows=st.integers(1, 70),
    labels=st.integers(1, 3),
    share=st.sampled_from([0, 0.02, 0.3, 1]),
    weighted=st.booleans(),
    soft=st.booleans(),
)
def test_matches_the_float64_reference(seed, rows, labels, share, weighted, soft):
    y, z, weights = batch(seed, rows, labels, share)
    y = 0.7 * y + 0.3 * np.roll(y, 1, axis=0) if soft else y
    weights = weights * (weights > 0.5) if weighted else None
    found = value_and_gradient(ON_LOGITS, y, z, weights)
    assert_same(found, calibrated(y, z, weights if weighted else 1.0))


MODES = {
    "eager": lambda f: f,
    "graph": tf.function,
    "xla": lambda f: tf.function(f, jit_compile=True),
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("softmax", [False, True])
def test_heads_give_what_their_logits_do(mode, softmax):
    y, z, weights = batch(spread=1.5)
    y = np.eye(3, dtype="float32")[weights.argmax(axis=1)] if softmax else y
    expected = calibrated(y, z, weights, softmax)
    head = keras.activations.softmax if softmax else keras.activations.sigmoid
    for loss in (
        CalibratedWPLoss(from_logits=True, softmax=softmax),
        behind(head, CalibratedWPLoss()),
        behind(lambda logits: head(logits) * 1.0, CalibratedWPLoss()),  # The logits are lost.
    ):
        assert_same(value_and_gradient(MODES[mode](loss), y, z, weights), expected)


def test_class_ids_mean_a_softmax():
    _, z, weights = batch()
    ids = weights.argmax(axis=1)
    assert_same(value_and_gradient(ON_LOGITS, ids, z), calibrated(np.eye(3)[ids], z, softmax=True))


def test_a_softmax_over_another_axis_is_not_taken_for_its_logits():
    y, z, _ = batch(spread=1.0)
    expected = CalibratedWPLoss()(y, special.softmax(z, axis=0))
    loss = behind(lambda logits: keras.activations.softmax(logits, axis=0), CalibratedWPLoss())
    for mode in MODES.values():
        assert float(mode(loss)(y, tf.constant(z))) == pytest.approx(float(expected), 1e-5)


@pytest.mark.parametrize(
    "reduction", ["sum_over_batch_size", "sum", "mean_with_sample_weight", None]
)
@pytest.mark.parametrize("axis", [-1, 1])
def test_without_ranking_it_is_keras_cross_entropy(reduction, axis):
    y, z, weights = (array.reshape(10, 4, 3) for array in batch())
    options = True, 0.1, axis, reduction
    arrays = y, z, weights.mean(axis=axis)
    assert_same(
        value_and_gradient(CalibratedWPLoss(*options, ranking_weight=0), *arrays),
        value_and_gradient(keras.losses.BinaryCrossentropy(*options), *arrays),
    )


def test_a_positives_weight_is_so_many_copies_and_rows_add_up():
    y, z, weights = batch(labels=1)
    copies = np.where(y, 2 * weights, weights > 1)[:, 0].astype(int)
    total = CalibratedWPLoss(True, reduction="sum")(y, z, copies)
    repeated = (np.repeat(array, copies, axis=0) for array in (y, z))
    rows = CalibratedWPLoss(True, reduction=None)(*repeated)
    assert float(total) == pytest.approx(rows.numpy().sum(), 1e-5)


@functools.cache
def compiled(mode, head=None):
    """Cases that differ only in their numbers share a graph."""
    return MODES[mode](behind(head, CalibratedWPLoss()) if head else ON_LOGITS)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("unit", [1e-20, 1e-3, 1e3, 1e20])
def test_the_unit_of_the_weights_only_scales_it(mode, unit):
    y, z, uneven = batch()
    loss = compiled(mode)
    for weights in (np.ones_like(uneven), uneven):
        value, gradient = value_and_gradient(loss, y, z, np.float32(unit * weights))
        assert_same((value / unit, gradient / unit), calibrated(y, z, weights))


def test_ignored_and_masked_tokens_are_left_out_even_if_nan():
    _, z, weights = batch()
    ids, gone = weights.argmax(axis=1), np.arange(40) % 3 == 0
    expected = value_and_gradient(ON_LOGITS, ids[~gone], z[~gone])
    spoilt = np.where(gone[:, None], np.nan, z).reshape(4, 10, 3)
    loss = CalibratedWPLoss(from_logits=True, ignore_class=-100)
    value, gradient = value_and_gradient(loss, np.where(gone, -100, ids).reshape(4, 10), spoilt)
    gradient = gradient.numpy().reshape(40, 3)
    assert_same((value, gradient[~gone]), expected)
    assert not gradient[gone].any()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("size", [30.0, 1e4])
def test_a_saturated_head_gets_a_gradient(mode, dtype, size):
    y, z = np.float32([[1, 0], [0, 1]]), tf.cast([[-size, size], [size, -size]], dtype)
    for head in (keras.activations.sigmoid, keras.activations.softmax):
        value, gradient = value_and_gradient(compiled(mode, head), y, z)
        assert size <= float(value) < np.inf
        assert (np.float32(gradient) * (1 - 2 * y) > 0.2).all()


def test_bare_probabilities_of_0_and_1_are_pushed_back():
    value, gradient = value_and_gradient(CalibratedWPLoss(), [1, 0, 1], [0.0, 1.0, 1.0])
    assert np.isfinite([value, *gradient**2]).all()
    assert gradient[0] < 0 < gradient[1]


@pytest.mark.parametrize("label", [0.0, 1.0])
def test_a_batch_of_one_class_teaches(label):
    value, gradient = value_and_gradient(ON_LOGITS, np.full(8, label), np.zeros(8))
    assert float(value) == pytest.approx(np.log(2))
    np.testing.assert_allclose(gradient, (0.5 - label) / 8)


def test_soft_labels_are_their_own_minimum():
    y = np.float32([0.95, 0.05, 0.05, 0.3, 0.6])
    _, gradient = value_and_gradient(ON_LOGITS, y, special.logit(y))
    assert np.abs(gradient).max() < 1e-5


def fitted_line(x, y, weights, start):
    """Where the gradient of `slope * x + intercept` is zero. Each column is a batch of its own."""
    loss, total = compiled("graph"), np.mean(y if weights is None else y * weights)

    def slopes(line):
        gradient = value_and_gradient(loss, y, line[0] * x + line[1], weights)[1].numpy()
        return np.float64([(gradient * x).sum(), gradient.sum()]) / total

    return optimize.root(slopes, start, options={"eps": 1e-5}).x


# Each gives the weights, and how many times they raise the odds of a positive.
WEIGHINGS = {
    "constant": lambda x, y, rng: (np.full(x.shape, 500), 1),
    "heavy positives": lambda x, y, rng: (1 + 19 * y, 20),
    "heavy negatives": lambda x, y, rng: (20 - 19 * y, 1 / 20),
    "amounts": lambda x, y, rng: (rng.lognormal(4, 1, x.shape), 1),
    "by a feature": lambda x, y, rng: (np.where(x > 1, 10, 1), 1),
    "by class and by age": lambda x, y, rng: ((1 + 19 * y) * rng.uniform(0.2, 1, x.shape), 20),
}


@pytest.mark.parametrize("weighing", WEIGHINGS)
def test_weights_move_the_log_odds_only_as_they_do_cross_entropys(weighing):
    rng = np.random.default_rng(0)
    x = np.float32(rng.normal(size=(32, 8000)))
    y = np.float32(rng.random(x.shape) < special.expit(2 * x - 4))
    weights, odds = WEIGHINGS[weighing](x, y, rng)
    slope, intercept = fitted_line(x, y, np.float32(weights), [1.5, np.log(odds) - 3.5])
    assert slope == pytest.approx(2, abs=0.1)
    assert intercept == pytest.approx(np.log(odds) - 4, abs=0.15)


@pytest.mark.parametrize(
    ("base", "batch_size"), [(-1.0, 32), (-4.0, 32), (-4.0, 2000), (-8.0, 250)]
)
def test_a_well_specified_model_recovers_the_true_probabilities(base, batch_size):
    rng = np.random.default_rng(0)
    x = np.float32(rng.normal(size=400_000))
    truth = special.expit(1.5 * x + base)
    y = np.float32(rng.random(len(x)) < truth).reshape(batch_size, -1)
    line = fitted_line(x.reshape(y.shape), y, None, [1.0, base + 0.5])
    found = special.expit(line[0] * x + line[1])
    assert np.abs(found - truth).mean() < 0.1 * truth.mean()
    assert np.abs(found - truth).max() < 0.03


@pytest.mark.parametrize("head", ["softmax", None])
def test_a_softmax_model_recovers_the_true_probabilities(head):
    rng = np.random.default_rng(0)
    x = np.float32(rng.normal(size=(30_000, 2)))
    truth = special.softmax(x @ [[0, 1.5, -1], [0, 0.5, 1.5]] + [0, -2, -4], axis=1)
    ids = (truth.cumsum(axis=1) < rng.random((len(x), 1))).sum(axis=1)
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(3, head)])
    rate = keras.optimizers.schedules.CosineDecay(0.2, 600)
    model.compile(keras.optimizers.Adam(rate), CalibratedWPLoss(from_logits=not head))
    model.fit(x, ids, batch_size=250, epochs=5, verbose=0)
    found = model(x).numpy() if head else special.softmax(model(x), axis=1)
    assert np.abs(found - truth).mean() < 0.01


@pytest.mark.parametrize(
    ("policy", "jit"), [("float32", True), ("mixed_float16", False), ("mixed_bfloat16", True)]
)
def test_the_swap_keeps_keras_metrics_and_early_stopping(policy, jit):
    x = np.float32(np.random.default_rng(0).normal(size=(2000, 4)))
    y = np.float32(x[:, 0] + x[:, 1] > 2.2)
    by_class = np.argsort(y[:640])
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1, "sigmoid", dtype=policy)])
    metrics = [keras.metrics.Precision(name="p"), keras.metrics.Recall(name="r")]
    model.compile(keras.optimizers.Adam(0.1), CalibratedWPLoss(), metrics=metrics, jit_compile=jit)
    held_out = x[by_class], y[by_class]
    history = model.fit(x[640:], y[640:], epochs=6, validation_data=held_out, verbose=0).history
    assert 0 < history["val_loss"][-1] < 0.6 * history["val_loss"][0]
    assert min(history["val_p"][-1], history["val_r"][-1]) > 0.8


def test_sparse_labels_and_unknown_shapes():
    y, z, _ = batch()
    specs = [tf.TensorSpec([None, None])] * 2
    for found in (
        ON_LOGITS(sparse.csr_matrix(y), z),
        ON_LOGITS(tf.sparse.from_dense(y), z),
        tf.function(lambda *arrays: ON_LOGITS(*arrays), input_signature=specs)(y, z),
    ):
        assert float(found) == pytest.approx(calibrated(y, z)[0], 1e-5)
    assert float(ON_LOGITS(y[:0], z[:0])) == 0


def test_misread_heads_are_named():
    with pytest.raises(ValueError, match=r"from_logits=True.*2\.5"):
        CalibratedWPLoss()([1, 0], [2.5, 0.1])
    with pytest.warns(UserWarning, match="comes from a sigmoid"):
        ON_LOGITS([1, 0], keras.activations.sigmoid(tf.constant([2.5, 0.1])))
    with pytest.raises(ValueError, match="one column"):
        CalibratedWPLoss(softmax=True)([1, 0], [0.5, 0.1])


def test_a_saturated_sigmoid_is_found_behind_a_reshape():
    loss = tf.function(behind(lambda z: tf.squeeze(tf.sigmoid(z), -1), CalibratedWPLoss()))
    np.testing.assert_allclose(value_and_gradient(loss, [0.0, 0.0], [[40.0], [40.0]])[1], 0.5)


def test_a_probability_that_rounded_past_1():
    assert float(CalibratedWPLoss()([1, 1], [1.0000001, 1.0])) < 0.05
