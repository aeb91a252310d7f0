"""An ordinary Keras model that only swaps its loss: finding the eights among 8x8 digits.

Usage: python trainers/tabular.py
"""

import keras
from sklearn.datasets import load_digits
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import train_test_split

import tfwpl

keras.utils.set_random_seed(0)
pixels, digits = load_digits(return_X_y=True)
x, y = pixels / 16, digits == 8
x, x_test, y, y_test = train_test_split(x, y, test_size=0.2, stratify=y)
x, x_validation, y, y_validation = train_test_split(x, y, test_size=0.2, stratify=y)

model = keras.Sequential(
    [keras.Input((64,)), keras.layers.Dense(64, "relu"), keras.layers.Dense(1, "sigmoid")]
)
model.compile(keras.optimizers.Adam(0.01), tfwpl.CalibratedWPLoss())  # The one changed line.
model.fit(x, y, batch_size=128, epochs=20, verbose=0)

# The export fits the threshold with the best F1.
version = tfwpl.export(
    model, "saved_models/eights", validation_data=(x_validation, y_validation), labels=["eight"]
)
served = tfwpl.load(version).predict(x_test)
print(f"Test AP {average_precision_score(y_test, served['score']):.3f}")
print(f"Test F1 {f1_score(y_test, served['decision']):.3f}")
print(f"Model: {version}")
