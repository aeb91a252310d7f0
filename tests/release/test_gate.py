import json
import shutil

import keras
import numpy as np
import pandas as pd
import pytest

import tfwpl
from tests.support import ROOT, causes_against, complaints, invoke, ticket_rows, write_csv
from tfwpl.release.gate import Gate
from tfwpl.rows.fingerprints import text_keys
from tfwpl.store.record import read_roles

ROWS = complaints(1_800)
OTHER = {"fraud": "usual", "usual": "fraud"}


def live(base):
    return tfwpl.load(base).path.name


def shifted(rows, start=0):
    labels = rows["label"].to_numpy().copy()
    labels[start:] = np.roll(labels[start:], 1)
    return rows.assign(label=labels)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (shifted(ROWS), "relabelled"),
        (shifted(ROWS, 900), "relabelled"),
        (ROWS.assign(label=ROWS["label"].map(OTHER)), "relabelled"),
        (ROWS[:700], "fewer_rows"),
        (shifted(complaints(1_500, seed=1)), "chance"),
    ],
    ids=["shifted", "half shifted", "inverted", "truncated", "new and shifted"],
)
def test_a_broken_file_stays_out_of_service(base, rows, cause):
    assert cause in causes_against(tfwpl.train, rows, out=base)
    assert live(base) == "1"


def test_the_command_exits_with_3_and_gives_the_way_on(base):
    ROWS[:700].to_csv("short.csv", index=False)
    done = invoke("train", "short.csv", "--out", base, "--json", status=3)
    assert json.loads(done.stdout)["held_back"][0]["kind"] == "fewer_rows"
    assert "700 rows, under half of the live version's 1,500" in done.stderr
    assert "tfwpl rollback base --to base/held-back/1" in done.stderr
    assert causes_against(tfwpl.threshold, base / "held-back/1", beta=2) == {"fewer_rows"}
    done = invoke("train", "short.csv", "--out", base, "--no-strict")
    assert "Warning: Its file has 700 rows" in done.stderr
    assert live(base) == "2"


def test_corrections_after_an_audit_go_live():
    noisy = ROWS.assign(label=ROWS["label"].mask(ROWS.index % 9 == 0, ROWS["label"].map(OTHER)))
    tfwpl.train(noisy, preset="fast", out="base")
    doubts = tfwpl.audit(noisy)
    noisy.loc[doubts["row"] - 1, "label"] = doubts["suggested_label"].to_numpy()
    assert len(doubts) > 150
    assert tfwpl.train(noisy, out="base").path.name == "2"


def test_drift_in_new_rows_goes_live(base):
    newer = complaints(1_500, seed=1, share=0.3, cues=("phishing", "cloned", "skimmed"))
    model = tfwpl.train(pd.concat([ROWS, newer]), out=base)
    assert (model.path.name, model.card["against_live"]["verdict"]) == ("2", "better")


def test_a_worse_model_is_held_back(base):
    first = tfwpl.load(base)
    is_test = np.isin(text_keys(ROWS["text"]), read_roles(first.path, first.typed_card).held_out)
    blind = ROWS["text"].mask(~is_test, ROWS["text"].str.replace("stolen|unknown", "", regex=True))
    assert causes_against(tfwpl.train, ROWS.assign(text=blind), out=base) == {"worse"}


def test_an_inversion_is_seen_beside_a_version_that_stored_no_labels():
    shutil.copytree(ROOT / "tests/fixtures/format-2/model", "base")
    rows = pd.read_csv(ROOT / "tests/fixtures/format-1/tickets.csv")
    rows["label"] = rows["label"].replace({"billing": "login", "login": "billing"})
    assert "relabelled" in causes_against(tfwpl.train, rows, out="base", preset="fast")


def test_a_first_model_of_noise_is_unproven_if_small_and_held_back_if_not(capsys):
    noise = complaints(600, cues=())
    for version in "12":
        model = tfwpl.train(noise[: 60 + 20 * int(version)], preset="fast", out="small")
        assert (model.path.name, model.card["unproven"]) == (version, True)
    assert "Unproven" in capsys.readouterr().err
    assert "Unproven" in model.report.read_text()
    assert causes_against(tfwpl.train, noise, preset="fast", out="large") == {"chance"}
    forced = tfwpl.rollback("large", to="large/held-back/1")
    assert (forced.path.name, forced.card["held_back"]) == ("1", [])


@pytest.mark.parametrize("share", [0.04, 0.2])
def test_a_small_learnable_file_needs_no_flag(share):
    for count in (300, 330):
        model = tfwpl.train(complaints(count, share=share), preset="fast", out="base")
    assert (model.path.name, model.card["unproven"]) == ("2", False)


def test_a_lost_label_is_held_back():
    header, *rows = ticket_rows(400)
    tfwpl.train(write_csv("a.csv", [header, *rows]), preset="fast", out="base")
    write_csv("a.csv", [header, *(row for row in rows if row[2] != "outage")])
    assert causes_against(tfwpl.train, "a.csv", out="base") == {"lost_label"}
    assert tfwpl.train("a.csv", out="base", strict=False).labels == ["billing", "login"]


def test_a_live_version_that_cannot_be_compared_stays(base):
    (path,) = base.glob("1/variables/*.data-*")
    path.write_bytes(b"")
    assert causes_against(tfwpl.train, ROWS, out=base) == {"not_comparable"}


