import json

import numpy as np
import pandas as pd
import pytest

import tfwpl
from tests.support import complaints, invoke, snapshot

ROWS = complaints(1_500)
NOISE = complaints(400, seed=3, share=0.25, cues=())
EDITS = (
    lambda text, n: f"RE: {text.upper()}!!",
    lambda text, n: f"{text} (case {7 * n})",
    lambda text, n: text.rpartition(" ")[0],
)


def copies(rows, edit):
    return rows.assign(text=[edit(text, n) for n, text in enumerate(rows["text"])])


def precision(figures):
    return figures["macro"]["average_precision"]


@pytest.mark.parametrize("folds", ["auto", 3])
def test_near_copies_do_not_make_noise_look_learnable(folds):
    rows = pd.concat([NOISE, *(copies(NOISE, edit) for edit in EDITS)])
    model = tfwpl.train(rows, preset="fast", folds=folds, out="base", strict=False)
    assert precision(model.card["metrics"]["test"]) < 0.4


def test_a_test_file_counts_only_what_is_new():
    new = complaints(300, seed=4, share=0.25, cues=())
    learnt = NOISE.assign(who=[f"old {n}" for n in NOISE.index])
    test = pd.concat(
        [
            learnt[:50].assign(who="x"),
            copies(NOISE[50:100], EDITS[1]),
            new[:100].assign(who="old 1"),
        ]
    )
    options = {"preset": "fast", "out": "base", "group_column": "who", "strict": False}
    model = tfwpl.train(learnt, test=pd.concat([test, new[100:]]), **options)
    assert model.card["data"]["sizes"]["test"] == 200
    with pytest.raises(tfwpl.InputError, match="200 of the 200 test texts"):
        tfwpl.train(learnt, test=test, **options)


def test_a_text_in_several_groups_does_not_flatter_the_folds():
    rows = pd.concat([NOISE, NOISE[:200]], ignore_index=True).reset_index(names="who")
    model = tfwpl.train(rows, preset="fast", folds=3, out="base", group_column="who", strict=False)
    assert precision(model.card["metrics"]["test"]) < 0.4


def test_evaluate_leaves_out_what_was_learnt_unless_asked(base):
    card = tfwpl.load(base).card
    for rows in (ROWS, copies(ROWS, EDITS[0])):
        found = tfwpl.evaluate(base, rows)
        # A sketch only estimates what two texts share, so it misses about one copy in a thousand.
        assert found["seen"] == pytest.approx(1_500 - card["data"]["sizes"]["test"], abs=2)
        assert precision(found) == pytest.approx(precision(card["metrics"]["test"]), abs=0.01)
    ROWS.to_csv("all.csv", index=False)
    everything = json.loads(invoke("evaluate", base, "all.csv", "--include-seen", "--json").stdout)
    assert everything["labels"]["fraud"]["positives"] == ROWS["label"].eq("fraud").sum()
    assert tfwpl.diff(base, base, ROWS, include_seen=True)["rows"] == 1_500


def test_a_learnt_group_is_known_in_a_file_without_its_old_rows():
    model = tfwpl.train(
        ROWS.assign(who=ROWS.index // 5), preset="fast", folds=3, out="base", group_column="who"
    )
    later = complaints(400, seed=1).assign(who=np.arange(200, 600))
    assert tfwpl.evaluate(model, later)["seen"] == 100
    with pytest.raises(tfwpl.InputError, match="--include-seen"):
        tfwpl.evaluate(model, later[:100])
    own = tfwpl.evaluate(model, ROWS.assign(who=ROWS.index // 5))
    assert own["labels"] == model.card["metrics"]["test"]["labels"]


def test_only_the_report_beside_the_base_path_quotes(base):
    tfwpl.threshold(base, beta=1.1)
    with pytest.raises(tfwpl.HeldBack) as held:
        tfwpl.train(ROWS, out=base, min_precision=0.9999)
    tfwpl.rollback(base)
    deployed = b"".join(snapshot(base).values())
    assert not any(text.encode() in deployed for text in ROWS["text"])
    assert str(held.value.classifier.report) == "base.reports/held-back/1.html"
    for name in ("1", "2", "3", "held-back/1"):
        page = (base.with_suffix(".reports") / f"{name}.html").read_text()
        assert any(text in page for text in ROWS["text"])


def test_a_report_that_cannot_be_written_does_not_fail_the_run(base, capsys):
    tfwpl.load(base).report.parent.rename("elsewhere")
    base.with_suffix(".reports").write_text("in the way")
    assert tfwpl.train(ROWS, out=base).report == base / "2/assets.extra/report.html"
    assert "could not be written" in capsys.readouterr().err


def test_evaluate_on_the_training_file_after_thresholds_from_other_rows():
    first = tfwpl.train(ROWS[:300], preset="fast", out="base")
    moved = tfwpl.threshold(first, data=complaints(900, seed=1))
    found = tfwpl.evaluate(moved, ROWS[:300], base_rate="none")  # The other rows have set one.
    own = first.card["metrics"]["test"]
    assert precision(found) == pytest.approx(precision(own))
