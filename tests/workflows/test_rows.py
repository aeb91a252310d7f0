"""Every command on a table, and on texts with other columns."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

import tfwpl
from tests.support import SMALL_TABLE, causes_against, complaints, invoke, payments, snapshot

FAST = {"preset": "fast", "folds": 0, "verbose": False}
KNOWN, NEW = payments(with_text=True), payments(600, 1, with_text=True)
TEXTS = ["subject", "body"]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    out = tmp_path_factory.mktemp("rows")
    table = KNOWN.drop(columns=TEXTS)
    table.loc[7, "channel"] = "a secret channel"
    return {
        "table": tfwpl.train(table, out=out / "table", **SMALL_TABLE),
        "mixed": tfwpl.train(KNOWN, out=out / "mixed", all_features=True, **FAST),
        "text": tfwpl.train(KNOWN, out=out / "text", **FAST),
    }


@pytest.fixture(params=["table", "mixed"])
def model(request, models):
    return models[request.param]


def precision(model, frame=NEW):
    return average_precision_score(frame["label"] == "fraud", model.predict(frame)["score"])


def test_columns_help_and_the_report_says_which(models, model):
    assert precision(model) > precision(models["text"]) + 0.15
    assert {"amount", "channel"} <= set(list(model.card["column_effects"])[:3])
    assert "Which columns mattered" in model.report.read_text()
    assert "amount: " in model.report.read_text()
    stored = b"".join(snapshot(model.path).values())
    assert not any(private in stored for private in (b"secret", b"amount: "))


def test_useless_columns_earn_no_place_and_stay_in_the_signature():
    frame = payments(1_200).drop(columns="label").join(complaints(1_200))
    options = {**SMALL_TABLE, "branches": "linear,table,forest", "all_features": True}
    trained = tfwpl.train(frame, out="out", **options)
    assert trained.card["blend"] == {"linear": 1, "table": 0, "forest": 0}
    assert trained.card["column_effects"]["text"] == 1
    assert "amount" in [each["name"] for each in trained.card["inputs"]]
    assert trained.predict(frame)["score"].shape == (1_200, 1)


def test_predict_matches_columns_by_name(model):
    expected = model.predict_frame(NEW)
    NEW[NEW.columns[::-1]].rename(columns=str.upper).to_csv("new.csv", index=False, decimal=",")
    invoke("predict", model.path, "new.csv", "--output", "scored.csv")
    np.testing.assert_allclose(
        pd.read_csv("scored.csv")["fraud_score"], expected["fraud_score"], 1e-5
    )
    gaps = NEW[:2].assign(
        amount=None, channel=["never seen", None], abroad=None, created=None, body=""
    )
    assert np.isfinite(model.predict(gaps)["score"]).all()
    assert model.predict(NEW[:0])["score"].shape == (0, 1)


def test_a_missing_column_or_a_misfit_is_an_error(models, model):
    NEW.drop(columns="age").to_csv("a.csv", index=False)
    assert "no column 'age'" in invoke("predict", model.path, "a.csv", status=2).stderr
    NEW.assign(age=[*range(599), "old"]).to_csv("b.csv", index=False)
    for command in ("predict", "evaluate", "drift", "suggest"):
        said = invoke(command, model.path, "b.csv", status=2).stderr
        assert "'age' in row 601 of b.csv is 'old', not a number." in said
    with pytest.raises(tfwpl.InputError, match="DataFrame that has the columns"):
        model.predict(["a text"])
    with pytest.raises(tfwpl.InputError, match="no column 'subject'"):
        models["mixed"].predict(NEW.drop(columns="subject"))


def test_evaluate_threshold_and_diff(models, model):
    found = tfwpl.evaluate(model, pd.concat([NEW, KNOWN[8:]]))
    held_out = model.card["data"]["sizes"]["test"]
    assert found["seen"] == pytest.approx(len(KNOWN) - held_out, abs=8)
    assert tfwpl.evaluate(model, NEW)["macro"]["average_precision"] == pytest.approx(
        precision(model)
    )
    moved = tfwpl.threshold(model, data=NEW, min_recall=0.9, confidence=0, out="moved")
    assert moved.predict(NEW)["decision"][NEW["label"] == "fraud"].mean() >= 0.9
    with_a_blank = NEW.assign(**{name: ["", *NEW[name][1:]] for name in TEXTS})
    compared = tfwpl.diff(models["text"], model, with_a_blank)
    assert (compared["verdict"], compared["rows"]) == ("better", 599)


def test_drift_names_the_column(model):
    assert not tfwpl.drift(model, payments(600, 2, with_text=True))["drifted"]
    changed = NEW.assign(age=None, channel=NEW["channel"].replace("app", "kiosk"))
    changed.assign(amount=NEW["amount"] * 2).to_csv("new.csv", index=False)
    found = json.loads(invoke("drift", model.path, "new.csv", "--json").stdout)
    assert {n for n, own in found["columns"].items() if own["moved"]} == {
        "age",
        "channel",
        "amount",
    }
    assert "These columns changed" in invoke("drift", model.path, "new.csv").stdout
    assert not tfwpl.drift(model, changed, reference=changed)["drifted"]


def test_suggest_offers_doubtful_new_rows(model):
    pool = pd.concat([NEW, NEW, KNOWN[8:]]).drop(columns="label")
    picked = tfwpl.suggest(model, pool, count=30)
    assert picked["id"].is_unique and len(picked) == 30 and picked["id"].isin(NEW["id"]).all()
    assert 0.25 < model.predict(picked)["probability"].mean() < 0.75


@pytest.mark.parametrize("reading", [{"text_column": ""}, {"all_features": True}])
def test_audit_goes_by_the_columns(reading):
    frame, flipped = KNOWN.copy(), KNOWN.query("channel == 'web'").nlargest(20, "amount").index[::5]
    frame.loc[flipped, "label"] = "fine"
    listed = tfwpl.audit(frame, count=100, time_column="created", **reading)
    assert listed["id"].isin(frame["id"][flipped]).sum() >= 3


def test_compare_gives_each_loss_to_the_network():
    table = KNOWN.drop(columns=TEXTS)
    found = tfwpl.compare(table, methods=["ce", "wploss", "svm-chars"], seeds=1, **SMALL_TABLE)
    means = [each["average_precision"]["mean"] for each in found["methods"].values()]
    assert len(set(means)) == 3 and min(means) > 0.4


def test_retraining_keeps_the_features_and_guards_the_signature(models, capsys):
    shutil.copytree(models["mixed"].path, "base/1")
    grown = pd.concat([KNOWN, NEW]).assign(later=1.5).rename(columns=str.title)
    for flags in ({}, {"all_features": True}):
        again = tfwpl.train(grown, out="base", **flags)
        assert again.card["inputs"] == models["mixed"].card["inputs"]
        assert again.card["against_live"]["verdict"] != "worse"
        assert "No input for 'Later'" in capsys.readouterr().err
    with pytest.raises(tfwpl.InputError, match="no column 'age'"):
        tfwpl.train(grown.drop(columns="Age"), out="base")
    assert "other_inputs" in causes_against(tfwpl.train, grown, out="base", ignore_column="age")


def test_rows_that_are_alike_by_chance_still_count():
    known, new = (each[["channel", "label"]] for each in (KNOWN, NEW))
    trained = tfwpl.train(known, out="out", **SMALL_TABLE)
    assert trained.card["data"]["sizes"]["test"] == 300
    assert tfwpl.evaluate(trained, new)["seen"] <= 2  # The first rows may agree.


@pytest.mark.parametrize("time_column", [None, "created"])
def test_a_column_that_has_gone_blank_is_held_back(time_column):
    known, new = KNOWN.drop(columns=TEXTS), payments(300, 1, "2024-03-10")
    tfwpl.train(known, out="base", time_column=time_column, **FAST)
    for broken in (known.assign(channel=""), pd.concat([known, new.assign(amount=None)])):
        assert "blank_column" in causes_against(tfwpl.train, broken, out="base")


def test_a_feature_that_changes_between_exports_does_not_stop_retraining():
    table, options = KNOWN.drop(columns=TEXTS), {**SMALL_TABLE, "branches": "forest", "out": "base"}
    tfwpl.train(table, **options)
    again = tfwpl.train(table.assign(amount=table["amount"] + 0.01), **options, seed=1)
    assert again.card["against_live"]["verdict"] == "worse"  # The live one knows these rows.


def test_the_estimator_takes_a_frame_or_an_array():
    settings = {name: value for name, value in SMALL_TABLE.items() if name != "verbose"}
    X, y = KNOWN.drop(columns=[*TEXTS, "label"]), KNOWN["label"].mask(KNOWN["age"] > 80, "old")
    columns = {"time_column": "created", "all_features": True, "feature_column": "age"}
    model = tfwpl.TextClassifier(settings=settings, **columns).fit(X, y)
    copy, asked = pickle.loads(pickle.dumps(model)), NEW.drop(columns="created")
    np.testing.assert_array_equal(copy.predict_proba(asked), model.predict_proba(NEW))
    assert (copy.predict(asked) == NEW["label"].mask(NEW["age"] > 80, "old")).mean() > 0.85
    assert (tfwpl.load(copy.export("out")).predict(NEW)["top_label"] == model.predict(NEW)).all()
    assert not Path("saved_models").exists()

    numbers, new = (each[["amount", "age"]].to_numpy() for each in (KNOWN, NEW))
    plain = tfwpl.TextClassifier("fast").fit(numbers, KNOWN["label"])
    assert average_precision_score(NEW["label"] == "fraud", plain.decision_function(new)) > 0.4
    with pytest.raises(tfwpl.InputError, match="learnt 2 columns"):
        plain.predict(np.c_[new, new])
    with pytest.raises(tfwpl.InputError, match="'copy' alone tells"):
        model.fit(X.assign(copy=y), y)


def test_branches_must_suit_the_source():
    for frame, options, message in (
        (KNOWN.drop(columns=TEXTS), {"branches": "cnn"}, "reads text"),
        (KNOWN, {"branches": "linear,table"}, "reads features"),
        (KNOWN, {"branches": "cnn", "all_features": True}, "None of the branches"),
        (KNOWN, {"column_type": {"age": "number"}}, "no feature"),
        (KNOWN, {"column_type": {"age": "integer"}}, "must be one of"),
    ):
        with pytest.raises(tfwpl.InputError, match=message):
            tfwpl.train(frame, **options)
