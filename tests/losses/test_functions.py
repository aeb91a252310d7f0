import copy
import functools
import inspect
import pickle
import warnings

import keras
import numpy as np
import pytest

import tfwpl
from tests.support import run_python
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


class PassingWeightsOn(keras.losses.Loss):
    def __call__(self, y_true, y_pred, sample_weight=None):
        return 2 * tfwpl.AUCLoss()(y_true, y_pred, sample_weight)


class DroppingWeights(keras.losses.Loss):
    def call(self, y_true, y_pred):
        return losses.auc_loss(y_true, y_pred)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_a_bare_partial_is_refused(weights):
    with pytest.raises(ValueError, match="WPLoss"):
        reported(functools.partial(losses.wp_loss, temperature=0.5), sample_weight=weights)


@pytest.mark.parametrize(
    "wrapped",
    [
        lambda y, p: (y - p) ** 2 + tfwpl.AUCLoss()(y, p),
        lambda y, p, sample_weight=None: losses.auc_loss(y, p, sample_weight),
        functools.partial(lambda y, p, share: share * losses.auc_loss(y, p), share=0.5),
        DroppingWeights(),
    ],
)
def test_weights_that_cannot_reach_a_wrapped_loss_are_pointed_out(wrapped):
    with pytest.warns(UserWarning, match="gets no weights"):
        reported(wrapped, sample_weight=WEIGHTS)


def test_a_wrapper_in_a_loop_of_ones_own_is_pointed_out_too():
    with pytest.warns(UserWarning, match="gets no weights"):
        DroppingWeights()(Y[:, 0], WEIGHTS[:, 0], WEIGHTS[:, 1])


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_losses_that_weights_can_reach_draw_no_warning(weights):
    with warnings.catch_warnings(action="error", category=UserWarning):
        plain = reported(losses.auc_loss, sample_weight=weights)
        assert reported(PassingWeightsOn(), sample_weight=weights) == pytest.approx(2 * plain)


def test_a_partial_that_gives_a_value_a_row_is_weighted_by_keras():
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(4, "sigmoid")])
    model.compile("sgd", functools.partial(losses.focal_loss, reduction=None), run_eagerly=True)
    expected = float(losses.focal_loss(Y, model(WEIGHTS), WEIGHTS[:, 0]))
    assert model.test_on_batch(WEIGHTS, Y, WEIGHTS[:, 0]) == pytest.approx(expected, 1e-5)


def test_a_wrapper_is_noticed_under_torch_compile():
    program = """
import keras, torch, tfwpl
class Wrapper(keras.losses.Loss):
    def call(self, y_true, y_pred):
        return tfwpl.losses.focal_loss(y_true, y_pred)
print(float(torch.compile(Wrapper(), backend="eager")(torch.ones(1), torch.full((1,), 0.5))))
"""
    result = run_python("-c", program, KERAS_BACKEND="torch")
    assert float(result.stdout) == pytest.approx(0.25 * np.log(2), 1e-4)
    assert "gets no weights" in result.stderr


def test_they_still_behave_as_functions():
    function = losses.wp_loss
    assert pickle.loads(pickle.dumps(function)) is copy.deepcopy(function) is function
    assert "temperature" in inspect.signature(function).parameters
    assert keras.saving.deserialize_keras_object(keras.losses.serialize(function)) is function
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(4)])
    model.compile("sgd", function, metrics=[function])
    logs = model.test_on_batch(WEIGHTS, Y, return_dict=True)
    assert logs["wp_loss"] == pytest.approx(logs["loss"])
