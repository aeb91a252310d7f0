"""scikit-learn's `y`, read by its conventions."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from tfwpl.arrays import to_numpy
from tfwpl.errors import InputError, check_choice
from tfwpl.readers.labels.spelling import check_label_count


class Classes(NamedTuple):
    classes: np.ndarray
    names: list[str]
    targets: np.ndarray
    several: bool  # A text has any number of them.
    known: np.ndarray  # For each row of `y`, whether it is labelled, and so among `targets`.


def _is_matrix(rows: Any) -> bool:
    flags = all(flag in (-1, 0, 1) and not isinstance(row, set) for row in rows for flag in row)
    return flags and len(set(map(len, rows))) == 1


def _check_gaps(gaps: int) -> None:
    if gaps:
        raise InputError(f"`y` has {gaps:,} missing label(s), None or NaN. Leave those rows out.")


def _known_rows(y: np.ndarray, minus_one: str | None) -> np.ndarray:
    check_choice("minus_one", minus_one, (None, "unlabelled", "class"))
    if y.dtype.kind not in "if" or minus_one == "class" or not y.ndim:
        return np.ones(len(y), bool)
    if minus_one is None and {-1, 0, 1} <= set(np.unique(y)):
        raise InputError(
            '`y` has -1 beside 0 and 1. If -1 means unlabelled, give minus_one="unlabelled" to '
            'skip those rows. If it is a class, give minus_one="class".'
        )
    return ~(y == -1).reshape(len(y), -1).any(axis=1) | (minus_one is None)


def read_classes(y: Any, minus_one: str | None) -> Classes:
    if y is None:
        raise InputError("TextClassifier requires y to be passed, but the target y is None.")
    first = None if getattr(y, "ndim", 1) > 1 else next(iter(y), None)
    if isinstance(first, list | tuple | set | frozenset | np.ndarray):
        _check_gaps(sum(row is None or isinstance(row, float) for row in y))
        if not _is_matrix(y):
            binarizer = MultiLabelBinarizer()
            targets = binarizer.fit_transform(y).astype(bool)
            classes, known = binarizer.classes_, np.ones(len(targets), bool)
            return Classes(classes, list(map(str, classes)), targets, True, known)
    names = getattr(y, "columns", None)
    # NumPy would turn a NaN among names into the name "nan".
    _check_gaps(pd.isna(np.array(y, object) if isinstance(y, list) else to_numpy(y)).sum())
    known = _known_rows(y := to_numpy(y), minus_one)
    y = y[known]
    check_classification_targets(y)
    if y.ndim == 2 and y.shape[1] > 1:
        if not np.isin(y, (0, 1)).all():
            raise InputError("A matrix of labels holds only 0 and 1.")
        classes = np.arange(y.shape[1])
        names = list(map(str, classes if names is None else names))
        return Classes(classes, names, y == 1, True, known)
    classes, numbers = np.unique(column_or_1d(y, warn=True), return_inverse=True)
    check_label_count(len(classes))
    targets = numbers[:, None] == np.arange(len(classes))
    return Classes(classes, list(map(str, classes)), targets, False, known)
