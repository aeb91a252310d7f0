"""A branch that reads a column of numbers needs only this file: a class and a table entry."""

import pickle
from dataclasses import dataclass

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from sklearn.linear_model import LogisticRegression

import tfwpl
from tests.support import TINY, ticket_rows
from tfwpl.models.branch import Branch, Epoch
from tfwpl.models.registry import BRANCHES, BranchKind


@dataclass(frozen=True)
class NumberOptions:
    number_column: str = "amount"


class NumberBranch(Branch):
    """Logistic regression on one column."""

    most_epochs = 1
    reads_features = True

    def __init__(self, context, options):
        self.column = options.number_column
        line = keras.layers.Dense(len(context.splits.labels))
        self.scorer = keras.Sequential([keras.Input(()), keras.layers.Reshape((1,)), line])

    def start(self, splits, seed):
        self.train = splits.train

    def train_epoch(self, epoch):
        if epoch > 1:
            return None
        x = self.train.features[self.column][:, None]
        lines = [LogisticRegression().fit(x, truth) for truth in self.train.targets.T]
        kernel = np.hstack([line.coef_ for line in lines])
        self.scorer.set_weights([kernel, np.hstack([line.intercept_ for line in lines])])
        return Epoch(loss=0.0, steps=1)

    @property
    def variables(self):
        return self.scorer.weights

    def scores(self, rows):
        return self.scorer(rows.features[self.column]).numpy()

    def graph(self, inputs):
        return self.scorer(inputs.feature(self.column))


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    kind = BranchKind(
        f"{__name__}:NumberBranch",
        NumberOptions,
        ("features",),
        feature_columns=lambda o: [o.number_column],
    )
    monkeypatch.setitem(BRANCHES, "number", kind)


def payments(seed):
    """Only the amount tells a fraud."""
    frame = pd.DataFrame({"text": [text for _, text, _ in ticket_rows(300, seed=seed)[1:]]})
    frame["amount"] = np.random.default_rng(seed).uniform(0, 100, len(frame)).round(2)
    return frame.assign(label=np.where(frame["amount"] > 75, "fraud", "fine"))


def test_it_trains_exports_and_serves():
    payments(0).to_csv("payments.csv", index=False)
    model, new = tfwpl.train("payments.csv", out="out", branches="cnn,number", **TINY), payments(1)
    assert model.card["metrics"]["test"]["macro"]["auc"] > 0.98

    stored = tf.saved_model.load(str(model.path))
    serve = stored.signatures["serving_default"]
    specs = serve.structured_input_signature[1]
    assert {name: specs[name].dtype for name in specs} == {"text": tf.string, "amount": tf.float32}
    inputs = {"text": tf.constant(["my account"] * 2), "amount": tf.constant([5.0, 95.0])}
    reply = serve(**inputs)
    assert reply["top_label"].numpy().tolist() == [b"fine", b"fraud"]
    layers = keras.models.load_model(model.path / "model.keras")
    np.testing.assert_allclose(layers(inputs), reply["score"], atol=1e-4)

    new.to_csv("new.csv", index=False)
    tfwpl.predict_file(model, "new.csv", output="scored.csv")
    answers = model.predict(new)["top_label"]
    assert pd.read_csv("scored.csv")["top_label"].tolist() == answers.tolist()
    assert (answers == new["label"]).mean() > 0.95
    assert tfwpl.evaluate(model, "new.csv")["macro"]["auc"] > 0.98
    with pytest.raises(tfwpl.InputError, match="amount"):
        model.predict(["my account"])


def test_it_works_alone_in_the_estimator():
    known, new = payments(0), payments(1)
    model = tfwpl.TextClassifier(text_column="text", settings={"branches": "number"})
    model.fit(known[["text", "amount"]], known["label"])
    assert (pickle.loads(pickle.dumps(model)).predict(new) == new["label"]).mean() > 0.95
