import json
import shutil
from pathlib import Path

import keras
import numpy as np
import pytest
from scipy import stats

import tfwpl
from tests.support import ROOT, invoke, snapshot, ticket_rows, write_csv

FORMAT_1 = ROOT / "tests/fixtures/format-1"
ALL_FOUND = {"min_recall": 1, "confidence": 0}
TEXTS = [text for _, text, _ in ticket_rows(200, seed=5)[1:]]


@pytest.fixture
def base(classifier):
    shutil.copytree(classifier.path.parent.parent, ".", dirs_exist_ok=True)
    return Path("tickets")


def test_a_new_version_differs_only_in_its_decisions(base, classifier):
    before = snapshot(base / "1")
    result = json.loads(
        invoke("threshold", base, "--min-recall", "1", "--confidence", 0, "--json").stdout
    )
    moved = tfwpl.load(base)
    assert result == {"model": "tickets/2", **moved.card["metrics"]["test"]}
    assert snapshot(base / "1") == before
    assert {row["recall"] for row in moved.card["metrics"]["validation"]["labels"].values()} == {1}
    old, new = classifier.predict(TEXTS), moved.predict(TEXTS)
    for name in ("score", "probability", "top_label"):
        np.testing.assert_array_equal(new[name], old[name])
    np.testing.assert_array_equal(new["decision"], new["score"] >= moved.card["thresholds"])
    assert new["decision"].sum() >= old["decision"].sum()
    newer = write_csv("newer.csv", ticket_rows(200, seed=5))
    wide = tfwpl.threshold(base, **ALL_FOUND, data=newer, out="wide").predict(TEXTS)
    assert wide["decision"].sum() > old["decision"].sum()

    back = tfwpl.threshold(moved, beta=1)
    for key in ("thresholds", "metrics", "notes"):
        assert back.card[key] == classifier.card[key]
    pages = [each.report.read_text() for each in (classifier, back)]
    assert pages[0].count('class="mistake"') == pages[1].count('class="mistake"') > 0


def test_it_gives_what_training_with_that_floor_gives(tickets):
    floored = tfwpl.train(tickets, preset="fast", out="a", min_precision=0.7)
    moved = tfwpl.threshold(tfwpl.train(tickets, preset="fast", out="b"), min_precision=0.7)
    for key in ("thresholds", "metrics", "cross_validated", "notes"):
        assert moved.card[key] == floored.card[key]
    assert "90% interval" in floored.card["notes"][-1]


@pytest.mark.parametrize(
    "edit",
    [
        lambda card: card["thresholds"].__setitem__(0, 9.0),
        lambda card: card["thresholds"].__setitem__(0, "high"),
        lambda card: card["labels"].reverse(),
        lambda card: card["labels"].pop(),
        lambda card: card["calibration"]["slope"].reverse(),
        lambda card: card.pop("data"),
        lambda card: card.update(metrics=[]),
    ],
)
def test_a_card_that_disagrees_with_the_graph_is_refused(base, tickets, edit):
    path = base / "1/assets.extra/card.json"
    edit(card := json.loads(path.read_text()))
    path.write_text(json.dumps(card))
    for command in (["evaluate", base, tickets], ["predict", base, tickets], ["threshold", base]):
        assert "card.json is damaged" in invoke(*command, status=2).stderr


def test_a_damaged_record_is_named(base):
    path = base / "1/assets.extra/held_out.npz"
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(tfwpl.InputError, match=r"held_out\.npz is missing or damaged"):
        tfwpl.threshold(base)


def test_format_1_takes_data():
    shutil.copytree(FORMAT_1 / "model", "old")
    with pytest.raises(tfwpl.InputError, match="--data"):
        tfwpl.threshold("old", min_recall=1)
    newer = write_csv("newer.csv", ticket_rows(150, seed=3))
    moved = tfwpl.threshold("old", **ALL_FOUND, data=newer)
    assert {row["recall"] for row in tfwpl.evaluate(moved, newer)["labels"].values()} == {1}
    assert tfwpl.threshold("old", beta=2).path.name == "3"  # It now has scores of its own.
    with pytest.raises(tfwpl.InputError, match="learnt from every row"):
        tfwpl.threshold("old/1", data=FORMAT_1 / "tickets.csv")


