import hashlib
import json
import re
import socket
from pathlib import Path

import keras
import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf
from huggingface_hub.errors import LocalEntryNotFoundError

import tfwpl
from tests import tiny_encoder
from tests.support import run_cli, tiny_settings, train_until_killed, untimed_encoder
from tests.tiny_encoder import HEADS, random_weights, reference_vector, write_encoder
from tfwpl import devices
from tfwpl.data import load_corpus, split_corpus
from tfwpl.models.encoder.hub import Source
from tfwpl.models.encoder.layouts import Packed, Padded
from tfwpl.models.encoder.loading import load_bert, load_tokenizer
from tfwpl.models.encoder.plan import Workload
from tfwpl.rows import Rows
from tfwpl.training.fit import fit as timed_fit
from tfwpl.training.settings import make_settings

PIECES = {
    "Refunded my INVOICE!": ["refund", "##ed", "my", "invoice", "!"],
    "": [],
    "tëam\0 ab 退": ["team", "a", "##b", "[UNK]"],
    "help " * 99: ["help"] * 10,
}
TUNED = {"branches": "encoder", "encoder_layers": 1, "encoder_epochs": 3, "encoder_rate": 1e-3}
fit = untimed_encoder()(timed_fit)


@pytest.fixture(scope="module")
def splits(tickets):
    return split_corpus(load_corpus(tickets))


@pytest.fixture(scope="module")
def in_float32(splits, encoder):
    return fit(splits, make_settings(encoder=encoder, precision="float32", **TUNED))


@pytest.fixture(scope="module")
def untuned(splits, encoder):
    return fit(splits, make_settings(encoder=encoder, **{**TUNED, "encoder_layers": 0}))


def vectors(folder, layout=Packed):
    source = Source(str(folder))
    layout = layout(load_tokenizer(source, 12)(tf.constant(list(PIECES))), HEADS)
    model = load_bert(source, 1, False)
    return model.pooling.vectors(model.tokens(layout), layout)


@pytest.mark.parametrize("layout", [Packed, Padded])
def test_vectors_are_plain_berts(encoder, layout):
    expected = [reference_vector(["[CLS]", *pieces, "[SEP]"]) for pieces in PIECES.values()]
    np.testing.assert_allclose(vectors(encoder, layout), expected, atol=1e-5)


@pytest.mark.parametrize("texts", [1, 3, 37])
def test_packing_changes_no_gradient(encoder, texts):
    rng, model = np.random.default_rng(texts), load_bert(Source(str(encoder)), 1, False)
    ids = rng.integers(1, 50, (texts, 20)) * (np.arange(20) < rng.integers(2, 21, (texts, 1)))
    ids, pull, found = tf.constant(ids, tf.int32), rng.normal(size=(texts, 16)), []
    weights = [weight for block in model.blocks for weight in block.weights]
    for layout in (Packed(ids, HEADS, training=True), Padded(ids, HEADS)):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(model.pooling.vectors(model.tokens(layout), layout) * pull)
        found.append(np.concatenate([np.ravel(each) for each in tape.gradient(loss, weights)]))
    assert np.abs(found[1]).max() > 0.1
    np.testing.assert_allclose(*found, atol=1e-5)


def tokenizer_options(folder, **options):
    (folder / "tokenizer_config.json").write_text(json.dumps(options))


def test_the_tokenizers_options_are_followed():
    folder = write_encoder(Path("other"))
    tokenizer_options(folder, do_lower_case=False, tokenize_chinese_chars=False)
    ids = load_tokenizer(Source("other"), 12)(tf.constant(["my My 退款"])).numpy()[0, 1:-1] - 1
    assert [tiny_encoder.VOCABULARY[n] for n in ids] == ["my", "[UNK]", "[UNK]"]


def test_other_ways_to_store_the_same_model(encoder):
    def old(name):
        return "bert." + name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")

    weights = {
        old(name): value.astype(ml_dtypes.bfloat16) for name, value in random_weights().items()
    }
    folder = write_encoder(Path("other"), weights=weights)
    np.testing.assert_allclose(vectors(folder), vectors(encoder), atol=0.02)


