import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tfwpl
from tests.support import PROGRAMS, run_python, untimed_encoder


@pytest.fixture(scope="module")
@untimed_encoder()
def one_device_losses(tickets, encoder, tmp_path_factory):
    options = {"embedding_size": 8, "filters": 4, "widths": (2,), "dropout": 0.0, "folds": 0}
    options.update(preset="best", encoder=encoder, encoder_layers=1, precision="float32")
    card = tfwpl.train(
        tickets, out=tmp_path_factory.mktemp("one"), batch_size=45, epochs=2, **options
    ).card
    return pytest.approx([epoch["loss"] for epoch in card["history"]], abs=1e-5)


def test_two_replicas_match_one_device(tickets, encoder, one_device_losses):
    found = json.loads(run_python(PROGRAMS / "on_replicas.py", tickets, encoder, "out").stdout)
    assert found["replicas"] == 2
    assert found["steps"] < 1e-5
    assert found["fit"] < 1e-5
    assert [epoch["loss"] for epoch in found["history"]] == one_device_losses


def test_two_workers_match_one_device_and_only_the_chief_writes(
    tickets, encoder, one_device_losses
):
    # Workers listen on every interface, so they get a network that has only loopback.
    isolated = ["unshare", "-rn"]
    if (
        not (shutil.which("unshare") and shutil.which("ip"))
        or subprocess.run([*isolated, "true"]).returncode
    ):
        pytest.skip("cannot make a network namespace")
    command = [
        *isolated,
        sys.executable,
        PROGRAMS / "two_workers.py",
        PROGRAMS / "on_replicas.py",
        tickets,
        encoder,
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-4000:]
    chief, other = json.loads(done.stdout)
    assert chief["replicas"] == 2
    assert max(chief["steps"], other["steps"]) < 1e-5
    assert [epoch["loss"] for epoch in chief["history"]] == one_device_losses
    assert Path("out-0/1").is_dir()
    assert not Path("out-1").exists()


def test_workers_need_a_configuration(tickets, monkeypatch):
    monkeypatch.delenv("TF_CONFIG", raising=False)
    with pytest.raises(tfwpl.InputError, match="TF_CONFIG"):
        tfwpl.train(tickets, strategy="multi-worker")
