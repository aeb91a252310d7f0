"""Exports of per-token heads, and `evaluate` and `diff` on arrays."""

import keras
import numpy as np
import pytest
from sklearn.metrics import average_precision_score

import tfwpl


def tokens(count, seed=0):
    """Ids 1 to 3 are of class 1, 4 of class 2, and the others of class 0. 0 pads."""
    rng = np.random.default_rng(seed)
    x = rng.integers(1, 30, (count, 8)) * (np.arange(8) < rng.integers(3, 9, (count, 1)))
    y = np.select([x == 0, x <= 3, x == 4], [1, 1, 2], 0)  # The padding's label is wrong.
    return x.astype("int32"), np.where(rng.random(x.shape) < 0.1, -100, y)


def tagger(noise):
    ids = keras.Input((None,), dtype="int32")
    embedding = keras.layers.Embedding(30, 3, mask_zero=True)
    model = keras.Model(ids, keras.layers.Activation("softmax")(embedding(ids)))
    right = np.eye(3)[np.select([np.arange(30) <= 3, np.arange(30) == 4], [1, 2], 0)]
    right[0] = [9, 0, 0]
    embedding.set_weights([3 * right + noise * np.random.default_rng(0).normal(size=(30, 3))])
    model.compile(loss=tfwpl.WPLoss(ignore_class=-100))
    return model


def test_a_per_token_head_is_exported_measured_and_compared():
    names, (x, y) = ["other", "name", "place"], tokens(300, seed=1)
    good, poor = (
        tfwpl.load(tfwpl.export(tagger(noise), "tagger", validation_data=tokens(200), labels=names))
        for noise in (0, 4)
    )
    reply, known = good.predict(x[:, :6]), (x > 0) & (y >= 0)
    assert reply["score"].shape == reply["decision"].shape == (300, 6, 3)
    assert reply["labels"].shape == (300, 3)
    np.testing.assert_array_equal(reply["mask"], x[:, :6] > 0)
    np.testing.assert_array_equal(
        reply["top_label"][known[:, :6]], np.array(names)[y[:, :6][known[:, :6]]]
    )
    assert good.card["metrics"]["validation"]["macro"]["f1"] == 1
    assert "1,000 tokens" in good.report.read_text()

    found = tfwpl.evaluate(poor, (x, y))
    expected = average_precision_score(y[known] == 1, poor.predict(x)["score"][known][:, 1])
    assert found["labels"]["name"]["average_precision"] == pytest.approx(expected)
    assert found["rows"] == known.sum()
    compared = tfwpl.diff(good, poor, x, y)
    assert compared["verdict"] == "worse" and 1 <= compared["changed"][0]["row"] <= 300
    moved = tfwpl.threshold(poor, data=(x, y), miss_cost=20, verbose=False)
    assert moved.predict(x)["decision"].sum() > poor.predict(x)["decision"].sum()


def test_arrays_with_two_outputs_and_labels_that_are_partly_known():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2_000, 2)).astype("float32")
    truth = x + rng.normal(size=x.shape) / 2 > 1
    y = {name: np.where(rng.random(2_000) < 0.5, -1, truth[:, n]) for n, name in enumerate("ab")}
    inputs = keras.Input((2,))
    model = keras.Model(inputs, {"a": inputs[:, :1] * 1, "b": inputs[:, 1:] * 1})
    version = tfwpl.export(
        model, "two", validation_data=(x, y), ignore_class=-1, base_rate={"a": 0.02}
    )
    found, stored = tfwpl.evaluate(version, (x, y)), tfwpl.Classifier(version).card["metrics"]
    assert found["labels"] == stored["validation"]["labels"]
    assert found["labels"]["a"]["base_rate"] == pytest.approx(0.02)
    own, known = tfwpl.evaluate(version, x, y, base_rate="none"), y["b"] >= 0
    expected = average_precision_score(truth[known, 1], x[known, 1])
    low, high = own["intervals"]["labels"]["b"]["average_precision"]
    assert (
        low < own["labels"]["b"]["average_precision"] == pytest.approx(expected) and expected < high
    )
    assert tfwpl.diff(version, version, (x, y))["labels"]["b"]["a"] == pytest.approx(expected)
    assert tfwpl.threshold(version, data=(x, y), flag_share=0.1, verbose=False).path.name == "2"
    for bad, message in (("rows.csv", "as \\(x, y\\)"), ((x, y["a"][:5]), "same number of rows")):
        with pytest.raises(tfwpl.InputError, match=message):
            tfwpl.evaluate(version, bad)


@pytest.mark.parametrize("padding", [0, -100])
def test_the_padding_of_keras_own_loss_is_left_out(padding, caplog):
    x, y = tokens(200)
    y = np.where((x == 0) | (y < 0), padding, y + 1)  # No real token has the class 0.
    model = keras.Sequential([keras.Input((8,), dtype="int32"), keras.layers.Embedding(30, 8)])
    model.add(keras.layers.Dense(4))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=padding)
    model.compile(keras.optimizers.Adam(0.1), loss)
    with pytest.warns(UserWarning, match="only one class"):
        model.fit(x, y, epochs=5, verbose=0, callbacks=[tfwpl.callbacks.Calibrate((x, y))])
    exported = tfwpl.load(tfwpl.export(model, "tagger", validation_data=(x, y)))
    found = tfwpl.evaluate(exported, (x, y))
    assert found["rows"] == (y > 0).sum() and found["labels"]["2"]["f1"] == 1
    reply = exported.predict(x)
    assert not reply["decision"][..., 0].any() and reply["probability"][..., 0].max() < 0.01
    assert "AutoGraph could not" not in caplog.text
