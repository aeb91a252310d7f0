import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tests.reference import (
    COMBINATIONS,
    ONE_OF_EACH_ALGORITHM,
    all_pairs,
    assert_same,
    make_loss,
    value_and_gradient,
)


@st.composite
def batches(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = draw(st.sampled_from([(2, 1), (9, 1), (70, 1), (300, 1), (40, 3), (12, 20)]))
    y = rng.random(shape) < draw(st.sampled_from([0.05, 0.5, 0.9]))
    scores = rng.uniform(-1, 1, shape) * draw(st.sampled_from([0.1, 2, 6, 15]))
    if draw(st.booleans()):  # Ties, and pairs right on the hinge's kink.
        scores = np.round(scores * 2) / 2
    weights = np.ones(shape)
    if draw(st.booleans()):
        weights = rng.uniform(0.1, 5, shape) * (rng.random(shape) < 0.8)
    options = {
        "temperature": draw(st.sampled_from([0.1, 1.0, 4.0])),
        "detach_weights": draw(st.booleans()),
        "from_logits": draw(st.booleans()) and np.abs(scores).max() <= 2,
    }
    return np.float32(y), np.float32(scores), np.float32(weights), options


@pytest.mark.parametrize("combination", COMBINATIONS, ids="-".join)
@given(batch=batches())
def test_matches_all_pairs(combination, batch):
    *arrays, options = batch
    found = value_and_gradient(make_loss(*combination, **options), *arrays)
    assert_same(found, all_pairs(*arrays, *combination, **options))


@pytest.mark.parametrize(
    ("weighting", "expected"),
    [("margin", 1.085998), ("loss", 0.897606), ("as_printed", 0.307422), ("uniform", 0.505231)],
)
def test_worked_example(weighting, expected):
    loss = make_loss("exponential", weighting)([1, 1, 0, 0, 0], [2.0, 0.5, 1.0, 0.0, -1.0])
    assert float(loss) == pytest.approx(expected, abs=2e-6)


@pytest.mark.parametrize("jit", [False, True], ids=["graph", "xla"])
@pytest.mark.parametrize("combination", ONE_OF_EACH_ALGORITHM, ids="-".join)
def test_compiled_with_unknown_batch_size(combination, jit):
    loss, rng = make_loss(*combination), np.random.default_rng(0)
    step = tf.function(
        lambda *arrays: value_and_gradient(loss, *arrays),
        input_signature=[tf.TensorSpec([None, 2])] * 3,
        jit_compile=jit,
    )
    for rows in (90, 7):
        y, scores, weights = np.float32(rng.random((3, rows, 2)) * 3)
        arrays = np.float32(y < 1), scores, weights
        assert_same(step(*arrays), all_pairs(*arrays, *combination))
    assert step(*np.zeros((3, 0, 2), np.float32))[0] == 0


@pytest.mark.parametrize("surrogate", ["exponential", "hinge", "squared_hinge"])
def test_a_million_rows_keep_their_digits(surrogate):
    rng, copies = np.random.default_rng(0), 2**12
    y, scores = np.float32(rng.random((256, 1)) < 0.3), np.float32(rng.normal(size=(256, 1)))
    value, gradient = value_and_gradient(
        make_loss(surrogate, "margin"), np.tile(y, (copies, 1)), np.tile(scores, (copies, 1))
    )
    assert_same((value, gradient[:256] * copies), all_pairs(y, scores, 1, surrogate, "margin"))


@pytest.mark.parametrize("combination", COMBINATIONS, ids="-".join)
class TestEveryCombination:
    y = np.float32([1, 1, 0, 0, 0])
    scores = np.float32([2.0, 0.5, 1.0, 0.0, -1.25])

    @pytest.mark.parametrize("label", [0, 1])
    def test_one_class_gives_zero(self, combination, label):
        value, gradient = value_and_gradient(make_loss(*combination), [label] * 3, [1e4, -1e4, 0.5])
        assert value == 0
        assert not gradient.numpy().any()

    @pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
    def test_huge_scores_stay_finite_and_push_the_worst_pair_apart(self, combination, dtype):
        scores = tf.cast([-1e4, 1e4, 1e4, 0.0, -1e4], dtype)
        value, gradient = value_and_gradient(make_loss(*combination), self.y, scores)
        gradient = tf.cast(gradient, tf.float32).numpy()
        assert value.dtype == tf.float32
        assert np.isfinite([value, *np.square(gradient)]).all()
        assert combination[1] == "as_printed" or gradient[0] < 0 < gradient[2]

    def test_offset_changes_nothing(self, combination):
        loss = make_loss(*combination)
        expected = value_and_gradient(loss, self.y, self.scores)
        assert_same(value_and_gradient(loss, self.y, self.scores + 1e4), expected, 1e-6)

    def test_nan_shows_unless_masked(self, combination):
        loss, scores = make_loss(*combination), np.append(self.scores, np.float32("nan"))
        for y in ([*self.y, 0], [*self.y, 1], [0] * 6):
            assert np.isnan(loss(y, scores))
        value, gradient = value_and_gradient(loss, [*self.y, np.nan], scores, [1] * 5 + [0])
        assert_same((value, gradient[:5]), value_and_gradient(loss, self.y, self.scores), 1e-6)
        assert gradient[5] == 0

    def test_a_weight_is_a_repeat_at_any_scale(self, combination):
        loss, repeats = make_loss(*combination), np.array([1, 3, 2, 1, 4])
        expected = float(loss(self.y.repeat(repeats), self.scores.repeat(repeats)))
        for scale in (1, 1e-30, 1e30):
            assert float(loss(self.y, self.scores, repeats * scale)) == pytest.approx(
                expected, 1e-5
            )


def test_past_the_exact_range_the_exponential_follows_its_tangent():
    value, gradient = value_and_gradient(make_loss("exponential", "margin"), [1, 0], [0.0, 130.0])
    assert_same((value, gradient), (np.exp(30) * 101, np.exp(30) * np.array([-1, 1])))
