from collections import Counter
from itertools import pairwise

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy import sparse
from sklearn.svm import LinearSVC

from tests.support import ticket_rows
from tfwpl.data import load_corpus, split_corpus
from tfwpl.models.linear import solver
from tfwpl.models.linear.features import Counts
from tfwpl.models.served_inputs import Inputs
from tfwpl.rows import Rows, SourceColumns
from tfwpl.rows.inputs import served_inputs
from tfwpl.training.fit import fit
from tfwpl.training.settings import make_settings

ROWS = ticket_rows(120)[1:]
TEXTS = [text for _, text, _ in ROWS]
TARGETS = np.array([[label == "login", label == "outage"] for *_, label in ROWS])


def features(texts):
    counts = Counts.of(texts, 512)
    return counts.weighted(counts.idf())


def matrix(x):
    return (x.whole + x.words @ x.grams).toarray()


def plain_features(texts):
    """The same two halves, by dictionaries of strings."""
    split, count = [text.split() for text in texts], len(texts)
    wholes = [Counter([*words, *pairwise(words)]) for words in split]
    having = Counter(term for terms in wholes for term in terms)
    runs = {
        word: [
            f" {word} "[n : n + size] for size in (2, 3, 4, 5) for n in range(len(word) + 3 - size)
        ]
        for words in split
        for word in words
    }
    for run in {run for each in runs.values() for run in each}:
        lacking = np.prod([1 - having[word] / (count + 1) for word in runs if run in runs[word]])
        having["run", run, ""] = (count + 1) * (1 - lacking)
    columns = {term: n for n, term in enumerate(having)}
    idf = np.array([(np.log((count + 1) / (n + 1)) + 1) * (n > 1.5) for n in having.values()])
    x = np.zeros((2, count, len(columns)))
    for row, terms in enumerate(wholes):
        square = 0
        for term, often in terms.items():
            x[0, row, columns[term]] = (1 + np.log(often)) * idf[columns[term]]
            for column in (columns["run", run, ""] for run in runs.get(term, ())):
                x[1, row, column] += (value := (1 + np.log(often)) * idf[column])
                square += value**2
        x[:, row] /= [[np.linalg.norm(x[0, row])], [square**0.5]]
    return x.sum(axis=0)


def test_the_features_are_those_of_plain_counting():
    ours, plain = matrix(features(TEXTS)), plain_features(TEXTS)
    np.testing.assert_allclose(ours @ ours.T, plain @ plain.T, atol=1e-4)  # In any column order.


@pytest.mark.parametrize("strength", [0.1, 3.0])
def test_the_solver_finds_scikit_learns_svm(strength, monkeypatch):
    x, weights = features(TEXTS), np.random.default_rng(0).uniform(0.2, 2, len(TEXTS))
    usual, bias, _ = solver.Solver(x, TARGETS, weights).solve(strength)
    monkeypatch.setattr(solver, "TOLERANCE", 1e-8)
    # Both then leave the bias nearly free. At 100, the solver runs out of steps before it is exact.
    monkeypatch.setattr(solver, "BIAS_FREEDOM", 10.0)
    exact, exact_bias, _ = solver.Solver(x, TARGETS, weights).solve(strength)
    for column, truth in enumerate(TARGETS.T):
        svm = LinearSVC(C=strength, intercept_scaling=30, tol=1e-8, dual=False, max_iter=9999)
        svm.fit(sparse.csr_matrix(matrix(x)), truth, weights)
        expected = svm.decision_function(matrix(x))
        np.testing.assert_allclose((x.times(exact) + exact_bias)[:, column], expected, atol=0.01)
        # The usual solver holds the bias near the labels' mean, which alone moves scores by 0.13.
        np.testing.assert_allclose((x.times(usual) + bias)[:, column], expected, atol=0.15)


def test_the_product_of_a_few_long_texts_gives_the_same_svm(monkeypatch):
    x = features([" ".join(TEXTS[n : n + 30]) for n in range(0, 120, 6)])
    monkeypatch.setattr(solver, "TOLERANCE", 1e-8)
    direct = solver.Solver(x, TARGETS[:20], np.ones(20))
    monkeypatch.setattr(solver, "_STEPS_FOR_PRODUCT", 0)
    plain = solver.Solver(x, TARGETS[:20], np.ones(20))
    assert (direct._product.shape, plain._product) == ((20, 20), None)
    for found, expected in zip(direct.solve(1.0), plain.solve(1.0), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.fixture(scope="module")
def branch(tickets):
    splits = split_corpus(load_corpus(tickets), positive=["billing", "login"])
    return fit(splits, make_settings("fast", max_tokens=30)).trained.blend.branches["linear"]


@pytest.mark.parametrize(
    "text",
    ["", "!", "refund refund REFUND my pasword", "reset " * 30 + "invoice", "x" * 999, "退款 help"],
)
def test_memory_the_graph_and_the_explanation_agree(branch, text):
    scores = branch.scores(Rows.of([text, TEXTS[0]]))
    np.testing.assert_allclose(branch.scorer(tf.constant([text, TEXTS[0]])), scores, atol=1e-4)
    inputs = Inputs(served_inputs(SourceColumns.from_json(None)))
    served = keras.Model(inputs.text, branch.graph(inputs))
    assert served.get_layer("linear").spelt_words > 20
    np.testing.assert_allclose(served(tf.constant([text, TEXTS[0]])), scores, atol=1e-4)
    explained = sum(branch.explain(text, 1).values()) + branch.scorer.bias.numpy()[1]
    assert explained == pytest.approx(scores[0, 1], abs=1e-4)


def test_characters_carry_a_misspelt_word(branch):
    assert branch.scores(Rows.of(["my pasword", "my invoise"])).argmax(axis=1).tolist() == [1, 0]
