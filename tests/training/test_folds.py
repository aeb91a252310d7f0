"""Cross-validation, weights and groups."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

import tfwpl
from tests.support import (
    TINY,
    ticket_rows,
    tiny_settings,
    train_until_killed,
    untimed_encoder,
    write_csv,
)
from tfwpl.data import load_corpus, split_corpus
from tfwpl.decisions.figures import macro_average_precision
from tfwpl.rows import Role, Rows
from tfwpl.training.fit import Trainer, fit
from tfwpl.training.settings import make_settings

FOLDED = {**TINY, "folds": 3, "epochs": 2}
NOISY = {"preset": "fast", "strict": False}
ROWS = ticket_rows()[1:]
TEXTS, LABELS = [row[1] for row in ROWS], [row[2] for row in ROWS]


@pytest.fixture(scope="module")
def folded(tickets, tmp_path_factory):
    return tfwpl.train(tickets, out=tmp_path_factory.mktemp("folded"), **FOLDED)


def test_macro_ap_is_scikit_learns_ties_included():
    rng = np.random.default_rng(0)
    targets, scores = rng.random((50, 4)) < [0.1, 0.5, 0.9, 0], rng.integers(0, 6, (50, 4)) / 2
    expected = average_precision_score(targets[:, :3], scores[:, :3])
    assert macro_average_precision(targets, scores) == pytest.approx(expected)


def test_few_positives_are_all_learnt_and_all_scored(folded, tickets):
    card = folded.card
    assert card["data"]["sizes"] == {"training": 400, "validation": 0, "test": 0}
    assert card["cross_validated"] == ["validation", "test"]
    assert card["metrics"]["test"]["labels"]["outage"]["positives"] == LABELS.count("outage")
    assert "All figures are <b>cross-v" in (folded.path / "assets.extra/report.html").read_text()
    corpus = load_corpus(tickets)
    assert len(split_corpus(corpus, folds="auto").folds) == 5
    assert not split_corpus(corpus, folds="auto", positive="billing").folds


def test_labels_that_are_noise_get_no_credit():
    # Each pair of texts shares a label and three words of its own, so one gives the other away.
    # A single word is too faint among the rest: its leak gives an AUC of only 0.62 to 0.69.
    texts = [f"{text} w{n // 2}x v{n // 2}y u{n // 2}z" for n, text in enumerate(TEXTS)]
    noise = np.random.default_rng(0).random(200).repeat(2) < 0.2
    model = tfwpl.train(texts, noise, groups=np.arange(400) // 2, **NOISY, out="a")
    assert model.card["metrics"]["test"]["macro"]["auc"] < 0.6
    leaky = tfwpl.train(texts, noise, **NOISY, out="b")
    assert leaky.card["metrics"]["test"]["macro"]["auc"] > 0.7


def test_a_test_file_changes_nothing_in_the_model(folded, tickets):
    test = write_csv("test.csv", ticket_rows(60, seed=1))
    tested = tfwpl.train(tickets, test=test, out="out", **FOLDED)
    assert tested.card["cross_validated"] == ["validation"]
    assert tested.card["thresholds"] == folded.card["thresholds"]
    np.testing.assert_array_equal(*(each.predict(TEXTS)["score"] for each in (tested, folded)))


@pytest.mark.parametrize(("fold", "epoch"), [(0, 2), (1, 1), (3, 1)])
def test_a_run_resumes_in_any_fold(folded, tickets, fold, epoch):
    train_until_killed(tickets, epoch, fold, out="out", **FOLDED)
    resumed = tfwpl.train(tickets, out="out", resume=True, **FOLDED)
    assert resumed.card["metrics"] == folded.card["metrics"]
    np.testing.assert_array_equal(*(each.predict(TEXTS)["score"] for each in (resumed, folded)))


def test_a_large_checkpoint_is_written_less_often(tickets, monkeypatch, capsys):
    monkeypatch.setattr("tfwpl.training.checkpoints._LARGE_BYTES", 0)
    monkeypatch.setattr("tfwpl.training.checkpoints._REST_SECONDS", 9999)
    monkeypatch.setattr("tfwpl.training.checkpoints.Checkpoints.discard", lambda _: None)
    tfwpl.train(tickets, out="out", preset="fast")
    tfwpl.train(tickets, out="out", preset="fast", resume=True)
    assert capsys.readouterr().err.count("Fold 2/5 is done") == 2


def test_a_word_of_the_held_out_fold_alone_is_unknown_to_the_cnn():
    # Each word is in the two texts of one group, since a word of one text is never learnt.
    rows = [(f"{text} w{n // 2}x", label, n // 2) for n, (_, text, label) in enumerate(ROWS)]
    path = write_csv("a.csv", [("text", "label", "who"), *rows])
    splits = split_corpus(load_corpus(path, group_column="who"), folds=3)
    branch = Trainer(splits, tiny_settings(branches="cnn", widths=(1, 2, 3))).branches["cnn"]
    branch.start(splits.fold(0), 0)
    branch.train_epoch(1)
    held_out, learnt, new = branch.scores(
        Rows.of([*(f"w{f[0] // 2}x" for f in splits.folds[:2]), "zzz"])
    )
    assert held_out.tolist() == new.tolist() != learnt.tolist()


def test_the_first_fold_has_a_positive():
    splits = split_corpus(load_corpus((TEXTS[:100], np.arange(100) < 4)), folds=5, min_examples=4)
    assert [splits.train.targets[rows].sum() for rows in splits.folds] == [1, 1, 1, 1, 0]


def test_a_numbered_group_column_is_not_looked_for_in_other_files():
    rows = [(n % 60, text, label) for n, (_, text, label) in enumerate(ROWS)]
    path = write_csv("a.csv", [*rows, (61, *rows[0][1:])])
    model = tfwpl.train(path, group_column=1, label_column=3, preset="fast")
    assert any("2 held-out texts have a copy" in note for note in model.card["notes"])
    other = write_csv("b.csv", [row[1:] for row in ticket_rows(200, seed=1)[1:]])
    assert tfwpl.evaluate(model, other)["macro"]["auc"] > 0.9


def test_four_examples_are_learnt_unless_the_live_model_left_them_out():
    texts = [*TEXTS, *(f"{word} parcel never arrived" for word in ("my", "our", "the", "a"))]
    labels = [*LABELS, *["delivery"] * 4]
    model = tfwpl.train(texts, labels, preset="fast", out="new")
    assert model.predict(["the parcel has not arrived"])["top_label"][0] == "delivery"
    tfwpl.train(texts, labels, preset="fast", out="old", min_examples=5)
    assert tfwpl.train(texts, labels, preset="fast", out="old").labels == [
        "billing",
        "login",
        "outage",
    ]


@pytest.mark.parametrize("folds", [0, 4])
def test_a_group_stays_on_one_side(folds):
    rows = [(*row, f"customer {n % 60}") for n, row in enumerate(ROWS)]
    path = write_csv("a.csv", [("id", "text", "label", "who"), *rows])
    splits = split_corpus(load_corpus(path, group_column="who"), folds=folds)
    parts = [splits.train.take(rows) for rows in splits.folds] or [
        splits.train,
        splits.validation,
        splits.test,
    ]
    assert sum(len(set(part.groups)) for part in parts) == 60
    assert sum(map(len, parts)) == 400


@pytest.mark.parametrize("branch", ["linear", "cnn", "encoder"])
@untimed_encoder()
def test_weights_settle_a_conflict(tickets, encoder, branch):
    splits = split_corpus(load_corpus(tickets), positive="login")
    torn = Rows.of(["team"] * 40, np.arange(40)[:, None] < 20).identified()
    torn = torn.with_column(Role.FAMILY, np.full(40, -1, splits.train.families.dtype))
    settings = {
        "linear": lambda: make_settings("fast"),
        "cnn": lambda: tiny_settings(branches="cnn", method="ce", epochs=8, widths=(1, 2, 3)),
        "encoder": lambda: make_settings(branches="encoder", encoder=encoder, encoder_layers=1),
    }[branch]()
    scores = []
    for yes, no in ((9.0, 0.1), (0.1, 9.0)):
        weights = np.r_[np.ones(len(splits.train)), [yes] * 20, [no] * 20]
        weighted = replace(
            splits,
            train=(splits.train + torn).with_column(Role.WEIGHT, weights),
            validation=splits.validation.with_column(Role.WEIGHT, np.ones(len(splits.validation))),
        )
        scores.append(fit(weighted, settings).trained.blend.scores(Rows.of(["team"])).item())
    assert scores[0] > 0 > scores[1]


def test_the_weight_column_is_read_and_its_unit_does_not_matter():
    def scores(unit):
        rows = [(*row, unit * (n % 3)) for n, row in enumerate(ROWS)]
        path = write_csv("a.csv", [("id", "text", "label", "w"), *rows])
        model = tfwpl.train(path, weight_column="w", preset="fast", out=f"by-{unit}")
        assert "Left out 134 row(s) of weight 0." in model.card["notes"]
        assert tfwpl.evaluate(model, Path("a.csv"))["macro"]["auc"] > 0.9
        return model.predict(TEXTS)["score"]

    np.testing.assert_allclose(scores(1), scores(64), atol=1e-5)


@pytest.mark.parametrize("weight", ["-1", "heavy", "nan", "inf"])
def test_a_bad_weight_is_refused_with_its_place(weight):
    rows = [(*row, weight if n == 7 else "1") for n, row in enumerate(ROWS)]
    path = write_csv("a.csv", [("id", "text", "label", "w"), *rows])
    with pytest.raises(tfwpl.InputError, match=r"\b9\b"):
        load_corpus(path, weight_column="w")