def training_loss(blend, splits):
    return np.logaddexp(0, -blend.scores(splits.train))[splits.train.targets].mean()


@pytest.mark.parametrize("layers", [0, 1, 2])
def test_it_learns_and_serves_what_it_scored(splits, encoder, untuned, layers):
    settings = make_settings(encoder=encoder, **{**TUNED, "encoder_layers": layers})
    fitted = fit(splits, settings) if layers else untuned
    history, blend = fitted.trained.progress.history, fitted.trained.blend
    assert len(history) == (3 if layers else 1)
    if layers:
        assert training_loss(blend, splits) < training_loss(untuned.trained.blend, splits) - 0.02
    assert history[-1]["validation_average_precision"] > 0.6  # Guessing gives a third.
    texts = tf.constant(splits.validation.texts)
    # Validation texts went through the frozen layers' cache, which is in float16.
    np.testing.assert_allclose(fitted.graph().model(texts), fitted.validation.scores, atol=0.01)
    lowest = blend.branches["encoder"].scorer.blocks[0].query.kernel.numpy().T
    pretrained = random_weights()["encoder.layer.0.attention.self.query.weight"]
    assert np.array_equal(lowest, pretrained) == (layers < 2)


def test_a_words_effect_is_its_tokens_part_of_the_logit(untuned):
    branch = untuned.trained.blend.branches["encoder"]
    layout = Packed(branch.encoder.tokenizer(tf.constant(["Refunded my invoice"])), HEADS)
    tokens = branch.scorer.tokens(layout).numpy()  # [CLS] refund ##ed my invoice [SEP]
    parts = tokens @ branch.scorer.head.kernel.numpy()[:, 1] / np.linalg.norm(tokens.sum(axis=0))
    expected = {(0, 1): parts[1] + parts[2], (1, 2): parts[3], (2, 3): parts[4]}
    assert branch.explain("Refunded my invoice", 1) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("precision", ["float32", "mixed_float16", "mixed_bfloat16"])
def test_the_gpu_path_gives_the_cpu_result(splits, encoder, in_float32, precision, monkeypatch):
    expected = in_float32.trained.progress.history
    monkeypatch.setattr(devices, "_gpu_generation", lambda: 6)
    run = timed_fit if precision == "float32" else fit  # One case times a compiled block too.
    trained = run(splits, make_settings(encoder=encoder, precision=precision, **TUNED)).trained
    assert trained.blend.branches["encoder"].learner.uses_xla
    assert [epoch["loss"] for epoch in trained.progress.history] == pytest.approx(
        [epoch["loss"] for epoch in expected], abs=1e-3 if precision == "float32" else 0.02
    )


def test_a_cpu_with_bfloat16_tunes_in_it_and_scores_in_float32(
    splits, encoder, in_float32, monkeypatch
):
    monkeypatch.setattr(devices, "_cpu_multiplies_bfloat16", lambda: True)
    monkeypatch.setattr(devices, "_gpu_generation", lambda: 0)
    plain, fitted = in_float32, fit(splits, make_settings(encoder=encoder, **TUNED))
    branch = fitted.trained.blend.branches["encoder"]
    assert branch.learner.model.compute_dtype == "bfloat16"
    assert branch.record()["precision"] == "mixed_bfloat16"
    assert plain.trained.blend.branches["encoder"].record()["precision"] == "float32"
    losses = [[epoch["loss"] for epoch in run.trained.progress.history] for run in (plain, fitted)]
    np.testing.assert_allclose(*losses, atol=0.02)
    served = fitted.graph().model(tf.constant(splits.test.texts))
    np.testing.assert_allclose(served, fitted.trained.test.scores, atol=1e-4)


