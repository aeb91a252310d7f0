"""Whatever `model.fit` takes, as NumPy arrays and SciPy matrices. No backend is assumed."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import keras
import numpy as np
from scipy import sparse

from tfwpl.arrays import to_numpy
from tfwpl.errors import InputError

BALANCED_MARK = (
    "_tfwpl_balanced"  # The attribute by which a dataset of `balanced_batches` is known.
)


def as_arrays(inputs: Any) -> Any:
    """Tuples and dicts are structures of arrays; so is a list of arrays, as in `fit`.

    What is sparse or ragged stays so.
    """
    if inputs is None:
        return None
    if isinstance(inputs, Mapping):
        return {name: as_arrays(value) for name, value in inputs.items()}
    holds_arrays = isinstance(inputs, list) and any(getattr(x, "ndim", 0) for x in inputs[:1])
    if isinstance(inputs, tuple) or holds_arrays:
        return tuple(map(as_arrays, inputs))
    if isinstance(inputs, list) and inputs and isinstance(inputs[0], str | bytes):
        return np.array(inputs, object)  # NumPy's own strings are all as wide as the longest.
    if hasattr(inputs, "row_splits"):
        return inputs
    if hasattr(inputs, "dense_shape"):
        places = tuple(np.asarray(inputs.indices).T)
        inputs = sparse.coo_array((np.asarray(inputs.values), places), tuple(inputs.shape))
    if sparse.issparse(inputs) and inputs.ndim == 2:
        array = sparse.csr_array(inputs)
    elif (array := to_numpy(inputs)).ndim == 0:
        raise InputError(f"Expected an array with a row for each example. Received: {inputs!r:.60}")
    # Float64 is merely NumPy's default, but a tensor has it by choice.
    is_default = array.dtype == np.float64 and not keras.ops.is_tensor(inputs)
    return array.astype(keras.config.floatx()) if is_default else array


def leaves(structure: Any) -> list[Any]:
    return [leaf for leaf in keras.tree.flatten(structure) if leaf is not None]


def map_leaves(function: Any, structure: Any) -> Any:
    if isinstance(structure, Mapping):
        return {name: map_leaves(function, value) for name, value in structure.items()}
    if isinstance(structure, tuple | list):
        return tuple(map_leaves(function, value) for value in structure)
    return None if structure is None else function(structure)


def as_rows(x: Any, y: Any, sample_weight: Any = None) -> tuple[Any, Any, Any]:
    """`fit`'s three arguments as structures of arrays that have the same number of rows."""
    if y is None:
        raise InputError("`y` is missing. Only a dataset carries its own labels.")
    x = as_arrays(x)
    rows = next((leaf.shape[0] for leaf in leaves(x)), None)

    def by_output(values: Any) -> Any:
        if not isinstance(values, list | tuple):
            return as_arrays(values)
        sized = [value for value in values if hasattr(value, "__len__") or hasattr(value, "shape")]
        holds_arrays = bool(sized) and all(getattr(value, "ndim", 0) for value in sized)
        if isinstance(values, tuple) and holds_arrays and all(v.shape[0] == rows for v in sized):
            return as_arrays(values)
        is_one_array = len(values) == rows or not sized
        return as_arrays(np.asarray(values) if is_one_array else tuple(values))

    arrays = x, by_output(y), by_output(sample_weight)
    sizes = [leaf.shape[0] for leaf in leaves(arrays)]
    if len(set(sizes)) > 1:
        raise InputError(
            f"`x` and `y` must have the same number of rows, not different lengths: {sizes}."
        )
    return arrays


def dense_rows(structure: Any, rows: slice | np.ndarray) -> Any:
    """Some rows of a structure of arrays, in a form that a model can be called on."""

    def take(array: Any) -> Any:
        part = array[rows].toarray() if sparse.issparse(array) else array[rows]
        if isinstance(part, np.ndarray) and part.dtype.kind in "OSU":
            return keras.ops.convert_to_tensor(part.astype(object), "string")
        return part

    return map_leaves(take, structure)


def require_finite_features(x: Any, unscored: np.ndarray, first_row: int, name: str) -> None:
    """Raise if a row of a batch has no finite score, and a feature of it is not finite either.

    Such features are no fault by themselves: a model may fill or mask them.
    """
    for row in np.flatnonzero(unscored):
        features = (to_numpy(getattr(part, "flat_values", part)) for part in _row_of(x, int(row)))
        if any(part.dtype.kind == "f" and not np.isfinite(part).all() for part in features):
            raise InputError(
                f"Row {first_row + row} of {name}, counting from 0, has a feature that is NaN or "
                "infinite, so the model cannot score it. Fill the gap, or leave the row out."
            )


def _row_of(x: Any, row: int) -> list[Any]:
    return [leaf[row : row + 1] for leaf in leaves(x)]


def by_row(flags: np.ndarray) -> np.ndarray:
    """Whether any of each row's flags is set."""
    return np.asarray(flags.any(axis=tuple(range(1, flags.ndim))))


def _is_balanced(data: Any) -> bool:
    """tf.data has no public way to ask what a dataset was made from."""
    pending, seen = [data], set()
    while pending:
        if getattr(dataset := pending.pop(), BALANCED_MARK, False):
            return True
        if id(dataset) not in seen and hasattr(dataset, "element_spec"):
            seen.add(id(dataset))
            pending += getattr(dataset, "_inputs", list)()
    return False


def held_out_batches(data: Any, batch_size: int = 128) -> Iterator[tuple[Any, Any, Any]]:
    """`(x, y, sample_weight)` for each batch of a `validation_data` argument."""
    rule = "`validation_data` must be `(x, y)`, or a dataset of such batches"
    if isinstance(data, tuple | list) and len(data) in (2, 3):
        arrays = as_rows(*data)
        for start in range(0, leaves(arrays)[0].shape[0], batch_size):
            yield dense_rows(arrays, slice(start, start + batch_size))
        return
    if isinstance(data, keras.utils.PyDataset):
        endless = data.num_batches is None
        batches: Iterable[Any] = (data[index] for index in range(data.num_batches or 0))
    elif isinstance(data, Iterable) and not isinstance(data, Iterator | tuple | list | np.ndarray):
        endless, batches = hasattr(data, "cardinality") and data.cardinality() == -1, data
    else:
        raise InputError(f"{rule} that can be read twice. Received: {type(data).__name__}")
    if endless:
        raise InputError("`validation_data` repeats for ever.")
    if _is_balanced(data):
        raise InputError(
            "`validation_data` comes from `balanced_batches`, which repeats positives, so "
            "probabilities and precision would be inflated. Give the rows as they were, `(x, y)`."
        )
    for batch in batches:
        if not isinstance(batch, tuple | list) or len(batch) not in (2, 3):
            raise InputError(f"{rule}.")
        if not all(np.ndim(part) or not hasattr(part, "shape") for part in batch[1:2]):
            raise InputError(f"{rule}. This one holds single rows: call its `.batch(128)`.")
        yield dense_rows(as_rows(*batch), slice(None))
