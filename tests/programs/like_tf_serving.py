"""Loads version folders through the C++ session, as TF Serving does, and without tfwpl.

Reads `{folder: [request, ...]}` on standard input, with strings as Latin-1, and prints each
folder's ops, the number of warm-up requests it replayed, and the replies.
"""

import json
import sys

import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401  Registers the text ops, which TF Serving has linked in.
from tensorflow_serving.apis import prediction_log_pb2


def serve(folder, requests):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        meta = tf.compat.v1.saved_model.loader.load(session, ["serve"], folder)
        signature = meta.signature_def["serving_default"]

        def run(inputs):
            feed = {signature.inputs[name].name: value for name, value in inputs.items()}
            return session.run({name: info.name for name, info in signature.outputs.items()}, feed)

        warmups = list(
            tf.compat.v1.io.tf_record_iterator(f"{folder}/assets.extra/tf_serving_warmup_requests")
        )
        for record in warmups:
            request = prediction_log_pb2.PredictionLog.FromString(record).predict_log.request
            run({name: tf.make_ndarray(value) for name, value in request.inputs.items()})
        replies = []
        for request in requests:
            for name, cells in request.items():
                if signature.inputs[name].dtype == tf.string:
                    request[name] = np.array([cell.encode("latin-1") for cell in cells], object)
            replies.append(
                {name: [value.shape, value.tolist()] for name, value in run(request).items()}
            )
    nodes = [
        *meta.graph_def.node,
        *(n for f in meta.graph_def.library.function for n in f.node_def),
    ]
    return {
        "ops": sorted({node.op for node in nodes}),
        "jit": any(
            "_XlaMustCompile" in node.attr and node.attr["_XlaMustCompile"].b for node in nodes
        ),
        "normalisations": [
            n.attr["normalization_form"].s.upper() or b"NFKC" for n in nodes if "Normalize" in n.op
        ],
        "tensors": {
            "input": next(iter(signature.inputs.values())).name,
            "output": signature.outputs["score"].name,
        },
        "warmups": len(warmups),
        "replies": replies,
    }


found = {folder: serve(folder, requests) for folder, requests in json.load(sys.stdin).items()}
assert "tfwpl" not in sys.modules
print(json.dumps(found, default=bytes.decode))
