"""What only a GPU can show: the losses, the presets in mixed precision, encoders and a step's time.

Usage: python benchmarks/gpu_check.py [--preset NAME]... [--encoder NAME]... [--rehearse]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf
import training_step
from sklearn.datasets import make_classification

import tfwpl
from tfwpl import devices
from tfwpl.data import load_corpus, split_corpus
from tfwpl.data.splits import Splits
from tfwpl.models.encoder.hub import ENGLISH, LARGER, MULTILINGUAL
from tfwpl.store.record import read_record
from tfwpl.training.settings import PRESETS

ROOT = Path(__file__).parent.parent
LEAST_AUC, MOST_ERROR = 0.9, 1e-3
# With these, that is every kind of block and of tokenizer.
ENCODERS = [ENGLISH, MULTILINGUAL, LARGER[ENGLISH].name, "answerdotai/ModernBERT-base"]
ON_A_CPU = """
import json, sys, tfwpl
print(json.dumps(tfwpl.load(sys.argv[1]).predict(json.load(sys.stdin))["score"].tolist()))
"""


def _trained(
    folder: str, texts: list[str], options: dict[str, Any]
) -> tuple[tfwpl.Classifier, float]:
    """A model of the demo, and how far a CPU's scores are from those that training judged it by."""
    model = tfwpl.train("demo", out=folder, verbose=False, **options)
    record = model and read_record(model.path, model.typed_card)
    assert model and record
    served = subprocess.check_output(
        [sys.executable, "-c", ON_A_CPU, folder],
        input=json.dumps(texts).encode(),
        env={**os.environ, "CUDA_VISIBLE_DEVICES": "-1"},
    )
    return model, np.abs(np.array(json.loads(served)) - record.reported.scores).max()


def check_preset(preset: str, precision: str, texts: list[str], changes: dict[str, str]) -> bool:
    options = {"preset": preset, "precision": precision, "epochs": 3, "time_limit": 2, **changes}
    with tempfile.TemporaryDirectory() as folder:
        model, error = _trained(folder, texts, options)
    auc = model.card["metrics"]["test"]["macro"]["auc"]
    print(f"{preset}, {precision}: ROC AUC {auc:.3f}; a CPU's scores differ by {error:.1e}")
    return auc >= LEAST_AUC and error <= MOST_ERROR


def check_table() -> bool:
    """The network trains under XLA on the GPU, and the export must score as it did."""
    x, y = make_classification(5_000, weights=[0.95], class_sep=2, random_state=0)
    frame = pd.DataFrame(x).add_prefix("x").assign(kind=np.where(x[:, 0] > 0, "a", "b"), label=y)
    with tempfile.TemporaryDirectory() as folder:
        model = tfwpl.train(frame[:4_000], test=frame[4_000:], out=folder, verbose=False)
        record = model and read_record(model.path, model.typed_card)
        assert model and record
        with tf.device("CPU"):
            error = np.abs(model.predict(frame[4_000:])["score"] - record.reported.scores).max()
    auc = model.card["metrics"]["test"]["macro"]["auc"]
    print(f"table: ROC AUC {auc:.3f}; a CPU's scores differ by {error:.1e}")
    return bool(auc >= LEAST_AUC and error <= MOST_ERROR)


def check_encoder(name: str, splits: Splits) -> bool:
    """Hard rows, passages and a cascade, under XLA. Short portions make most texts long."""
    changes = {"encoder": name, "encoder_tokens": 32, "encoder_layers": 1, "encoder_epochs": 1}
    # With time to spare, every row would be learnt.
    changes |= {"branches": "linear,encoder", "cascade_loss": 0.05, "time_limit": 0.01}
    with tempfile.TemporaryDirectory() as folder:
        model, error = _trained(folder, splits.test.texts, changes)
    card, auc = model.card, model.card["metrics"]["test"]["macro"]["auc"]
    drawn, cascade = card["branches"]["encoder"]["rows_an_epoch"], card.get("cascade")
    print(
        f"{name}: ROC AUC {auc:.3f}; {drawn:.0%} of rows; {cascade}; a CPU differs by {error:.1e}"
    )
    return auc >= LEAST_AUC and error <= MOST_ERROR and drawn < 1 and bool(cascade)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", action="append", choices=PRESETS)
    parser.add_argument("--encoder", action="append", help="A name or a folder.")
    parser.add_argument("--rehearse", action="store_true", help="Take a GPU's paths on the CPU.")
    given, changes = parser.parse_args(), {}
    if given.rehearse:
        devices._gpu_generation, changes = lambda: 8, {"convolution": "conv1d"}
    elif not tf.config.list_physical_devices("GPU"):
        raise SystemExit(
            "TensorFlow sees no GPU, so nothing was checked. On Linux with an NVIDIA driver, "
            '`.venv/bin/pip install -c constraints.txt -e ".[gpu]"` adds CUDA.'
        )
    os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"
    tests = [
        sys.executable,
        "-m",
        "pytest",
        "--quiet",
        "tests/pairwise",
        "tests/losses/test_pointwise.py",
    ]
    passed = {"the losses": not subprocess.run(tests, cwd=ROOT).returncode}
    passed["a table"] = check_table()
    splits = split_corpus(load_corpus("demo"))
    for preset in given.preset or PRESETS:
        for precision in ("mixed_float16", "mixed_bfloat16"):
            passed[f"{preset}, {precision}"] = check_preset(
                preset, precision, splits.test.texts, changes
            )
    for name in given.encoder or ENCODERS:
        passed[name] = check_encoder(name, splits)
    training_step.compare_steps(
        splits, ["float32"] if given.rehearse else ["float32", "mixed_float16", "mixed_bfloat16"]
    )
    if failed := [name for name, outcome in passed.items() if not outcome]:
        raise SystemExit(f"Failed: {'; '.join(failed)}.")
    print("All passed" + ", in a rehearsal on the CPU." if given.rehearse else "All passed.")


if __name__ == "__main__":
    main()
