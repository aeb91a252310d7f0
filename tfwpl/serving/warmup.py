"""The requests that TF Serving replays before it puts a version live."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow_serving.apis import prediction_log_pb2

from tfwpl.errors import InputError
from tfwpl.models.graph import Graph

WARMUP = "assets.extra/tf_serving_warmup_requests"
_TEXTS = ("A short text.", "Café, 東京 and naïve words. " * 20, "")


def warmup_batches(graph: Graph) -> list[dict[str, tf.Tensor]]:
    """Made-up inputs of the right shapes, so that no user's data goes into the file."""

    def batch(size: int, spec: tf.TensorSpec, shape: tuple[int, ...]) -> tf.Tensor:
        if spec.dtype == tf.string and not shape and spec.name not in graph.left_empty:
            return tf.constant([_TEXTS[row % len(_TEXTS)] for row in range(size)])
        return tf.zeros((size, *shape), spec.dtype)

    inputs = list(zip(graph.specs, graph.row_shapes, strict=True))
    return [{spec.name: batch(size, spec, shape) for spec, shape in inputs} for size in (1, 8)]


def write_warmup(folder: Path, model_name: str, batches: Sequence[Mapping[str, tf.Tensor]]) -> None:
    with tf.io.TFRecordWriter(str(folder / WARMUP)) as writer:
        for batch in batches:
            log = prediction_log_pb2.PredictionLog()
            request = log.predict_log.request
            request.model_spec.name = model_name
            request.model_spec.signature_name = "serving_default"
            for name, value in batch.items():
                request.inputs[name].CopyFrom(tf.make_tensor_proto(value.numpy(), value.dtype))
            writer.write(log.SerializeToString())


def warmup_requests(folder: Path) -> Iterator[dict[str, np.ndarray]]:
    """The inputs of each warm-up request, if there are any."""
    if (folder / WARMUP).exists():
        for record in tf.data.TFRecordDataset(str(folder / WARMUP)).as_numpy_iterator():
            inputs = prediction_log_pb2.PredictionLog.FromString(record).predict_log.request.inputs
            yield {name: tf.make_ndarray(inputs[name]) for name in inputs}


def replay_warmup(folder: Path, signature: Any) -> None:
    """Run the warm-up requests. TF Serving refuses a version on which they fail."""
    try:
        for inputs in warmup_requests(folder):
            signature(**{name: tf.constant(value) for name, value in inputs.items()})
    except (tf.errors.OpError, DecodeError, TypeError, ValueError) as error:
        raise InputError(
            f"{folder / WARMUP} is damaged, so TF Serving would not load this version."
        ) from error
