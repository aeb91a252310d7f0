import errno
import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest

import tfwpl
from tests.support import ROOT, invoke, snapshot, ticket_rows, train_until_killed, write_csv
from tfwpl.decisions.paired_comparison import paired_comparison
from tfwpl.rows.fingerprints import text_keys
from tfwpl.store.record import read_roles

FORMAT_1 = ROOT / "tests/fixtures/format-1"
FAST = {"preset": "fast", "folds": 0, "out": "base"}
HEADER, *ROWS = ticket_rows(900, seed=2)


def file_of(rows, name="tickets.csv"):
    return write_csv(name, [HEADER, *rows])


def spoilt(rows):
    """With nothing to learn from."""
    labels = random.Random(0).sample([label for *_, label in rows], len(rows))
    return [(n, text, label) for (n, text, _), label in zip(rows, labels, strict=True)]


def roles(model):
    return [set(keys) for keys in read_roles(model.path, model.typed_card)]


@pytest.fixture(scope="module")
def two_versions(tmp_path_factory):
    """A bad model and then a good one, on a file that grew."""
    folder = tmp_path_factory.mktemp("two")
    for rows in (spoilt(ROWS[:300]), ROWS[:600]):
        options = {**FAST, "out": folder / "base", "strict": len(rows) > 300}
        tfwpl.train(file_of(rows, folder / "tickets.csv"), **options)
    return folder


@pytest.fixture
def base(two_versions):
    shutil.copytree(two_versions, ".", dirs_exist_ok=True)
    return Path("base")


def test_rows_keep_their_side_however_the_file_changes(base):
    learnt, held_out = roles(tfwpl.load(base))
    assert roles(tfwpl.load(base / "1"))[1] < held_out
    edited = [(n, f" {text.upper()}", label) for n, text, label in ROWS[20:]]
    newer = tfwpl.train(file_of(random.Random(0).sample(edited, len(edited))), **FAST, seed=7)
    present = set(text_keys(text for _, text, _ in edited))
    assert held_out & present <= roles(newer)[1]
    assert learnt & present <= roles(newer)[0]
    assert newer.card["data"]["sizes"]["test"] == pytest.approx(len(held_out & present) + 60, abs=3)
    # A row that was missing for a version is remembered too.
    assert held_out <= roles(tfwpl.train(file_of(ROWS), **FAST))[1]


def test_a_run_on_a_grown_file_resumes(base, capsys):
    train_until_killed(file_of(ROWS), 1, **FAST)
    resumed = tfwpl.train("tickets.csv", **FAST, resume=True)
    assert "Resuming" in capsys.readouterr().err
    assert roles(tfwpl.load(base / "2"))[1] < roles(resumed)[1]


def test_train_and_diff_agree(base):
    said = tfwpl.load(base).card["against_live"]
    found = json.loads(invoke("diff", base / "1", base / "2", "tickets.csv", "--json").stdout)
    assert (said["verdict"], said["version"], found["verdict"]) == ("better", 1, "better")
    assert found["macro"]["difference"] == pytest.approx(said["macro"]["difference"], abs=1e-3)
    assert (found["rows"], found["seen"]) == (said["rows"], 600 - said["rows"])
    assert tfwpl.diff(base / "2", base / "1", "tickets.csv")["verdict"] == "worse"

    a, b = (tfwpl.load(base / name) for name in "12")
    assert found["changed"]
    for change in found["changed"][:5]:
        _, text, label = ROWS[change["row"] - 2]
        column = a.labels.index(change["label"])
        decisions = [model.predict([text])["decision"][0, column] for model in (a, b)]
        assert [text, label == change["label"], *decisions] == [
            change[key] for key in ("text", "truth", "a", "b")
        ]


def test_diff_of_a_model_with_itself_and_with_nothing_to_go_by(base):
    found = tfwpl.diff(base, base, "tickets.csv")
    assert (found["verdict"], found["changed"], found["macro"]["difference"]) == ("same", [], 0)
    everything = tfwpl.train("tickets.csv", preset="fast", folds=3, out="all")
    with pytest.raises(tfwpl.InputError, match="learnt from 600"):
        tfwpl.diff(base, everything, "tickets.csv")


