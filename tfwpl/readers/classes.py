"""scikit-learn's `y`, read by its conventions."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from tfwpl.arrays import to_numpy
from tfwpl.errors import InputError
from tfwpl.readers.rows import MAX_LABELS


class Classes(NamedTuple):
    classes: np.ndarray
    names: list[str]
    targets: np.ndarray
    several: bool  # A text has any number of them.


def _is_matrix(rows: Any) -> bool:
    flags = all(flag in (-1, 0, 1) and not isinstance(row, set) for row in rows for flag in row)
    return flags and len(set(map(len, rows))) == 1


def _check_known(y: np.ndarray) -> None:
    if gaps := pd.isna(y).sum():
        raise InputError(f"`y` has {gaps:,} missing label(s), None or NaN. Leave those rows out.")
    if y.dtype.kind in "ifO" and set(pd.unique(y.ravel())) == {-1, 0, 1}:
        raise InputError(
            "`y` has -1 beside 0 and 1, which marks unlabelled rows. Leave those rows out or, if "
            "these are three classes, give them names."
        )


def read_classes(y: Any) -> Classes:
    if y is None:
        raise InputError("TextClassifier requires y to be passed, but the target y is None.")
    first = None if getattr(y, "ndim", 1) > 1 else next(iter(y), None)
    if isinstance(first, list | tuple | set | frozenset | np.ndarray):
        if gaps := sum(row is None or isinstance(row, float) for row in y):
            raise InputError(
                f"`y` has {gaps:,} missing label(s), None or NaN. Leave those rows out."
            )
        if not _is_matrix(y):
            binarizer = MultiLabelBinarizer()
            targets = binarizer.fit_transform(y).astype(bool)
            return Classes(binarizer.classes_, list(map(str, binarizer.classes_)), targets, True)
    names = getattr(y, "columns", None)
    if isinstance(y, list | tuple):  # NumPy would turn a NaN among names into the name "nan".
        _check_known(np.array(y, object))
    _check_known(y := to_numpy(y))
    check_classification_targets(y)
    if y.ndim == 2 and y.shape[1] > 1:
        if not np.isin(y, (0, 1)).all():
            raise InputError("A matrix of labels holds only 0 and 1.")
        classes = np.arange(y.shape[1])
        return Classes(classes, list(map(str, classes if names is None else names)), y == 1, True)
    classes, numbers = np.unique(column_or_1d(y, warn=True), return_inverse=True)
    if len(classes) > MAX_LABELS:
        raise InputError(
            f"There are {len(classes):,} different labels; the limit is {MAX_LABELS:,}."
        )
    targets = numbers[:, None] == np.arange(len(classes))
    return Classes(classes, list(map(str, classes)), targets, False)
