import json

import keras
import numpy as np
import pytest

import tfwpl
from tests.reference import all_pairs, assert_same, calibrated
from tests.support import PROGRAMS, run_python

RNG = np.random.default_rng(0)
X = np.float32(RNG.normal(size=(500, 4)))
Y = np.float32(X[:, 0] + X[:, 1] > 1.8)


def linear_model(outputs=1, **options):
    keras.utils.set_random_seed(0)
    return keras.Sequential([keras.Input((4,)), keras.layers.Dense(outputs, **options)])


@pytest.mark.parametrize(
    ("policy", "jit"), [("float32", True), ("mixed_float16", False), ("mixed_bfloat16", False)]
)
def test_one_line_swap_learns(policy, jit):
    model = linear_model(dtype=policy)
    model.compile(
        keras.optimizers.Adam(0.1),
        tfwpl.WPLoss(),
        metrics=[tfwpl.metrics.ROCAUC()],
        jit_compile=jit,
    )
    history = model.fit(X, Y, batch_size=64, epochs=8, verbose=0).history
    assert history["roc_auc"][0] < 0.9
    assert history["roc_auc"][-1] > 0.98


def test_a_model_with_huge_scores_recovers():
    model = linear_model(kernel_initializer=keras.initializers.Constant(-1.0))
    model.compile(keras.optimizers.Adam(0.1), tfwpl.WPLoss())
    model.fit(X * 1e3, Y, batch_size=64, epochs=4, verbose=0)
    assert (model.get_weights()[0][:2] > 0).all()


@pytest.mark.parametrize(
    "loss", [tfwpl.WPLoss(), tfwpl.AUCLoss(), tfwpl.CalibratedWPLoss(from_logits=True)]
)
def test_float16_layers_survive_bad_scores_without_loss_scaling(loss):
    model = linear_model(dtype="mixed_float16", kernel_initializer=keras.initializers.Constant(-1))
    model.compile(keras.optimizers.Adam(0.2), loss)
    model.fit(10 * X, Y, batch_size=32, epochs=3, verbose=0)
    assert (model.get_weights()[0][:2] > 0).all()


def first_loss(model, y, **options):
    model.compile(keras.optimizers.SGD(0.0), tfwpl.WPLoss())
    return model.fit(X, y, batch_size=len(X), verbose=0, **options).history["loss"][0]


def test_class_weight_cancels_with_binary_labels():
    weighted = first_loss(linear_model(), Y, class_weight={0: 1, 1: 50})
    assert weighted == pytest.approx(first_loss(linear_model(), Y), 1e-5)


def test_class_weight_reweights_the_negatives_with_class_ids():
    model, ids = linear_model(3, activation="softmax"), X[:, :3].argmax(axis=1)
    weights = np.array([1, 1, 50])[ids, None]
    expected, _ = all_pairs(
        np.eye(3)[ids], model(X).numpy().astype(float), weights, "exponential", "margin"
    )
    assert first_loss(model, ids, class_weight={0: 1, 1: 1, 2: 50}) == pytest.approx(expected, 1e-4)
    assert first_loss(model, ids) != pytest.approx(expected, 1e-3)


def test_padding_mask_reaches_the_loss_and_metrics_in_fit():
    ids, y = np.array([[1, 2, 0], [3, 1, 2]]), np.array([[1, 0, 1], [0, 1, 0]])
    model = keras.Sequential([keras.Input((3,)), keras.layers.Embedding(4, 1, mask_zero=True)])
    model.set_weights([np.array([[-9.0], [1.0], [0.0], [0.5]])])
    model.compile("sgd", tfwpl.AUCLoss(), metrics=[tfwpl.metrics.ROCAUC()])
    assert model.evaluate(ids, y, verbose=0) == pytest.approx(
        [(2 * np.exp(-1) + np.exp(-0.5)) / 3, 1]
    )


def test_keras_file_reloads_after_a_bare_import():
    losses = [
        tfwpl.WPLoss(surrogate="hinge", weighting="loss", temperature=0.5, detach_weights=True),
        tfwpl.AUCLoss(surrogate="logistic", from_logits=True),
        tfwpl.FocalLoss(positive_weight=[2.0], gamma=1.0, from_logits=True),
        tfwpl.BiasedCrossEntropy(positive_weight=4, from_logits=True),
        tfwpl.losses.wp_loss,
        tfwpl.CalibratedWPLoss(True, np.float32(0.25), ignore_class=7, ranking_weight=2),
    ]
    metrics = [
        tfwpl.metrics.ROCAUC(),
        tfwpl.metrics.AveragePrecision(num_bins=99),
        tfwpl.metrics.BestF1(),
        tfwpl.metrics.PairlessBatches(),
    ]
    inputs = keras.Input((4,))
    model = keras.Model(inputs, [keras.layers.Dense(1)(inputs) for _ in losses])
    model.compile("adam", losses, metrics=[metrics, *[[]] * 5], run_eagerly=True)
    expected = list(map(float, model.test_on_batch(X, [Y] * 6)))
    model.save("model.keras")
    np.savez("data.npz", x=X, y=Y)
    program = """
import json, sys, keras, numpy, tfwpl
assert not {"tensorflow_text", "gensim", "tfwpl.workflows"} & set(sys.modules)
data = numpy.load("data.npz")
model = keras.models.load_model("model.keras")
print(json.dumps(numpy.array(model.test_on_batch(data["x"], [data["y"]] * 6)).tolist()))
"""
    assert json.loads(run_python("-c", program).stdout) == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize("backend", ["jax", "torch"])
def test_other_backends(backend):
    quick = "--xla_backend_optimization_level=0"  # JAX has an XLA of its own, with other flags.
    done = run_python(PROGRAMS / "on_backend.py", KERAS_BACKEND=backend, XLA_FLAGS=quick)
    found = json.loads(done.stdout)
    y, scores = np.array(found["y"]), np.array(found["scores"])
    assert (len(found["pairwise"]), len(found["calibrated"])) == (3, 4)
    for combination, *result in found["pairwise"]:
        assert_same(result, all_pairs(y, scores, 1, *combination))
    for softmax, *result in found["calibrated"]:
        assert_same(result, calibrated(y, scores, softmax=softmax))
    assert_same(found["weighted"], calibrated(y, scores, found["weights"]))
    assert found["saturated_gradient"][0] < -0.2 < 0.2 < found["saturated_gradient"][1]
    assert min(*found["trained_auc"], found["table_auc"]) > 0.98
    assert found["calibrated_mean"] == pytest.approx(1, abs=0.1)
    assert found["compared"] == 2
    assert found["masked_loss"] == pytest.approx(np.exp(-1))
    assert found["bad_labels"] == [{"jax": "nan", "torch": "ValueError"}[backend]] * 2
    assert not found["imported_tensorflow"]
