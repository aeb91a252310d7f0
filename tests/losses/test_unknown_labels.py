"""A -1 beside 0 and 1 is refused by all that takes labels, or left out where the user says so."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy import sparse, special
from sklearn.metrics import average_precision_score

import tfwpl
from tests.losses.test_inputs import LOSSES
from tfwpl.metrics import ROCAUC, AveragePrecision, BestF1, PairlessBatches

RNG = np.random.default_rng(0)
X = np.float32(RNG.normal(size=(768, 1)))
SCORES = 2 * X[:, 0] - 3
TRUTH = np.float32(RNG.random(768) < special.expit(SCORES))
KNOWN = np.arange(768) >= 256  # So no batch of 128 or 256 has both a -1 and a 0.
SORTED, SIGNED = np.where(KNOWN, TRUTH, -1), 2 * TRUTH - 1
MIXED = np.where(np.arange(768) % 3, TRUTH, -1)
METRICS = [ROCAUC, AveragePrecision, BestF1, PairlessBatches]
CAUSE = "-1 beside 0"


def build(loss="binary_crossentropy"):
    head = keras.layers.Dense(1, "sigmoid", kernel_initializer="ones")
    model = keras.Sequential([keras.Input((1,)), head])
    model.compile(keras.optimizers.SGD(0.0), loss, run_eagerly=True)
    return model


def calibrated_line(*validation_data, **options):
    model = build(**options)
    model.fit(X[:8], TRUTH[:8], callbacks=[tfwpl.callbacks.Calibrate(validation_data)], verbose=0)
    return np.ravel([each.item() for each in model.get_weights()])


def compared(y, **options):
    losses = {"plain": "binary_crossentropy"}
    return tfwpl.compare_losses(build, X, y, losses=losses, folds=2, epochs=1, **options)["AP"]


def balanced(*data, **options):
    batches = tfwpl.balanced_batches(*data, min_positives=32, seed=0, **options)
    return np.concatenate([batch[0] for batch in batches])


ON_WHOLE_DATA = {
    "best_threshold": lambda y: tfwpl.best_threshold(y, SCORES),
    "calibrate": lambda y: tfwpl.calibrate(y, SCORES)(SCORES),
    "Calibrate": lambda y: calibrated_line(X, y),
    "compare_losses": compared,
    "balanced arrays": lambda y: balanced(X, y),
    "balanced outputs": lambda y: balanced(X, {"a": TRUTH, "b": y}),
    "balanced sparse labels": lambda y: balanced(X, sparse.csr_array(y[:, None])),
    "balanced dataset": lambda y: balanced(tf.data.Dataset.from_tensor_slices((X, y))),
    "export": lambda y: tfwpl.load(tfwpl.export(build(), "out", validation_data=(X, y))).predict(X)[
        "probability"
    ],
}


@pytest.mark.parametrize("name", ON_WHOLE_DATA)
def test_whole_data_is_refused_wherever_its_unknown_rows_lie(name):
    for y in (SORTED, MIXED, np.where(KNOWN, 0.8 * TRUTH + 0.1, -1)):
        with pytest.raises(tfwpl.InputError, match=CAUSE):
            ON_WHOLE_DATA[name](y)


@pytest.mark.parametrize("name", ON_WHOLE_DATA)
def test_minus_one_beside_plus_one_alone_is_a_negative(name):
    np.testing.assert_allclose(ON_WHOLE_DATA[name](SIGNED), ON_WHOLE_DATA[name](TRUTH), rtol=1e-6)


def test_one_output_of_several_does_not_lose_its_threshold_instead():
    inputs = keras.Input((1,))
    model = keras.Model(inputs, {name: keras.layers.Dense(1)(inputs) for name in "ab"})
    with pytest.raises(tfwpl.InputError, match=CAUSE):
        tfwpl.export(model, "out", validation_data=(X, {"a": TRUTH, "b": SORTED}))


def test_calibrate_leaves_out_what_has_no_weight_or_is_ignored():
    expected = calibrated_line(X[KNOWN], TRUTH[KNOWN])
    np.testing.assert_allclose(calibrated_line(X, SORTED, KNOWN), expected, rtol=1e-5)
    ignoring = tfwpl.CalibratedWPLoss(ignore_class=-1)
    np.testing.assert_allclose(calibrated_line(X, SORTED, loss=ignoring), expected, rtol=1e-5)


@pytest.mark.parametrize("options", [{"ignore_class": -1}, {"sample_weight": KNOWN}])
def test_balanced_batches_pass_on_unknown_rows_that_are_declared(options):
    batches = tfwpl.balanced_batches(np.arange(768), SORTED, min_positives=32, **options)
    rows, y = (np.stack(part) for part in list(zip(*batches, strict=True))[:2])
    np.testing.assert_array_equal(y, SORTED[rows])
    assert ((y == 1).sum(axis=1) == 32).all()


def test_uneven_rows_of_minus_and_plus_one_are_padded_with_negatives():
    rows = tf.data.Dataset.range(300).map(
        lambda n: (tf.fill([2 + n % 2], n), tf.fill([2 + n % 2, 1], n // 298 * 2 - 1))
    )
    for x, y in tfwpl.balanced_batches(rows, batched=False):
        np.testing.assert_array_equal(y[..., 0], np.where(x >= 298, 1, -1))


@pytest.mark.parametrize("take", [*LOSSES, *METRICS], ids=lambda each: getattr(each, "name", None))
def test_a_batch_is_refused_unless_its_unknown_rows_weigh_nothing(take):
    def value(*arrays):
        return float((take() if isinstance(take, type) else take)(*arrays))

    matrix = np.stack([TRUTH, SIGNED], axis=1), np.stack([SCORES, SCORES], axis=1)
    for arrays in ((MIXED, SCORES), (np.minimum(MIXED, 0), SCORES), matrix):
        with pytest.raises(ValueError, match=CAUSE):
            value(*arrays)
    expected = value(TRUTH, SCORES, KNOWN)
    assert value(SORTED, SCORES, KNOWN) == pytest.approx(expected, 1e-6)
    assert value(KNOWN * SIGNED, SCORES, KNOWN) == pytest.approx(expected, 1e-6)


@pytest.mark.parametrize("shape", [[768, 1], [None, None]])
def test_a_graph_raises_and_xla_gives_nan(shape):
    def compiled(**options):
        signature = [tf.TensorSpec(shape)] * 2
        return tf.function(lambda y, z: tfwpl.WPLoss()(y, z), signature, **options)

    assert float(compiled()(SIGNED[:, None], X)) == pytest.approx(float(tfwpl.WPLoss()(TRUTH, X)))
    with pytest.raises(tf.errors.InvalidArgumentError, match=CAUSE):
        compiled()(MIXED[:, None], X)
    assert np.isnan(compiled(jit_compile=True)(MIXED[:, None], X))


@pytest.mark.parametrize("kind", METRICS)
def test_a_metric_remembers_earlier_batches_until_it_is_reset(kind):
    metric = kind()
    for rows in (~KNOWN, KNOWN):
        metric.update_state(SORTED[rows], SCORES[rows])
    with pytest.raises(ValueError, match=CAUSE):
        metric.result()
    metric.reset_state()
    assert float(metric(SIGNED, SCORES)) == float(kind()(TRUTH, SCORES))


def test_a_metric_can_ignore_them_as_the_loss_does():
    model = build()
    loss, metric = tfwpl.CalibratedWPLoss(ignore_class=-1), AveragePrecision(ignore_class=-1)
    model.compile("sgd", loss, metrics=[AveragePrecision.from_config(metric.get_config())])
    expected = average_precision_score(TRUTH[MIXED >= 0], SCORES[MIXED >= 0])
    assert model.evaluate(X, MIXED, verbose=0)[1] == pytest.approx(expected, 1e-5)
