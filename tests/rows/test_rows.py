import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfwpl.rows import Role, Rows
from tfwpl.rows.fingerprints import text_keys

TEXTS = ["a", "", "é\0\ud800", "last"]
FLAGS = np.array([[1, 0, 1], [0, 0, 0], [0, 1, 0], [1, 1, 1]], bool)
GROUPS, WEIGHTS = np.array(["x", "", "\udc80", "x"], object), np.array([1.0, 2.0, 0.5, 3.0])
PICKS = st.lists(st.integers(0, 3), max_size=6)


def whole():
    rows = Rows.of(TEXTS, FLAGS, list("pqrs"), {"amount": 2 * WEIGHTS})
    return rows.with_column(Role.GROUP, GROUPS).with_column(Role.WEIGHT, WEIGHTS)


@given(first=PICKS, second=PICKS, same_source=st.booleans())
def test_taking_and_joining_keeps_each_row_whole(first, second, same_source):
    source, picks = whole().identified(), [*first, *second]
    other = source if same_source else whole().identified().with_labels([0, 1, 2])
    rows = source.take(first) + other.take(second)
    assert rows.texts == [TEXTS[n] for n in picks]
    assert rows.places == ["pqrs"[n] for n in picks]
    np.testing.assert_array_equal(rows.targets, FLAGS[picks])
    np.testing.assert_array_equal(rows.groups, GROUPS[picks])
    np.testing.assert_array_equal(rows.weights, WEIGHTS[picks])
    np.testing.assert_array_equal(rows.features["amount"], 2 * WEIGHTS[picks])
    np.testing.assert_array_equal(rows.keys, source.keys[picks])


@pytest.mark.parametrize("bytes_in_memory", [1, 2**20])
def test_splits_share_the_texts_of_their_source(bytes_in_memory, monkeypatch):
    monkeypatch.setattr("tfwpl.rows.texts._BYTES_IN_MEMORY", bytes_in_memory)
    rows = whole()
    view = (rows.take([3]) + rows.take([1, 2]).take([1, 0])).text_view
    assert (list(view), view[-1], view[:2]) == (["last", TEXTS[2], ""], "", ["last", TEXTS[2]])
    assert view.store.buffers()[2].address == rows.text_view.store.buffers()[2].address


def test_labels_are_chosen_by_number_and_minus_one_is_a_new_one():
    expected = np.c_[FLAGS[:, 2], np.zeros(4), FLAGS[:, 0]]
    np.testing.assert_array_equal(whole().with_labels([2, -1, 0]).targets, expected)


def test_a_rows_identity_is_its_text_and_its_features():
    texts = ["Same text", "same  TEXT", "same text"]
    np.testing.assert_array_equal(Rows.of(texts).keys, text_keys(["same text"] * 3))
    rows, other = (Rows.of(texts, features={"n": [1, 1, last]}) for last in (2, 3))
    assert rows.keys[0] == rows.keys[1] != rows.keys[2]
    assert rows.fingerprint() != other.fingerprint()


def test_a_feature_may_have_the_name_of_a_role():
    rows = Rows.of(TEXTS, features={"weight": WEIGHTS}).with_column(Role.WEIGHT, np.ones(4))
    rows = rows.take([3]) + rows.take([1])
    assert (rows.features["weight"].tolist(), rows.weights.tolist()) == ([3, 2], [1, 1])


def test_other_labels_leave_the_texts_the_same_to_a_cache():
    rows = whole()
    assert rows.with_labels([0]).text_view == rows.text_view != rows.take([1, 0, 2, 3]).text_view
    assert rows.text_view != Rows.of(list("wxyz")).text_view