def test_a_label_that_new_data_lacks_keeps_its_threshold(base, classifier, capsys):
    rows = [row for row in ticket_rows(150, seed=3) if row[2] != "outage"]
    moved = tfwpl.threshold(base, beta=3, data=write_csv("newer.csv", rows))
    assert moved.card["thresholds"][2] == classifier.card["thresholds"][2]
    assert "'outage': It needs both" in capsys.readouterr().err


def test_a_model_of_ones_own():
    x = np.random.default_rng(0).normal(size=(300, 2))
    y = x[:, 0] + x[:, 1] > 1.5
    layers = [keras.Input((2,)), keras.layers.Dense(1, "sigmoid")]
    model = keras.Sequential(layers)
    model.set_weights([np.array([[1.0], [0.3]]), np.zeros(1)])
    tfwpl.export(model, "own", validation_data=(x[:150], y[:150]))
    for rows, data in ((slice(150), None), (slice(150, None), (x[150:], y[150:]))):
        moved = tfwpl.threshold("own/1", **ALL_FOUND, data=data)
        expected = tfwpl.best_threshold(y[rows], model(x[rows]), min_recall=1)
        assert moved.card["thresholds"] == pytest.approx([expected])
        assert moved.predict(x[rows])["decision"][y[rows]].all()


def test_a_missed_floor_publishes_nothing_and_the_training_is_reused(base, tickets):
    floor = ["--min-precision", "0.999"]
    assert "No threshold reaches" in invoke("threshold", base, *floor, status=3).stderr
    assert tfwpl.load(base).path.name == "1"
    train = ["train", tickets, "--preset", "fast", "--out", "new"]
    for seed in (1, 0):
        invoke(*train, *floor, "--seed", seed, status=3)
    assert not list(Path("new").glob("*/saved_model.pb"))
    assert len(list(Path("new/.checkpoints").iterdir())) == 1
    assert "Resuming" in invoke(*train, "--min-precision", "0.5", "--strict", "--resume").stderr
    assert "needs a floor" in invoke(*train, "--confidence", "0.9", status=2).stderr
    assert "LABEL=NUMBER" in invoke(*train, "--min-recall", "login", status=2).stderr


def test_confidence_takes_the_most_recall_whose_exact_bound_keeps_the_floor():
    rng = np.random.default_rng(0)
    y = rng.random(800) < 0.3
    scores = np.round(rng.normal(size=800) + 2.5 * y, 1)

    def bound(cut):
        flagged = scores >= cut
        return stats.binomtest(y[flagged].sum(), flagged.sum()).proportion_ci(0.9).low

    found = tfwpl.best_threshold(y, scores, min_precision=0.85, confidence=0.9)
    lowest = min(cut for cut in np.unique(scores) if bound(cut) >= 0.85)
    assert (y & (scores >= found)).sum() == (y & (scores >= lowest)).sum()
    assert found > tfwpl.best_threshold(y, scores, min_precision=0.85)


def test_a_text_model_of_ones_own_takes_a_file_of_flags():
    texts = keras.Input((), dtype="string")
    ids = tfwpl.text.Tokenizer(["down", "crash"])(texts)
    model = keras.Model(texts, tfwpl.models.TextCNN(4, embedding_size=2, filters=2, seed=0)(ids))
    y = np.array(["crash" in text for text in TEXTS])
    version = tfwpl.export(model, "own", validation_data=(TEXTS, y), labels=["urgent"])
    source = write_csv("new.csv", [("text", "label"), *zip(TEXTS, y.astype(int), strict=True)])
    found = json.loads(
        invoke("threshold", version, "--data", source, "--no-strict", "--json").stdout
    )
    assert found["labels"]["urgent"]["positives"] == y.sum()


def test_damaged_weights_are_not_published_again(base):
    (path,) = base.glob("1/variables/*.data-*")
    path.write_bytes(path.read_bytes()[:100])
    assert "damaged" in invoke("threshold", base, status=2).stderr
