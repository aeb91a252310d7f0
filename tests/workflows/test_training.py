from pathlib import Path

import numpy as np
import pytest

import tfwpl
from tests.support import TINY, ticket_rows, write_csv
from tfwpl.data import load_corpus


def test_texts_and_labels_in_python(capsys):
    _, texts, labels = zip(*ticket_rows()[1:], strict=True)
    texts = ["word " * 2000, *texts[1:]]
    labels = ["urgent" if label == "outage" else "calm" for label in labels]
    labels[::8] = ["urgent"] * len(labels[::8])  # No model can find these.
    options = {**TINY, "verbose": True, "strict": False, "max_tokens": 512}
    trained = tfwpl.train(texts, labels, min_recall=1.0, min_precision=1.0, **options)
    said = capsys.readouterr().err
    assert "1 long text(s) were cut" in said
    assert "Warning: On validation data for 'urgent': No threshold reaches" in said
    assert trained.path == Path("saved_models/texts/1")
    assert tfwpl.load("saved_models/texts").predict(["offline timeout crash"])["top_label"] == [
        "urgent"
    ]
    with pytest.raises(tfwpl.InputError, match="one string"):
        trained.predict("not a list")


def test_evaluate_repeats_the_training_figures(tickets):
    test = write_csv("test.csv", ticket_rows(100, seed=1))
    trained = tfwpl.train(
        tickets, test=test, positive=["outage", "billing"], min_recall=0.5, preset="fast", folds=0
    )
    assert trained.path == Path("saved_models/tickets-outage-billing/1")
    assert all(
        row["recall"] >= 0.5 for row in trained.card["metrics"]["validation"]["labels"].values()
    )
    found = tfwpl.evaluate(trained, test)
    assert list(found["labels"]) == ["outage", "billing"]
    for label, figures in trained.card["metrics"]["test"]["labels"].items():
        assert found["labels"][label] == pytest.approx(figures)


def test_evaluate_warns_about_training_texts_and_refuses_other_labels(classifier, tickets, capsys):
    tfwpl.evaluate(classifier, tickets, include_seen=True)
    assert "flatter" in capsys.readouterr().err
    with pytest.raises(tfwpl.InputError, match="not those of the training data"):
        tfwpl.evaluate(classifier, ["a", "b"], ["cat", "dog"])


def test_recombination_needs_one_label(tickets):
    with pytest.raises(tfwpl.InputError, match="--positive"):
        tfwpl.train(tickets, method="recombination")


def test_reuters_ship(real_data):
    real_data("google-news-sample")
    folder = real_data("reuters")
    trained = tfwpl.train("reuters", positive="ship", data_dir=folder)
    figures = trained.card["metrics"]["test"]["labels"]["ship"]
    assert figures["average_precision"] >= 0.90
    assert figures["f1"] >= 0.80
    corpus = load_corpus("reuters", data_dir=folder)
    truth, served = (
        corpus.test.targets[:, [corpus.labels.index("ship")]],
        trained.predict(corpus.test.texts),
    )
    assert np.mean((served["probability"] - truth) ** 2) < 0.3 * truth.var()
