"""`predict --best` and `--explain`."""

import csv
import io
import re

import numpy as np
import pandas as pd
import pytest

import tfwpl
from tests.support import SMALL_TABLE, TINY, complaints, invoke, payments, untimed_encoder
from tfwpl.reports.reasons import explained
from tfwpl.rows import Rows


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    out = tmp_path_factory.mktemp("reasons") / "model"
    return tfwpl.train(complaints(1_000), preset="fast", out=out, verbose=False)


def printed_rows(*arguments):
    return list(csv.DictReader(io.StringIO(invoke("predict", *arguments).stdout)))


@pytest.mark.parametrize("count", [1, 40, 5_000])
def test_the_best_rows_are_the_top_of_a_full_sort(model, count):
    frame = pd.concat([complaints(1_300, seed=1)] * 2).assign(id=range(2_600))
    frame.to_csv("new.csv", index=False)
    order = np.argsort(-model.predict(frame)["score"][:, 0].round(4), kind="stable")[:count]
    found = printed_rows(model.path, "new.csv", "--best", count)
    assert len(found) == len(order)
    assert [row["text"] for row in found[:40]] == frame["text"].iloc[order[:40]].tolist()
    assert (np.diff([float(row["fraud_score"]) for row in found]) < 1e-4).all()


def test_the_best_rows_for_one_of_several_labels(classifier, tickets):
    found = printed_rows(
        classifier.path, tickets, "--best", 10, "--positive", "Outage", "--explain"
    )
    assert {row["top_label"] for row in found} == {"outage"}
    assert all(re.search("down|offline|crash|timeout|unreachable", r["outage_why"]) for r in found)
    for flags, message in (
        (["--best", 0], "at least 1"),
        (["--positive", "login"], "give --best too"),
        (["--best", 3, "--positive", "logn"], "Did you mean"),
        (["--best", 3, "--output", tickets], "would replace its rows"),
    ):
        assert message in invoke("predict", classifier.path, tickets, *flags, status=2).stderr


@pytest.mark.parametrize("preset", ["fast", "default", "best"])
def test_deleting_the_named_phrases_costs_more_than_other_words(preset, model, request):
    with untimed_encoder():
        options = {"encoder": request.getfixturevalue("encoder")} if preset == "best" else {}
        model = (
            model
            if preset == "fast"
            else tfwpl.train(complaints(600), preset=preset, **TINY, **options)
        )
    texts = complaints(150, seed=2)["text"]
    frame = model.predict_frame(texts, explain=True)
    assert (frame["fraud_decision"] == (frame["fraud_why"] != "")).all()
    flagged = frame[frame["fraud_decision"]]
    named, others = [], []
    for text, why in zip(texts[flagged.index], flagged["fraud_why"], strict=True):
        assert all(phrase in text for phrase in why.split("; "))
        words = set(re.findall(r"\w+", why))
        rest = [word for word in text.split() if word not in words]
        named.append(" ".join(rest))
        others.append(" ".join(word for word in text.split() if word not in rest[: len(words)]))
    assert len(named) > 10
    assert (model.predict(named)["score"] < model.predict(others)["score"]).mean() > 0.9


def test_a_cue_deep_in_a_long_text_is_found_and_spelt_as_it_stands(model):
    filler = " ".join(complaints(60, seed=3, share=0, cues=())["text"])
    text = f"{filler} My card was STOLEN, so I dispute it. {filler}"
    told = model.reasons(Rows.of([text, "", "stolen"]), np.ones((3, 1), bool))[:, 0]
    assert set(told[0].split("; ")[:2]) == {"STOLEN", "dispute"}
    assert told[1:].tolist() == ["", "stolen"]


def test_words_of_other_scripts_and_neighbours_form_phrases():
    def score(rows):
        cues = ("盗", "难", "card", "stolen", "चोरी", "😡")
        return np.array([[sum(cue in text for cue in cues)] for text in rows.texts], float)

    texts = ["我的卡被盗难了", "a stolen card, =card", "मेरा कार्ड चोरी हुआ 😡"]
    told = explained(score, Rows.of(texts), np.ones((3, 1), bool), {})
    assert told[:, 0].tolist() == ["盗难", "stolen card", "चोरी; 😡"]


def test_a_table_is_explained_by_its_columns():
    model = tfwpl.train(payments().drop(columns="created"), **SMALL_TABLE)
    new = payments(300, seed=1).assign(channel="web", amount=912.5)
    frame = model.predict_frame(new[:20], explain=True, top=1)
    assert frame["decision_1"].all()
    assert (frame["why_1"].str.split("; ").str[0] == "amount: 912.5").all()