@pytest.mark.parametrize("command", ["train", "threshold"])
def test_a_version_that_went_live_meanwhile_stays(base, monkeypatch, command):
    check = Gate.check_floors

    def interfere(*arguments):
        shutil.copytree(base / "1", base / "2")
        check(*arguments)

    monkeypatch.setattr(Gate, "check_floors", interfere)
    first = ROWS if command == "train" else base
    assert causes_against(getattr(tfwpl, command), first, out=base) == {"live_changed"}
    assert live(base) == "2"


def test_threshold_on_labels_that_belong_to_other_texts(base):
    assert causes_against(tfwpl.threshold, base, data=shifted(complaints(600, 1))) == {"chance"}


def test_threshold_does_not_bring_back_a_worse_model():
    weak = ROWS.assign(text=ROWS["text"].str.replace("stolen|unknown", "", regex=True))
    tfwpl.train(weak[:1_000], test=ROWS[1_000:], preset="fast", out="base")
    tfwpl.train(ROWS[:1_000], test=ROWS[1_000:], out="base")
    assert causes_against(tfwpl.threshold, "base/1", beta=2) == {"worse"}


def test_a_missed_floor_says_what_can_be_shown_and_that_can(base):
    with pytest.raises(tfwpl.HeldBack, match=r"roughly \d+ more held-out positives") as held:
        tfwpl.train(ROWS, out=base, min_precision=0.99)
    shown = float(str(held.value).split("can show precision ")[1][:4].rstrip(". "))
    model = tfwpl.threshold(held.value.classifier, min_precision=shown)
    assert (model.path, model.card["held_back"]) == (base / "2", [])
    fresh = tfwpl.evaluate(model, complaints(8_000, seed=1))["labels"]["fraud"]
    assert fresh["precision"] >= shown > 0.8


def test_test_rows_can_refute_a_floor():
    enriched, real = complaints(1_200, share=0.5), complaints(3_000, seed=1, share=0.02)
    options = {"preset": "fast", "out": "base", "min_precision": 0.8}
    assert causes_against(tfwpl.train, enriched, test=real, **options) == {"floor"}


def test_export_enforces_a_floor():
    x = np.random.default_rng(0).normal(size=(300, 2))
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
    model.set_weights([np.array([[1.0], [0.0]]), np.zeros(1)])
    options = {"validation_data": (x, x.sum(axis=1) > 1.5), "min_precision": 0.95}
    assert causes_against(tfwpl.export, model, "own", **options) == {"floor"}
    with pytest.warns(UserWarning, match="No threshold reaches"):
        assert tfwpl.export(model, "own", **options, strict=False).name == "1"


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-9], lambda data: data[:40] + b"?" + data[41:]]
)
def test_no_command_copies_a_damaged_warm_up_file(base, damage):
    tfwpl.threshold(base, beta=2)
    path = base / "1/assets.extra/tf_serving_warmup_requests"
    path.write_bytes(damage(path.read_bytes()))
    for command in (["rollback", base], ["threshold", base / "1"]):
        assert "tf_serving_warmup_requests is damaged" in invoke(*command, status=2).stderr


def test_an_inverted_file_of_new_rows_is_held_back(base):
    rows = complaints(1_500, seed=1)
    inverted = rows.assign(label=rows["label"].map(OTHER))
    assert causes_against(tfwpl.train, inverted, out=base) == {"relabelled"}
    assert tfwpl.train(rows, out=base).path.name == "2"


@pytest.mark.parametrize("damage", [lambda body: "", lambda body: np.roll(body, 1)])
def test_a_text_column_that_is_blank_or_out_of_step_is_held_back(damage):
    subject = complaints(1_800, seed=1, cues=())["text"]
    hint = np.where(ROWS["label"].eq("fraud") & (ROWS.index % 2 == 0), " urgent", "")
    rows = ROWS.rename(columns={"text": "body"}).assign(subject=subject + hint)
    tfwpl.train(rows, text_column=["subject", "body"], preset="fast", out="base")
    broken = rows.assign(body=damage(rows["body"]))
    assert "unfamiliar" in causes_against(tfwpl.train, broken, out="base")


def test_one_label_of_many_that_loses_most_of_its_rows_is_held_back():
    marks = {
        name: ROWS.index % step == 0 for name, step in (("alpha", 2), ("beta", 3), ("gamma", 5))
    }
    texts = ROWS["text"]
    for name, has_it in marks.items():
        texts = texts + np.where(has_it, f" {name}", "")
    rows = pd.DataFrame({"text": texts, **marks, "fraud": ROWS["label"].eq("fraud")})
    tfwpl.train(rows, label_column=[*marks, "fraud"], preset="fast", out="base")
    wiped = rows.assign(fraud=rows["fraud"] & (rows.index % 7 < 2))
    assert "relabelled" in causes_against(tfwpl.train, wiped, out="base")


def test_many_positives_in_few_groups_are_not_too_few_to_tell():
    noise = complaints(1_000, cues=()).assign(who=np.arange(1_000) % 40)
    options = {"preset": "fast", "out": "base", "group_column": "who"}
    assert causes_against(tfwpl.train, noise, **options) == {"chance"}
