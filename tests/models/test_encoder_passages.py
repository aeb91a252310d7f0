"""The encoder reads the passages of a long text that matter."""

import random
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tests.support import untimed_encoder
from tests.tiny_encoder import SAVED, VOCABULARY
from tfwpl.data import load_corpus, split_corpus
from tfwpl.decisions.figures import macro_average_precision
from tfwpl.models.encoder.head import fit_head
from tfwpl.models.encoder.hub import Source
from tfwpl.models.encoder.loading import load_tokenizer
from tfwpl.models.encoder.passage_ops import candidates, choose, passage_ids
from tfwpl.models.encoder.passages import Portions
from tfwpl.models.encoder.reader import PassageReader, Pieces, Reading
from tfwpl.models.linear.terms import KEYS
from tfwpl.rows import Rows
from tfwpl.text.tokenizer import Tokens
from tfwpl.training.fit import fit
from tfwpl.training.settings import make_settings

FILLER = ["please", "the", "my", "our", "today", "again", "team", "account", "about", "when"]
CUES = {"billing": "refund invoice refund charged", "login": "password locked password reset"}


def ragged(rows):
    return tf.RaggedTensor.from_row_lengths(
        np.array([n for row in rows for n in row], np.int32), list(map(len, rows))
    )


@given(
    st.integers(3, 1500), st.integers(3, 512), st.lists(st.integers(0, 700), min_size=1, max_size=4)
)
def test_the_passages_cover_every_piece_and_keep_to_the_allowance(tokens, longest, lengths):
    portions = Portions.within(tokens, longest)
    windows, stops = candidates(ragged([[0] * length for length in lengths]), portions)
    text, starts, stops = (each.numpy() for each in (windows.text, windows.start, stops))
    covered = np.zeros(sum(lengths), bool)
    for own, start, stop in zip(text, starts, stops, strict=True):
        assert sum(lengths[:own]) <= start <= stop <= sum(lengths[: own + 1])
        assert stop - start + 2 <= min(longest, tokens)
        covered[start:stop] = True
    assert covered.all()
    assert (np.bincount(text) == 1).tolist() == [length <= portions.whole for length in lengths]
    assert portions.opening + 2 + (portions.most - 1) * (portions.width + 2) <= tokens


def chooser_of(weights, portions):
    """`weights` has each piece's for each label."""
    keys = tf.strings.to_hash_bucket_fast(list(map(str, weights)), KEYS).numpy()
    kernel = np.float32([*weights.values(), [0, 0]])[[*np.argsort(keys), -1]]
    parts = {"keys": np.append(np.sort(keys), KEYS), "kernel": kernel, "bias": np.zeros(2, "f")}
    variables = {name: SimpleNamespace(value=tf.constant(x)) for name, x in parts.items()}
    return SimpleNamespace(**variables, portions=portions)


def test_each_label_gets_its_best_passage_before_any_gets_a_second():
    chooser = chooser_of({1: [2, 0], 2: [1.75, 0], 3: [0, 1.5]}, Portions(8, 4, 4, 3))
    text = [9] * 60
    text[20], text[33], text[50] = 1, 2, 3
    chosen = choose(chooser, ragged([[1, 3], text, []]))
    assert chosen.text.numpy().tolist() == [0, 1, 1, 1, 2]
    read = [text[a - 2 : b - 2] for a, b in zip(chosen.start[1:4], chosen.stop[1:4], strict=True)]
    assert [sorted(set(passage)) for passage in read] == [[9], [1, 9], [3, 9]]
    weights = 3 ** (1.5 * np.array([[0, 0], [2, 0], [0, 1.5]]))
    expected = [[1, 1], *(weights / weights.sum(axis=0)), [1, 1]]
    np.testing.assert_allclose(chosen.shares, expected, rtol=1e-5)


