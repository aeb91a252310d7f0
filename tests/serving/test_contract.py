import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_text
from google.protobuf import text_format
from packaging.version import Version
from tensorflow_serving.config import model_server_config_pb2

import tfwpl
from tests.support import PROGRAMS, ROOT, TINY, run_python, untimed_encoder
from tests.tiny_encoder import SAVED

TEXTS = [
    b"refund my invoice",
    b"",
    b"crash " * 100_000,
    b"my\0password",
    b"\xff\xfe refund",
    "退款 привет".encode(),
]
CORE_OPS = {op for op in dir(tf.raw_ops) if "PyFunc" not in op and "Xla" not in op}
LINKED_TEXT_OPS = {"NormalizeUTF8", "RegexSplitWithOffsets"}
LINKED_TEXT_OPS |= {
    "FastWordpieceTokenizeWithOffsets",
    "SentencepieceOp",
    "SentencepieceTokenizeOp",
}
TEXT_KINDS = ["classes", "fast", "wordpiece", "sentencepiece"]
# With the MPNet and the XLM-RoBERTa of the last two, that is every kind of tokenizer and of block.
ENCODER_ALONE = "modernbert"


@pytest.fixture(scope="module")
def served(classifier, tickets, tmp_path_factory):
    """For each kind of export: its folder, the float32 model's scores, and what was served."""
    out, rng = tmp_path_factory.mktemp("kinds"), np.random.default_rng(0)
    mixed = {"precision": "mixed_float16", "convolution": "conv1d", "preset": "paper"}
    binary = tfwpl.train(tickets, positive="outage", out=out / "binary", **mixed, **TINY)
    best = {**TINY, "preset": "best", "epochs": 1, "encoder_layers": 1}
    presets = {
        "fast": {"preset": "fast"},
        "wordpiece": {**best, "encoder": SAVED / "mpnet", "cascade_loss": 0.1},
        "sentencepiece": {**best, "encoder": SAVED / "xlm-roberta", "cascade_loss": 0},
    }
    alone = {"branches": "encoder", "encoder_layers": 0, "folds": 0, "strict": False}
    presets[ENCODER_ALONE] = {**alone, "encoder": SAVED / ENCODER_ALONE}
    kinds, folders = {}, {"classes": classifier.path, "binary": binary.path}
    with pytest.MonkeyPatch.context() as patch, untimed_encoder():
        # A random encoder would get no share.
        patch.setattr("tfwpl.models.blend._LATER_SHARES", (0.3,))
        for name, options in presets.items():
            folders[name] = tfwpl.train(tickets, out=out / name, **options).path
    for name, folder in folders.items():
        scores = keras.models.load_model(folder / "model.keras")(tf.constant(TEXTS))
        kinds[name] = (
            folder,
            scores,
            [{"text": [t.decode("latin-1") for t in batch]} for batch in (TEXTS, [], [b""])],
        )

    def image_model(policy):
        layers = keras.layers
        stack = [
            layers.Conv2D(2, 3, dtype=policy),
            layers.Flatten(dtype=policy),
            layers.Dropout(0.5, dtype=policy),
        ]
        return keras.Sequential(
            [keras.Input((4, 4, 1)), *stack, layers.Dense(3, "softmax", dtype=policy)]
        )

    images, model, twin = (
        rng.random((60, 4, 4, 1)),
        image_model("mixed_bfloat16"),
        image_model("float32"),
    )
    twin.set_weights(model.get_weights())
    folder = tfwpl.export(model, out / "image", validation_data=(images, np.arange(60) % 3))
    assert model(images).dtype == "bfloat16"
    kinds["image"] = folder, twin(images), [{"inputs": images.tolist()}]

    found = json.loads(
        run_python(
            PROGRAMS / "like_tf_serving.py",
            input=json.dumps({str(folder): requests for folder, _, requests in kinds.values()}),
        ).stdout
    )
    return {
        name: (folder, scores, found[str(folder)]) for name, (folder, scores, _) in kinds.items()
    }


@pytest.mark.parametrize("kind", [*TEXT_KINDS, ENCODER_ALONE, "binary", "image"])
def test_the_session_gives_the_float32_scores(served, kind):
    folder, scores, found = served[kind]
    assert set(found["ops"]) - CORE_OPS <= LINKED_TEXT_OPS
    assert set(found["normalisations"]) <= {"NFC", "NFD"}  # The others need data that it may lack.
    assert ("piece" in " ".join(found["ops"])) == kind.endswith("piece")
    assert (found["jit"], found["warmups"]) == (False, 2)
    reply = {name: np.array(value) for name, (_, value) in found["replies"][0].items()}
    card = tfwpl.load(folder).card
    assert ("cascade" in card) == (kind == "wordpiece")
    np.testing.assert_allclose(reply["score"], scores, atol=1e-5)
    np.testing.assert_allclose(
        reply["probability"], tfwpl.metrics.Calibration(**card["calibration"])(scores), atol=1e-5
    )
    np.testing.assert_array_equal(reply["decision"], reply["score"] >= card["thresholds"])
    assert reply["labels"].tolist() == [card["labels"]] * len(scores)
    assert ("top_label" in reply) == (kind != "binary")