def test_a_changed_text_cannot_steer_the_terminal(base):
    rows = [(n, f"\x1b[2J[red]{text}", label) for n, text, label in ROWS[600:]]
    shown = invoke("diff", base / "1", base / "2", file_of(rows, "new.csv")).stdout
    assert "[2J[red]" in shown
    assert "\x1b" not in shown


def test_equally_good_models_are_seldom_called_different():
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(60):
        y = np.arange(400)[:, None] < 20
        a, b = rng.normal(size=y.shape) + 2 * y + 0.5 * rng.normal(size=(2, *y.shape))
        verdicts.append(paired_comparison(["x"], y, a, b, np.arange(400))["verdict"])
    assert verdicts.count("same") >= 54


def test_evaluate_counts_what_was_learnt_and_gives_intervals(base, capsys):
    found = tfwpl.evaluate(base, file_of(ROWS, "more.csv"))
    sizes = tfwpl.load(base).card["data"]["sizes"]
    assert found["seen"] == sizes["training"] + sizes["validation"]
    assert f"trained on {found['seen']} of these 900" in capsys.readouterr().err
    for name, (low, high) in found["intervals"]["macro"].items():
        assert low < found["macro"][name] < high
    for name, (low, high) in found["intervals"]["labels"]["outage"].items():
        assert low < found["labels"]["outage"][name] < high
    assert "95% interval" in invoke("evaluate", base, "more.csv").stdout


def test_only_if_better_keeps_a_worse_model_aside(base):
    held_out = roles(tfwpl.load(base))[1]
    is_held = [key in held_out for key in text_keys(text for _, text, _ in ROWS)]
    rows = [
        own if held else bad for own, bad, held in zip(ROWS, spoilt(ROWS), is_held, strict=True)
    ]
    flags = ["--preset", "fast", "--set", "folds=0", "--out", base, "--only-if-better", "--json"]
    done = invoke("train", file_of(rows[:600], "worse.csv"), *flags, status=3)
    result = json.loads(done.stdout)
    assert (result["model"], result["against_live"]["verdict"]) == ("base/held-back/1", "worse")
    assert result["model"] in done.stderr
    assert tfwpl.load(base).path.name == "2"
    with pytest.raises(tfwpl.HeldBack) as level:  # The same again is not ahead.
        tfwpl.train("tickets.csv", **FAST, only_if_better=True)
    assert level.value.classifier.path == base / "held-back/2"

    assert tfwpl.rollback(base, to=result["model"]).path.name == "3"
    assert tfwpl.train("tickets.csv", **FAST, only_if_better=True).path.name == "4"


def test_cross_validated_versions_are_compared_out_of_fold():
    options = {"preset": "fast", "out": "base", "only_if_better": True}
    first = tfwpl.train(file_of(ROWS[:200]), **options)
    tfwpl.threshold(first, data=file_of(ROWS[700:], "newer.csv"))  # It keeps those scores.
    with pytest.raises(tfwpl.HeldBack) as level:
        tfwpl.train("tickets.csv", **options)
    found = level.value.classifier.card["against_live"]
    assert found["rows"] == 200
    assert found["macro"]["a"] == pytest.approx(
        first.card["metrics"]["test"]["macro"]["average_precision"]
    )


def test_a_format_1_version_is_followed_safely():
    shutil.copytree(FORMAT_1 / "model", "base")
    grown = Path(shutil.copy(FORMAT_1 / "tickets.csv", "."))
    with grown.open("a") as file:
        file.writelines(f"{n},{text},{label}\n" for n, text, label in ROWS[:100])
    with pytest.raises(tfwpl.InputError, match=r"does not record which rows.*--test"):
        tfwpl.train(file_of(ROWS, "other.csv"), **FAST, only_if_better=True)
    newer = tfwpl.train(grown, preset="fast", out="base")
    # Any row of its own file may have been learnt, so only the added ones can judge it.
    assert newer.card["against_live"]["rows"] == 100
    with pytest.raises(tfwpl.InputError, match="learnt from 300"):  # It was cross-validated.
        tfwpl.diff("base/1", newer, grown)
    back, original = tfwpl.rollback("base"), snapshot(FORMAT_1 / "model/1")
    assert back.report.read_bytes() == original.pop(Path("assets.extra/report.html"))
    assert snapshot(back.path) == original


