import copy
import functools
import inspect
import pickle

import keras
import numpy as np
import pytest

import tfwpl
from tfwpl import losses

RNG = np.random.default_rng(0)
IDS, WEIGHTS = RNG.integers(6, size=(30, 4)), RNG.random((30, 4)) * 5
Y = np.float32(RNG.random((30, 4)) < 0.3)


def reported(loss, **options):
    """What `fit` reports for a per-token head with a mask."""
    keras.utils.set_random_seed(0)
    layers = [keras.layers.Embedding(6, 3, mask_zero=True), keras.layers.Dense(1, "sigmoid")]
    model = keras.Sequential([keras.Input((4,)), *layers])
    model.compile(keras.optimizers.SGD(0.0), loss, run_eagerly=True)
    return model.fit(IDS, Y, verbose=0, **options).history["loss"][0]


@pytest.mark.parametrize(
    ("function", "kind"),
    [
        (losses.wp_loss, tfwpl.WPLoss),
        (losses.auc_loss, tfwpl.AUCLoss),
        (losses.focal_loss, tfwpl.FocalLoss),
        (losses.calibrated_wp_loss, tfwpl.CalibratedWPLoss),
    ],
)
def test_a_compiled_function_is_its_class(function, kind):
    weighted = reported(function, sample_weight=WEIGHTS)
    assert weighted == pytest.approx(reported(kind(), sample_weight=WEIGHTS), 1e-6)
    assert weighted != pytest.approx(reported(function), 1e-5)


def test_weights_that_cannot_reach_a_wrapped_loss_are_pointed_out():
    bare = functools.partial(losses.wp_loss, temperature=0.5)
    assert np.isfinite(reported(bare))
    with pytest.raises(ValueError, match="WPLoss"):
        reported(bare, sample_weight=WEIGHTS)
    with pytest.warns(UserWarning, match="gets no weights"):
        reported(
            lambda y, p: (y - p) ** 2 + tfwpl.AUCLoss()(y, p),
            sample_weight=WEIGHTS,
        )


def test_they_still_behave_as_functions():
    function = losses.wp_loss
    assert pickle.loads(pickle.dumps(function)) is copy.deepcopy(function) is function
    assert "temperature" in inspect.signature(function).parameters
    assert keras.saving.deserialize_keras_object(keras.losses.serialize(function)) is function
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(4)])
    model.compile("sgd", function, metrics=[function])
    logs = model.test_on_batch(WEIGHTS, Y, return_dict=True)
    assert logs["wp_loss"] == pytest.approx(logs["loss"])
