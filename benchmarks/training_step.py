"""A training step, optimiser included, beside stock Embedding + Conv1D + Adam of the same size."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from stock import stock_cnn
from timing import machine, race

from tfwpl.data import load_corpus, split_corpus
from tfwpl.data.splits import Splits
from tfwpl.text.vector_sources import locate_vectors
from tfwpl.training.fit import Trainer
from tfwpl.training.settings import make_settings

TOKENS, BATCHES = 256, 12


def compare_steps(splits: Splits, precisions: list[str]) -> None:
    settings = make_settings("paper", max_tokens=TOKENS, precision="float32")

    def started(precision: str) -> Any:
        trainer = Trainer(splits, replace(settings, precision=precision), locate_vectors("auto"))
        trainer.branches["cnn"].start(splits, 0)
        return trainer.branches["cnn"]

    branches = {f"tfwpl, {precision}": started(precision) for precision in precisions}
    words = next(iter(branches.values())).words
    tokens, targets = words.encode(splits.train.texts), splits.train.targets
    batches, weights = [], tf.ones(settings.batch_size)
    for rows in settings.plan_epoch(targets, 0, 1)[:BATCHES]:
        ids = tokens.padded(rows)
        ids = np.pad(ids, [(0, 0), (0, TOKENS - ids.shape[1])])
        batches.append((tf.constant(ids), tf.constant(targets[rows], tf.float32)))

    def ours(branch: Any) -> Callable[[], object]:
        return lambda: [branch.learner.step(*batch, weights).numpy() for batch in batches]

    inputs = keras.Input((TOKENS,), dtype="int32")
    model = keras.Model(inputs, stock_cnn(inputs, words.tokenizer.size))
    model.compile("adam", keras.losses.BinaryCrossentropy(from_logits=True))

    def stock() -> None:
        for batch in batches:
            model.train_on_batch(*batch)

    rivals = {**{name: ours(branch) for name, branch in branches.items()}, "stock": stock}
    times = race(rivals, rounds=5, seconds=1.0)
    print(f"{machine()}; {words.tokenizer.size:,} words")
    for name, seconds in times.items():
        ratio = times["stock"] / seconds
        print(f"{name}: {seconds / BATCHES * 1000:.1f} ms a step, {ratio:.1f} times stock")


if __name__ == "__main__":
    compare_steps(
        split_corpus(load_corpus("reuters"), positive=["ship"]), ["float32", "mixed_bfloat16"]
    )
