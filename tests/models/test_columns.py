"""The layers that read and score features, each against a plain reference."""

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from scipy import special
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import average_precision_score

import tfwpl
from tfwpl.data import load_corpus, split_corpus
from tfwpl.models import TableNet
from tfwpl.models.columns.matrix import ColumnMatrix
from tfwpl.models.forest.growing import as_layer
from tfwpl.models.forest.model import GAP
from tfwpl.models.linear.bins import BinModel
from tfwpl.models.served_inputs import Inputs
from tfwpl.rows.inputs import served_inputs

RAW = {
    "amount": [1.5, np.nan, -3, 0, 1e30, 2],
    "town": ["ΟΔΟΣ", " οδος ", "İzmir", "İZMIR\0", "007", "7.0"],
    "kind": ["", "NA", "cafe\u0301", "CAFÉ", "web\u00a0shop", "Web shop"],
    "paid": ["Yes", "FALSE", "", "n/a", "1", "n"],
    "day": [
        "25/03/2021 2:05 PM",
        "4.3.21",
        "",
        "1969-12-31T23:00-02:00",
        "1 Feb 2024",
        "2024-02-29",
    ],
}


@pytest.fixture(scope="module")
def reader():
    frame = pd.concat([pd.DataFrame(RAW)] * 8, ignore_index=True)
    frame["amount"] += np.arange(48) // 6
    frame.loc[47, "kind"] = "only once"
    corpus = load_corpus(frame.assign(label=np.arange(48) % 2))
    matrix = ColumnMatrix(split_corpus(corpus, folds=2))
    output = matrix.in_graph(inputs := Inputs(served_inputs(corpus.columns)))
    return keras.Model(inputs.used, output), matrix, corpus.train


def test_the_graph_reads_raw_cells_as_the_reader_does(reader):
    model, matrix, rows = reader
    found = model({name: tf.constant(cells) for name, cells in RAW.items()})
    np.testing.assert_array_equal(found, matrix(rows)[:6])
    day = pd.Timestamp("2021-03-25")
    assert found[0, 2:6].numpy() == pytest.approx(
        [18_711, day.dayofyear - 1, day.weekday(), 14], abs=0.7
    )
    assert matrix.categories == [4, 4]
    assert matrix(rows)[47, -1] == 0 < matrix(rows)[:47, -2:].min()


@pytest.mark.parametrize(("name", "cell"), [("day", "soon"), ("day", "2021-02-30"), ("paid", "2")])
def test_the_graph_refuses_a_value_that_does_not_fit(reader, name, cell):
    cells = {**RAW, name: [*RAW[name][:5], cell]}
    with pytest.raises(tf.errors.InvalidArgumentError, match=rf"column {name} must be.*\[5\]"):
        reader[0]({name: tf.constant(own) for name, own in cells.items()})


def table(count, seed):
    """Numbers of very different scales with gaps, and the ids of a category."""
    rng = np.random.default_rng(seed)
    x = np.c_[rng.normal(1e6, 1e3, count), rng.normal(0, 1e-3, count), rng.integers(0, 5, count)]
    x[rng.random(count) < 0.1, 1] = np.nan
    y = np.c_[(x[:, 0] > 1e6 + 500) & (x[:, 2] == 3), np.isnan(x[:, 1])]
    return x.astype(np.float32), y


@pytest.mark.parametrize("labels", [1, 2])
def test_the_forest_is_scikit_learns(labels):
    (x, y), (asked, _) = table(500, 0), table(300, 1)
    y = y[:, :labels] ^ (np.arange(500) % 9 == 0)[:, None]
    grown = RandomForestClassifier(7, random_state=0).fit(np.nan_to_num(x, nan=GAP), y.squeeze())
    shares = np.reshape(grown.predict_proba(np.nan_to_num(asked, nan=GAP)), (labels, -1, 2))
    expected = special.logit((shares[:, :, 1].T + 0.002) / 1.004)
    np.testing.assert_allclose(as_layer(grown, [])(asked), expected, atol=1e-4)


def test_bins_score_as_their_one_hot_matrix(reader):
    _, matrix, rows = reader
    model = BinModel.of(matrix, x := matrix(rows), 2)
    model.kernel.assign(kernel := np.random.default_rng(0).normal(size=model.kernel.shape))
    np.testing.assert_allclose(model(x), model.one_hot(x) @ kernel, atol=1e-5)
    bins, edges = model.bins(x)[:, 0].numpy(), model.edges.numpy()[0]
    np.testing.assert_array_equal(
        bins, np.where(np.isnan(x[:, 0]), 18, np.searchsorted(edges, x[:, 0]))
    )


def test_table_net_in_a_fit_of_ones_own():
    (x, y), (new_x, new_y) = table(3_000, 0), table(1_000, 1)
    model = TableNet(2, categories={2: 5}, members=2, units=32, seed=0)
    model.compile(metrics=[tfwpl.metrics.AveragePrecision()])
    model.fit(x, y, batch_size=64, epochs=6, verbose=0, sample_weight=np.ones(len(x)))
    p = model.predict(new_x, verbose=0)
    assert average_precision_score(new_y, p) > 0.95
    np.testing.assert_allclose(p.mean(axis=0), new_y.mean(axis=0), atol=0.02)
    odd = np.array([[np.inf, 0, 99], [np.inf, 0, -1], [np.inf, 0, np.nan]], np.float32)
    assert np.ptp(model(odd), axis=0).max() < 1e-6

    with pytest.raises(ValueError, match="axis 1"):
        model(np.c_[new_x, new_x])
    with pytest.raises(tfwpl.InputError, match="has 2 ids, from 0"):
        TableNet(categories={2: 2}).adapt(x)

    model.save("net.keras")
    loaded = keras.models.load_model("net.keras")
    np.testing.assert_allclose(loaded(new_x), p, atol=1e-6)
    assert int(loaded.optimizer.iterations) == int(model.optimizer.iterations) > 0
    served = tfwpl.load(tfwpl.export(model, "out", validation_data=(new_x, new_y)))
    np.testing.assert_allclose(served.predict(new_x)["score"], p, atol=1e-5)


def test_table_net_with_classes_a_dataset_and_half_precision():
    x, y = table(1_000, 0)
    classes = np.where(y[:, 1], 2, x[:, 0] > 1e6)
    model = TableNet(3, activation="softmax", members=2, units=32, seed=0, dtype="mixed_float16")
    model.compile(loss="sparse_categorical_crossentropy")
    batches = tf.data.Dataset.from_tensor_slices((x, classes)).batch(25)
    with pytest.raises(tfwpl.InputError, match="adapt"):
        model.fit(batches)
    model.adapt(pd.DataFrame(x))
    model.fit(batches, epochs=3, verbose=0)
    assert (np.argmax(model(x), axis=1) == classes).mean() > 0.9
