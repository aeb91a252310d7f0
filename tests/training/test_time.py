"""Splitting by time, learning the recent rows, and retraining as time moves on."""

import numpy as np
import pandas as pd
import pytest

import tfwpl
from tests.support import SMALL_TABLE, TINY, causes_against, payments, train_until_killed
from tfwpl.data import load_corpus, split_corpus
from tfwpl.store.record import read_record

BY_TIME = {"time_column": "created", "out": "base"}
FAST = {**BY_TIME, "preset": "fast", "folds": 0, "verbose": False}
FRAME = payments(3_000)


@pytest.mark.parametrize("folds", [0, 3])
def test_every_held_out_row_is_later_than_those_learnt_for_it(folds):
    frame = FRAME.assign(created=FRAME["created"].str[:10]).sample(frac=1, random_state=0)
    splits = split_corpus(load_corpus(frame, time_column="created"), folds=folds)
    fits = [splits.fold(n) for n in range(folds)] or [splits]
    for fit in fits:
        assert fit.train.times.max() < fit.validation.times.min()
        assert len(fit.validation) == pytest.approx(600 if folds else 360, abs=24)
    if not folds:
        assert splits.validation.times.max() < splits.test.times.min()
    assert sorted(splits.seen.places) == list(range(1, 3_001))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"created": "2024-01-01"}, "too few different times"),
        ({"created": ["", *FRAME["created"][1:]]}, "row 1 of the DataFrame is blank"),
        ({"created": ["2142-01-01", *FRAME["created"][1:]]}, "row 1 is 2142-01-01"),
        ({"created": FRAME["channel"]}, "not a date"),
        ({"label": [*FRAME["label"][:2_300], *["fine"] * 700]}, "all of one class"),
    ],
)
def test_times_that_cannot_be_used(change, message):
    with pytest.raises(tfwpl.InputError, match=message):
        tfwpl.train(FRAME.assign(**change), **FAST)


def test_the_figures_are_forward_ones_and_the_model_learns_the_latest_rows():
    frame = payments(1_500, with_text=True)
    is_new_kind = (frame.index >= 1_200) & (frame.index % 4 == 0)
    frame.loc[is_new_kind, "label"] = "fraud"
    frame.loc[is_new_kind, "body"] += " voucher"
    options = {**TINY, **BY_TIME, "branches": "cnn,linear"}
    trained, card = (model := tfwpl.train(frame, **options)), model.card
    assert card["metrics"]["test"]["labels"]["fraud"]["recall"] < 0.5
    assert trained.predict(frame[is_new_kind])["decision"].mean() > 0.9
    assert sum(each["rows"] for each in card["periods"]) == 300 and len(card["periods"]) > 1
    assert card["periods"][0]["from"] == card["data"]["periods"]["test_from"] == "2024-02-20"
    assert "By period" in trained.report.read_text()
    stored = tfwpl.evaluate(trained, frame)
    assert (stored["seen"], stored["macro"]) == (1_500, card["metrics"]["test"]["macro"])
    moved = tfwpl.threshold(trained, beta=5).card["periods"]
    assert moved[0]["recall"] > card["periods"][0]["recall"]


def test_few_positives_are_cross_validated_forwards_by_any_number():
    frame = FRAME[:600].assign(created=np.arange(600) // 10)
    card = tfwpl.train(frame, **{**SMALL_TABLE, **BY_TIME, "folds": "auto"}).card
    assert (card["data"]["folds"], card["cross_validated"]) == (5, ["validation", "test"])
    assert sum(each["rows"] for each in card["periods"]) == 360
    assert card["metrics"]["test"]["macro"]["auc"] > 0.8


def test_later_rows_of_a_known_group_count():
    frame = FRAME.assign(who=FRAME.index % 3)
    trained = tfwpl.train(frame[:2_000], test=frame[1_900:2_500], group_column="who", **FAST)
    assert trained.card["data"]["sizes"]["test"] == 500
    assert tfwpl.evaluate(trained, frame[1_000:])["seen"] == 1_000


def test_retraining_moves_on_and_compares_on_newer_rows_or_forward_scores():
    first = tfwpl.train(FRAME[:2_000], **FAST).card
    same = tfwpl.train(FRAME[:2_000], out="base").card["against_live"]
    assert (same["rows"], same["macro"]["difference"]) == (400, pytest.approx(0, abs=1e-6))
    live = tfwpl.load("base")
    grown = tfwpl.train(FRAME, out="base").card
    assert grown["data"]["periods"]["test_from"] > first["data"]["periods"]["learnt_to"]
    on_newer = tfwpl.evaluate(live, FRAME[2_400:])["macro"]["average_precision"]
    assert grown["against_live"]["macro"]["a"] == pytest.approx(on_newer)
    useless = pd.concat([FRAME, payments(50, 1, "2025-01-01")])
    useless["amount"] = np.r_[np.ones(2_440), useless["amount"][2_440:]]
    assert "worse" in causes_against(tfwpl.train, useless, out="base")


def test_recent_drift_does_not_hold_a_retraining_back_but_inverted_new_labels_do():
    frame = payments(5_400)
    is_new_kind = (frame.index >= 4_400) & (frame.index % 5 == 0)
    frame.loc[is_new_kind, ["channel", "label"]] = "kiosk", "fraud"
    tfwpl.train(frame[:5_000], **FAST)
    inverted = frame["label"].map({"fine": "fraud", "fraud": "fine"})
    damaged = frame.assign(label=frame["label"].where(frame.index < 5_000, inverted))
    assert "relabelled" in causes_against(tfwpl.train, damaged, out="base")
    assert tfwpl.train(frame[:5_250], out="base").card["against_live"]["rows"] == 800
    changed = frame.assign(amount=frame["amount"] + 0.001)  # Now only their times are known.
    assert tfwpl.train(changed, out="base", strict=False).card["against_live"]["rows"] == 150


@pytest.mark.parametrize("fit_number", [0, 1, 2])
def test_a_run_resumes_in_any_of_its_fits(fit_number):
    frame = payments(600, with_text=True)
    options = {**TINY, **BY_TIME, "all_features": True, "branches": "cnn,linear,forest", "trees": 5}
    options |= {"epochs": 2}
    whole = tfwpl.train(frame, **{**options, "out": "whole"})
    train_until_killed(frame, 1, fit_number, **options)
    resumed = tfwpl.train(frame, out="base", resume=True)
    np.testing.assert_allclose(resumed.predict(frame)["score"], whole.predict(frame)["score"], 1e-4)
    scores = (read_record(each.path, each.typed_card).folded.scores for each in (resumed, whole))
    np.testing.assert_allclose(*scores, atol=1e-5)
