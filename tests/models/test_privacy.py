"""What gets deployed holds nothing that only one training text has."""

import pickle
import zipfile

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfwpl
from tests.support import TINY, ticket_rows, tiny_settings, untimed_encoder
from tfwpl.data import load_corpus, split_corpus
from tfwpl.models.linear import terms
from tfwpl.models.linear.features import Counts
from tfwpl.rows import Rows
from tfwpl.text import Tokenizer
from tfwpl.text.limits import FOLDING
from tfwpl.text.word_profile import known_words, profile_of, word_keys
from tfwpl.text.words import as_tensor
from tfwpl.training.fit import Trainer

ROWS = ticket_rows(150)[1:]
# Each text has two words of its own that share their runs of characters, and comes in three copies.
OWN = [chr(0x561 + n // 30) + chr(0x561 + n % 30) + chr(0x10D0 + n % 30) * 4 for n in range(150)]
SECRETS = [*OWN, *(f"{word}s" for word in OWN)]
ONCE = [f"{text} {own} {own}s" for (_, text, _), own in zip(ROWS, OWN, strict=True)]
TEXTS = [*ONCE, *(f" {text.capitalize()}" for text in ONCE), *(f"{text}." for text in ONCE)]
LABELS = [label for *_, label in ROWS] * 3
VECTOR = np.float32([0.6, 0, 0, 0.8])


def hashes_of(words):
    """As the profile and the linear branch would store a word, its first run, and its pair."""
    grams = terms.grams_of(as_tensor([word[:4] for word in words]))[0].numpy()
    firsts = grams[-2 * len(words) :: 2]  # " abcd" is the first of two runs of five.
    pairs = terms.words_of(as_tensor([f"{word} {word}s" for word in words]), None, FOLDING)
    keys = word_keys([word.encode() for word in words]), terms.words_and_pairs(pairs)[0], firsts
    return np.concatenate(keys)


def leaks(content):
    found = [word for word in SECRETS if word.encode() in content]
    found += [word for word in SECRETS if word.encode("unicode_escape") in content]
    numbers = [np.frombuffer(content, "<i8", (len(content) - n) // 8, n) for n in range(8)]
    return found + np.intersect1d(hashes_of(OWN), np.concatenate(numbers)).tolist()


def content_of(version):
    """Every file but the report, which has its own tests, with archives unpacked."""
    parts = []
    for path in version.rglob("*"):
        if path.is_file() and zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                parts += map(archive.read, archive.namelist())
        elif path.is_file() and path.suffix != ".html":
            parts.append(path.read_bytes())
    return b"".join(parts)


def test_the_search_finds_each_kind_of_leak():
    keys = Counts.of(ONCE[:1], None).keys
    assert len(leaks(b"x" + keys.tobytes())) == 4  # Two words, their pair, and a run.
    assert len(leaks(word_keys([OWN[0].encode()]).tobytes() + OWN[1].encode())) == 2


@pytest.mark.parametrize(
    "options",
    [
        {"folds": 2},
        {"preset": "paper"},
        {"branches": "cnn,linear,words,svm", "rare_words": True},  # As older checkpoints resume.
    ],
    ids=["default", "paper", "rare words"],
)
def test_a_version_holds_no_texts_own_words(options, tmp_path):
    lines = [f"{word} {' '.join(map(str, VECTOR))}\n" for word in SECRETS]
    (tmp_path / "vectors.txt").write_text("".join(lines), encoding="utf-8")
    options = {**TINY, "epochs": 1, "learning_rate": 1e-9, "strict": False, **options}
    model = tfwpl.train(TEXTS, LABELS, embeddings=tmp_path / "vectors.txt", **options)
    assert leaks(content := content_of(model.path)) == []
    assert b"refund" in content
    for table in keras.models.load_model(model.path / "model.keras").get_weights():
        if table.shape[1:] == VECTOR.shape:
            assert np.abs(table - VECTOR).max(axis=1).min() > 0.01


@untimed_encoder()
def test_an_encoders_version_holds_none_and_its_embeddings_learn_nothing(encoder):
    options = {"branches": "encoder", "encoder": encoder, "encoder_layers": 1, "encoder_epochs": 1}
    options.update(folds=0, verbose=False, strict=False)
    model = tfwpl.train(TEXTS, LABELS, **options)
    assert leaks(content := content_of(model.path)) == []
    from safetensors.numpy import load_file

    weights = load_file(encoder / "model.safetensors")
    (table,) = (values for name, values in weights.items() if "word_embeddings" in name)
    assert any(table.astype(kind).tobytes() in content for kind in ("float32", "float16"))


def test_an_estimators_pickled_model_and_record_hold_none():
    settings = {"embedding_size": 8, "filters": 4, "widths": (2,), "folds": 0}
    fitted = tfwpl.TextClassifier(epochs=1, settings=settings).fit(TEXTS, LABELS)
    assert leaks(content := pickle.dumps((fitted._model, fitted._release.record))) == []
    assert b"refund" in content


@pytest.mark.parametrize("public", [False, True])
def test_rare_words_count_only_for_public_texts(public):
    splits = split_corpus(load_corpus((TEXTS[:150], LABELS[:150])))
    settings = tiny_settings(branches="cnn,words", rare_words=True, epochs=1)
    fitted = Trainer(splits, settings, public_texts=public).fit(splits, 0)
    texts = [f"refund {splits.train.texts[0].split()[-1]}", "refund unheard"]
    scores = fitted.trained.blend.scores(Rows.of(texts))
    assert np.allclose(*scores, atol=1e-6) != public
    np.testing.assert_allclose(fitted.graph().model(tf.constant(texts)), scores, atol=1e-5)


def test_a_fold_knows_only_the_words_that_two_of_its_training_texts_have():
    texts = [f"{text} pair{n // 2}" for n, (_, text, _) in enumerate(ROWS)]
    splits = split_corpus(load_corpus((texts, LABELS[:150])), folds=3)
    words, fold = Trainer(splits, tiny_settings()).branches["cnn"].words, splits.fold(0)
    known = np.array(words.tokenizer.vocabulary)[words.learnable_from(fold.train)[2:]]
    assert set(known) == set(Tokenizer.from_texts(fold.train.texts).vocabulary)
    assert len(known) < len(words.tokenizer.vocabulary)


def test_a_profile_needs_two_different_texts():
    texts = ["refund acct1", "Refund,  ACCT1", "refund late", "late refund twice twice"]
    shared = sorted(word_keys([b"refund", b"late"]))
    profile = profile_of(texts, None)
    assert known_words(texts).tolist() == profile.used.tolist() == profile.known.tolist() == shared
    assert sorted(profile.texts_using) == [2, 4]
