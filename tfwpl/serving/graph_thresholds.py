"""Checking and changing the labels, thresholds and calibration inside a stored graph."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from tfwpl.decisions.deciding import Decisions
from tfwpl.errors import InputError
from tfwpl.store.card import CARD

# From a served output, the inputs to follow to each constant. See `saved_model._outputs`.
_PATHS: dict[str, tuple[Any, ...]] = {
    "labels": ("labels", 0),
    "thresholds": ("decision", 1),
    "slope": ("probability", 0, 0, 1),
    "intercept": ("probability", 0, 1),
}


def _follow(meta: Any, output: str, *inputs: int) -> Any:
    """The constant that is reached from an output by following these inputs of each node."""
    functions = {each.signature.name: each for each in meta.graph_def.library.function}
    nodes, tensor = meta.graph_def.node, meta.signature_def["serving_default"].outputs[output].name
    waiting = list(inputs)
    while True:
        name, *place = tensor.split(":")
        (node,) = (each for each in nodes if each.name == name)
        if node.op.endswith("PartitionedCall"):
            called = functions[node.attr["f"].func.name]
            result = called.signature.output_arg[int(place[-1]) if place else 0]
            nodes, tensor = called.node_def, called.ret[result.name]
        elif node.op == "Const":
            return node.attr["value"].tensor
        else:
            tensor = node.input[0 if node.op == "Identity" else waiting.pop(0)]


def _constants(folder: Path) -> tuple[Any, dict[str, Any]]:
    try:
        stored = SavedModel.FromString((folder / "saved_model.pb").read_bytes())
        return stored, {name: _follow(stored.meta_graphs[0], *_PATHS[name]) for name in _PATHS}
    except (DecodeError, LookupError, ValueError) as error:
        raise InputError(f"The model in {folder} is damaged, or is not tfwpl's.") from error


def _stated(decisions: Decisions) -> dict[str, Any]:
    return {**vars(decisions), **vars(decisions.calibration)}


def check_decisions(folder: Path, decisions: Decisions) -> None:
    stated = _stated(decisions)
    for name, tensor in _constants(folder)[1].items():
        served = tf.make_ndarray(tensor).ravel()
        if name == "labels":
            served = np.array([label.decode() for label in served], object)
        try:
            agrees = np.array_equal(served, np.array(stated[name], served.dtype))
        except (KeyError, TypeError, ValueError):
            agrees = False
        if not agrees:
            raise InputError(
                f"{folder / CARD} is damaged or was edited: it disagrees with the served graph, "
                f"which has {name}={str(served.tolist())[:300]}. Put that back. To move a "
                "threshold, run `tfwpl threshold`."
            )


def set_decisions(folder: Path, decisions: Decisions) -> None:
    """Rewrite the thresholds and calibration in an unpublished copy, without loading it."""
    stored, constants = _constants(folder)
    for name in ("thresholds", "slope", "intercept"):
        constants[name].CopyFrom(tf.make_tensor_proto(list(_stated(decisions)[name]), tf.float32))
    (folder / "saved_model.pb").write_bytes(stored.SerializeToString(deterministic=True))
    (folder / "fingerprint.pb").unlink(missing_ok=True)  # It is optional, and now wrong.
