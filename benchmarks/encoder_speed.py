"""The encoder's training step beside transformers'.

Usage: python benchmarks/encoder_speed.py SUITE [SET ...]
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from text_peers import TorchTuner
from text_sets import load
from timing import machine, race

import tfwpl
from tfwpl.console import verbosity
from tfwpl.data.splits import Splits
from tfwpl.devices import resolve_precision
from tfwpl.models.encoder.branch import EncoderBranch
from tfwpl.models.encoder.hub import ENGLISH
from tfwpl.models.encoder.pretrained import feed
from tfwpl.paper.tables import markdown_table
from tfwpl.training.fit import Trainer
from tfwpl.training.settings import make_settings

TEXTS, BATCH = 320, 64
PRECISIONS = dict.fromkeys(["float32", resolve_precision("auto", dense=True)])
STEPS = [(layers, precision) for precision in PRECISIONS for layers in (6, 2)]
TUNING: dict[str, Any] = {"encoder": ENGLISH, "encoder_epochs": 1, "encoder_tokens": 256}


def training(splits: Splits, layers: int, precision: str) -> dict[str, Callable[[], object]]:
    """Both take the same shuffled batches, and leave the embeddings and lower layers frozen."""
    settings = make_settings(
        branches="encoder", encoder_layers=layers, precision=precision, **TUNING
    )
    ours = Trainer(splits, settings).branches["encoder"]
    assert isinstance(ours, EncoderBranch)
    ours.prepare([layers, 1, 256])
    ours.start(splits, 0)
    learner, reading = ours.learner, ours.read(splits.train.texts)
    reading = replace(reading, passages=ours.frozen.placed(reading.passages))
    inputs = feed(reading, np.zeros(splits.train.targets.shape, np.float32))
    assert learner
    batches = np.random.default_rng(0).permutation(TEXTS).reshape(-1, BATCH)
    peer = TorchTuner(ENGLISH, splits.train, layers, 1000, precision)
    return {
        "tfwpl": lambda: learner.train_on(inputs, splits.train, list(batches)),
        "peer": lambda: [peer.step(rows) for rows in batches],
    }


def measure(suite: Path, name: str) -> list[str]:
    splits = tfwpl.data.split_corpus(load(suite, name))
    sample = splits.train.take(np.random.default_rng(0).permutation(len(splits.train))[:TEXTS])
    splits = replace(splits, train=sample, validation=sample, test=sample)
    splits = splits.only(np.flatnonzero(sample.targets.any(axis=0)).tolist())
    with verbosity(False):
        times = [race(training(splits, *step), rounds=3) for step in STEPS]
    rates = [(TEXTS / each["tfwpl"], TEXTS / each["peer"]) for each in times]
    return [f"{ours:.0f} / {peer:.0f} = {ours / peer:.1f}" for ours, peer in rates]


if __name__ == "__main__":
    names = sys.argv[2:] or ["trec_fine", "goemotions", "unfair_tos"]
    rows = [[name, *measure(Path(sys.argv[1]), name)] for name in names]
    print(machine())
    steps = [f"{layers} layers, {precision}" for layers, precision in STEPS]
    print(markdown_table(["texts a second", *steps], rows))
