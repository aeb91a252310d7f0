"""Against transformers' values, which the programs in tests/programs print."""

import json
import unicodedata

import numpy as np
import pytest
import tensorflow as tf

import tfwpl
from tests.support import ROOT, ticket_rows
from tests.tiny_encoder import AWKWARD_TEXTS
from tfwpl.models.encoder.hub import ENGLISH, MULTILINGUAL, Source, choose_source
from tfwpl.models.encoder.layouts import Packed
from tfwpl.models.encoder.loading import load_bert, load_tokenizer

REFERENCE = json.loads((ROOT / "tests/fixtures/encoders.json").read_text())
TOKENS = json.loads((ROOT / "tests/fixtures/real-tokenizers.json").read_text())


@pytest.fixture(scope="module", autouse=True)
def _hub():
    try:
        for name in REFERENCE["models"]:
            Source(name).describe()
    except tfwpl.InputError as error:
        if not str(error).startswith("Cannot get"):
            raise
        pytest.skip(str(error))


@pytest.mark.parametrize("name", REFERENCE["models"])
def test_tokens_and_vectors(name):
    source, expected = Source(name), REFERENCE["models"][name]
    tokenizer = load_tokenizer(source, 64)
    ids = tokenizer(tf.constant(REFERENCE["texts"]))
    assert [(row[row > 0] - 1).tolist() for row in ids.numpy()] == expected["ids"]
    model = load_bert(source, 1, False)
    layout = Packed(ids, model.shape.heads)
    vectors = model.pooling.vectors(model.tokens(layout), layout).numpy()
    np.testing.assert_allclose(vectors[:, ::24], expected["every 24th"], atol=2e-4)
    # Here we follow SentencePiece, where transformers drops a tone mark and leaves Korean in parts.
    forms = [unicodedata.normalize(form, "Tiếng Việt 환불") for form in ("NFC", "NFD")]
    np.testing.assert_array_equal(*tokenizer(tf.constant(forms)))
    about = source.describe()
    assert (len(about["revision"]), about["licence"]) == (40, "apache-2.0")


@pytest.mark.parametrize("name", TOKENS)
def test_the_tokens_of_models_whose_weights_are_too_large_to_fetch(name):
    try:
        tokenizer = load_tokenizer(Source(name), 64)
    except tfwpl.InputError as error:
        if not str(error).startswith("Cannot get"):
            raise
        pytest.skip(str(error))
    assert (tokenizer.ragged(tf.constant(AWKWARD_TEXTS)) - 1).to_list() == TOKENS[name]


def test_the_default_follows_the_language():
    assert choose_source("auto", [row[1] for row in ticket_rows()]).name == ENGLISH
    for text in ("Bitte erstatten Sie mir die doppelte Zahlung", "Верните деньги", "请退款"):
        assert choose_source("auto", [text]).name == MULTILINGUAL
