"""One rare sentence counts wherever it is, and length costs only itself."""

import random
from itertools import pairwise

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy import sparse

import tfwpl
from tests.support import tiny_settings, train_until_killed
from tfwpl.data import load_corpus, split_corpus
from tfwpl.models.linear import terms
from tfwpl.models.linear.passages import WIDTH, Passages, associations
from tfwpl.rows import Rows
from tfwpl.serving.saved_model import as_served
from tfwpl.text.limits import FOLDING, MOST_BYTES
from tfwpl.text.tokenizer import Tokens
from tfwpl.text.words import as_tensor
from tfwpl.training.fit import Trainer, fit
from tfwpl.training.settings import make_settings

FILLER = [f"w{n}" for n in range(300)]
CLAUSE = ["waives", "any", "jury", "trial"]
QUIET = {"verbose": False, "strict": False}


def documents(count, words, seed, scattered=0.0):
    """One in four has the clause. The others have that share of its words, `scattered` apart."""
    rng, texts = random.Random(seed), []
    for number in range(count):
        text = rng.choices(FILLER, k=words)
        if number % 4 == 0:
            place = rng.randrange(words * 3 // 4, words)
            text[place:place] = [each for word in CLAUSE for each in (word, rng.choice(FILLER))]
        else:
            for place, word in enumerate(CLAUSE):
                text[place * words // 4 : 0] = [word] * (rng.random() < scattered)
        texts.append(" ".join(text))
    return texts, np.arange(count) % 4 == 0


def splits_of(texts, labels):
    return split_corpus(load_corpus((texts, labels)))


@pytest.fixture(scope="module")
def with_passages():
    splits = splits_of(*documents(240, 400, 0, scattered=0.7))
    return fit(splits, make_settings("fast")).trained.blend


def test_passages_tell_a_sentence_from_its_scattered_words(with_passages):
    """Both kinds of text have the same words and pairs, so a bag of the whole cannot."""
    texts, truth = documents(80, 3000, 1, scattered=1)
    scores = with_passages.scores(Rows.of(texts))[:, 0]
    assert with_passages.branches["linear"].record()["passage_share"] >= 0.5
    assert scores[truth].min() > scores[~truth].max()


def plain_windows(words, width):
    last = max(len(words) - width, 0)
    return [words[n : n + width] for n in [*range(0, last, width // 2), last]]


def plain_terms(words):
    keys = [int(key) for key in tf.strings.to_hash_bucket_fast(as_tensor(words), terms.KEYS)]
    return {*keys, *((a * terms._BASE + b) % terms.KEYS for a, b in pairwise(keys))}


@pytest.mark.parametrize("words", [0, 1, WIDTH, WIDTH + 1, 72, 73, 1000])
def test_a_text_scores_as_its_best_span_and_its_best_passage(with_passages, words):
    branch = with_passages.branches["linear"]
    model, text = branch.scorer, random.Random(words).choices([*FILLER, *CLAUSE, "new"], k=words)
    keys, column = model.keys.numpy(), model.passage_kernel.numpy()[:, 0]
    weight = dict(zip(keys[::-1].tolist(), column[::-1], strict=True))
    of_passages = [
        sum(weight.get(key, 0) for key in plain_terms(passage))
        for passage in plain_windows(text, WIDTH)
    ]
    spans = branch._counts([" ".join(span) for span in plain_windows(text, model.span)])
    of_spans = spans.weighted(model.idf.numpy()).times(model.kernel.numpy())
    expected = max(of_passages) + of_spans.max()

    batch, bias = ["any jury", " ".join(text), "trial"], model.bias.numpy()[0]
    assert branch.scores(Rows.of(batch))[1, 0] - bias == pytest.approx(expected, abs=1e-3)
    assert sum(branch.explain(batch[1], 0).values()) == pytest.approx(expected, abs=1e-3)
    in_training = Passages.of(batch, keys, None, FOLDING).take(np.array([2, 1]))
    best = in_training.best_scores(sparse.csc_array(column[:, None]))
    assert best[1, 0] == pytest.approx(max(of_passages), abs=1e-3)


def test_the_explanation_points_at_the_buried_sentence(with_passages):
    text = documents(1, 2000, 2)[0][0]
    effects, words = with_passages.explain(text, 0), text.split()
    strongest = sorted(effects, key=effects.get)[-4:]
    assert {words[start] for start, _ in strongest} == set(CLAUSE)


def test_passages_are_ranked_within_their_texts():
    passages = Passages(sparse.csr_array((7, 1)), np.array([1, 4, 2]))
    scores = np.array([5.0, 1, 3, 3, 2, -1, 0])
    assert passages.ranks(scores, 3).tolist() == [0, 3, 0, 1, 2, 1, 0]


def test_a_term_of_long_texts_is_no_evidence_for_a_label_of_long_texts():
    rng = np.random.default_rng(0)
    size = rng.uniform(0.05, 0.95, (2000, 1))
    having, targets = rng.random((2000, 300)) < size, rng.random((2000, 1)) < size
    having[:, 0] = targets[:, 0] & (rng.random(2000) < 0.3)
    found = associations(sparse.csr_array(having.astype("f")), targets, np.ones(2000))[:, 0]
    assert found[0] > 10
    assert np.abs(found[1:]).max() < 4  # Standard errors. With length left in, each is about 12.


@pytest.mark.parametrize("branch", ["linear", "cnn", "words", "svm"])
def test_evidence_past_the_512th_word_is_learnt_and_served(branch):
    options = {**QUIET, "branches": branch, "folds": 0, "epochs": 8, "batch_size": 16}
    model = tfwpl.train(*documents(240, 800, 0), embeddings="none", **options)
    texts, truth = documents(40, 800, 1)
    scores = model.predict(texts)["score"]
    assert scores[truth].min() > scores[~truth].max()
    stored = keras.models.load_model(model.path / "model.keras")
    np.testing.assert_allclose(stored(tf.constant(texts)), scores, atol=1e-4)
    assert not [note for note in model.card["notes"] if "cut" in note]


@pytest.fixture(scope="module")
def of_short_texts(tmp_path_factory):
    out = tmp_path_factory.mktemp("short") / "m"
    return tfwpl.train(*documents(400, 12, 0), out=out, preset="fast", **QUIET)


def test_a_model_of_short_texts_finds_the_sentence_in_a_long_one(of_short_texts):
    texts, truth = documents(40, 5000, 1)
    assert of_short_texts.predict(texts)["decision"][:, 0].tolist() == truth.tolist()


def test_a_text_over_the_limit_is_refused_and_one_at_it_is_read(of_short_texts):
    longest = " ".join(CLAUSE).rjust(MOST_BYTES)
    assert of_short_texts.predict([longest])["decision"][0, 0]
    with pytest.raises(tfwpl.InputError, match="16 MiB"):
        of_short_texts.predict(["a", " " + longest])
    texts, labels = documents(40, 5, 0)
    with pytest.raises(tfwpl.InputError, match="16 MiB"):
        tfwpl.train([*texts[1:], " " + longest], labels, preset="fast", **QUIET)
    served = tf.saved_model.load(str(of_short_texts.path))
    with pytest.raises(tf.errors.InvalidArgumentError, match="16 MiB"):
        served.signatures["serving_default"](tf.constant([" " + longest]))


def test_one_long_text_pads_no_other(monkeypatch):
    texts, labels = documents(200, 10, 0)
    texts[::20] = documents(10, 3000, 1)[0]
    monkeypatch.delattr(Tokens, "padded")
    model = fit(splits_of(texts, labels), tiny_settings(epochs=1)).graph().model
    # Padded, this batch would be 20 billion ids.
    batch = tf.constant(["w1 " * 200_000] + ["w2"] * 100_000)
    with as_served(model):
        np.testing.assert_allclose(model(batch)[-1], model(batch[-1:])[0], atol=1e-5)


def test_a_batch_of_very_long_texts_is_dealt_into_steps(monkeypatch):
    monkeypatch.setattr("tfwpl.models.word_branch._TOKENS_A_STEP", 16 * 1024)
    splits = splits_of(*documents(120, 1024, 0))
    branch = Trainer(splits, tiny_settings(branches="cnn")).branches["cnn"]
    branch.start(splits, 0)
    positive = splits.train.targets[:, 0]
    rows = np.r_[np.flatnonzero(positive)[:8], np.flatnonzero(~positive)[:56]]
    steps = branch._in_steps([np.random.default_rng(0).permutation(rows)])
    assert sorted(np.concatenate(steps)) == sorted(rows)
    assert [(len(step), positive[step].sum()) for step in steps] == [(16, 2)] * 4
    assert branch.batch_cost == pytest.approx(2, abs=0.01)


def test_a_cross_validated_run_on_long_texts_resumes():
    texts, labels = documents(240, 300, 0, scattered=0.7)
    options = {**QUIET, "labels": labels, "preset": "fast", "folds": 2}
    unbroken = tfwpl.train(texts, out="a", **options)
    train_until_killed(texts, 1, fold=2, out="b", **options)
    resumed = tfwpl.train(texts, out="b", resume=True, **options)
    assert resumed.card["branches"]["linear"]["passage_share"]
    np.testing.assert_array_equal(*(m.predict(texts)["score"] for m in (resumed, unbroken)))


def test_the_papers_preset_reads_128_tokens():
    splits = splits_of(*documents(60, 200, 0))
    fitted = fit(splits, tiny_settings(preset="paper", epochs=1))
    start = " ".join(FILLER[:128])
    scores = fitted.graph().model(tf.constant([start, f"{start} {' '.join(CLAUSE + FILLER)}"]))
    assert scores[0] == scores[1]
    assert "60 long text(s) were cut at 128 tokens (--max-tokens)." in fitted.notes
