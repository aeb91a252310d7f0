"""Prints what the losses and metrics give under KERAS_BACKEND=jax."""

import json
import sys

import jax
import keras
import numpy as np

before = "tensorflow" in sys.modules

import tfwpl  # noqa: E402

found = {"imported_tensorflow": "tensorflow" in sys.modules and not before, "losses": []}
rng = np.random.default_rng(0)
y, scores = np.float32(rng.random((50, 2)) < 0.4), np.float32(rng.normal(size=(50, 2)))
for surrogate, weighting in (("exponential", "margin"), ("hinge", "margin"), ("logistic", "loss")):
    loss = tfwpl.WPLoss(surrogate=surrogate, weighting=weighting)
    value, gradient = jax.jit(jax.value_and_grad(loss, argnums=1))(y, scores)
    found["losses"].append([(surrogate, weighting), float(value), gradient.tolist()])
found["bad_label_loss"] = float(jax.jit(loss)(y * 2, scores))

keras.utils.set_random_seed(0)
x = rng.normal(size=(512, 3))
model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1, dtype="mixed_bfloat16")])
model.compile(keras.optimizers.Adam(0.1), tfwpl.WPLoss(), metrics=[tfwpl.metrics.ROCAUC()])
found["trained_auc"] = model.fit(x, x[:, 0] > 1, epochs=5, verbose=0).history["roc_auc"][-1]

model = keras.Sequential([keras.Input((3,)), keras.layers.Embedding(3, 1, mask_zero=True)])
model.set_weights([np.array([[9.0], [1.0], [0.0]])])
model.compile("sgd", tfwpl.WPLoss())
found["masked_loss"] = model.evaluate(np.array([[1, 2, 0]]), np.array([[1, 0, 0]]), verbose=0)
print(json.dumps({**found, "y": y.tolist(), "scores": scores.tolist()}))