@pytest.mark.parametrize("kind", [*TEXT_KINDS, ENCODER_ALONE])
def test_empty_batches_and_empty_texts(served, kind):
    _, scores, found = served[kind]
    full, empty, blank = found["replies"]
    if kind in TEXT_KINDS:  # An encoder of random weights cannot tell by itself.
        assert full["top_label"][1][0] == "billing"
    assert {name: shape for name, (shape, _) in empty.items()} == {
        **{name: [0, 3] for name in ("score", "probability", "decision", "labels")},
        "top_label": [0],
    }
    np.testing.assert_allclose(blank["score"][1][0], scores[1], atol=1e-5)


@pytest.mark.skipif(sys.platform != "linux", reason="it looks for .so files")
def test_the_c_api_gives_the_same_scores(served):
    folder, scores, found = served["wordpiece"]
    ops = Path(tensorflow_text.__file__).parent / "python/ops"
    job = {
        "library": str(Path(tf.sysconfig.get_lib(), "libtensorflow_cc.so.2")),
        "op_libraries": [
            str(ops / f"_{n}.so") for n in ("normalize_ops", "fast_wordpiece_tokenizer")
        ],
        "folder": str(folder),
        "texts": [text.decode("latin-1") for text in TEXTS],
        **found["tensors"],
    }
    done = run_python(PROGRAMS / "through_c_api.py", input=json.dumps(job))
    np.testing.assert_allclose(json.loads(done.stdout), np.ravel(scores), atol=1e-5)


def test_the_compose_file_serves_only_models_that_are_trained():
    shutil.copy(ROOT / "saved_models/serve.sh", ".")
    block = re.search(r"  config \{.*?\n  \}\n", model_config(), re.DOTALL)[0]
    blocks = [block.replace("/models", str(Path.cwd())).replace("demo", name) for name in "abc"]
    Path("models.config").write_text(model_config().replace(block, "".join(blocks)))
    for path in ("a/.checkpoints/x.npz", "b/12/saved_model.pb"):
        Path(path).parent.mkdir(parents=True)
        Path(path).touch()
    server = Path("tensorflow_model_server")
    server.write_text('#!/bin/sh\ncp "${1#*=}" given\n')
    server.chmod(0o755)
    path = f"{Path.cwd()}:{os.environ['PATH']}"
    subprocess.run(["sh", "serve.sh"], env={"PATH": path, "TMPDIR": "."}, check=True)
    given = text_format.Parse(
        Path("given").read_text(), model_server_config_pb2.ModelServerConfig()
    )
    assert [each.name for each in given.model_config_list.config] == ["b"]
    assert "platform: linux/amd64" in (ROOT / "saved_models/compose.yaml").read_text()


def test_loading_logs_no_warning(classifier, caplog):
    tfwpl.load(classifier.path)
    assert [record.message for record in caplog.records if record.levelname == "WARNING"] == []


def model_config():
    return (ROOT / "saved_models/models.config").read_text()


def test_the_config_parses_and_the_image_is_no_older_than_tensorflow():
    (model,) = text_format.Parse(
        model_config(), model_server_config_pb2.ModelServerConfig()
    ).model_config_list.config
    assert model.base_path == "/models/demo"
    image = re.search(
        r"tensorflow/serving:(\d+\.\d+\.)", (ROOT / "saved_models/compose.yaml").read_text()
    )
    assert Version(tf.__version__).release[:2] <= Version(image[1] + "0").release[:2]


@pytest.mark.skipif(
    not shutil.which("tensorflow_model_server"), reason="no tensorflow_model_server"
)
def test_a_real_server(classifier, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    config = tmp_path / "models.config"
    config.write_text(model_config().replace("/models/demo", str(classifier.path.parent)))
    flags = [
        "--port=0",
        f"--grpc_socket_path={tmp_path}/grpc",
        f"--rest_api_port={port}",
        f"--model_config_file={config}",
    ]
    texts = ["refund my invoice", "", "退款"]
    request = (
        f"http://127.0.0.1:{port}/v1/models/demo:predict",
        json.dumps({"instances": texts}).encode(),
    )
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    server = subprocess.Popen(["tensorflow_model_server", *flags])
    try:
        for _ in range(120):
            try:
                rows = json.load(direct.open(*request, timeout=10))["predictions"]
                break
            except OSError:
                time.sleep(0.5)
        else:
            pytest.fail("the server never answered")
    finally:
        server.kill()
    np.testing.assert_allclose(
        [row["score"] for row in rows], classifier.predict(texts)["score"], atol=1e-4
    )
