"""`ignore_class` gives what leaving the rows out gives."""

import keras
import numpy as np
import pytest

import tfwpl

RNG = np.random.default_rng(0)
LABELS = RNG.choice([0, 1, 255], (60, 1)).astype("float32")
SCORES = RNG.uniform(0.05, 0.95, (60, 1)).astype("float32")
KNOWN = LABELS[:, 0] != 255
LOSSES = {
    tfwpl.WPLoss: {},
    tfwpl.AUCLoss: {},
    tfwpl.CalibratedWPLoss: {},
    tfwpl.FocalLoss: {},
    tfwpl.BiasedCrossEntropy: {"positive_weight": 3},
}


@pytest.mark.parametrize("kind", LOSSES)
def test_losses_in_values_and_gradients(kind):
    import tensorflow as tf

    loss = kind(**LOSSES[kind], ignore_class=np.int64(255))
    loss = keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(loss))
    scores = tf.constant(SCORES)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(scores)
        found, expected = loss(LABELS, scores), kind(**LOSSES[kind])(LABELS[KNOWN], scores[KNOWN])
    np.testing.assert_allclose(found, expected, rtol=1e-5)
    gradients = (tf.convert_to_tensor(tape.gradient(each, scores)) for each in (found, expected))
    np.testing.assert_allclose(*gradients, atol=1e-6)
    function = getattr(tfwpl.losses, loss.name)
    np.testing.assert_allclose(function(LABELS, SCORES, **LOSSES[kind], ignore_class=255), found)
    with pytest.raises(tfwpl.InputError, match="whole number"):
        kind(**LOSSES[kind], ignore_class=0.5)


def test_the_share_of_pairless_batches():
    metric = tfwpl.metrics.PairlessBatches(ignore_class=-1)
    metric = type(metric).from_config(metric.get_config())
    assert float(metric([1, -1, -1], [0.1, 0.2, 0.3])) == 1


def test_thresholds_and_calibration_leave_out_single_cells():
    labels = np.hstack([LABELS, LABELS[::-1]])
    scores = np.where(labels == 255, np.nan, 3 * SCORES + labels)
    thresholds = tfwpl.best_threshold(labels, scores, ignore_class=255, base_rate=0.1)
    line = tfwpl.calibrate(labels, scores, ignore_class=255)
    for n, known in enumerate((labels != 255).T):
        assert thresholds[n] == tfwpl.best_threshold(
            labels[known, n], scores[known, n], base_rate=0.1
        )
        assert line.of_label(n) == tfwpl.calibrate(labels[known, n], scores[known, n])
    with pytest.raises(tfwpl.InputError, match="both positives and negatives"):
        tfwpl.best_threshold([1, -1, 1], [0.0, 1.0, 2.0], ignore_class=-1)


def test_class_ids_of_tokens():
    ids, scores = RNG.choice([0, 1, 2, -100], (8, 9)), RNG.normal(size=(8, 9, 3))
    expected = tfwpl.best_threshold(ids[ids >= 0], scores[ids >= 0])
    np.testing.assert_array_equal(tfwpl.best_threshold(ids, scores, ignore_class=-100), expected)


def small_model():
    keras.utils.set_random_seed(0)
    return keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, activation="sigmoid")])


def test_the_calibrating_callback_under_a_loss_without_the_option():
    x, found = LABELS % 255 + 2 * SCORES, []
    for data, options in (((x, LABELS), {"ignore_class": 255}), ((x[KNOWN], LABELS[KNOWN]), {})):
        (model := small_model()).compile("adam", "binary_crossentropy")
        model.layers[0].kernel.assign([[1.0]])
        model.fit(x, LABELS % 255, epochs=0, callbacks=[tfwpl.callbacks.Calibrate(data, **options)])
        found.append(model(x))
    np.testing.assert_allclose(*found, rtol=1e-5)


def test_comparing_losses():
    x, options = LABELS % 255 + SCORES, {"folds": 2, "epochs": 1, "verbose": False}
    options["losses"] = {"plain": keras.losses.BinaryCrossentropy()}
    found = tfwpl.compare_losses(small_model, x, LABELS, ignore_class=255, **options)
    expected = tfwpl.compare_losses(
        small_model, x, np.minimum(LABELS, 1), sample_weight=KNOWN * 1.0, **options
    )
    assert found.equals(expected)
