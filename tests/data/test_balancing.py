import warnings
from collections import OrderedDict

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from scipy import sparse

import tfwpl

ROWS = np.arange(640)
X = np.float32(np.random.default_rng(0).random((640, 3)) > 0.5) * (1 + ROWS[:, None])
Y = np.stack([ROWS < 5, ROWS >= 630], axis=1).astype(int)


def one_pass(x, y=None, **options):
    """Each part of the batches, stacked: `(steps, batch, ...)`."""

    def stacked(*parts):
        return np.stack(
            [tf.sparse.to_dense(p) if isinstance(p, tf.SparseTensor) else p for p in parts]
        )

    return tf.nest.map_structure(stacked, *tfwpl.balanced_batches(x, y, **{"seed": 0, **options}))


def streamed(*arrays, **options):
    return one_pass(tf.data.Dataset.from_tensor_slices(arrays), **options)


either_way = pytest.mark.parametrize("draw", [one_pass, streamed])


@pytest.mark.parametrize(
    "form",
    [
        sparse.csr_matrix,
        sparse.coo_array,
        tf.sparse.from_dense,
        lambda array: pd.DataFrame(array).astype("Int64"),
        lambda array: pd.DataFrame(array).astype({0: "Float64"}),
        lambda array: array.tolist(),
    ],
)
def test_every_form_gives_the_same_batches(form):
    for found, expected in zip(one_pass(form(X), form(Y)), one_pass(X, Y), strict=True):
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("source", ["sparse", "dataset"])
@pytest.mark.parametrize("form", [list, lambda pair: dict(zip("ab", pair, strict=True))])
def test_two_outputs_train_without_a_warning(source, form):
    x, y = sparse.csr_matrix(X), form(Y.T)
    if source == "dataset":
        features = tf.sparse.from_dense(X)
        x, y = tf.data.Dataset.from_tensor_slices((features, tuple(y) if form is list else y)), None
    inputs = keras.Input((3,))
    model = keras.Model(inputs, [keras.layers.Dense(1, name=name)(inputs) for name in "ab"])
    metrics = [[tfwpl.metrics.PairlessBatches()] for _ in "ab"]
    model.compile("adam", [tfwpl.WPLoss(from_logits=True)] * 2, metrics=metrics)
    with warnings.catch_warnings(action="error", category=UserWarning):
        logs = model.fit(tfwpl.balanced_batches(x, y), epochs=2, shuffle=False, verbose=0).history
    assert logs["a_pairless_batches"] == logs["b_pairless_batches"] == [0, 0]


@either_way
def test_a_regression_output_comes_along(draw):
    with pytest.warns(UserWarning, match="not balanced"):
        rows, y = draw(ROWS, {"rare": Y[:, 0], "size": ROWS / 7})
    np.testing.assert_allclose(y["size"], rows / 7, rtol=1e-6)
    assert (y["rare"].sum(axis=1) == 8).all()


@either_way
@pytest.mark.parametrize(("void", "rare"), [(255, 2), (-100, 2), (-1, 2), (255, 1), (9, 2)])
def test_no_label_is_no_rare_class(draw, void, rare):
    masks = np.zeros((640, 2, 3), "int32")
    masks[::2, 0, 0], masks[:5, 1, 1], masks[5:10, 1, 2] = rare - 1, rare, void
    masks = masks[..., None] if rare == 1 else masks
    with warnings.catch_warnings(record=True, action="always") as caught:
        rows, _ = draw(ROWS, masks, **{"ignore_class": void} if void == 9 else {})
    assert any(str(void) in str(each.message) for each in caught) == (void != 9)
    assert ((rows < 5).sum(axis=1) == 8).all()
    assert ((rows >= 5) & (rows < 10)).sum() <= 5


def test_in_a_mask_of_0_and_255_it_is_the_class():
    rows, _ = one_pass(ROWS, np.uint8(255 * Y[:, :1] * [0, 1]))
    assert ((rows < 5).sum(axis=1) == 8).all()


@either_way
def test_soft_labels_count_as_the_nearer_class(draw):
    rows, y = draw(ROWS, 0.8 * Y[:, 0] + 0.1)
    assert ((rows < 5).sum(axis=1) == 8).all()
    assert np.unique(y).round(3).tolist() == pytest.approx([0.1, 0.9])


def test_a_positive_that_weighs_nothing_gets_no_place():
    weights = np.float32(ROWS != 0)
    for rows, _, drawn in (
        one_pass(ROWS, Y[:, 0], sample_weight=weights),
        streamed(ROWS, Y[:, 0], weights),
    ):
        assert (rows == 0).sum() <= 1
        np.testing.assert_array_equal(drawn, rows != 0)


