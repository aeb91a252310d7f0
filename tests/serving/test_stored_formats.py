"""Files written by each release. Never regenerate them: add new ones beside them."""

import io
import json
import pickle
import shutil
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from packaging.version import Version

import tfwpl
from tests.support import ROOT, train_until_killed

STORED = ROOT / "tests/fixtures/format-1"
EXPECTED = json.loads((STORED / "expected.json").read_text())
# The flags of its run, less the setting that is gone.
SETTINGS = {name: value for name, value in EXPECTED["settings"].items() if name != "bag_of_words"}


def test_a_version_folder():
    classifier = tfwpl.load(STORED / "model")
    answer = classifier.predict(EXPECTED["texts"])
    for name in ("score", "probability"):
        np.testing.assert_allclose(answer[name], EXPECTED[name], atol=1e-5)
    assert answer["top_label"].tolist() == EXPECTED["top_label"]
    assert tfwpl.evaluate(classifier, STORED / "tickets.csv")["macro"]["auc"] > 0.9


def test_its_keras_file():
    model = keras.models.load_model(STORED / "model/1/model.keras")
    np.testing.assert_allclose(model(tf.constant(EXPECTED["texts"])), EXPECTED["score"], atol=1e-5)


@pytest.mark.skipif(Version(keras.__version__) < Version("3.16"), reason="a newer Keras wrote it")
def test_a_compiled_keras_file():
    model = keras.models.load_model(STORED / "compiled.keras")
    model.run_eagerly = True
    found = model.test_on_batch(
        np.array(EXPECTED["x"]), [np.array(EXPECTED["y"])] * 4, return_dict=True
    )
    assert found == pytest.approx(EXPECTED["logs"], abs=1e-5)


def test_a_checkpoint(capsys):
    shutil.copytree(STORED / "checkpoints", "out/.checkpoints")
    # Its settings come from the checkpoint, though several defaults have changed since.
    resumed = tfwpl.train(STORED / "tickets.csv", out="out", resume=True, embeddings="none")
    assert "Resuming after epoch 2" in capsys.readouterr().err
    np.testing.assert_allclose(
        resumed.predict(EXPECTED["texts"])["score"], EXPECTED["score"], atol=1e-2
    )
    unbroken = tfwpl.Classifier(STORED / "model").card["history"]
    losses = [epoch["loss"] for epoch in resumed.card["history"]]
    assert losses == pytest.approx([epoch["loss"] for epoch in unbroken], abs=1e-3)


def test_a_checkpoint_resumes_twice_beside_a_later_run(tickets, capsys):
    shutil.copytree(STORED / "checkpoints", "out/.checkpoints")
    train_until_killed(tickets, 1, out="out", preset="fast")
    options = {"out": "out", "resume": True, **SETTINGS}
    train_until_killed(STORED / "tickets.csv", 3, **options)
    resumed = tfwpl.train(STORED / "tickets.csv", **options)
    assert "Resuming after epoch 3" in capsys.readouterr().err
    np.testing.assert_allclose(
        resumed.predict(EXPECTED["texts"])["score"], EXPECTED["score"], atol=1e-2
    )


def test_a_results_file():
    shutil.copy(STORED / "results.jsonl", ".")
    assert "| acq |" in Path(tfwpl.reproduce(results="results.jsonl", report_only=True)).read_text()


@pytest.mark.parametrize(
    "folder", sorted(STORED.parent.glob("format-*-runs/*")), ids=lambda p: p.name
)
def test_an_interrupted_run_ends_as_its_release_ended_it(folder, capsys):
    run = json.loads((folder / "run.json").read_text())
    shutil.copytree(folder / "checkpoints", "out/.checkpoints")
    resumed = tfwpl.train(STORED / "tickets.csv", out="out", resume=True, **run["options"])
    assert "Resuming after epoch 2" in capsys.readouterr().err
    assert [e["loss"] for e in resumed.card["history"]] == pytest.approx(run["losses"], abs=1e-3)
    np.testing.assert_allclose(resumed.predict(EXPECTED["texts"])["score"], run["score"], atol=1e-2)


def test_a_blend_of_branches():
    folder = STORED.parent / "format-2-runs/blend"
    expected, texts = json.loads((folder / "run.json").read_text())["score"], EXPECTED["texts"]
    np.testing.assert_allclose(
        tfwpl.load(folder / "model").predict(texts)["score"], expected, atol=1e-5
    )
    model = keras.models.load_model(folder / "model/1/model.keras")
    np.testing.assert_allclose(model(tf.constant(texts)), expected, atol=1e-5)


