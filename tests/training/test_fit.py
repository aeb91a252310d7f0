from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

import tfwpl
from tests.support import tiny_settings
from tfwpl import devices
from tfwpl.data import load_corpus, split_corpus
from tfwpl.models.gradient_descent.learner import compiled_width
from tfwpl.models.word_branch import WordBranch
from tfwpl.rows import Rows
from tfwpl.training.fit import Trainer, fit
from tfwpl.training.progress import Progress
from tfwpl.training.settings import make_settings


@pytest.fixture(scope="module")
def splits(tickets):
    return split_corpus(load_corpus(tickets), positive="login")


def good_scores(fitted):
    state = fitted.trained.progress
    assert state.history[state.best_epoch - 1]["validation_average_precision"] > 0.85
    return fitted.trained.test.scores


def test_a_fitted_model_scores_from_memory_and_nothing_is_written(splits):
    fitted = fit(splits, tiny_settings())
    texts = list(splits.test.texts)
    np.testing.assert_array_equal(fitted.trained.blend.scores(Rows.of(texts)), good_scores(fitted))
    served = fitted.graph().model(keras.ops.convert_to_tensor(texts, "string"))
    np.testing.assert_allclose(served, good_scores(fitted), atol=1e-5)
    assert not list(Path().iterdir())
    assert not fitted.trained.progress.best


def test_the_seed_decides_the_result_and_nothing_is_traced_again(splits):
    trainer = Trainer(splits, tiny_settings())
    first, other, again = (good_scores(trainer.fit(splits, seed)) for seed in (0, 1, 0))
    assert not np.allclose(other, first)
    np.testing.assert_array_equal(again, first)
    assert trainer.branches["cnn"].learner.step.experimental_get_tracing_count() == 1


def test_without_averaging_the_trained_model_is_its_own_scorer(splits):
    settings = tiny_settings(averaging=0.0, branches="cnn,words")
    for branch in Trainer(splits, settings).branches.values():
        assert branch.scorer is branch.learner.model


@pytest.mark.parametrize("precision", ["mixed_float16", "mixed_bfloat16"])
@pytest.mark.parametrize("convolution", ["packed", "conv1d"])
def test_mixed_precision(splits, precision, convolution):
    fitted = fit(splits, tiny_settings(precision=precision, convolution=convolution))
    learner, ids = fitted.trained.blend.branches["cnn"].learner, np.array([[2, 3, 4]])
    assert learner.model.pool(ids).dtype == precision.removeprefix("mixed_")
    assert learner.model(ids).dtype == good_scores(fitted).dtype == "float32"
    assert isinstance(learner.optimizer, keras.optimizers.LossScaleOptimizer) == (
        precision == "mixed_float16"
    )
    assert keras.config.dtype_policy().name == "float32"


def test_the_gpu_path_with_xla_gives_the_cpu_result(splits, monkeypatch):
    plain = {"dropout": 0.0, "word_dropout": 0.0, "hidden_units": 6}
    expected = good_scores(fit(splits, tiny_settings(**plain)))
    monkeypatch.setattr(devices, "_gpu_generation", lambda: 6)
    fitted = fit(splits, tiny_settings(convolution="conv1d", **plain))
    assert fitted.trained.blend.branches["cnn"].learner.uses_xla
    np.testing.assert_allclose(good_scores(fitted), expected, atol=0.02)


@pytest.mark.parametrize("precision", ["mixed_float16", "mixed_bfloat16"])
def test_a_gpus_whole_step_is_compiled_in_few_shapes(splits, monkeypatch, precision):
    monkeypatch.setattr(devices, "_gpu_generation", lambda: 8)
    rounding, score = [], WordBranch.scores
    is_rounding = tf.config.experimental.tensor_float_32_execution_enabled
    monkeypatch.setattr(
        WordBranch, "scores", lambda *a: rounding.append(is_rounding()) or score(*a)
    )
    fitted = fit(splits, tiny_settings(convolution="conv1d", precision=precision, method="ce"))
    good_scores(fitted)
    assert (set(rounding), is_rounding()) == ({False}, True)
    step = fitted.trained.blend.branches["cnn"].learner.step.get_concrete_function()
    assert not [op.type for op in step.graph.get_operations() if "Resource" in op.type]
    assert {int(compiled_width(n)) for n in (1, 64, 65, 200, 300, 512)} == {64, 128, 256, 512}


