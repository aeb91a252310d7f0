"""Rows' features as the matrix that `ReadColumns` makes of the served ones."""

import unicodedata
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
from tfwpl.models.columns.dates import DATE_PARTS, date_parts
from tfwpl.models.columns.graph_parsing import category_keys
from tfwpl.models.columns.layers import ReadColumns
from tfwpl.models.served_inputs import Inputs
from tfwpl.rows import Rows
from tfwpl.rows.features import Kind, as_numpy, used_categories

_FEWEST_ROWS, _MOST_CATEGORIES, _ROWS_A_CALL = 2, 10_000, 1024


def _shared_categories(array: pa.Array) -> list[str]:
    """The commonest first, and equals by name, so that the order of the rows does not matter."""
    names, places = used_categories(array)
    counted = sorted(zip((-np.bincount(places)).tolist(), names, strict=True))
    return [name for count, name in counted[:_MOST_CATEGORIES] if -count >= _FEWEST_ROWS]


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
        self._ids: dict[str, dict[str, int]] = {}
        if self._categorical:
            seen = splits.seen
            distinct = np.unique(seen.keys, return_index=True)[1]
            for name in self._categorical:
                known = _shared_categories(seen.feature_arrays[name].take(distinct))
                self._ids[name] = {category: n for n, category in enumerate(known, 1)}
        self.categories = [len(ids) + 1 for ids in self._ids.values()]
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
        for column, (name, ids) in enumerate(self._ids.items(), place):
            used, places = used_categories(rows.feature_arrays[name])
            matrix[:, column] = np.array([ids.get(category, 0) for category in used])[places]
        return matrix

    def _layer(self) -> ReadColumns:
        """Core TensorFlow cannot normalise Unicode, so each category is known in both forms."""
        id_of = {np.iinfo(np.int64).max: 0}
        for column, ids in enumerate(self._ids.values()):
            both = {unicodedata.normalize("NFD", name): n for name, n in ids.items()} | ids
            keys = category_keys(tf.constant(list(both), tf.string), column).numpy().tolist()
            id_of |= zip(keys, both.values(), strict=True)
        layer = ReadColumns(list(map(astuple, self._features)), len(id_of) - 1)
        layer.keys.assign(np.array(sorted(id_of), np.int64))
        layer.ids.assign([id_of[key] for key in sorted(id_of)])
        return layer

    def in_graph(self, inputs: Inputs) -> keras.KerasTensor:
        """The same matrix. A graph reads the columns once, for all the branches that ask."""
        if self._in_graph[0] is not inputs:
            columns = [inputs.feature(each.name) for each in self._features]
            self._in_graph = inputs, self._layer()(columns)
        return self._in_graph[1]
