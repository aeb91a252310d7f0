import json

import numpy as np
import pytest
from scipy import stats

import tfwpl
from tests.support import ROOT, invoke, ticket_rows, write_csv
from tfwpl.decisions.drift_tests import surprise
from tfwpl.text.word_profile import known_words, profile_of


def fresh(seed, count=300):
    return [text for _, text, _ in ticket_rows(count, seed)[1:]]


@pytest.fixture(scope="module", params=["held out", "cross-validated"])
def model(request, classifier, tickets, tmp_path_factory):
    if request.param == "held out":
        return classifier
    return tfwpl.train(tickets, preset="fast", out=tmp_path_factory.mktemp("folded"))


def test_more_of_the_same_is_no_drift(model, tickets):
    assert not any(tfwpl.drift(model, fresh(seed))["drifted"] for seed in range(10, 16))
    found, sizes = tfwpl.drift(model, tickets), model.card["data"]["sizes"]
    assert (found["drifted"], found["seen"]) == (False, sizes["training"] + sizes["validation"])
    assert "No drift" in invoke("drift", model.path, tickets).stdout


def test_a_new_word_is_named(model):
    texts = [f"{text} blockchain" if n % 2 else text for n, text in enumerate(fresh(10))]
    source = write_csv("new.csv", [["text"], *([text] for text in texts)])
    found = json.loads(invoke("drift", model.path, source, "--json").stdout)
    assert found["drifted"]
    assert found["grown_words"][0] == {
        "word": "blockchain",
        "held_out": 0,
        "new": 0.5,
        "grew": True,
    }
    assert found["unknown_words"]["grew"]
    assert "'blockchain'" in invoke("drift", model.path, source).stdout


def test_a_class_that_grew_is_named(model):
    texts = [text for _, text, label in ticket_rows(2000, 11)[1:] if label == "outage"]
    found = tfwpl.drift(model, texts + fresh(12, 100))
    outage = found["labels"]["outage"]
    assert (outage["scores_moved"], outage["flagged_moved"]) == (True, True)
    assert outage["flagged"]["new"] > 0.5 > outage["flagged"]["held_out"]
    assert not found["unknown_words"]["grew"]


def test_no_texts_and_texts_without_words(model):
    with pytest.raises(tfwpl.InputError, match="has no texts"):
        tfwpl.drift(model, ["", " "])
    assert tfwpl.drift(model, ["..."] * 100)["drifted"]


def test_format_1_takes_a_reference():
    stored = ROOT / "tests/fixtures/format-1"
    with pytest.raises(tfwpl.InputError, match="--reference"):
        tfwpl.drift(stored / "model", fresh(10))
    with pytest.raises(tfwpl.InputError, match="learnt from every row"):
        tfwpl.drift(stored / "model", fresh(10), reference=stored / "tickets.csv")
    reference = write_csv("reference.csv", ticket_rows(40, seed=5))
    for texts, expected in ((fresh(10), False), ([f"il pleut {n}" for n in range(99)], True)):
        found = tfwpl.drift(stored / "model", texts, reference=reference)
        assert (found["drifted"], found["held_out_rows"]) == (expected, 40)


def test_unknown_words():
    texts = ["a b b", "A c", "", "d", "d"]
    assert profile_of(texts, known_words(["a d", "d a"])).unknown.tolist() == [
        0.5,
        0.5,
        0,
        0,
        0,
    ]
    assert profile_of([*texts, "a"], None).unknown.tolist() == [0.5, 0.5, 0, 1, 1, 0]


def test_surprise_is_fishers_test():
    before, now = np.array([0, 3, 3, 10]), np.array([9, 4, 4, 2])
    tables = ([[new, 30 - new], [old, 50 - old]] for old, new in zip(before, now, strict=True))
    expected = [stats.fisher_exact(table, "greater").pvalue for table in tables]
    np.testing.assert_allclose(surprise(before, 50, now, 30), expected)
