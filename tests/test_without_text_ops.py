"""What a Windows user has: neither tensorflow-text nor fcntl."""

from tests.support import run_python

PROGRAM = """
import sys
sys.modules["tensorflow_text"] = None
import keras, numpy as np, tfwpl
sys.modules["fcntl"] = None

x = np.random.default_rng(0).normal(size=(200, 2))
y = x[:, 0] > 1
model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1, "sigmoid")])
model.compile(keras.optimizers.Adam(0.5), tfwpl.CalibratedWPLoss())
calibrate = tfwpl.callbacks.Calibrate((x, y))
model.fit(tfwpl.balanced_batches(x, y), epochs=5, callbacks=[calibrate], shuffle=False, verbose=0)
served = tfwpl.load(tfwpl.export(model, "out", validation_data=(x, y))).predict(x)
assert (served["decision"][:, 0] == y).mean() > 0.9
try:
    tfwpl.train([f"text {n}" for n in range(40)], [0, 1] * 20)
except tfwpl.InputError as error:
    print(error)
"""


def test_the_keras_side_works_and_text_models_name_the_cause():
    done = run_python("-W", "error::UserWarning", "-c", PROGRAM)
    assert "use WSL" in done.stdout
