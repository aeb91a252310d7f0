"""A training step, optimiser included, beside stock Embedding + Conv1D + Adam of the same size."""

from collections.abc import Callable
from dataclasses import replace

import keras
import numpy as np
import tensorflow as tf
from stock import stock_cnn
from timing import machine, race

from tfwpl.data import load_corpus, split_corpus
from tfwpl.text.vectors import locate_vectors
from tfwpl.training.encoding import encode
from tfwpl.training.methods import plan_epoch
from tfwpl.training.settings import make_settings
from tfwpl.training.trainer import Trainer

TOKENS, BATCHES = 256, 12


def main() -> None:
    settings = make_settings("paper", max_tokens=TOKENS, precision="float32")
    splits = split_corpus(load_corpus("reuters"), positive=["ship"])
    encoding = encode(splits, settings, locate_vectors("auto"))
    targets = splits.train.targets
    batches = []
    for rows in plan_epoch(settings, targets, 1)[:BATCHES]:
        ids = encoding.train.padded(rows)
        ids = np.pad(ids, [(0, 0), (0, TOKENS - ids.shape[1])])
        batches.append((tf.constant(ids), tf.constant(targets[rows], tf.float32)))

    def ours(precision: str) -> Callable[[], object]:
        trainer = Trainer(replace(settings, precision=precision), encoding, 1)
        trainer.reset(0, targets)
        return lambda: [trainer.step(*batch).numpy() for batch in batches]

    inputs = keras.Input((TOKENS,), dtype="int32")
    model = keras.Model(inputs, stock_cnn(inputs, encoding.tokenizer.size))
    model.compile("adam", keras.losses.BinaryCrossentropy(from_logits=True))

    def stock() -> None:
        for batch in batches:
            model.train_on_batch(*batch)

    rivals = {"tfwpl": ours("float32"), "tfwpl, bfloat16": ours("mixed_bfloat16"), "stock": stock}
    times = race(rivals, rounds=5, seconds=1.0)
    print(f"{machine()}; {encoding.tokenizer.size:,} words")
    for name, seconds in times.items():
        ratio = times["stock"] / seconds
        print(f"{name}: {seconds / BATCHES * 1000:.1f} ms a step, {ratio:.1f} times stock")


if __name__ == "__main__":
    main()
