"""A model and its decisions as the graph that TF Serving runs."""

import contextlib
import gc
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfwpl.decisions.calibration import PROBABILITY_RANGE
from tfwpl.decisions.deciding import Decisions
from tfwpl.errors import InputError, listing
from tfwpl.keras_outputs import nested_layers
from tfwpl.models.graph import Graph
from tfwpl.serving.warmup import warmup_batches, write_warmup


@contextlib.contextmanager
def as_served(model: keras.Model) -> Iterator[None]:
    """Run a model as a CPU server would until the block ends. A layer's `as_served` joins in."""
    with contextlib.ExitStack() as undo:
        for layer in nested_layers(model):
            if (policy := layer.dtype_policy).name.startswith("mixed"):
                layer.dtype_policy = "float32"
                undo.callback(setattr, layer, "dtype_policy", policy)
            if use_cudnn := getattr(layer, "use_cudnn", False):  # A CPU has no such kernel.
                layer.use_cudnn = False
                undo.callback(setattr, layer, "use_cudnn", use_cudnn)
            if hasattr(layer, "as_served"):
                undo.enter_context(layer.as_served())
        yield


def _outputs(decisions: Decisions, scores: tf.Tensor) -> dict[str, tf.Tensor]:
    """The served outputs. Each has the batch dimension, which REST's row format needs."""
    x = scores
    if np.any(decisions.calibration.of_probabilities):
        p = tf.clip_by_value(x, *PROBABILITY_RANGE)
        x = tf.where(decisions.calibration.of_probabilities, tf.math.log(p) - tf.math.log1p(-p), x)
    logits = x * decisions.calibration.slope + decisions.calibration.intercept
    outputs = {
        "score": scores,
        "probability": tf.sigmoid(logits),
        "decision": scores >= tf.constant(decisions.thresholds, tf.float32),
        "labels": tf.tile([decisions.labels], [tf.shape(scores)[0], 1]),
    }
    if decisions.exclusive:
        outputs["top_label"] = tf.gather(decisions.labels, tf.argmax(logits, axis=-1))
    elif decisions.other_label is not None:
        outputs["top_label"] = tf.where(
            outputs["decision"][:, 0], decisions.labels[0], decisions.other_label
        )
    return outputs


def _check_servable(function: Any) -> None:
    graph = function.graph.as_graph_def()
    nodes = [*graph.node, *(node for each in graph.library.function for node in each.node_def)]
    refused = {node.op for node in nodes if re.search("PyFunc|^Xla|^Cudnn", node.op)}
    if any("_XlaMustCompile" in node.attr and node.attr["_XlaMustCompile"].b for node in nodes):
        refused.add("jit_compile=True")
    if refused:
        raise InputError(
            f"TF Serving cannot run Python, XLA or cuDNN, and the model uses {listing(refused)}."
        )


def _resources(model: keras.Model, signature: Any) -> tf.Module:
    """A module of all that the graph captures. Saving the layers would save the optimiser too."""
    module = tf.Module()
    module.weights = [variable.value for variable in model.variables]
    module.captured = list(signature.variables)
    # A table may be held by any object, or by a closure, and its handle does not lead back to it.
    handles = set(map(id, signature.captured_inputs)) - {id(v.handle) for v in module.captured}
    module.tables = [
        each
        for each in (gc.get_objects() if handles else ())
        if issubclass(type(each), tf.saved_model.experimental.TrackableResource)
        and not handles.isdisjoint(map(id, vars(each).values()))
    ]
    return module


def trace(graph: Graph, decisions: Decisions) -> Any:
    """Trace the serving signature, and refuse one that TF Serving could not run."""

    def serve(*inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        outputs = graph.function(*inputs)
        return {**outputs, **_outputs(decisions, outputs["score"])}

    with as_served(graph.model):
        signature = tf.function(serve, input_signature=graph.specs).get_concrete_function()
    _check_servable(signature)
    return signature


def write_graph(folder: Path, graph: Graph, signature: Any, model_name: str) -> None:
    """Write the SavedModel, its warm-up requests, and the Keras model."""
    with as_served(graph.model):
        batches = []
        for batch in warmup_batches(graph):
            # A model may refuse made-up values, and a failing record would keep it from loading.
            with contextlib.suppress(tf.errors.InvalidArgumentError):
                signature(*batch.values())
                batches.append(batch)
        try:
            tf.saved_model.save(
                _resources(graph.model, signature),
                str(folder),
                signatures={"serving_default": signature},
                options=tf.saved_model.SaveOptions(experimental_custom_gradients=False),
            )
            graph.model.save(folder / "model.keras")
            write_warmup(folder, model_name, batches)
        except (tf.errors.OpError, RuntimeError) as error:  # TensorFlow's and HDF5's full disk.
            raise OSError(f"Could not write the model into {folder.parent}: {error}") from error
