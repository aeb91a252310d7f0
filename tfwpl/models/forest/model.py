"""A random forest as it is served."""

from typing import Any

import keras
from keras import ops

from tfwpl.pairwise.problem import Tensor

GAP = -1e30  # A gap counts as lower than any number.
_SMOOTHING = 0.002  # Keeps the logit of a share of 0 finite.


@keras.saving.register_keras_serializable("tfwpl")
class Forest(keras.layers.Layer):
    """Maps the matrix of `ReadColumns` to one logit a label: that of its leaves' mean shares.

    A category is replaced by its entry in `rates`, which has each column's ids in turn. The trees'
    nodes lie end to end. Node n leads to `children[2 * n]` if its column's value is at most its
    threshold, and otherwise to `children[2 * n + 1]`. A leaf leads to itself.
    """

    def __init__(
        self,
        trees: int,
        nodes: int,
        depth: int,
        outputs: int,
        categories: list[int],
        name: str | None = None,
    ) -> None:
        super().__init__(name=name, dtype="float32")
        self.depth, self._categories = depth, tuple(categories)

        def fixed(name: str, *shape: int, dtype: str = "float32") -> keras.Variable:
            return self.add_weight(shape, "zeros", dtype, trainable=False, name=name)

        self.roots = fixed("roots", trees, dtype="int32")
        self.columns = fixed("columns", nodes, dtype="int32")
        self.thresholds = fixed("thresholds", nodes)
        self.children = fixed("children", 2 * nodes, dtype="int32")
        self.shares = fixed("shares", nodes, outputs)
        self.rates = fixed("rates", sum(categories) + 1)
        self.bias = fixed("bias", outputs)
        self.built = True

    def values(self, x: Tensor) -> Tensor:
        """What the trees compare with their thresholds."""
        numbers = x.shape[1] - len(self._categories)
        parts = [ops.clip(ops.where(ops.isnan(x), GAP, x), GAP, -GAP)[:, :numbers]]
        if self._categories:
            starts = [sum(self._categories[:n]) for n in range(len(self._categories))]
            ids = ops.cast(x[:, numbers:], "int32") + ops.array(starts, "int32")
            parts.append(ops.take(self.rates, ids, axis=0))
        return ops.concatenate(parts, axis=1)

    def call(self, x: Tensor) -> Tensor:
        from tensorflow import gather  # `ops.take` is several times slower.

        values = ops.reshape(self.values(x), (-1,))
        row_starts = ops.arange(ops.shape(x)[0], dtype="int32")[:, None] * x.shape[1]
        nodes = ops.zeros_like(row_starts) + self.roots
        for _ in range(self.depth):
            value = gather(values, row_starts + gather(self.columns.value, nodes))
            goes_right = ops.cast(value > gather(self.thresholds.value, nodes), "int32")
            nodes = gather(self.children.value, 2 * nodes + goes_right)
        shares = ops.mean(gather(self.shares.value, nodes), axis=1)
        return ops.log(shares + _SMOOTHING) - ops.log(1 + _SMOOTHING - shares) + self.bias

    def compute_output_spec(self, x: keras.KerasTensor) -> keras.KerasTensor:
        return keras.KerasTensor((x.shape[0], self.shares.shape[1]), "float32")

    def get_config(self) -> dict[str, Any]:
        nodes, outputs = self.shares.shape
        sizes = {"trees": self.roots.shape[0], "nodes": nodes, "depth": self.depth}
        return {
            **sizes,
            "outputs": outputs,
            "categories": list(self._categories),
            "name": self.name,
        }
