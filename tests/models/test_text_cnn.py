import functools

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.feature_extraction.text import TfidfTransformer

from tfwpl.models import TextCNN
from tfwpl.models.bag.explain import word_effects
from tfwpl.models.cnn.explain import phrase_effects

WORDS = 12


def random_model(convolution="packed", **options):
    options = {
        "embedding_size": 5,
        "widths": (1, 3, 4),
        "filters": 4,
        "bag_of_words": True,
        **options,
    }
    model, rng = TextCNN(WORDS, 3, convolution=convolution, **options), np.random.default_rng(0)
    model.set_weights([rng.normal(size=weight.shape) for weight in model.weights])
    return model


shared_model = functools.cache(random_model)  # For the examples of one test, which only read it.


def logits_and_gradients(model, ids):
    with tf.GradientTape() as tape:
        logits = model(ids)
        loss = tf.reduce_sum(tf.sin(logits))
    return [logits, *map(tf.convert_to_tensor, tape.gradient(loss, model.trainable_variables))]


@given(
    texts=st.lists(st.lists(st.integers(0, WORDS - 1), max_size=14), min_size=1, max_size=6),
    filters=st.sampled_from([3, 4]),
)
def test_packed_matches_conv1d_in_values_and_gradients(texts, filters):
    ids = keras.utils.pad_sequences(texts, 14, padding="post")
    packed, plain = (
        logits_and_gradients(shared_model(kind, filters=filters), ids)
        for kind in ("packed", "conv1d")
    )
    for found, expected in zip(packed, plain, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4 * (1 + np.abs(expected).max()))


@pytest.mark.parametrize("convolution", ["packed", "conv1d"])
@given(
    texts=st.lists(st.lists(st.integers(0, WORDS - 1), max_size=30), min_size=1, max_size=5),
    lanes=st.sampled_from([1, 4, 4096]),
)
def test_ragged_ids_in_lanes_match_padded_conv1d_in_values_and_gradients(convolution, texts, lanes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tfwpl.models.cnn.packed._LANES", lanes)
        ragged = tf.ragged.constant(texts, tf.int32, ragged_rank=1)
        found = logits_and_gradients(shared_model(convolution), ragged)
    padded = keras.utils.pad_sequences(texts, 30, padding="post")
    for own, plain in zip(found, logits_and_gradients(shared_model("conv1d"), padded), strict=True):
        np.testing.assert_allclose(own, plain, atol=1e-4 * (1 + np.abs(plain).max()))


def test_winning_windows_are_those_of_conv1d():
    pool, ids = (
        random_model().pool,
        tf.constant(np.random.default_rng(0).integers(1, WORDS, (1, 90), "i")),
    )
    responses = pool.responses(ids).numpy()[0]
    at_winners = responses[pool.winning_windows(ids), np.arange(12)]
    np.testing.assert_allclose(at_winners, responses.max(axis=0), atol=1e-4)


def test_pooling_is_that_of_stock_layers():
    model, ids = random_model(widths=(3,)), np.array([[4, 2, 7, 7, 1]])
    table, kernel, bias = model.pool.get_weights()
    convolution = keras.layers.Conv1D(4, 3, activation="relu")
    vectors = np.pad(table[ids], [(0, 0), (0, 2), (0, 0)])
    convolution.build(vectors.shape)
    convolution.set_weights([kernel.transpose(0, 2, 1), bias])
    np.testing.assert_allclose(
        model.pool(ids, packed=True), np.max(convolution(vectors), axis=1), 1e-5
    )


def test_linear_branch_is_tf_idf():
    linear, ids = random_model().linear, np.array([[4, 2, 4, 4, 9], [2, 3, 0, 0, 0]])
    counts = np.array([np.bincount(row[row > 0], minlength=WORDS) for row in ids])
    tfidf = TfidfTransformer(sublinear_tf=True).fit(counts)
    linear.idf.assign(tfidf.idf_)
    expected = linear.GAIN * tfidf.transform(counts) @ linear.kernel.numpy() + linear.bias.numpy()
    np.testing.assert_allclose(linear(ids, packed=True), expected, 1e-4)


@pytest.mark.parametrize("convolution", ["packed", "conv1d"])
def test_padding_and_neighbours_change_nothing(convolution):
    model, texts = random_model(convolution), [[], [5], [3, 4, 5, 6, 7, 8], [2, 2], []]
    alone = np.concatenate([model(np.array([text or [0]])) for text in texts])
    for side in ("pre", "post"):
        np.testing.assert_allclose(
            model(keras.utils.pad_sequences(texts, 9, padding=side)), alone, atol=1e-4
        )
    assert not np.allclose(alone[0], alone[1])


def test_exclusive_logits_are_the_log_odds_of_a_softmax():
    ids = np.array([[3, 4, 5], [9, 0, 0]])
    shares = softmax(np.float64(random_model()(ids)), axis=1)
    expected = np.log(shares / (shares @ (1 - np.eye(3))))
    np.testing.assert_allclose(random_model(exclusive=True)(ids), expected, atol=1e-4)


@pytest.mark.parametrize("branch", ["cnn", "linear"])
def test_phrases_add_up_to_the_score(branch):
    model, explain = random_model(bag_of_words=False), phrase_effects
    if branch == "linear":
        model, explain = random_model().linear, word_effects
    ids = np.array([3, 4, 5, 3, 8], np.int32)
    biases = model(np.zeros((1, 1), int))[0, 1]
    total = sum(explain(model, ids, 1).values())
    assert total == pytest.approx(float(model(ids[None])[0, 1] - biases), abs=1e-3)
