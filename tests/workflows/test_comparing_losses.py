import random

import keras
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import tfwpl
from tfwpl.reports.loss_table import within_noise

X = np.float32(np.random.default_rng(0).normal(size=(600, 3)))
Y = X[:, 0] + X[:, 1] > 1.8


def builder(units=1, activation="sigmoid", loss=None):
    def build():
        model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(units, activation)])
        model.compile(keras.optimizers.Adam(0.3), loss)
        return model

    return build


def test_every_loss_gets_a_row(capsys):
    state = random.getstate()
    table = tfwpl.compare_losses(builder(), pd.DataFrame(X), pd.Series(Y), folds=2, epochs=6)
    ours = {"CalibratedWPLoss", "WPLoss", "AUCLoss", "FocalLoss", "BiasedCrossEntropy"}
    assert set(table.index) == {"cross-entropy", *ours}
    assert table["AP"].is_monotonic_decreasing
    assert table["verdict"].iloc[0] == "best"
    assert (table[["AP", "AUC", "best F1"]] > 0.75).all(axis=None)
    assert table["Brier"]["CalibratedWPLoss"] < table["Brier"]["AUCLoss"]
    assert "Fold 2/2, WPLoss: AP" in capsys.readouterr().err
    assert random.getstate() == state


def test_folds_are_paired_and_a_bad_loss_is_called_worse():
    def backwards(y, logits):
        return keras.losses.binary_crossentropy(y, -logits, from_logits=True)

    losses = {"a": tfwpl.CalibratedWPLoss(True), "b": tfwpl.CalibratedWPLoss(True), "c": backwards}
    x = sparse.csr_matrix(X)
    table = tfwpl.compare_losses(builder(1, None), x, Y, losses=losses, folds=3, epochs=3)
    assert table.attrs["folds"]["a"] == table.attrs["folds"]["b"]
    assert table["verdict"].tolist() == ["best", "within noise", "worse"]
    assert table["worse in"]["b"] == ""
    assert table["worse in"]["c"].startswith("AP, AUC, best F1")


@pytest.mark.parametrize(("activation", "one_hot"), [("softmax", True), (None, False)])
def test_a_softmax_head(activation, one_hot):
    ids = (X + np.array([1, 0, -1])).argmax(axis=1)
    y = np.eye(3)[ids] if one_hot else ids
    table = tfwpl.compare_losses(builder(3, activation), X, y, folds=2, epochs=4, verbose=False)
    assert (table.loc[["cross-entropy", "CalibratedWPLoss"], "Brier"] < 0.04).all()


def test_noise_allows_for_folds_that_share_rows():
    spread = np.array([-1, 1, -1, 1, 0]) * 0.01  # A plain t-test's margin is 0.0124.
    assert within_noise(spread + 0.018)
    assert not within_noise(spread + 0.019)


def test_misuse_is_named():
    model = builder()()
    for build, y, message in (
        (model, Y, "function"),
        (lambda: model, Y, "new layers"),
        (lambda: None, Y, "must return"),
        (builder(), np.arange(600) < 4, "has 4"),
        (builder(), [Y, Y], "one output"),
    ):
        with pytest.raises(tfwpl.InputError, match=message):
            tfwpl.compare_losses(build, X, y)