def test_the_svm_is_scikit_learns_in_memory_and_in_its_graph(splits, monkeypatch):
    monkeypatch.setattr("tfwpl.models.bag.svm._STRENGTHS", [1.0])
    fitted = fit(splits, make_settings(branches="svm"))
    tfidf = TfidfVectorizer(sublinear_tf=True)
    x, y = tfidf.fit_transform(splits.train.texts), splits.train.targets[:, 0]
    svm = LinearSVC(class_weight="balanced").fit(x, y)
    expected = svm.decision_function(tfidf.transform(splits.test.texts))[:, None]
    served = fitted.graph().model(keras.ops.convert_to_tensor(splits.test.texts, "string"))
    np.testing.assert_allclose([good_scores(fitted), served], [expected] * 2, atol=1e-3)
    assert len(fitted.trained.progress.history) == 1


@pytest.mark.parametrize(
    ("generation", "policy"),
    [(0, "float32"), (6, "float32"), (7, "mixed_float16"), (9, "mixed_bfloat16")],
)
def test_auto_precision(generation, policy, monkeypatch):
    monkeypatch.setattr(devices, "_gpu_generation", lambda: generation)
    monkeypatch.setattr(devices, "_cpu_multiplies_bfloat16", lambda: True)
    assert devices.resolve_precision("auto") == policy
    assert devices.resolve_precision("auto", dense=True) == (
        policy if generation else "mixed_bfloat16"
    )
    assert devices.resolve_precision("float32", dense=True) == "float32"


@pytest.mark.parametrize(
    ("flags", "one_dnn", "policy"),
    [
        ("avx2 avx512f avx512_bf16", "1", "mixed_bfloat16"),
        ("avx2 avx512f avx512_bf16", "0", "float32"),
        ("avx2 avx512f", "1", "float32"),
        (None, "1", "float32"),
    ],
)
def test_bfloat16_is_not_chosen_where_it_is_emulated(flags, one_dnn, policy, tmp_path, monkeypatch):
    if flags:
        (tmp_path / "cpuinfo").write_text(f"flags\t: {flags}\n")
    monkeypatch.setattr(devices, "_PROCESSOR", tmp_path / "cpuinfo")
    monkeypatch.setattr(devices, "_gpu_generation", lambda: 0)
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", one_dnn)
    assert devices.resolve_precision("auto", dense=True) == policy


def test_a_tie_keeps_the_later_epoch_but_uses_up_patience():
    state = Progress([{"validation_average_precision": value} for value in (0.5, 0.9, 0.9, 0.7)])
    assert (state.best_epoch, state.epochs_without_gain) == (3, 2)


def test_branches_that_are_asked_for_override_the_preset():
    assert make_settings("paper").branches == ("cnn",)
    assert make_settings("paper", branches="cnn,linear").branches == (
        "cnn",
        "linear",
    )


def test_a_setting_that_no_branch_has_is_reported(capsys):
    make_settings("fast", filters=4)
    assert "none of the branches 'linear' has 'filters'" in capsys.readouterr().err


def test_numpy_numbers_are_settings_too():
    assert type(make_settings(seed=np.int64(1)).seed) is int


def test_early_stopping_restores_the_best_epoch(splits):
    # Validation labels that are noise stop getting better early.
    noise = np.random.default_rng(0).permutation(splits.validation.targets)
    splits = replace(splits, validation=splits.validation.with_flags(noise))
    stopped = fit(splits, tiny_settings(epochs=99)).trained
    assert stopped.progress.best_epoch < len(stopped.progress.history) < 99
    cut_short = fit(splits, tiny_settings(epochs=stopped.progress.best_epoch)).trained
    np.testing.assert_array_equal(stopped.test.scores, cut_short.test.scores)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"epochs": 0}, "epochs=0"),
        ({"droput": 0.1}, "Did you mean 'dropout'"),
        ({"method": "x"}, "'wploss'"),
        ({"branches": "cnn,x"}, "'linear'"),
        ({"branches": []}, "no branch"),
        ({"encoder": "folder"}, "Only --preset best"),
        ({"preset": "best", "time_limit": 0}, "time_limit=0"),
        ({"folds": 1}, "folds=1"),
        ({"filters": 0}, "filters=0"),
        ({"batch_size": 8}, "room"),
    ],
)
def test_bad_settings(changes, message):
    with pytest.raises(tfwpl.InputError, match=message):
        make_settings(**changes)