def test_a_format_2_version_knows_its_texts_scores_and_words():
    folder, source = STORED.parent / "format-2", STORED / "tickets.csv"
    expected = json.loads((folder / "expected.json").read_text())
    shutil.copytree(folder / "model", "base")
    model = keras.models.load_model("base/1/model.keras")
    for scores in (
        tfwpl.load("base").predict(expected["texts"])["score"],
        model(tf.constant(expected["texts"])),
    ):
        np.testing.assert_allclose(scores, expected["score"], atol=1e-5)
    moved = tfwpl.threshold("base", min_precision=0.99, confidence=0, strict=False)
    assert moved.card["thresholds"] == pytest.approx(expected["thresholds"])
    assert 'class="mistake"' in Path("base/1/assets.extra/report.html").read_text()
    assert 'class="mistake"' not in (moved.path / "assets.extra/report.html").read_text()
    assert tfwpl.diff("base/1", "base/2", source)["seen"] == 160
    found = tfwpl.drift("base", ["refund zebra"] * 9)
    assert found["unknown_words"]["new"] == 0.5
    assert found["grown_words"][1]["held_out"] == expected["texts with refund"]


def test_a_pickled_calibration():
    stored = b"ctfwpl.metrics.calibration\nCalibration\n."
    assert pickle.loads(stored) is tfwpl.metrics.Calibration


def stored(name):
    folder = STORED.parent / name
    return folder, json.loads((folder / "expected.json").read_text())


@pytest.mark.parametrize(
    "name", ["format-2-encoder", "format-2-grouped", "format-3", "format-5-cascade"]
)
def test_an_export_gives_its_old_answers(name):
    folder, expected = stored(name)
    answer = tfwpl.load(folder / "model").predict(expected["texts"])
    for output in ("score", "probability"):
        np.testing.assert_allclose(answer[output], expected[output], atol=1e-5)
    assert answer["top_label"].tolist() == expected["top_label"]
    model = keras.models.load_model(folder / "model/1/model.keras")
    np.testing.assert_allclose(model(tf.constant(expected["texts"])), expected["score"], atol=1e-4)


def test_a_checkpoint_with_groups_long_texts_and_near_copies(capsys):
    folder, expected = stored("format-2-grouped")
    shutil.copytree(folder / "checkpoints", "out/.checkpoints")
    options = {**expected["options"], "verbose": True, "strict": False}
    resumed = tfwpl.train(folder / "grouped.csv", out="out", resume=True, **options)
    assert "Resuming after epoch 2" in capsys.readouterr().err
    assert resumed.card["data"]["sizes"] == expected["sizes"]
    losses = [epoch["loss"] for epoch in resumed.card["history"]]
    assert losses[:2] == pytest.approx(expected["losses"][:2], abs=1e-3)


def test_an_encoders_checkpoint_goes_on_reading_the_encoder_as_it_did(capsys):
    """Its run lowered case, took the mean and put E5's prompt first, all against the files."""
    folder, expected = stored("format-5-encoder")
    shutil.copytree(folder / "checkpoints", "out/.checkpoints")
    shutil.copytree(folder / "e5-tiny", "e5-tiny")
    options = {**expected["options"], "verbose": True}
    resumed = tfwpl.train(STORED / "tickets.csv", out="out", resume=True, **options)
    assert "Resuming after epoch 1" in capsys.readouterr().err
    scores = resumed.predict(expected["texts"])["score"]
    np.testing.assert_allclose(scores, expected["score"], atol=1e-4)


def test_a_checkpoint_with_passages_and_a_cascade(encoder, capsys):
    folder, expected = stored("format-5-cascade")
    shutil.copytree(folder / "checkpoints", "out/.checkpoints")
    shutil.copytree(encoder, "tiny-bert")
    resumed = tfwpl.train(STORED / "tickets.csv", out="out", resume=True, **expected["options"])
    assert "Resuming after epoch 1" in capsys.readouterr().err
    scores = resumed.predict(expected["texts"])["score"]
    np.testing.assert_allclose(scores, expected["score"], atol=0.01)


@pytest.mark.skipif(Version(keras.__version__) < Version("3.16"), reason="a newer Keras wrote it")
@pytest.mark.parametrize("name", ["classes", "binary"])
def test_a_pickled_estimator(name):
    folder, expected = stored("format-2-estimators")
    model, texts = pickle.loads((folder / f"{name}.pickle").read_bytes()), expected["texts"]
    assert model.predict(texts).tolist() == expected[name]["predict"]
    wanted = expected[name]["predict_proba"]
    np.testing.assert_allclose(model.predict_proba(texts), wanted, atol=1e-5)
    assert tfwpl.load(model.export("out")).predict(texts)["score"].shape[0] == len(texts)


@pytest.mark.parametrize("path", sorted(STORED.parent.glob("**/card.json")))
def test_a_card_keeps_every_entry_that_it_had(path):
    def is_within(old, new):
        if not isinstance(old, dict):
            return old == new
        return all(key in new and is_within(value, new[key]) for key, value in old.items())

    assert is_within(json.loads(path.read_text()), tfwpl.Classifier(path.parent.parent).card)


