"""Any array, table or tensor as a NumPy array."""

import sys
from numbers import Number
from typing import Any

import numpy as np
from scipy import sparse

MINUS_ONE_BESIDE_ZERO = (
    "The labels have -1 beside 0 or a probability. There a -1 may mean 'not known', so it cannot "
    "count as a negative."
)


def _from_pandas(table: Any) -> np.ndarray:
    """Nullable and mixed columns would otherwise become Python objects. A gap becomes NaN."""
    dtypes = list(table.dtypes) if table.ndim == 2 else [table.dtype]
    if not dtypes or any(dtype.kind not in "biuf" for dtype in dtypes):
        return np.asarray(table)
    if np.asarray(table.isna()).any():
        return table.to_numpy(np.float64, na_value=np.nan)
    plain = [getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype)) for dtype in dtypes]
    return table.to_numpy(np.result_type(*plain))


def to_numpy(values: Any) -> np.ndarray:
    if sparse.issparse(values):
        return values.toarray()
    if (keras := sys.modules.get("keras")) and keras.ops.is_tensor(values):  # Else there are none.
        array = keras.ops.convert_to_numpy(values)
    else:
        array = _from_pandas(values) if hasattr(values, "isna") else np.asarray(values)
    if array.dtype == object and array.size and isinstance(array.flat[0], Number | np.bool_):
        return np.array(array.tolist())
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array
