"""A model's outputs by name, and the labels that go with each."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np

from tfwpl.errors import InputError, listing


def _by_path(structure: Any) -> dict[str, Any]:
    if not isinstance(structure, Mapping | list | tuple):
        return {"": structure}
    items = structure.items() if isinstance(structure, Mapping) else enumerate(structure)
    return {
        f"{key}_{path}" if path else str(key): leaf
        for key, value in items
        for path, leaf in _by_path(value).items()
    }


def named_outputs(model: keras.Model, outputs: Any) -> dict[str, Any]:
    """What a call returned. A dict's keys are its names, and a list takes its layers'.

    Keys are sorted, since Keras and tf.data keep a dict in no other order.
    """
    if isinstance(outputs, Mapping):
        return _by_path(dict(sorted(outputs.items())))
    flat = _by_path(outputs)
    names = getattr(model, "output_names", None) or ()
    if isinstance(outputs, list | tuple) and len(set(names)) == len(flat) == len(outputs):
        return dict(zip(names, flat.values(), strict=True))
    return flat


def for_each_output(model: keras.Model, names: Sequence[str], given: Any) -> dict[str, Any]:
    """Labels or weights, by the name of their output. An output that has none is left out."""
    flat = _by_path(given)
    if list(flat) == [""]:
        return {} if given is None else dict.fromkeys(names, given)
    if isinstance(given, Mapping):
        if len(names) == 1 and list(flat) == list(getattr(model, "output_names", None) or ()):
            flat = dict(zip(names, flat.values(), strict=True))
        if foreign := [name for name in flat if name not in names]:
            raise InputError(
                f"The model has no output {listing(foreign)}. Its outputs are {listing(names)}."
            )
    elif len(flat) == len(names):
        flat = dict(zip(names, flat.values(), strict=True))
    else:
        raise InputError(f"The model has {len(names)} outputs, and the data is for {len(flat)}.")
    return {name: flat[name] for name in names if flat.get(name) is not None}


def labels_by_output(model: keras.Model, names: Sequence[str], y: Any) -> dict[str, Any]:
    if len(names) > 1 and not isinstance(y, Mapping | list | tuple):
        raise InputError(
            f"The model has the outputs {listing(names)}. Give their labels as a dict or a list."
        )
    if not (labels := for_each_output(model, names, y)):
        raise InputError("`validation_data` has no labels.")
    return labels


def nested_layers(layer: keras.Layer) -> list[keras.Layer]:
    """A layer and all those inside it. `model.layers` misses those inside custom layers."""
    found: dict[int, keras.Layer] = {}

    def visit(value: Any) -> None:
        if isinstance(value, Mapping):
            value = list(value.values())
        if isinstance(value, list | tuple | set):
            for item in value:
                visit(item)
        elif isinstance(value, keras.Layer) and id(value) not in found:
            found[id(value)] = value
            visit(vars(value))

    visit(layer)
    return list(found.values())


def loss_of(model: keras.Model, names: Sequence[str], output: str) -> Any:
    """The loss that an output was compiled with; None if there is no telling."""
    try:
        return for_each_output(model, names, getattr(model, "loss", None)).get(output)
    except InputError:
        return None


def ignored_label(loss: Any, stated: int | None) -> int | None:
    """The label value to leave out: the stated one, or else the loss's."""
    if stated is not None:
        return stated
    # Keras's own losses have it only in their config.
    config = (
        loss.get_config() if isinstance(loss, keras.losses.SparseCategoricalCrossentropy) else {}
    )
    return getattr(loss, "ignore_class", config.get("ignore_class"))


def _loss_name(loss: Any) -> str:
    name = loss if isinstance(loss, str) else getattr(loss, "__name__", type(loss).__name__)
    return name.lower().replace("_", "")


def is_categorical(loss: Any) -> bool:
    """Whether a loss reads logits as a softmax's."""
    return "categorical" in _loss_name(loss) or bool(getattr(loss, "softmax", False))


def is_regression(loss: Any, labels: np.ndarray) -> bool:
    """Whether labels are quantities. A squared error on 0/1 labels still trains a classifier."""
    is_distance = re.search("^m(se|ae|ape|sle)$|^mean|huber|logcosh|poisson", _loss_name(loss))
    return bool(is_distance) and not np.isin(labels, (-1, 0, 1)).all()
