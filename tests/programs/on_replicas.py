"""Trains on one device and on two replicas, and prints the largest differences.

With TF_CONFIG set, this is one of two workers. Otherwise it mirrors two logical CPUs.
"""

import gc
import json
import os
import sys

import keras
import numpy as np
import tensorflow as tf

import tfwpl
from tfwpl.data import load_corpus, split_corpus
from tfwpl.devices import make_strategy
from tfwpl.models.gradient_descent import learner
from tfwpl.training.fit import Trainer
from tfwpl.training.settings import make_settings

# Building these tiny graphs costs far more than running them.
gc.disable()
tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})

tickets, encoder, out = sys.argv[1:]
name = "multi-worker" if "TF_CONFIG" in os.environ else "mirrored"
if name == "mirrored":
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_visible_devices([], "GPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
strategies = make_strategy(name), tf.distribute.get_strategy()
options = {"embedding_size": 8, "filters": 4, "widths": (2,), "dropout": 0.0}
options.update(epochs=2, folds=0)


def our_steps(strategy, method):
    chosen = name if strategy is strategies[0] else "none"
    splits = split_corpus(load_corpus(tickets), positive="outage")
    settings = make_settings(method=method, strategy=chosen, branches="cnn,words", **options)
    trainer = Trainer(splits, settings)
    learner._WIDEST_PADDED = 0 if method == "calibrated" else 512  # So one goes by ragged ids.
    targets, found = splits.train.targets, []
    yes, no = np.flatnonzero(targets), np.flatnonzero(~targets)
    # Even shards; uneven ones, of which one has no positive; an empty one.
    plan = [np.r_[yes[:4], no[:12]], np.r_[yes[4:5], no[12:18]], no[20:21]]
    for branch in trainer.branches.values():
        branch.start(splits, 0)
        tokens = branch.words.encode(splits.train.texts)
        losses = [branch.learner.train(tokens, splits.train, [rows]) for rows in plan]
        found += [np.array(losses), *branch.learner.model.get_weights()]
    return found


def users_fit(strategy, loss):
    x, y = np.float32(np.random.default_rng(0).normal(size=(23, 3))), np.arange(23) % 16 < 2
    with strategy.scope():
        model = keras.Sequential(
            [keras.Input((3,)), keras.layers.Dense(1, kernel_initializer="ones")]
        )
        model.compile(keras.optimizers.SGD(0.01), loss, metrics=[tfwpl.metrics.ROCAUC()])
    weights = np.float32(1 + np.arange(23) * 5 % 11) / 4
    batches = tf.data.Dataset.from_tensor_slices((x, np.float32(y), weights)).batch(16)
    history = model.fit(batches, epochs=2, verbose=0).history
    return [np.array(history["loss"]), np.array(history["roc_auc"]), *model.get_weights()]


def largest_difference(job, cases):
    runs = [[each for case in cases for each in job(strategy, case)] for strategy in strategies]
    return float(np.max([np.abs(a - b).max() for a, b in zip(*runs, strict=True)]))


found = {
    "replicas": strategies[0].num_replicas_in_sync,
    "steps": largest_difference(our_steps, ["wploss", "calibrated"]),
}
if name == "mirrored":
    found["fit"] = largest_difference(users_fit, [tfwpl.WPLoss(), tfwpl.CalibratedWPLoss(True)])
options.update(preset="best", encoder=encoder, encoder_layers=1, precision="float32")
classifier = tfwpl.train(tickets, out=out, strategy=name, batch_size=45, **options)
print(json.dumps({**found, "history": classifier and classifier.card["history"]}))
