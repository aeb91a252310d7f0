"""Writing a Keras model and its decisions as a version folder."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from tfwpl.errors import InputError, listing
from tfwpl.models import TextCNN
from tfwpl.models.packed import forward_only
from tfwpl.outputs import nested_layers
from tfwpl.serving.card import write_card
from tfwpl.serving.decisions import Decisions
from tfwpl.serving.versions import publish
from tfwpl.serving.warmup import warmup_batches, write_warmup

REPORT = "assets.extra/report.html"


@contextlib.contextmanager
def as_served(model: keras.Model) -> Iterator[None]:
    """Run a model in float32, and a text CNN on its CPU path, until the block ends."""
    mixed = [
        (layer, layer.dtype_policy)
        for layer in nested_layers(model)
        if layer.dtype_policy.name.startswith("mixed")
    ]
    cnns = [(layer, layer.packed) for layer in nested_layers(model) if isinstance(layer, TextCNN)]
    try:
        for layer, _ in mixed:
            layer.dtype_policy = "float32"
        for cnn, _ in cnns:
            cnn.packed = True
        yield
    finally:
        for layer, policy in mixed:
            layer.dtype_policy = policy
        for cnn, packed in cnns:
            cnn.packed = packed


def _check_servable(function: Any) -> None:
    graph = function.graph.as_graph_def()
    nodes = [*graph.node, *(node for each in graph.library.function for node in each.node_def)]
    refused = {node.op for node in nodes if "PyFunc" in node.op or node.op.startswith("Xla")}
    if any("_XlaMustCompile" in node.attr and node.attr["_XlaMustCompile"].b for node in nodes):
        refused.add("jit_compile=True")
    if refused:
        raise InputError(
            f"TF Serving cannot run Python or XLA, and the model uses {listing(refused)}."
        )


def _resources(model: keras.Model) -> tf.Module:
    """All that the graph captures. Tracking the layers themselves would save the optimiser too."""
    module = tf.Module()
    module.weights = [variable.value for variable in model.variables]
    module.tables = [
        value
        for layer in nested_layers(model)
        for value in vars(layer).values()
        if isinstance(value, tf.saved_model.experimental.TrackableResource)
    ]
    return module


def write_version(
    base: Path,
    model: keras.Model,
    score: Callable[..., dict[str, tf.Tensor]],
    specs: Sequence[tf.TensorSpec],
    row_shapes: Sequence[tuple[int, ...]],
    decisions: Decisions,
    card: dict[str, Any],
    report: str,
) -> Path:
    """`score` takes one tensor for each of `specs` and returns "score" and any other outputs."""

    def serve(*inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        outputs = score(*inputs)
        return {**outputs, **decisions.outputs(outputs["score"])}

    with forward_only():
        signature = tf.function(serve, input_signature=specs).get_concrete_function()
    _check_servable(signature)
    batches = []
    for batch in warmup_batches(specs, row_shapes):
        # A model may refuse made-up values, and a failing record would keep it from loading.
        with contextlib.suppress(tf.errors.InvalidArgumentError):
            signature(*batch.values())
            batches.append(batch)

    def write(folder: Path) -> None:
        tf.saved_model.save(
            _resources(model),
            str(folder),
            signatures={"serving_default": signature},
            options=tf.saved_model.SaveOptions(experimental_custom_gradients=False),
        )
        model.save(folder / "model.keras")
        (folder / REPORT).parent.mkdir()
        (folder / REPORT).write_text(report, encoding="utf-8", errors="replace")
        write_warmup(folder, base.resolve().name, batches)
        write_card(folder, card)

    try:
        return publish(base, decisions.labels, write)
    except (
        tf.errors.OpError,
        RuntimeError,
    ) as error:  # How TensorFlow and HDF5 report a full disk.
        raise OSError(f"Could not write the model into {base}: {error}") from error
