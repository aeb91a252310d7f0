import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tfwpl
from tests.support import THREE_WIDTHS, TINY_FLAGS, ticket_rows, train_until_killed, write_csv


@pytest.fixture(scope="module")
def interrupted(tickets, tmp_path_factory):
    out = tmp_path_factory.mktemp("interrupted")
    train_until_killed(tickets, 2, out=out, **THREE_WIDTHS)
    return out


def test_resumed_run_equals_the_unbroken_one(interrupted, tickets, classifier, capsys):
    shutil.copytree(interrupted, "out")
    resumed = tfwpl.train(tickets, out="out", resume=True, **{**THREE_WIDTHS, "verbose": True})
    assert "Epoch 2/" not in capsys.readouterr().err
    assert resumed.card["history"] == classifier.card["history"]
    np.testing.assert_array_equal(
        *(model.predict(["a refund"])["score"] for model in (resumed, classifier))
    )
    assert [path.name for path in Path("out").iterdir()] == ["1"]


def test_changed_settings_or_data_are_refused(interrupted, tickets):
    with pytest.raises(tfwpl.InputError, match=r"filters \(was 4\)"):
        tfwpl.train(tickets, out=interrupted, resume=True, **{**THREE_WIDTHS, "filters": 5})
    with pytest.raises(tfwpl.InputError, match="changed: the data"):
        tfwpl.train(
            write_csv("b.csv", ticket_rows()[:-1]), out=interrupted, resume=True, **THREE_WIDTHS
        )


def test_a_damaged_checkpoint_is_refused(interrupted, tickets):
    (path,) = Path(shutil.copytree(interrupted, "out")).glob(".checkpoints/*")
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(tfwpl.InputError, match="damaged"):
        tfwpl.train(tickets, out="out", resume=True, **THREE_WIDTHS)


def test_ctrl_c_says_how_to_resume(tickets):
    endless = ["--epochs", "9999", "--set", "patience=9999", "--set", "widths=2", *TINY_FLAGS]
    with subprocess.Popen(
        [sys.executable, "-m", "tfwpl_cli", "train", tickets, "--out", "out", *endless],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        next(line for line in run.stderr if line.startswith("Epoch 2/"))
        run.send_signal(signal.SIGINT)
        said = run.stderr.read()
    assert run.returncode == 1
    assert "--resume" in said
    assert "Traceback" not in said
    assert len(list(Path("out").glob(".checkpoints/*.npz"))) == 1


def test_stray_files_do_not_block_a_resume(tickets, capsys):
    train_until_killed(tickets, 1, out="out", preset="fast", folds=0)
    for name in ("notes.npz", "._0123456789abcdef.npz", "0123456789abcdef.npz"):
        Path("out/.checkpoints", name).write_text("stray")
    tfwpl.train(tickets, out="out", preset="fast", folds=0, resume=True)
    assert "Resuming after epoch 1" in capsys.readouterr().err


def test_of_two_waiting_runs_the_sources_own_keeps_its_floor():
    files = [write_csv(f"{seed}.csv", ticket_rows(seed=seed)) for seed in (1, 2)]
    floors = [{"min_recall": floor, "confidence": 0} for floor in (0.5, 0.6)]
    for file, floor in zip(files, floors, strict=True):
        train_until_killed(file, 1, out="out", preset="fast", **floor)
    for file, floor in zip(files, floors, strict=True):
        out = shutil.copytree("out", f"out-{floor['min_recall']}")
        resumed = tfwpl.train(file, out=out, resume=True)
        assert resumed.card["operating_point"]["min_recall"] == floor["min_recall"]
