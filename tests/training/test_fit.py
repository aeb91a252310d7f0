from dataclasses import replace

import keras
import numpy as np
import pytest

import tfwpl
from tests.support import TINY
from tfwpl.data import load_corpus, split_corpus
from tfwpl.training import devices
from tfwpl.training.encoding import encode
from tfwpl.training.fit import fit
from tfwpl.training.progress import Progress
from tfwpl.training.settings import make_settings
from tfwpl.training.trainer import Trainer

SETTINGS = make_settings(**{name: value for name, value in TINY.items() if name != "verbose"})


@pytest.fixture(scope="module")
def task(tickets):
    splits = split_corpus(load_corpus(tickets), positive="login")
    return splits, encode(splits, SETTINGS, None)


def trained(task, trainer=None, seed=0, **changes):
    splits, encoding = task
    trainer = trainer or Trainer(replace(SETTINGS, **changes), encoding, 1)
    state = fit(trainer, splits.train.targets, splits.validation.targets, seed=seed)
    assert state.history[state.best_epoch - 1]["validation_average_precision"] > 0.85
    return trainer, trainer.score(encoding.test)


def test_the_seed_decides_the_result_and_nothing_is_traced_again(task):
    trainer, first = trained(task)
    assert not np.allclose(trained(task, trainer, seed=1)[1], first)
    np.testing.assert_array_equal(trained(task, trainer)[1], first)
    assert trainer.step.experimental_get_tracing_count() == 1


@pytest.mark.parametrize("precision", ["mixed_float16", "mixed_bfloat16"])
@pytest.mark.parametrize("convolution", ["packed", "conv1d"])
def test_mixed_precision(task, precision, convolution):
    trainer, scores = trained(task, precision=precision, convolution=convolution)
    ids = task[1].test.padded(np.arange(3))
    assert trainer.model.pool(ids).dtype == precision.removeprefix("mixed_")
    assert trainer.model(ids).dtype == scores.dtype == "float32"
    assert isinstance(trainer.optimizer, keras.optimizers.LossScaleOptimizer) == (
        precision == "mixed_float16"
    )
    assert keras.config.dtype_policy().name == "float32"


def test_the_gpu_path_with_xla_gives_the_cpu_result(task, monkeypatch):
    plain = {"dropout": 0.0, "word_dropout": 0.0, "hidden_units": 6}
    _, expected = trained(task, **plain)
    monkeypatch.setattr(devices, "_gpu_generation", lambda: 6)
    trainer, scores = trained(task, convolution="conv1d", **plain)
    assert trainer.uses_xla
    np.testing.assert_allclose(scores, expected, atol=0.02)


@pytest.mark.parametrize(
    ("generation", "policy"),
    [(0, "float32"), (6, "float32"), (7, "mixed_float16"), (9, "mixed_bfloat16")],
)
def test_auto_precision(generation, policy, monkeypatch):
    monkeypatch.setattr(devices, "_gpu_generation", lambda: generation)
    assert devices.resolve_precision("auto") == policy


def test_a_tie_keeps_the_later_epoch_but_uses_up_patience():
    state = Progress([{"validation_average_precision": value} for value in (0.5, 0.9, 0.9, 0.7)])
    assert (state.best_epoch, state.epochs_without_gain) == (3, 2)


def test_numpy_numbers_are_settings_too():
    assert type(make_settings(seed=np.int64(1)).seed) is int


def test_early_stopping_restores_the_best_epoch(task):
    splits, encoding = task
    trainer, seen = Trainer(replace(SETTINGS, epochs=99), encoding, 1), []

    def watch(_):
        seen.append(trainer.score(encoding.test))

    # Validation labels that are noise stop getting better early.
    noise = np.random.default_rng(0).permutation(splits.validation.targets)
    state = fit(trainer, splits.train.targets, noise, seed=0, after_epoch=watch)
    assert state.best_epoch < len(seen) < 99
    np.testing.assert_array_equal(trainer.score(encoding.test), seen[state.best_epoch - 1])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"epochs": 0}, "epochs=0"),
        ({"droput": 0.1}, "Did you mean 'dropout'"),
        ({"method": "x"}, "'wploss'"),
        ({"batch_size": 8}, "room"),
    ],
)
def test_bad_settings(changes, message):
    with pytest.raises(tfwpl.InputError, match=message):
        make_settings(**changes)
