"""The expected forms and statuses are from TF Serving's api_rest.md and its HTTP handler."""

import base64
import json
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import pytest

import tfwpl
from tests.local_server import serving, wait_for
from tests.support import SMALL_TABLE, invoke, payments

TEXTS = ["refund my invoice", "SECRET password locked 東京", ""]
PREDICT = "/v1/models/tickets:predict"


@pytest.fixture(scope="module")
def folder(classifier, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    for name in ("tickets", "changing"):
        shutil.copytree(classifier.path, folder / name / "1")
    table = payments(600).drop(columns="created")
    tfwpl.train(table, out=folder / "my table", preset="fast", **SMALL_TABLE)
    x = np.random.default_rng(0).normal(size=(50, 2)).astype("float32")
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
    tfwpl.export(model, folder / "arrays", validation_data=(x, x[:, 0] > 0))
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with serving(*(folder / n for n in ("tickets", "changing", "my table", "arrays"))) as server:
        yield server
        assert "SECRET" not in server.log.read_text() and "Traceback" not in server.log.read_text()


def test_each_form_gives_the_exports_answers(server, classifier):
    expected = classifier.predict(TEXTS)
    encoded = [{"b64": base64.b64encode(text.encode()).decode()} for text in TEXTS]
    for path, body in (
        (PREDICT, {"instances": TEXTS}),
        (PREDICT, {"instances": encoded, "signature_name": "serving_default"}),
        ("/v1/models/tickets/versions/1:predict", {"instances": [{"text": t} for t in TEXTS]}),
        (PREDICT, {"inputs": TEXTS}),
        (PREDICT, {"inputs": {"text": TEXTS}}),
    ):
        status, reply = server.ask(path, body)
        assert (status, list(reply)) == (200, ["outputs" if "inputs" in body else "predictions"])
        rows = reply.get("predictions")
        outputs = reply.get("outputs") or {name: [row[name] for row in rows] for name in rows[0]}
        assert outputs.keys() == expected.keys()
        for name in ("score", "probability"):
            np.testing.assert_allclose(outputs[name], expected[name], atol=1e-5)
        for name in ("decision", "labels", "top_label"):
            assert outputs[name] == expected[name].tolist()
    assert len(server.ask(PREDICT, {"instances": TEXTS * 200})[1]["predictions"]) == 600


def test_columns_arrays_and_nan(server, folder):
    row = {"amount": 900, "channel": "web", "abroad": "yes", "age": float("nan")}
    status, reply = server.ask("/v1/models/my%20table:predict", {"instances": [row]})
    expected = tfwpl.load(folder / "my table").predict(payments(1).assign(**row))["score"][0]
    assert status == 200 and reply["predictions"][0]["score"] == pytest.approx(expected, abs=1e-5)
    reply = server.ask("/v1/models/arrays:predict", {"inputs": [[1, 2.5], [float("nan"), 0]]})[1]
    assert np.isnan(reply["outputs"]["score"]).tolist() == [[False], [True]]


def test_status_and_metadata(server):
    fine = {"error_code": "OK", "error_message": ""}
    expected = {"model_version_status": [{"version": "1", "state": "AVAILABLE", "status": fine}]}
    for path in ("/v1/models/tickets", "/v1/models/tickets/versions/1"):
        assert server.ask(path) == (200, expected)
    reply = server.ask("/v1/models/tickets/metadata")[1]
    assert reply["model_spec"] == {"name": "tickets", "signature_name": "", "version": "1"}
    signature = reply["metadata"]["signature_def"]["signature_def"]["serving_default"]
    assert signature["method_name"] == "tensorflow/serving/predict"
    assert signature["inputs"]["text"]["dtype"] == "DT_STRING"
    shape = {"dim": [{"size": "-1", "name": ""}], "unknown_rank": False}
    assert signature["inputs"]["text"]["tensor_shape"] == shape


def test_errors(server):
    one, table = {"instances": ["SECRET"]}, "/v1/models/my%20table:predict"
    row = {"amount": 1, "channel": "SECRET", "abroad": "no", "age": 1}
    for path, body, status, message in [
        ("/v1/models/other:predict", one, 404, "Servable not found for request: Latest(other)"),
        ("/v1/models/tickets/versions/7:predict", one, 404, "Specific(tickets, 7)"),
        ("/v1/models/other", None, 404, "Could not find any versions of model other"),
        ("/v1/models/tickets/versions/7", None, 404, "Could not find version 7 of model tickets"),
        ("/v1/models/tickets/labels/new:predict", one, 400, "Unrecognized servable version label"),
        ("/v1/models", None, 400, "Missing model name in request."),
        (PREDICT, None, 400, "Malformed request: GET /v1/models/tickets:predict"),
        ("/v1/models/tickets:classify", one, 400, "Use :predict"),
        ("/", None, 404, "Malformed request"),
        (PREDICT, "", 400, "JSON Parse error"),
        (PREDICT, '{"instances": ["SECRET"', 400, "JSON Parse error"),
        (PREDICT, b'{"instances": ["SECRET\xff"]}', 400, "JSON Parse error"),
        (PREDICT, "[" * 100_000, 400, "JSON Parse error"),
        (PREDICT, '["SECRET"]', 400, "not an object"),
        (PREDICT, {"text": "SECRET"}, 400, "Missing 'inputs' or 'instances' key"),
        (PREDICT, {**one, "inputs": ["a"]}, 400, "only one of"),
        (PREDICT, {**one, "signature_name": "other"}, 400, "not found in signature def"),
        (PREDICT, {"instances": []}, 400, "No values in 'instances' array"),
        (PREDICT, {"instances": "SECRET"}, 400, "to be a list"),
        (PREDICT, {"instances": ["a", None]}, 400, "it is null, and must be a string"),
        (PREDICT, {"instances": ["a", ["b"]]}, 400, "not of expected type"),
        (PREDICT, {"instances": [{"b64": "%%"}]}, 400, "base64"),
        (PREDICT, {"instances": [{"body": "SECRET"}]}, 400, "keys must be equal to: text"),
        (PREDICT, {"instances": [""] * 10_001}, 413, "at most 10,000 rows"),
        (table, one, 400, "plain list"),
        (table, {"inputs": {"amount": [1]}}, 400, "Missing named input: abroad"),
        (table, {"instances": [{**row, "amount": "SECRET"}]}, 400, "must be a number"),
        (table, {"instances": [{**row, "amount": 1e300}]}, 400, "does not fit"),
        (table, {"instances": [{**row, "abroad": "SECRET"}]}, 400, "abroad must be true or false"),
        (table, {"inputs": {n: [v] * len(n) for n, v in row.items()}}, 400, "same number of rows"),
        ("/v1/models/arrays:predict", {"instances": [[1, 2], [3]]}, 400, "shape [-1, 2]"),
    ]:
        found, reply = server.ask(path, body)
        assert (found, list(reply)) == (status, ["error"]), (path, message)
        assert message in reply["error"] and "SECRET" not in reply["error"]


def test_an_oversized_request_is_refused_before_it_is_sent_or_once_it_is_too_long(server):
    status, reply = server.ask(PREDICT, b"", **{"Content-Length": str(2**40)})
    assert status == 413 and "16 MiB" in reply["error"]
    assert server.ask(PREDICT, (b" " * 2**20 for _ in range(17)))[0] == 413


def test_concurrent_requests_get_their_own_answers_beside_bad_ones(server, folder):
    rows = payments(60, seed=3).fillna(30)
    expected = tfwpl.load(folder / "my table").predict(rows)["score"]
    rows.loc[::7, "abroad"] = "SECRET"
    records = rows[["amount", "channel", "abroad", "age"]].to_dict("records")
    with ThreadPoolExecutor(16) as clients:
        bodies = [{"instances": [row] * (1 + n % 3)} for n, row in enumerate(records)]
        replies = list(clients.map(server.ask, ["/v1/models/my%20table:predict"] * 60, bodies))
    for n, (status, reply) in enumerate(replies):
        assert status == (200 if n % 7 else 400)
        if n % 7:
            found = [row["score"] for row in reply["predictions"]]
            np.testing.assert_allclose(found, [expected[n]] * (1 + n % 3), atol=1e-5)


def test_new_versions_drop_no_request_and_a_damaged_one_is_passed_over(server, folder):
    base, stop = folder / "changing", threading.Event()

    def client():
        statuses = []
        while not stop.wait(0.01):
            statuses.append(server.ask("/v1/models/changing:predict", {"instances": TEXTS})[0])
        return statuses

    def states():
        found = server.ask("/v1/models/changing")[1]["model_version_status"]
        return {each["version"]: (each["state"], each["status"]["error_code"]) for each in found}

    with ThreadPoolExecutor() as threads:
        clients = [threads.submit(client) for _ in range(3)]
        try:
            tfwpl.threshold(base, flag_share=0.9, verbose=False)
            wait_for(lambda: states() == {"2": ("AVAILABLE", "OK"), "1": ("END", "OK")})
            shutil.copytree(base / "1", folder / "damaged")
            (weights,) = (folder / "damaged/variables").glob("*.data*")
            whole = weights.read_bytes()
            weights.write_bytes(whole[: len(whole) // 2])
            (folder / "damaged").rename(base / "3")
            wait_for(lambda: states().get("3") == ("END", "DATA_LOSS"))
            assert states()["2"] == ("AVAILABLE", "OK")
            (base / "3/variables" / weights.name).write_bytes(whole)
            wait_for(lambda: states()["3"] == ("AVAILABLE", "OK"))
            shutil.rmtree(base / "3")
            wait_for(lambda: states()["2"] == ("AVAILABLE", "OK"))
        finally:
            stop.set()
    assert all(set(each.result()) == {200} for each in clients)
    assert "cannot take up version 3" in server.log.read_text()


def test_mistakes_at_the_start(folder, tmp_path):
    shutil.copytree(folder / "tickets", tmp_path / "tickets")
    card = tmp_path / "tickets/1/assets.extra/card.json"
    card.write_text(json.dumps({**json.loads(card.read_text()), "thresholds": [0, 0, 0]}))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, message in (
            (["missing"], "There is no model"),
            ([folder / "tickets/1"], "Give the base path"),
            ([folder / "tickets", "tickets"], "would both be named"),
            ([folder / "tickets", "--port", taken.getsockname()[1]], "Cannot listen"),
            ([folder / "tickets", "--port", 70_000], "Cannot listen"),
            (["tickets", "--port", 0], "No version in"),
        ):
            assert message in invoke("serve", *arguments, status=2).stderr