def test_a_run_says_its_plan_and_resumes_with_it(tickets, encoder, capsys, monkeypatch):
    options = {"branches": "linear,encoder", "encoder": encoder, "folds": 0}
    unbroken = tfwpl.train(tickets, out="unbroken", **options)
    said = capsys.readouterr().err
    assert re.search(r"(?s)Tuning 2 of .* about [\d.]+ minutes.*0 MB, licence mit.*Epoch 1/4", said)
    record = unbroken.card["branches"]["encoder"]
    assert (
        record["revision"]
        == hashlib.sha256((encoder / "model.safetensors").read_bytes()).hexdigest()
    )
    assert str(encoder.parent) not in json.dumps(record)

    train_until_killed(tickets, 2, out="out", **options)
    monkeypatch.setattr(Workload, "seconds", lambda *_: 1e9)  # As if on a far slower machine.
    resumed = tfwpl.train(tickets, out="out", resume=True, **options)
    assert resumed.card["history"] == unbroken.card["history"]
    stored = keras.models.load_model(unbroken.path / "model.keras")
    np.testing.assert_allclose(
        stored(tf.constant(list(PIECES))), resumed.predict(list(PIECES))["score"], atol=1e-5
    )


def test_an_encoder_with_no_share_is_left_out_of_the_model(splits, encoder, monkeypatch, capsys):
    monkeypatch.setattr("tfwpl.models.blend._LATER_SHARES", (0.0,))
    monkeypatch.setattr("tfwpl.models.encoder.branch.EncoderBranch.further_shares", ())
    fitted = fit(splits, tiny_settings(preset="best", encoder=encoder, encoder_layers=0, epochs=1))
    assert "The encoder branch added nothing" in capsys.readouterr().err
    model, blend, texts = fitted.graph().model, fitted.trained.blend, splits.test.texts
    assert {"cnn", "linear", "encoder"} - {layer.name for layer in model.layers} == {"encoder"}
    whole = blend.mix([branch.scores(Rows.of(texts)) for branch in blend.branches.values()])
    np.testing.assert_allclose(model(tf.constant(texts)), whole, atol=1e-4)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: write_encoder(folder, model_type="t5"), "model_type 't5'.*modernbert"),
        (lambda folder: write_encoder(folder, is_decoder=True), "is_decoder True"),
        (lambda folder: write_encoder(folder, hidden_act="relu"), "hidden_act 'relu'"),
        (lambda folder: write_encoder(folder, num_hidden_layers=3), "Cannot follow the weights"),
        (lambda folder: write_encoder(folder, hidden_size=8), "Cannot follow the weights"),
        (lambda f: (f / "model.safetensors").rename(f / "pytorch_model.bin"), "pickle"),
        (lambda folder: (folder / "model.safetensors").write_text("x"), "damaged"),
        (lambda folder: (folder / "config.json").write_text("{"), "damaged"),
        (lambda folder: (folder / "config.json").unlink(), "no config.json"),
        (lambda folder: (folder / "vocab.txt").unlink(), "tokenizer .* not supported"),
        (lambda folder: tokenizer_options(folder, tokenizer_class="BertJapaneseTokenizer"), "Word"),
        (lambda folder: tokenizer_options(folder, do_basic_tokenize=False), "not supported"),
        (lambda folder: folder.rename("gone"), "no folder"),
    ],
)
def test_a_bad_encoder_is_refused_before_training(tickets, damage, message, capsys):
    folder = write_encoder(Path("encoder").absolute())
    damage(folder)
    with pytest.raises(tfwpl.InputError, match=message):
        tfwpl.train(tickets, preset="best", encoder=folder)
    assert "Epoch" not in capsys.readouterr().err


@pytest.mark.parametrize("lost", ["tokenizer_config.json", "tokenizer.json", "modules.json"])
@pytest.mark.parametrize("failure", [LocalEntryNotFoundError, RuntimeError])
def test_a_download_that_breaks_off_is_not_taken_for_a_missing_file(
    encoder, failure, lost, monkeypatch
):
    def download(name, file, revision):
        if file == lost:
            raise failure("the line dropped")
        return encoder / file

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    with pytest.raises(tfwpl.InputError, match=f"{lost} .* the line dropped"):
        load_tokenizer(Source("someone/tiny"), 12)


def test_offline(tickets):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "HF_HOME": "empty"}
        said = run_cli("train", tickets, "--preset", "best", status=2, NO_PROXY="*", **hub).stderr
    assert "Give --encoder a folder, or use --preset default" in said
    assert "Epoch" not in said
    assert "Traceback" not in said