def test_format_3_keeps_its_job_its_sketches_and_its_request(capsys):
    folder, expected = stored("format-3")
    rows = pd.read_csv(folder / "grouped.csv")
    copies = rows.assign(text=rows["text"] + "!").drop(columns="who")
    for source in (copies, rows.assign(text="other words")):
        assert tfwpl.evaluate(folder / "model", source)["seen"] == expected["seen"]
    shutil.copytree(folder / "checkpoints", "out/.checkpoints")
    resumed = tfwpl.train(folder / "grouped.csv", out="out", resume=True)
    assert "Resuming after epoch 2" in capsys.readouterr().err
    assert resumed.typed_card.job == tfwpl.Classifier(folder / "model").typed_card.job
    scores = resumed.predict(expected["texts"])["score"]
    np.testing.assert_allclose(scores, expected["score"], atol=1e-2)


@pytest.mark.skipif(Version(keras.__version__) < Version("3.16"), reason="a newer Keras wrote it")
@pytest.mark.parametrize("name", ["format-3", "format-4"])
def test_a_pickled_estimator_of_a_later_format(name):
    folder, expected = stored(name)
    model = pickle.loads((folder / "estimator.pickle").read_bytes())
    found = model.predict_proba(expected["texts"])
    np.testing.assert_allclose(found, expected["predict_proba"], atol=1e-5)


def test_a_live_version_that_named_a_setting_which_is_gone_is_retrained_alike():
    folder, _ = stored("format-3")
    shutil.copytree(folder / "model", "base")
    card = json.loads((file := Path("base/1/assets.extra/card.json")).read_text())
    for part in (card["recipe"]["named"], card["settings"]):
        part.update(bag_of_words=False, folding=1)
    file.write_text(json.dumps(card))
    retrained = tfwpl.train(folder / "grouped.csv", out="base", strict=False).card
    assert list(retrained["blend"]) == retrained["recipe"]["named"]["branches"] == ["cnn"]
    assert "folding" not in retrained["settings"]


def test_a_checkpoint_of_format_4(capsys):
    folder, expected = stored("format-4")
    shutil.copytree(folder / "checkpoints", "out/.checkpoints")
    resumed = tfwpl.train(folder.parent / "format-3/grouped.csv", out="out", resume=True)
    assert "Resuming after epoch 2" in capsys.readouterr().err
    assert resumed.card["operating_point"]["min_recall"] == {"billing": 0.7}
    scores = resumed.predict(expected["texts"])["score"]
    np.testing.assert_allclose(scores, expected["score"], atol=1e-2)


def test_a_new_pickle_names_no_class_but_the_estimator_and_numpys():
    class Listing(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(module if module.startswith("tfwpl") else module.partition(".")[0])
            return super().find_class(module, name)

    named, texts = (
        set(),
        [f"{topic} number {n}" for n in range(20) for topic in ("refund", "login")],
    )
    model = tfwpl.TextClassifier(preset="fast").fit(texts, ["refund" in text for text in texts])
    Listing(io.BytesIO(pickle.dumps(model))).load()
    assert named == {"tfwpl.estimator", "numpy"}


@pytest.mark.parametrize("kind", ["table", "mixed"])
def test_format_5_scores_rows_and_knows_those_that_it_learnt(kind):
    folder, expected = stored("format-5")
    model, new = tfwpl.load(folder / kind), pd.read_csv(folder / "new.csv")
    np.testing.assert_allclose(model.predict(new)["score"], expected[kind]["score"], atol=1e-5)
    undated = pd.read_csv(folder / "rows.csv").drop(columns="when")
    assert tfwpl.evaluate(model, undated, include_seen=True)["seen"] == expected[kind]["seen"]
    assert tfwpl.drift(model, new.assign(amount=None))["columns"]["amount"]["moved"]
    assert tfwpl.threshold(model, beta=2, out="moved", strict=False).card["inputs"]


@pytest.mark.skipif(Version(keras.__version__) < Version("3.16"), reason="a newer Keras wrote it")
def test_format_5_keeps_its_layers_its_estimator_and_its_checkpoint(capsys):
    folder, expected = stored("format-5")
    new = pd.read_csv(folder / "new.csv")
    for kind in ("table", "mixed"):
        layers = keras.models.load_model(folder / kind / "1/model.keras")
        raw = {
            n: tf.constant(new[n].fillna("") if t.dtype == "string" else new[n])
            for n, t in layers.input.items()
        }
        np.testing.assert_allclose(layers(raw), expected[kind]["score"], atol=1e-4)
    model = pickle.loads((folder / "estimator.pickle").read_bytes())
    np.testing.assert_allclose(model.predict_proba(new), expected["predict_proba"], atol=1e-5)
    assert (
        tfwpl.evaluate(model.export("coarse"), folder / "rows.csv", include_seen=True)["seen"]
        == 400
    )
    shutil.copytree(folder / "checkpoints", "out/.checkpoints")
    resumed = tfwpl.train(folder / "rows.csv", out="out", resume=True)
    assert "Resuming after epoch 1" in capsys.readouterr().err
    np.testing.assert_allclose(resumed.predict(new)["score"], expected["table"]["score"], atol=1e-2)
