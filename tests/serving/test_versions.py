import errno
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfwpl
from tests.support import TINY
from tfwpl.release import publishing
from tfwpl.store.versions import add_version, find_version

X = np.random.default_rng(0).normal(size=(40, 2))
VALIDATION = X, X[:, 0] > 0.5


def small_model(*layers):
    return keras.Sequential([keras.Input((2,)), *layers, keras.layers.Dense(1)])


def test_runs_that_finish_together_get_different_versions(classifier):
    together = Barrier(12)

    def write(folder):
        shutil.copytree(classifier.path, folder, dirs_exist_ok=True)
        together.wait()

    with ThreadPoolExecutor(12) as pool:
        versions = list(pool.map(lambda _: add_version(Path("out"), write), range(12)))
    assert sorted(int(version.name) for version in versions) == list(range(1, 13))
    assert find_version(Path("out")).name == "12"


def test_a_full_disk_leaves_nothing(monkeypatch):
    def fail(folder, card):
        assert not [name for name in os.listdir("out") if name.isdigit()]  # noqa: PTH208
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(publishing, "write_card", fail)
    with pytest.raises(OSError, match="No space"):
        tfwpl.export(small_model(), "out", validation_data=VALIDATION)
    assert not list(Path("out").iterdir())


def test_a_bad_base_path_is_refused_before_training(classifier, tickets, monkeypatch):
    monkeypatch.setattr("tfwpl.training.fit.fit", None)
    Path("file").touch()
    for out, message in (
        (classifier.path.parent, "has the labels"),
        (classifier.path, "version folder"),
        ("file/x", "Cannot write"),
        ("run[1]", "as a pattern"),
    ):
        with pytest.raises(tfwpl.InputError, match=message):
            tfwpl.train(tickets, positive="login", out=out, **TINY)


def test_newer_or_damaged_models_are_refused(classifier):
    folder = Path(shutil.copytree(classifier.path, "1"))
    (folder / "saved_model.pb").write_bytes(b"junk")
    with pytest.raises(tfwpl.InputError, match="damaged"):
        tfwpl.load(folder)
    (folder / "assets.extra/card.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(tfwpl.InputError, match=r"format version 99.*Upgrade"):
        tfwpl.load(folder)
    with pytest.raises(tfwpl.InputError, match="no model in"):
        tfwpl.load("nowhere")


def test_loading_runs_no_stored_python():
    model = small_model(keras.layers.Lambda(lambda x: open("ran", "w").close() or x * 2))  # noqa: PTH123
    folder, expected = tfwpl.export(model, "out", validation_data=VALIDATION), model(X)
    Path("ran").unlink()
    np.testing.assert_allclose(tfwpl.load(folder).predict(X)["score"], expected, atol=1e-6)
    assert not Path("ran").exists()


def test_named_inputs_and_lookup_tables_are_exported():
    inputs = {
        "size": keras.Input((2,), name="size"),
        "city": keras.Input((1,), dtype="string", name="city"),
    }
    city = keras.layers.StringLookup(vocabulary=["a", "b"], output_mode="one_hot")(inputs["city"])
    joined = keras.layers.Concatenate()([inputs["size"], keras.ops.cast(city, "float32")])
    model = keras.Model(inputs, keras.layers.Dense(1)(joined))
    x = {"size": X, "city": np.array([["a"], ["b"]] * 20)}
    with pytest.warns(UserWarning, match="No threshold reaches"):
        folder = tfwpl.export(
            model,
            "out",
            validation_data=(x, np.arange(40) % 3 == 0),
            min_precision=1,
            min_recall=1,
            strict=False,
        )
    expected = model({name: tf.constant(value) for name, value in x.items()})
    np.testing.assert_allclose(tfwpl.load(folder).predict(x)["score"], expected, atol=1e-6)


def test_what_cannot_be_served_is_refused():
    python = keras.layers.Lambda(
        lambda x: tf.ensure_shape(tf.numpy_function(np.abs, [x], x.dtype), x.shape), (2,)
    )
    with pytest.raises(tfwpl.InputError, match="PyFunc"):
        tfwpl.export(small_model(python), "out", validation_data=VALIDATION)
    with pytest.raises(tfwpl.InputError, match="1 different names"):
        tfwpl.export(small_model(), "out", validation_data=VALIDATION, labels=["a", "b"])
    assert not Path("out").exists()
