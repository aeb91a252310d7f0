"""Prints what the losses, metrics and callbacks give with KERAS_BACKEND set to jax or torch."""

import json
import sys

import keras
import numpy as np
from keras import ops

before = "tensorflow" in sys.modules

import tfwpl  # noqa: E402

found = {"imported_tensorflow": "tensorflow" in sys.modules and not before}


def value_and_gradient(loss, y, scores):
    if keras.backend.backend() == "jax":
        import jax

        value, gradient = jax.jit(jax.value_and_grad(loss, argnums=1))(y, scores)
    else:
        scores = ops.convert_to_tensor(scores).requires_grad_()
        (value := loss(y, scores)).backward()
        gradient = scores.grad
    return [ops.convert_to_numpy(each).tolist() for each in (value, gradient)]


def behind(activation):
    return lambda y, logits: tfwpl.CalibratedWPLoss()(y, activation(logits))


rng = np.random.default_rng(0)
y, scores = np.float32(np.eye(3)[rng.integers(3, size=50)]), np.float32(rng.normal(size=(50, 3)))
found["pairwise"] = [
    [(s, w), *value_and_gradient(tfwpl.WPLoss(surrogate=s, weighting=w), y, scores)]
    for s, w in (("exponential", "margin"), ("hinge", "margin"), ("logistic", "loss"))
]
found["calibrated"] = [
    [softmax, *value_and_gradient(loss, y, scores)]
    for softmax, head in ((False, keras.activations.sigmoid), (True, keras.activations.softmax))
    for loss in (tfwpl.CalibratedWPLoss(True, softmax=softmax), behind(head))
]
weights = np.float32(rng.lognormal(5, 1, y.shape) * (rng.random(y.shape) < 0.9))
found["weights"] = weights.tolist()
found["weighted"] = value_and_gradient(
    lambda y, logits: tfwpl.CalibratedWPLoss(True)(y, logits, weights), y, scores
)
# JAX keeps no logits behind a probability, so there a probability of exactly 1 has no gradient.
saturated = np.float32([-60, 16 if keras.backend.backend() == "jax" else 60])
found["saturated_gradient"] = value_and_gradient(
    behind(keras.activations.sigmoid), np.float32([1, 0]), saturated
)[1]
found["bad_labels"] = []
for bad in (y * 2, y - np.float32(np.arange(50) == 0)[:, None]):
    try:
        found["bad_labels"].append(str(value_and_gradient(tfwpl.WPLoss(), bad, scores)[0]))
    except ValueError:
        found["bad_labels"].append("ValueError")

x = rng.normal(size=(512, 3))
truth = x[:, 0] > 1


def build(policy="float32"):
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1, "sigmoid", dtype=policy)])
    model.compile(keras.optimizers.Adam(0.1))
    return model


keras.utils.set_random_seed(0)
found["trained_auc"] = []
for loss, policy in (
    (tfwpl.CalibratedWPLoss(), "mixed_float16"),
    (tfwpl.CalibratedWPLoss(), "mixed_bfloat16"),
    (tfwpl.WPLoss(), "mixed_bfloat16"),
):
    model = build(policy)
    model.compile(keras.optimizers.Adam(0.1), loss, metrics=[tfwpl.metrics.ROCAUC()])
    calibrate = tfwpl.callbacks.Calibrate((x, truth))
    history = model.fit(x, truth, epochs=5, callbacks=[calibrate], verbose=0).history
    found["trained_auc"].append(history["roc_auc"][-1])
found["calibrated_mean"] = np.float64(model.predict(x, verbose=0)).mean() / truth.mean()
losses = {"plain": "binary_crossentropy", "ours": tfwpl.CalibratedWPLoss()}
table = tfwpl.compare_losses(build, x, truth, losses=losses, folds=2, epochs=8)
found["compared"] = int((table["AUC"] > 0.9).sum())

net = tfwpl.models.TableNet(categories={3: 2}, members=2, units=8, seed=0)
net.compile(keras.optimizers.Adam(0.05), metrics=[tfwpl.metrics.ROCAUC()])
rows = np.c_[x[:, :2] * 100, np.where(x[:, 2] > 0, np.nan, 1), x[:, 1] > 0]
found["table_auc"] = net.fit(rows, truth, batch_size=128, epochs=6, verbose=0).history["roc_auc"][
    -1
]

model = keras.Sequential([keras.Input((3,)), keras.layers.Embedding(3, 1, mask_zero=True)])
model.set_weights([np.array([[9.0], [1.0], [0.0]])])
model.compile("sgd", tfwpl.WPLoss())
found["masked_loss"] = model.evaluate(np.array([[1, 2, 0]]), np.array([[1, 0, 0]]), verbose=0)
print(json.dumps({**found, "y": y.tolist(), "scores": scores.tolist()}))
