"""A small ensemble of networks for tables, after TabM (Gorishniy et al., 2025)."""

import math
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
from keras import ops

from tfwpl.errors import InputError, check_choice, check_integer
from tfwpl.losses import CalibratedWPLoss
from tfwpl.models.token_ops import stream_seed
from tfwpl.pairwise.problem import Tensor

_COSINES, _WAVES, _MOST_WITH_WAVES = 8, 3, 200
_CATEGORY_SIZE, _MOST_ADAPTED_ROWS, _FARTHEST = 8, 100_000, 1e6
LEARNING_RATE, WEIGHT_DECAY = 4e-3, 0.01


@keras.saving.register_keras_serializable("tfwpl")
class TableNet(keras.Model):
    """Maps a table's rows, `(batch, columns)`, to one probability a label.

    It takes numbers as they are, with NaN for a gap. Each is centred, scaled and compressed, and
    also passes through a few learnt cosines, which let the network cut it finely. Several members
    share two layers, and each has its own scales and head. Each member has its own loss, and their
    logits are averaged. `compile()` needs no arguments: it takes AdamW and `CalibratedWPLoss`.

    Args:
        outputs: The number of labels.
        categories: For each column that holds a category's id, its index and how many ids there
            are. An id that is out of that range, or NaN, is an unknown category.
        activation: "sigmoid"; "softmax", if each row has exactly one label; or None, for logits.
        members, units: The size of the ensemble, and of each layer.

    >>> x = np.random.default_rng(0).normal(500, 100, (2000, 3))
    >>> model = TableNet(seed=0)
    >>> model.compile()
    >>> _ = model.fit(x, x[:, 0] > 650, batch_size=128, epochs=5, verbose=0)
    >>> model.predict(np.array([[400, 500, np.nan], [750, 500, 500]]), verbose=0) > 0.5
    array([[False],
           [ True]])
    """

    def __init__(
        self,
        outputs: int = 1,
        *,
        categories: Mapping[int, int] | None = None,
        activation: str | None = "sigmoid",
        members: int = 8,
        units: int = 96,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        check_choice("activation", activation, ("sigmoid", "softmax", None))
        check_integer("outputs", outputs, 2 if activation == "softmax" else 1)
        check_integer("members", members, 1)
        check_integer("units", units, 1)
        for column, count in (categories or {}).items():
            if not str(column).isdecimal():
                raise InputError(f"`categories` takes columns' indices. Received: {column!r}")
            check_integer("categories", count, 1)
        super().__init__(**kwargs)
        self.labels, self.activation, self.members, self.units = outputs, activation, members, units
        # JSON makes strings of a saved model's keys.
        self._categories = tuple((int(n), int(count)) for n, count in (categories or {}).items())
        self._seed = seed
        self.autocast = False  # Half precision would round the raw numbers and the ids.

    def build(self, shape: tuple[int | None, ...]) -> None:
        if len(shape) != 2 or not shape[1]:
            raise InputError(f"TableNet takes `(batch, columns)`. Received the shape {shape}.")
        if outside := [n for n, _ in self._categories if not 0 <= n < shape[1]]:
            raise InputError(f"`categories` names column {outside[0]}, and there are {shape[1]}.")
        self.input_spec = keras.InputSpec(ndim=2, axes={1: shape[1]})
        self._number_columns = tuple(sorted(set(range(shape[1])) - set(dict(self._categories))))
        numbers, streams = len(self._number_columns), iter(range(1, 20))

        def weight(name: str, shape: tuple[int, ...], start: Any, **options: Any) -> keras.Variable:
            if isinstance(start, float):
                seed = stream_seed(self._seed, next(streams))
                start = keras.initializers.RandomUniform(-start, start, seed)
            return self.add_weight(shape=shape, initializer=start, name=name, **options)

        def signs(shape: tuple[int, ...], dtype: Any) -> Tensor:
            draws = np.random.default_rng(stream_seed(self._seed, 20)).choice([-1, 1], shape)
            return ops.convert_to_tensor(draws.astype("float32"), dtype)

        fixed = {"trainable": False, "autocast": False}
        self.centre = weight("centre", (numbers,), "zeros", **fixed)
        self.spread = weight("spread", (numbers,), "zeros", **fixed)  # 0 until it has adapted.
        self._per_number = 1 + _WAVES * (numbers <= _MOST_WITH_WAVES)
        width = numbers * self._per_number + _CATEGORY_SIZE * len(self._categories)
        if numbers:
            self.gap = weight("gap", (numbers, self._per_number), "zeros")
        if numbers and self._per_number > 1:
            normal = keras.initializers.RandomNormal(0, 1, stream_seed(self._seed, 21))
            self.frequency = weight("frequency", (numbers, _COSINES), normal)
            self.phase = weight("phase", (numbers, _COSINES), math.pi)
            self.mixing = weight("mixing", (numbers, _COSINES, _WAVES), _COSINES**-0.5)
        if self._categories:  # From zero, so that an id that was never met says nothing.
            ids = sum(count for _, count in self._categories)
            self.embeddings = weight("embeddings", (ids, _CATEGORY_SIZE), "zeros")
        members, units = self.members, self.units
        self.input_scale = weight("input_scale", (members, 1, width), signs)
        self.first_kernel = weight("first_kernel", (width, units), width**-0.5)
        self.first_bias = weight("first_bias", (members, 1, units), width**-0.5)
        self.hidden_scale = weight("hidden_scale", (members, 1, units), "ones")
        self.second_kernel = weight("second_kernel", (units, units), units**-0.5)
        self.second_bias = weight("second_bias", (members, 1, units), units**-0.5)
        self.head_kernel = weight("head_kernel", (members, units, self.labels), units**-0.5)
        self.head_bias = weight("head_bias", (members, 1, self.labels), "zeros")

    def adapt(self, x: Any) -> None:
        """Take each number's centre and spread from these rows. The first `fit` does it itself."""
        x = np.asarray(x[:: len(x) // _MOST_ADAPTED_ROWS + 1], np.float32)
        if not self.built:
            self.build((None, *x.shape[1:]))
        for column, count in self._categories:
            if (largest := np.nan_to_num(x[:, column]).max(initial=0)) >= count:
                raise InputError(f"Column {column} has {count} ids, from 0. It holds {largest:g}.")
        centres, spreads = np.zeros((2, len(self._number_columns)), np.float32)
        for place, column in enumerate(self._number_columns):
            if len(values := x[np.isfinite(x[:, column]), column].astype(np.float64)):
                centres[place] = np.median(values)
                distances = np.abs(values - centres[place])
                # A few wild values must not flatten the rest, nor a rare flag become huge.
                usual = np.quantile(distances[distances > 0], 0.9) if distances.any() else 1
                is_flag = len(np.unique(values)) <= 2
                spreads[place] = usual if is_flag else 1.25 * distances.clip(0, 10 * usual).mean()
        self.centre.assign(centres)
        self.spread.assign(np.where(spreads > 0, spreads, 1))

    def _encoded_numbers(self, x: Tensor) -> Tensor:
        numbers = ops.take(x, np.array(self._number_columns), axis=1) if self._categories else x
        is_gap = ops.isnan(numbers)
        spread, gap = map(ops.convert_to_tensor, (self.spread, self.gap))  # As JAX's `where` needs.
        scaled = (numbers - self.centre) / ops.where(spread > 0, spread, 1)
        scaled = ops.where(is_gap, 0, ops.clip(scaled, -_FARTHEST, _FARTHEST))
        encoded = ops.cast(ops.arcsinh(scaled), self.compute_dtype)[:, :, None]
        if self._per_number > 1:
            cosines = ops.cos(encoded * self.frequency + self.phase)
            waves = ops.einsum("bnc,ncw->bnw", cosines, self.mixing)
            encoded = ops.concatenate([encoded, waves], axis=2)
        encoded = ops.where(is_gap[:, :, None], gap, encoded)
        return ops.reshape(encoded, (-1, math.prod(self.gap.shape)))

    def _encoded_categories(self, x: Tensor) -> Tensor:
        columns, counts = np.array(self._categories, np.int32).T
        ids = ops.take(x, columns, axis=1)
        is_known = ops.logical_and(ids >= 0, ops.less(ids, counts.astype(np.float32)))
        ids = ops.add(
            ops.cast(ops.where(is_known, ids, 0), "int32"), counts.cumsum(dtype="i") - counts
        )
        vectors = ops.take(ops.convert_to_tensor(self.embeddings), ids, axis=0)
        vectors = ops.where(is_known[:, :, None], vectors, 0)
        return ops.reshape(vectors, (-1, _CATEGORY_SIZE * len(columns)))

    def member_logits(self, x: Tensor) -> Tensor:
        """`(member, batch, label)`, in float32."""
        x = ops.cast(x, "float32")
        parts = [self._encoded_numbers(x)] if self._number_columns else []
        parts += [self._encoded_categories(x)] if self._categories else []

        def shared(values: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
            product = ops.matmul(ops.reshape(values, (-1, kernel.shape[0])), kernel)
            return ops.relu(ops.reshape(product, (self.members, -1, self.units)) + bias)

        scaled = ops.concatenate(parts, axis=1) * self.input_scale
        hidden = shared(scaled, self.first_kernel, self.first_bias) * self.hidden_scale
        hidden = shared(hidden, self.second_kernel, self.second_bias)
        return ops.cast(ops.matmul(hidden, self.head_kernel) + self.head_bias, "float32")

    def call(self, x: Tensor) -> Tensor:
        logits = ops.mean(self.member_logits(x), axis=0)
        return keras.activations.get(self.activation)(logits)

    def compute_output_shape(self, shape: tuple[int | None, ...]) -> tuple[int | None, int]:
        return shape[0], self.labels

    def compile(self, optimizer: Any = None, loss: Any = None, *more: Any, **options: Any) -> None:
        optimizer = optimizer or keras.optimizers.AdamW(LEARNING_RATE, WEIGHT_DECAY)
        loss = loss or CalibratedWPLoss(from_logits=self.activation is None)
        super().compile(optimizer, loss, *more, **options)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        """Keras restores no optimiser for a model that has a `compile` of its own."""
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.built:
            self.optimizer.build(self.trainable_variables)

    def fit(self, x: Any = None, *more: Any, **options: Any) -> Any:
        if not self.built or (self._number_columns and not ops.any(self.spread > 0)):
            if not hasattr(x, "shape"):
                raise InputError("Before `fit` on a dataset, give `adapt` an array of its rows.")
            self.adapt(ops.convert_to_numpy(x) if ops.is_tensor(x) else x)
        return super().fit(x, *more, **options)

    def compute_loss(
        self,
        x: Tensor = None,
        y: Tensor = None,
        y_pred: Tensor = None,
        sample_weight: Tensor = None,
        training: bool = True,
    ) -> Tensor:
        """In training, each member's rows count as further rows of the batch."""
        if training:
            logits = ops.reshape(self.member_logits(x), (-1, self.labels))
            y_pred = keras.activations.get(self.activation)(logits)
            y, sample_weight = (
                None if each is None else ops.concatenate([each] * self.members)
                for each in (y, sample_weight)
            )
        return super().compute_loss(x, y, y_pred, sample_weight, training)

    def get_config(self) -> dict[str, Any]:
        return {
            "outputs": self.labels,
            "categories": dict(self._categories),
            "activation": self.activation,
            "members": self.members,
            "units": self.units,
            "seed": self._seed,
            "name": self.name,
            "dtype": self.dtype_policy.name,
        }
