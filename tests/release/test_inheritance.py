import json
import shutil

import numpy as np
import pandas as pd
import pytest

import tfwpl
from tests.support import ROOT, TINY, complaints, invoke, ticket_rows, train_until_killed, write_csv

ROWS = complaints(1_800)


def table(count):
    rows = ROWS[:count].rename(columns={"text": "body", "label": "verdict"})
    return rows.assign(who=rows.index // 3, cost=1 + rows.index % 2, label="x", text="a decoy text")


def test_the_job_and_what_was_named_are_kept_until_fresh(capsys):
    roles = {"text_column": "body", "label_column": "verdict"}
    extras = {"group_column": "who", "weight_column": "cost"}
    first = tfwpl.train(table(900), out="base", preset="fast", seed=3, beta=2, **roles, **extras)
    capsys.readouterr()
    second = tfwpl.train(table(1_000), out="base")
    said = capsys.readouterr().err
    for key in ("job", "recipe", "settings", "operating_point"):
        assert second.card[key] == first.card[key]
    assert first.card["recipe"] == {"preset": "fast", "named": {"seed": 3}}
    for part in ("group_column='who'", "weight_column='cost'", "preset='fast'", "seed=3", "beta=2"):
        assert part in said

    for column in ("body", "verdict", "who", "cost"):
        with pytest.raises(tfwpl.InputError, match=f"no column '{column}'.*--fresh"):
            tfwpl.train(table(1_000).drop(columns=column), out="base")

    point = tfwpl.train(table(1_000), out="base", min_recall=0.5).card["operating_point"]
    assert point == {"beta": 1, "min_precision": None, "min_recall": 0.5, "confidence": 0.9}
    anew = tfwpl.train(table(1_000), out="base", fresh=True, preset="fast", **roles).card
    assert (anew["settings"]["seed"], anew["operating_point"]["min_recall"]) == (0, None)
    assert anew["job"]["columns"]["group_column"] is None


def test_the_default_base_keeps_columns_that_cannot_be_inferred():
    table(600).to_csv("cases.csv", index=False)
    flags = ["--text-column", "body", "--label-column", "verdict", "--preset", "fast"]
    invoke("train", "cases.csv", "--positive", "fraud", *flags, "--min-recall", "fraud=0.5")
    again = json.loads(invoke("train", "cases.csv", "--positive", "fraud", "--json").stdout)
    assert again["model"] == "saved_models/cases-fraud/2"
    assert tfwpl.load(again["model"]).card["operating_point"]["min_recall"] == {"fraud": 0.5}


def test_groups_given_in_python_are_not_dropped():
    texts, labels = list(ROWS["text"][:400]), list(ROWS["label"][:400])
    tfwpl.train(texts, labels, groups=np.arange(400) // 2, preset="fast", out="base")
    with pytest.raises(tfwpl.InputError, match="trained with `groups`"):
        tfwpl.train(texts, labels, out="base")


def test_a_new_preset_outranks_what_only_the_old_one_had(tickets):
    tfwpl.train(tickets, out="base", seed=2, **TINY)
    recipe = tfwpl.train(tickets, out="base", preset="fast").card["recipe"]
    assert recipe["named"].keys() == {"seed", "epochs", "learning_rate", "folds"}


def test_a_new_or_respelt_label_leaves_the_outputs_alone(capsys):
    header, *rows = ticket_rows(400)
    first = tfwpl.train(write_csv("a.csv", [header, *rows]), preset="fast", out="base")
    spam = [(n, f"win a prize number {n} now", "spam") for n in range(30)]
    rows = [(n, text, label.upper()) for n, text, label in rows]
    second = tfwpl.train(write_csv("a.csv", [header, *rows, *spam]), out="base")
    assert second.labels == first.labels
    assert second.predict(["my refund invoice"])["top_label"][0] == "billing"
    assert "No output for 'spam'" in capsys.readouterr().err


def test_a_floor_set_on_real_rows_holds_at_their_share_after_retraining():
    enriched = complaints(4_000, share=0.4)
    real, fresh = (complaints(10_000, seed, share=0.03) for seed in (1, 2))
    tfwpl.train(enriched[:3_000], preset="fast", out="base")
    moved = tfwpl.threshold("base", data=real, min_precision=0.7)
    for model in (moved, tfwpl.train(enriched, out="base")):
        reply, truth = model.predict(fresh["text"]), fresh["label"].eq("fraud").to_numpy()
        assert truth[reply["decision"][:, 0]].mean() >= 0.7
        assert reply["decision"][truth].mean() > 0.5
        assert reply["probability"].mean() == pytest.approx(truth.mean(), rel=0.2)


def test_threshold_keeps_the_operating_point_that_it_is_not_given(base):
    tfwpl.threshold(base, beta=3)
    assert tfwpl.threshold(base, data=complaints(500, 1)).card["operating_point"]["beta"] == 3


def test_a_floor_gets_the_rows_that_it_needs(base):
    model = tfwpl.train(ROWS, out=base, min_precision=0.85)
    assert (model.card["cross_validated"], model.card["data"]["folds"]) == (["validation"], 3)
    assert model.card["metrics"]["validation"]["labels"]["fraud"]["positives"] > 200


def test_resuming_takes_the_flags_from_the_checkpoint(capsys):
    flags = {
        "text_column": "body",
        "label_column": "verdict",
        "preset": "fast",
        "seed": 5,
        "beta": 3,
    }
    train_until_killed(table(900), 1, out="base", **flags)
    card = tfwpl.train(table(900), out="base", resume=True).card
    assert "Resuming" in capsys.readouterr().err
    assert (card["settings"]["seed"], card["operating_point"]["beta"]) == (5, 3)


def test_an_older_card_gives_its_columns_and_its_branches():
    shutil.copytree(ROOT / "tests/fixtures/format-2-grouped/model", "base")
    stored = json.loads(next(iter(sorted(tfwpl.load("base").path.glob("*/card.json")))).read_text())
    card = tfwpl.load("base").typed_card
    assert card.job.columns.group_column == stored["data"]["columns"]["group_column"] is not None
    assert card.recipe.named == {"branches": stored["settings"]["branches"]}
    with pytest.raises(tfwpl.InputError, match="no column"):
        tfwpl.train(pd.DataFrame(ticket_rows()[1:], columns=ticket_rows()[0]), out="base")
