"""The layer that takes a served model's raw columns."""

from collections.abc import Sequence
from typing import Any

import keras

from tfwpl.models.columns.dates import DATE_PARTS
from tfwpl.pairwise.problem import Tensor
from tfwpl.rows.features import Feature, Kind


@keras.saving.register_keras_serializable("tfwpl")
class ReadColumns(keras.layers.Layer):
    """Maps one raw tensor a feature to a float32 matrix: all the numbers, then all the categories.

    A boolean gives one number and a date gives `date_parts`, with NaN for a gap. A category gives
    its id within its column, or 0 if it is not known. `keys` has the known ones' sorted hashes, so
    a model stores no category's name, and ends with a key that none has. `ids` has each one's id.
    """

    def __init__(
        self, features: Sequence[Sequence[Any]], known: int, name: str | None = None
    ) -> None:
        super().__init__(name=name, dtype="float32")
        self._features = tuple(map(tuple, features))
        fixed = {"initializer": "zeros", "trainable": False}
        self.keys = self.add_weight(shape=(known + 1,), dtype="int64", name="keys", **fixed)
        self.ids = self.add_weight(shape=(known + 1,), name="ids", **fixed)
        self.supports_jit = False
        self.built = True

    @property
    def features(self) -> list[Feature]:
        return [Feature(*each) for each in self._features]

    def call(self, columns: Sequence[Tensor]) -> Tensor:
        from tfwpl.models.columns.graph_parsing import matrix_of

        return matrix_of(self.features, columns, self.keys.value, self.ids.value)

    def compute_output_spec(self, columns: Sequence[keras.KerasTensor]) -> keras.KerasTensor:
        width = sum(DATE_PARTS if each.kind == Kind.DATE else 1 for each in self.features)
        return keras.KerasTensor((columns[0].shape[0], width), "float32")

    def get_config(self) -> dict[str, Any]:
        features = list(map(list, self._features))
        return {"features": features, "known": self.keys.shape[0] - 1, "name": self.name}