def test_every_passage_has_the_marks_and_the_prompt(encoder):
    tokenizer = load_tokenizer(Source(str(encoder)), None, "help ")
    chooser = chooser_of({VOCABULARY.index("refund"): [1, 0]}, Portions(8, 3, 2, 2))
    pieces = tokenizer.unmarked(tf.constant(["my " * 20 + "refund", "my team"]))
    ids = passage_ids(tokenizer, chooser.portions, pieces, choose(chooser, pieces)) - 1
    assert [" ".join(VOCABULARY[n] for n in row) for row in ids.to_list()] == [
        "[CLS] help my my [SEP]",
        "[CLS] help my refund [SEP]",
        "[CLS] help my team [SEP]",
    ]


def test_a_head_on_passages_is_the_head_on_their_weighted_mean():
    rng = np.random.default_rng(0)
    vectors, shares = rng.normal(size=(400, 5)), rng.dirichlet([1, 1], 200).reshape(-1, 1)
    reading = Reading(Tokens(np.ones(400), np.arange(401), 0), np.arange(0, 401, 2), shares)
    means = reading.combined(vectors)
    targets = (means[:, :1] + rng.logistic(size=(200, 1))) > 0
    found = fit_head(vectors, targets, np.ones(200), False, reading)
    np.testing.assert_allclose(
        found[0], fit_head(means, targets, np.ones(200), False)[0], atol=0.05
    )


def documents(count, seed):
    rng, texts, labels = random.Random(seed), [], []
    for _ in range(count):
        words, own = rng.choices(FILLER, k=200), [name for name in CUES if rng.random() < 0.3]
        for name in own:
            words.insert(rng.randrange(60, 200), CUES[name])
        texts.append(" ".join(words))
        labels.append(own)
    return texts, labels


@pytest.fixture(scope="module")
def fit_documents(encoder):
    splits = split_corpus(load_corpus(documents(240, 0), test=documents(80, 1)), near_copies=False)
    fixed = {"branches": "encoder", "encoder": encoder, "encoder_tokens": 48, "encoder_epochs": 1}

    @untimed_encoder()
    def fitted(**options):
        return fit(splits, make_settings(**fixed, **options))

    return fitted


def precision_of(fitted):
    return macro_average_precision(fitted.trained.test.targets, fitted.trained.test.scores)


def test_evidence_far_into_a_text_is_found_served_and_explained(fit_documents):
    fitted = fit_documents(encoder_layers=1)
    assert "the 1 most telling passage(s) of 240 long text(s)" in fitted.notes[-1]
    assert precision_of(fitted) > 0.75  # Guessing gives 0.3. One passage cannot hold both cues.
    texts = [*fitted.trained.test_rows.texts[:9], "", "refund", "the " * 50_000 + CUES["login"]]
    scores = fitted.trained.blend.scores(Rows.of(texts))
    np.testing.assert_allclose(fitted.graph().model(tf.constant(texts)), scores, atol=1e-4)
    effects = fitted.trained.blend.explain(texts[-1], 1)
    assert max(effects, key=effects.get)[0] >= 50_000


def test_without_passages_the_cut_is_told(fit_documents):
    fitted = fit_documents(encoder_layers=0, encoder_passages=False)
    assert "only the first 48 tokens of 240 long text(s)" in fitted.notes[-1]
    assert precision_of(fitted) < 0.5


def test_a_copy_with_other_punctuation_makes_no_term_common(encoder):
    tokenizer = load_tokenizer(Source(str(encoder)), None)

    def terms_of(*texts):
        rows = Rows.of(list(texts)).with_flags(np.ones((len(texts), 1), bool))
        reader = PassageReader(Pieces(tokenizer, texts), Portions.within(48, 48), rows)
        return len(reader.fitted_chooser().keys.numpy()) - 1

    assert terms_of("help qwertz", "Help, qwertz.") == 0
    assert terms_of("help qwertz", "help team") == 1


def test_one_endless_word_is_merged_in_parts():
    source = Source(str(SAVED / "roberta"))
    whole = load_tokenizer(source, None).unmarked(tf.constant(["ab" * 256 + " " * 9_999 + "c"]))
    parted = load_tokenizer(source, 999).unmarked(
        tf.constant([("ab" * 128 + " ") * 2 + " " * 257 + "c"])
    )
    assert whole.to_list() == parted.to_list()
