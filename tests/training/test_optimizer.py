import keras
import numpy as np
import pytest
import tensorflow as tf

from tfwpl.models.gradient_descent.optimizer import RowAdam


@pytest.mark.parametrize("kind", ["repeated", "distinct", "dense", "compiled"])
def test_matches_keras_adam(kind, monkeypatch):
    monkeypatch.setattr(RowAdam, "RESCALE_EVERY", 16)
    monkeypatch.setattr(RowAdam, "BETA_2", 0.9)  # Forget fast, so that a missed decay would show.
    rng = np.random.default_rng(0)
    table, dense, plain_table, plain_dense = (
        keras.Variable(np.ones((20, 3), "float32")) for _ in range(4)
    )
    ours = RowAdam(0.01, table, distinct=kind == "distinct", compiled=kind == "compiled")
    ours.build([table, dense])
    apply = tf.function(lambda *gradients: ours.apply(gradients), jit_compile=kind == "compiled")
    no_momentum, adam = (keras.optimizers.Adam(0.01, beta_1, 0.9) for beta_1 in (0.0, 0.9))
    for _ in range(40):
        rows = rng.choice(20, 6, replace=kind in ("repeated", "compiled"))
        sparse = tf.IndexedSlices(
            tf.constant(rng.normal(size=(6, 3)), tf.float32),
            tf.constant(rows),
            tf.constant([20, 3]),
        )
        gradient = tf.convert_to_tensor(sparse)
        apply(gradient if kind == "dense" else sparse, gradient)
        no_momentum.apply([gradient], [plain_table])
        adam.apply([gradient], [plain_dense])
    np.testing.assert_allclose(table.numpy(), plain_table.numpy(), atol=1e-5)
    np.testing.assert_allclose(dense.numpy(), plain_dense.numpy(), atol=1e-5)


@pytest.mark.parametrize(("rate", "step"), [(1e-4, 0.003), (1e-3, 0.03), (0.1, 0.03)])
def test_the_linear_table_moves_each_word_in_proportion_to_its_gradient(rate, step):
    linear = keras.Variable(np.zeros((3, 2), "float32"))
    gradient = tf.IndexedSlices(
        tf.constant([[1.0, 0], [4, 50], [2, 0]]), tf.constant([0, 2, 0]), [3, 2]
    )
    RowAdam(rate, keras.Variable([[0.0]]), linear).apply([gradient], [linear])
    directions = np.array([[3 / 5, 0], [0, 0], [4 / 5, 1]])
    np.testing.assert_allclose(linear.numpy(), -step * directions, 1e-4)