def test_rollback_copies_and_goes_further_back_each_time(base):
    tfwpl.threshold(base, beta=5)
    before = {name: snapshot(base / name) for name in "123"}
    assert invoke("rollback", base).stdout == "base/4\n"
    tfwpl.rollback(base)
    for arguments, message in (([], "no earlier one"), (["--to", 9], "no version 9")):
        assert message in invoke("rollback", base, *arguments, status=2).stderr
    tfwpl.rollback(base, to=3)
    assert [snapshot(base / name) for name in "123456"] == [before[name] for name in "123213"]


def test_rollback_leaves_a_damaged_version_but_never_goes_to_one(base):
    (base / "2/assets.extra/card.json").write_text("{")
    assert tfwpl.rollback(base).path.name == "3"
    with pytest.raises(tfwpl.InputError, match="damaged"):
        tfwpl.rollback(base, to=2)


@pytest.mark.parametrize("command", ["threshold", "rollback"])
def test_a_failure_leaves_the_live_version(base, monkeypatch, command):
    def fail(path):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = snapshot(base)
    monkeypatch.setattr("tfwpl.store.versions.flush_to_disk", fail)
    invoke(command, base, status=1)
    assert snapshot(base) == before


def test_the_record_holds_only_numbers(base):
    record = np.load(base / "2/assets.extra/held_out.npz")
    assert {record[name].dtype.kind for name in record} <= set("biuf")


def test_new_groups_split_afresh_and_old_ones_stay(base, capsys):
    def grouped(rows, **options):
        table = [(*HEADER, "who"), *((*row, int(row[0]) // 10) for row in rows)]
        return tfwpl.train(write_csv("tickets.csv", table), **FAST, group_column="who", **options)

    first = grouped(ROWS[:600], strict=False)
    said = capsys.readouterr().err
    assert "cut across" in said
    assert "cannot be compared" in said  # The live version has learnt from every group.
    assert first.card["data"]["sizes"]["test"] == pytest.approx(120, abs=30)
    assert roles(first)[1] < roles(grouped(ROWS))[1]


def test_a_small_earlier_test_does_not_take_all_the_new_rows():
    tfwpl.train(file_of(ROWS[:700]), test=file_of(ROWS[700:720], "test.csv"), **FAST)
    assert tfwpl.train(file_of(ROWS), **FAST).card["data"]["sizes"]["test"] == pytest.approx(
        57, abs=2
    )


def test_a_test_file_that_the_new_model_learnt_proves_nothing(base):
    with pytest.raises(tfwpl.InputError, match="100 of the 100 test texts"):
        test = file_of(ROWS[800:], "test.csv")
        tfwpl.train(file_of(ROWS), test=test, **FAST, only_if_better=True)


def test_versions_that_read_different_columns(base, capsys):
    table = [(*HEADER, "subject"), *((*row, f"re {row[0]}") for row in ROWS[:600])]
    source = write_csv("tickets.csv", table)
    newer = tfwpl.train(source, **FAST, seed=1, fresh=True, strict=False)
    assert "reads other columns" in capsys.readouterr().err
    assert 0 < tfwpl.diff(base / "2", newer, source)["rows"] < 50  # A fifth of a fifth.


def test_a_lost_record_does_not_block_retraining(base, capsys):
    (base / "2/assets.extra/held_out.npz").unlink()
    assert tfwpl.train("tickets.csv", **FAST).path.name == "3"
    assert "missing or damaged" in capsys.readouterr().err


def test_a_lost_record_is_made_up_for_by_a_copys(base):
    before = roles(tfwpl.load(base))
    (tfwpl.threshold(base, beta=2).path / "assets.extra/held_out.npz").unlink()
    assert roles(tfwpl.train(file_of(ROWS[599::-1]), **FAST)) == before