@pytest.mark.parametrize("batched", [False, True])
def test_a_stream_is_covered_evenly_and_anew(batched, monkeypatch):
    monkeypatch.setattr("tfwpl.batches.streams._SHUFFLED_ROWS", 64)
    source = tf.data.Dataset.range(1000).map(lambda n: ({"n": n, "s": tf.as_string(n)}, n < 10))
    source = source.batch(48) if batched else source

    def passes(seed):
        batches = tfwpl.balanced_batches(source, seed=seed)
        assert len(batches) == 16
        return np.array([[x["s"].numpy().astype(int) for x, _ in batches] for _ in range(6)])

    rows = passes(0)
    assert ((rows < 10).sum(axis=2) == 8).all()
    assert set(np.bincount(rows[0].ravel())[:10]) == {12, 13}
    assert np.bincount(rows[0].ravel())[10:].max() == 1
    assert len(np.unique(rows)) == 1000
    assert np.array_equal(passes(0), rows)
    assert not np.array_equal(passes(1), rows)


def test_a_stream_whose_order_changes_and_whose_rows_differ_in_length():
    source = tf.data.Dataset.range(300).shuffle(300, seed=0)
    source = source.map(lambda n: (tf.fill([1 + n % 5], n + 1), tf.fill([1 + n % 5], n // 297 * 2)))
    for x, y in tfwpl.balanced_batches(source, batch_size=16, min_positives=2):
        assert x.shape[0] == 16
        np.testing.assert_array_equal(x > 297, y == 2)
        assert (x[:, 0] > 297).numpy().sum() == 2


def test_common_labels_are_only_shuffled():
    rows, _ = streamed(ROWS, ROWS % 2)
    assert sorted(rows.ravel()) == ROWS.tolist() != rows.ravel().tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda: [tf.data.Dataset.range(9)], r"\(x, y\)"),
        (lambda: [tf.data.Dataset.from_tensor_slices((X, Y)).repeat()], "for ever"),
        (lambda: [tf.data.Dataset.from_tensor_slices((X, Y)).take(0)], "no positives"),
        (lambda: [tf.data.Dataset.from_tensor_slices((X, Y)), Y], "its own labels"),
        (lambda: [X], "missing"),
    ],
)
def test_bad_sources(arguments, message):
    with pytest.raises(tfwpl.InputError, match=message):
        tfwpl.balanced_batches(*arguments())


class Pages(keras.utils.PyDataset):
    def __len__(self):
        return 20

    def __getitem__(self, page):
        rows = slice(32 * page, 32 * page + 32)
        return X[rows], Y[rows, 0]


@pytest.mark.parametrize(
    "source",
    [
        lambda rows: rows.batch(32, drop_remainder=True).prefetch(1),
        lambda rows: rows.take(40).batch(32).concatenate(rows.skip(40).batch(32)),
        lambda rows: rows.batch(32).unbatch(),
        lambda rows: Pages(),
    ],
)
def test_batches_are_told_from_rows(source):
    x, y = one_pass(source(tf.data.Dataset.from_tensor_slices((X, Y[:, 0]))))
    assert x.shape == (10, 64, 3)
    assert (y.sum(axis=1) == 8).all()


def test_padding_is_unlabelled_and_batches_can_be_denied():
    source = tf.data.Dataset.range(300).map(
        lambda n: (tf.fill([2 + n // 150], 1), tf.fill([2 + n // 150], n // 298))
    )
    source = source.map(lambda x, y: (x, y[:, None]))
    for x, y in tfwpl.balanced_batches(source, ignore_class=-100, batched=False):
        np.testing.assert_array_equal(x == 0, y[..., 0] == -100)


@either_way
def test_outputs_share_the_places_equally(draw):
    _, y = draw(ROWS, OrderedDict(rare=Y[:, 0], age=18 + ROWS % 60))
    assert y["rare"].sum(axis=1).min() >= 4


def test_a_common_output_keeps_its_share_beside_a_rare_one():
    _, y = streamed(np.float64(ROWS), OrderedDict(z=Y[:, 0], a=ROWS % 2))
    assert y["a"].mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("as_dataset", [False, True])
@pytest.mark.parametrize(
    "y",
    [Y[:, 0] > 0, Y[:, :1] > 0, np.uint8(Y[:, 0]), np.uint16(Y[:, 0]), np.eye(2)[Y[:, 0]] > 0],
    ids=["booleans", "a column", "uint8", "uint16", "one-hot"],
)
def test_class_weight_applies_to_labels_of_any_type(y, as_dataset):
    source = [tf.data.Dataset.from_tensor_slices((X, y))] if as_dataset else [X, y]
    head = keras.layers.Dense(y[:1].size, "sigmoid", kernel_initializer="zeros")
    model = keras.Sequential([keras.Input((3,)), head])
    model.compile(keras.optimizers.SGD(0.0), "binary_crossentropy")
    batches = tfwpl.balanced_batches(*source)
    logs = model.fit(batches, class_weight={0: 1, 1: 5}, shuffle=False, verbose=0).history
    assert logs["loss"][0] == pytest.approx(np.log(2) * (56 + 8 * 5) / 64, 1e-5)


def test_the_padding_of_booleans_is_no_positive():
    source = tf.data.Dataset.range(300).map(
        lambda n: (tf.fill([2 + n % 2], n + 1), tf.fill([2 + n % 2, 1], n >= 298))
    )
    for x, y in tfwpl.balanced_batches(source, ignore_class=-100, batched=False):
        np.testing.assert_array_equal(y[..., 0], np.where(x == 0, -100, x > 298))
