"""Rows' features as the matrix that `ReadColumns` makes of the served ones."""

from collections.abc import Callable
from dataclasses import astuple
from typing import Self

import keras
import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfwpl.data.splits import Splits
from tfwpl.errors import InputError
from tfwpl.models.branch import BranchContext
from tfwpl.models.columns.graph_parsing import category_ids, category_keys
from tfwpl.models.columns.layers import DATE_PARTS, ReadColumns, date_parts
from tfwpl.models.served_inputs import Inputs
from tfwpl.rows import Rows
from tfwpl.rows.features import Kind, as_numpy

_FEWEST_ROWS, _MOST_CATEGORIES, _ROWS_A_CALL = 2, 10_000, 1024


def _keys(array: pa.Array, column: int) -> tuple[np.ndarray, np.ndarray]:
    """The keys of the categories that a column uses, and which of them each row has."""
    used, places = np.unique(array.indices.to_numpy(), return_inverse=True)
    names = tf.constant(array.dictionary.take(used).to_pylist(), tf.string, [len(used)])
    return category_keys(names, column).numpy(), places


def in_calls(score: Callable[[np.ndarray], tf.Tensor], matrix: np.ndarray) -> np.ndarray:
    parts = np.array_split(matrix, len(matrix) // _ROWS_A_CALL + 1)
    return np.vstack([score(part).numpy() for part in parts])


class ColumnMatrix:
    """It knows the categories that several different rows have.

    Attributes:
        numbers: How many of the matrix's columns are numbers. They come first.
        categories: For each of its other columns, how many ids there are, with that of the unknown.
    """

    def __init__(self, splits: Splits) -> None:
        self._features = features = splits.corpus.columns.features
        if not features:
            raise InputError("No column is a feature. Give --feature-column or --all-features.")
        self._categorical = [each.name for each in features if each.kind == Kind.CATEGORY]
        widths = {Kind.NUMBER: 1, Kind.BOOLEAN: 1, Kind.DATE: DATE_PARTS, Kind.CATEGORY: 0}
        self.numbers = sum(widths[Kind(each.kind)] for each in features)
        known = []
        if self._categorical:
            seen = splits.seen
            distinct = np.unique(seen.keys, return_index=True)[1]
            for column, name in enumerate(self._categorical):
                keys, places = _keys(seen.feature_arrays[name].take(distinct), column)
                counts = np.bincount(places)
                commonest = np.lexsort((keys, -counts))[:_MOST_CATEGORIES]
                known.append(np.unique(keys[commonest[counts[commonest] >= _FEWEST_ROWS]]))
        self.categories = [len(keys) + 1 for keys in known]
        self._known = np.concatenate([*known, [np.iinfo(np.int64).max]])
        self._in_graph: tuple[Inputs | None, keras.KerasTensor] = None, None

    @property
    def width(self) -> int:
        return self.numbers + len(self.categories)

    @classmethod
    def of(cls, context: BranchContext) -> Self:
        return context.once("columns", lambda: cls(context.splits))

    def __call__(self, rows: Rows) -> np.ndarray:
        matrix = np.empty((len(rows), self.width), np.float32)
        place = 0
        for feature in (each for each in self._features if each.kind != Kind.CATEGORY):
            values = as_numpy(rows.feature_arrays[feature.name])
            with np.errstate(invalid="ignore"):
                parts = date_parts(values) if feature.kind == Kind.DATE else [values]
            for part in parts:
                matrix[:, place], place = part, place + 1
        for column, name in enumerate(self._categorical):
            keys, places = _keys(rows.feature_arrays[name], column)
            matrix[:, place + column] = category_ids(keys, self._known).numpy()[places]
        return matrix

    def in_graph(self, inputs: Inputs) -> keras.KerasTensor:
        """The same matrix. A graph reads the columns once, for all the branches that ask."""
        if self._in_graph[0] is not inputs:
            layer = ReadColumns(list(map(astuple, self._features)), len(self._known) - 1)
            layer.keys.assign(self._known)
            self._in_graph = inputs, layer([inputs.feature(each.name) for each in self._features])
        return self._in_graph[1]
