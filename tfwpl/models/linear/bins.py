"""Features for a linear model: each bin of a number, and each category, has a weight."""

from typing import TYPE_CHECKING, Any

import keras
import numpy as np
from keras import ops
from scipy import sparse

from tfwpl.pairwise.problem import Tensor

if TYPE_CHECKING:  # It loads TensorFlow.
    from tfwpl.models.columns.matrix import ColumnMatrix

# A rare class often lies in a tail, so the tails have bins of their own.
_QUANTILES = np.array([0.01, *np.arange(1, 16) / 16, 0.99])
_BINS = len(_QUANTILES) + 2  # The last is for gaps.


@keras.saving.register_keras_serializable("tfwpl")
class BinModel(keras.layers.Layer):
    """Maps the matrix of `ReadColumns` to one logit a label: the sum of its bins' weights."""

    def __init__(
        self, numbers: int, categories: list[int], outputs: int, name: str | None = None
    ) -> None:
        super().__init__(name=name, dtype="float32")
        self._numbers, self._categories = numbers, tuple(categories)
        shape = numbers, len(_QUANTILES)
        self.edges = self.add_weight(shape, "zeros", trainable=False, name="edges")
        shape = _BINS * numbers + sum(categories), outputs
        self.kernel = self.add_weight(shape, "zeros", name="kernel")
        self.bias = self.add_weight((outputs,), "zeros", name="bias")
        self.built = True

    @classmethod
    def of(cls, matrix: "ColumnMatrix", x: np.ndarray, outputs: int) -> "BinModel":
        """An untrained model, with its edges at the quantiles of `x`."""
        model = cls(matrix.numbers, matrix.categories, outputs)
        edges = np.zeros(model.edges.shape, np.float32)
        for place, values in enumerate(x.T[: matrix.numbers]):
            if len(values := values[~np.isnan(values)]):
                edges[place] = np.quantile(values, _QUANTILES, method="lower")
        model.edges.assign(edges)
        return model

    def bins(self, x: Tensor) -> Tensor:
        """For each cell, its row of the kernel."""
        numbers, ids = x[:, : self._numbers], ops.cast(x[:, self._numbers :], "int32")
        passed = ops.sum(ops.cast(ops.greater(numbers[:, :, None], self.edges), "int32"), axis=2)
        own = ops.concatenate([ops.where(ops.isnan(numbers), _BINS - 1, passed), ids], axis=1)
        sizes = np.array([*[_BINS] * self._numbers, *self._categories], np.int32)
        return ops.add(own, sizes.cumsum(dtype=np.int32) - sizes)

    def one_hot(self, x: np.ndarray) -> sparse.csr_array:
        parts = np.array_split(x, x.size // 2**20 + 1)
        bins = np.vstack([ops.convert_to_numpy(self.bins(part)) for part in parts])
        cells = np.ones(bins.size, np.float32), bins.ravel(), np.arange(len(x) + 1) * x.shape[1]
        return sparse.csr_array(cells, (len(x), self.kernel.shape[0]))

    def call(self, x: Tensor) -> Tensor:
        return ops.sum(ops.take(self.kernel, self.bins(x), axis=0), axis=1) + self.bias

    def compute_output_spec(self, x: keras.KerasTensor) -> keras.KerasTensor:
        return keras.KerasTensor((x.shape[0], self.kernel.shape[1]), "float32")

    def get_config(self) -> dict[str, Any]:
        sizes = {"numbers": self._numbers, "categories": list(self._categories)}
        return {**sizes, "outputs": self.kernel.shape[1], "name": self.name}
