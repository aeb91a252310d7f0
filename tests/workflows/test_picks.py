"""Rows that tfwpl chose for labelling are learnt from, and never taken for a random sample."""

import json

import numpy as np
import pandas as pd
import pytest

import tfwpl
from tests.support import SMALL_TABLE, TINY, causes_against, complaints, invoke, payments
from tfwpl.data import load_corpus, split_corpus

FAST = {"preset": "fast", "verbose": False}


def with_picks(random, picks):
    return pd.concat([random, picks.assign(row=range(len(picks)), tfwpl_pick="suggest")])


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl", ".parquet"])
def test_marks_survive_a_round_trip_and_a_join(classifier, tickets, suffix):
    pool = complaints(50)[["text"]]
    tfwpl.suggest(classifier, pool, count=20, output=f"picks{suffix}", verbose=False)
    read, write = {
        ".csv": (
            pd.read_csv,
            lambda f, p: f.to_csv(p, index=False, sep=";", encoding="utf-16", na_rep="NA"),
        ),
        ".xlsx": (pd.read_excel, lambda f, p: f.rename(columns=str.upper).to_excel(p, index=False)),
        ".jsonl": (
            lambda p: pd.read_json(p, lines=True),
            lambda f, p: f.to_json(p, lines=True, orient="records"),
        ),
        ".parquet": (pd.read_parquet, lambda f, p: f.to_parquet(p, index=False)),
    }[suffix]
    write(
        pd.concat([pd.read_csv(tickets), read(f"picks{suffix}").assign(label="login")]),
        f"all{suffix}",
    )
    assert load_corpus(f"all{suffix}").train.picked.tolist() == [False] * 400 + [True] * 20


@pytest.mark.parametrize("folds", [0, 3])
@pytest.mark.parametrize("by", [{}, {"group_column": "customer"}, {"time_column": "created"}])
def test_no_pick_is_held_out_or_gives_a_held_out_row_away(folds, by):
    frame = payments(900).assign(customer=np.arange(900) // 3).sample(frac=1, random_state=0)
    corpus = load_corpus(with_picks(frame[:700], frame[700:]), **by)
    assert {"row", "tfwpl_pick"}.isdisjoint(each.name for each in corpus.columns.features)
    splits = split_corpus(corpus, folds=folds)
    for each in map(splits.fold, range(folds)) if folds else [splits]:
        held_out = each.validation + each.test
        assert each.train.picked.any() and not held_out.picked.any()
        if "group_column" in by:
            assert set(each.train.groups).isdisjoint(held_out.groups)
        if "time_column" in by:
            assert each.train.times.max() < held_out.times.min()
    if folds or "group_column" not in by:
        assert splits.seen.picked.sum() == 200


def test_the_figures_hold_in_service_although_picks_are_rich_in_positives():
    random, picks = complaints(2_500, share=0.03), complaints(600, seed=1, share=0.7)
    model = tfwpl.train(with_picks(random, picks), **FAST)
    figures, service = model.card["metrics"]["test"]["labels"]["fraud"], complaints(8_000, 2, 0.03)
    real = tfwpl.evaluate(model, service, verbose=False)["labels"]["fraud"]
    assert figures["base_rate"] == (random["label"] == "fraud").mean()
    assert figures["precision"] == pytest.approx(real["precision"], abs=0.15)
    assert model.predict(service)["probability"].mean() == pytest.approx(0.03, abs=0.01)
    assert model.card["data"]["picked"]["rows"] == 600

    later = with_picks(service[:1_000], complaints(300, seed=3, share=0.7))
    assert tfwpl.evaluate(model, later, verbose=False)["rows"] == 1_000
    assert tfwpl.diff(model, model, later, verbose=False)["rows"] == 1_000
    moved = tfwpl.threshold(model, data=later, verbose=False)
    assert moved.card["job"]["base_rates"]["fraud"] < 0.05
    with pytest.raises(tfwpl.InputError, match="chose every row"):
        tfwpl.evaluate(model, later[1_000:])


@pytest.mark.parametrize(
    "options",
    [
        {**TINY, **SMALL_TABLE, "time_column": "created", "all_features": True},
        {**FAST, "group_column": "customer", "folds": 3},
    ],
)
def test_the_last_fit_learns_every_pick(options):
    frame = (
        payments(700, with_text=True).assign(customer=np.arange(700) // 2).drop(columns="subject")
    )
    is_pick = np.arange(700) % 7 == 6
    model = tfwpl.train(with_picks(frame[~is_pick], frame[is_pick]), strict=False, **options)
    assert model.card["data"]["picked"]["rows"] == 100
    assert model.card["metrics"]["test"]["macro"]["auc"] > 0.6


def test_audit_judges_picks_as_it_does_other_rows():
    frame = complaints(400, share=0.3)
    found = tfwpl.audit(with_picks(frame[:300], frame[300:]), count=400, verbose=False)
    assert found["doubt"].tolist() == tfwpl.audit(frame, count=400, verbose=False)["doubt"].tolist()


def test_picks_alone_give_a_model_with_no_figures_until_a_sample_comes():
    picks = with_picks(complaints(0), complaints(400, share=0.4))
    picks.to_csv("picks.csv", index=False)
    printed = invoke(
        "train", "picks.csv", "--preset", "fast", "--set", "folds=0", "--out", "base", "--json"
    )
    found = json.loads(printed.stdout)
    assert found["unmeasured"] and found["labels"]["fraud"]["precision"] is None
    assert "Label a random sample" in printed.stderr
    assert "Unmeasured" in tfwpl.Classifier("base").report.read_text()
    assert tfwpl.drift("base", complaints(100, 5), verbose=False)["base_rate"] == {}
    assert "no random rows" in invoke("evaluate", "base", "picks.csv", status=2).stderr
    assert causes_against(tfwpl.threshold, "base", min_precision=0.5, verbose=False) == {"floor"}

    measured = tfwpl.threshold("base", data=complaints(1_500, 1, 0.03), verbose=False)
    assert measured.card["metrics"]["validation"]["labels"]["fraud"]["precision"] > 0.3
    assert "no_random_sample" in causes_against(tfwpl.train, "picks.csv", out="base", verbose=False)


@pytest.mark.parametrize("zero, kept", [(0, 21), (None, 30)])
def test_blank_picks_are_negatives_only_where_blanks_mean_that(zero, kept):
    frame = pd.DataFrame({"text": [f"text {n}" for n in range(30)], "a": zero, "b": zero})
    frame.loc[:4, "a"] = frame.loc[3:8, "b"] = 1
    frame.loc[20:, ["a", "b", "tfwpl_pick"]] = None, None, "suggest"
    frame.loc[20, "a"] = 1
    frame.to_csv("joined.csv", index=False)
    corpus = tfwpl.data.load_corpus("joined.csv", label_column=["a", "b"])
    assert len(corpus.train) == kept and any("9 rows" in message for message in corpus.notes)
