"""What only a GPU can show: the losses, each preset in both mixed precisions, and a step's time.

Usage: python benchmarks/gpu_check.py [--preset NAME]... [--rehearse]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import tensorflow as tf
import training_step
from sklearn.datasets import make_classification

import tfwpl
from tfwpl import devices
from tfwpl.data import load_corpus, split_corpus
from tfwpl.store.record import read_record
from tfwpl.training.settings import PRESETS

ROOT = Path(__file__).parent.parent
LEAST_AUC, MOST_ERROR = 0.9, 1e-3
ON_A_CPU = """
import json, sys, tfwpl
print(json.dumps(tfwpl.load(sys.argv[1]).predict(json.load(sys.stdin))["score"].tolist()))
"""


def check_preset(preset: str, precision: str, texts: list[str], changes: dict[str, str]) -> bool:
    """The scores that training judged the model by must be those that a CPU serves."""
    options = {"preset": preset, "precision": precision, "epochs": 3, "time_limit": 2, **changes}
    with tempfile.TemporaryDirectory() as folder:
        model = tfwpl.train("demo", out=folder, verbose=False, **options)  # type: ignore[arg-type]
        record = model and read_record(model.path, model.typed_card)
        assert model and record
        served = subprocess.check_output(
            [sys.executable, "-c", ON_A_CPU, folder],
            input=json.dumps(texts).encode(),
            env={**os.environ, "CUDA_VISIBLE_DEVICES": "-1"},
        )
    error = np.abs(np.array(json.loads(served)) - record.reported.scores).max()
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", action="append", choices=PRESETS)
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
    training_step.compare_steps(
        splits, ["float32"] if given.rehearse else ["float32", "mixed_float16", "mixed_bfloat16"]
    )
    if failed := [name for name, outcome in passed.items() if not outcome]:
        raise SystemExit(f"Failed: {'; '.join(failed)}.")
    print("All passed" + ", in a rehearsal on the CPU." if given.rehearse else "All passed.")


if __name__ == "__main__":
    main()
