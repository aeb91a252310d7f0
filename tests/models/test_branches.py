"""A branch that the package has never heard of."""

import re
from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfwpl
from tests.support import TINY, train_until_killed
from tfwpl.models.blend import Blend, choose_shares
from tfwpl.models.branch import Branch, Epoch
from tfwpl.models.registry import BRANCHES, BranchKind


@keras.saving.register_keras_serializable("tests")
class Spotter(keras.layers.Layer):
    def __init__(self, cues, outputs, **options):
        super().__init__(**options)
        self.cues, self.outputs = cues, outputs
        self.kernel = self.add_weight(shape=(len(cues), outputs), initializer="zeros")
        self.built = True

    def spotted(self, texts):
        found = [tf.strings.regex_full_match(texts, f".*{cue}.*") for cue in self.cues]
        return tf.cast(tf.stack(found, axis=1), tf.float32)

    def call(self, texts):
        return self.spotted(texts) @ self.kernel

    def get_config(self):
        return {"cues": self.cues, "outputs": self.outputs}


@dataclass(frozen=True)
class ToyOptions:
    cues: str = "refund"


class Toy(Branch):
    """Logistic regression on whether a few words occur."""

    def __init__(self, job, options):
        self.scorer = Spotter(options.cues.split(), len(job.splits.labels))

    def start(self, splits, seed):
        self.x, self.y = self.scorer.spotted(splits.train.texts).numpy(), splits.train.targets
        self.scorer.kernel.assign(0 * self.scorer.kernel)

    def train_epoch(self, epoch):
        error = tf.sigmoid(self.x @ self.scorer.kernel.numpy()).numpy() - self.y
        self.scorer.kernel.assign_sub(20 * self.x.T @ error / len(error))
        return Epoch(float((error**2).mean()), 1)

    @property
    def variables(self):
        return self.scorer.weights

    def scores(self, rows):
        return self.scorer(tf.constant(rows.texts)).numpy()

    def graph(self, inputs):
        return self.scorer(inputs.text)

    def explain(self, text, label):
        effects = dict(zip(self.scorer.cues, self.scorer.kernel.numpy()[:, label], strict=True))
        return {(n, n + 1): effects[word] for n, word in enumerate(text.split()) if word in effects}


def test_a_third_branch_trains_resumes_blends_exports_and_explains(tickets, monkeypatch, capsys):
    monkeypatch.setitem(BRANCHES, "toy", BranchKind(f"{__name__}:Toy", ToyOptions))
    cues = "invoice refund charged payment receipt password locked reset username token"
    # The other two can learn nothing at this rate, so whatever the model knows is the toy's.
    options = {**TINY, "learning_rate": 1e-9, "branches": "cnn,words,toy", "cues": cues}
    options["positive"] = ["billing", "login"]
    unbroken = tfwpl.train(tickets, out="unbroken", **options)
    assert unbroken.card["settings"]["cues"] == cues
    assert list(unbroken.card["blend"]) == ["cnn", "words", "toy"]
    assert unbroken.card["metrics"]["test"]["macro"]["auc"] > 0.9

    train_until_killed(tickets, 2, out="out", **options)
    with pytest.raises(tfwpl.InputError, match=r"cues \(was 'invoice"):
        tfwpl.train(tickets, out="out", resume=True, **{**options, "cues": "refund"})
    resumed = tfwpl.train(tickets, out="out", resume=True, **{**options, "verbose": True})
    assert "Resuming after epoch 2" in capsys.readouterr().err
    assert resumed.card["history"] == unbroken.card["history"]

    texts = ["please refund", "please reset"]
    served = resumed.predict(texts)
    assert served["decision"].tolist() == [[True, False], [False, True]]
    stored = keras.models.load_model(resumed.path / "model.keras")
    np.testing.assert_allclose(stored(tf.constant(texts)), served["score"], atol=1e-5)
    report = Path("out.reports/1.html").read_text()
    shown = re.findall(r"<bdi>(\w+)</bdi> ([-+][\d.]+)", report)
    strong = {word for word, effect in shown if abs(float(effect)) > 0.3}
    assert strong
    assert strong <= set(cues.split())


def test_a_blend_is_the_weighted_mean_and_can_leave_out_a_later_branch():
    rng = np.random.default_rng(0)
    truth, noise = np.float32(rng.normal(size=(2, 50, 1)))
    logits = [truth + noise, truth - noise, 100 * noise]
    shares, quality = choose_shares(logits, False, lambda mixed: -np.abs(mixed - truth).max())
    assert (shares, quality) == ([0.5, 0.0], pytest.approx(0, abs=1e-6))
    assert Blend(dict.fromkeys("abc"), [0.5, 0.2], False).weights == {"a": 0.4, "b": 0.4, "c": 0.2}
