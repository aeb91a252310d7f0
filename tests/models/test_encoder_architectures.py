"""Tiny models of each architecture, against the values of sentence-transformers."""

import json
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from sklearn.preprocessing import normalize

from tests.support import untimed_encoder
from tests.tiny_encoder import ARCHITECTURES, AWKWARD_TEXTS, SAVED
from tfwpl.data import load_corpus, split_corpus
from tfwpl.models.encoder.blocks import top_blocks
from tfwpl.models.encoder.byte_pairs import Merger
from tfwpl.models.encoder.explain import effects_by_omission
from tfwpl.models.encoder.hub import Source
from tfwpl.models.encoder.layouts import Packed, Padded
from tfwpl.models.encoder.loading import load_bert, load_tokenizer
from tfwpl.models.encoder.tuning import Top
from tfwpl.rows import Rows
from tfwpl.search.vectors import Vectors
from tfwpl.training.fit import fit
from tfwpl.training.settings import make_settings


def expected_of(name):
    return json.loads(Path(SAVED, name, "expected.json").read_text())


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_tokens_and_vectors(name):
    source, expected = Source(str(SAVED / name)), expected_of(name)
    ids = load_tokenizer(source, 160).ragged(tf.constant(AWKWARD_TEXTS))
    assert (ids - 1).to_list() == expected["ids"]
    model = load_bert(source, 1, False)
    for kind in (Packed, Padded):
        layout = kind(ids.to_tensor(), model.shape.heads)
        vectors = model.pooling.vectors(model.tokens(layout), layout)
        np.testing.assert_allclose(vectors, expected["vectors"], atol=1e-5)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_the_vectors_of_a_search(name):
    wanted = normalize(expected_of(name)["vectors"])
    found = Vectors(str(SAVED / name), AWKWARD_TEXTS)._of_part(AWKWARD_TEXTS)
    np.testing.assert_allclose(found, wanted, atol=5e-4)  # They are kept in float16.


@pytest.mark.parametrize("name", ["mpnet", "modernbert"])
@untimed_encoder()
def test_it_is_tuned_and_serves_what_it_scored(tickets, name):
    splits = split_corpus(load_corpus(tickets))
    options = {"encoder_layers": 1, "encoder_epochs": 2, "encoder_rate": 1e-3, "folds": 0}
    fitted = fit(splits, make_settings(branches="encoder", encoder=SAVED / name, **options))
    branch = fitted.trained.blend.branches["encoder"]
    pretrained = load_bert(Source(str(SAVED / name)), 1, False)
    pairs = zip(branch.scorer.blocks[-1].weights, pretrained.blocks[-1].weights, strict=True)
    assert all(np.array_equal(now, before) != now.trainable for now, before in pairs)
    served = fitted.graph().model(tf.constant(splits.validation.texts))
    # Validation texts went through the frozen layers' cache, which may be in float16.
    np.testing.assert_allclose(served, fitted.validation.scores, atol=0.01)
    if name == "mpnet":  # It has a Dense module, so its score is no sum over tokens.
        whole, without = branch.scores(Rows.of(["refund my invoice", "refund my"]))[:, 0]
        effect = branch.explain("refund my invoice", 0)[2, 3]
        assert effect == pytest.approx(whole - without, abs=0.01)


@pytest.mark.parametrize("name", ["mpnet", "modernbert"])
def test_the_gpu_path_compiles_and_gives_the_cpu_result(name):
    source = Source(str(SAVED / name))
    model, ids = load_bert(source, 1, False), load_tokenizer(source, 24)(tf.constant(AWKWARD_TEXTS))
    model.head.kernel.assign(np.ones(model.head.kernel.shape))
    top = Top(model, 2, lambda x: model.tokens(x, model.shape.depth - 2), "mixed_float16", False)
    for twin, layer in zip([*top.blocks, top.head], [*model.blocks[-2:], model.head], strict=True):
        twin.set_weights(layer.get_weights())
    inputs = ids[:, None], tf.ones((len(ids), 1, 1)), tf.zeros((len(ids), 1))
    np.testing.assert_allclose(tf.function(top, jit_compile=True)(*inputs), model(ids), atol=0.03)


def test_modernberts_residual_sums_may_pass_float16s_limit():
    shape = load_bert(Source(str(SAVED / "modernbert")), 1, False).shape
    x = tf.random.stateless_normal((3, shape.width), (0, 0)) * 1e5
    block = top_blocks(shape, 2, "mixed_float16")[0]  # Its dense layers are zero, and add nothing.
    np.testing.assert_array_equal(block(x, layout=Padded(tf.ones((1, 3), tf.int32), 2)), x)


def test_a_merge_that_an_earlier_one_builds_on_is_made_at_one_place_at_a_time():
    a, b, ab, aba = 97, 98, 256, 257
    merger = Merger(range(256), np.array([(ab, a, aba), (a, b, ab)]))
    assert merger.pieces(tf.constant(["abab", "", "bab"])).to_list() == [[aba, b], [], [b, ab]]


def test_in_a_long_text_neighbours_share_an_effect():
    ids, words = np.arange(66), np.arange(64)
    effects = effects_by_omission(ids, words, lambda kept: 6.0 * (11 in kept))
    assert {span: effect for span, effect in effects.items() if effect} == {
        (10, 11): 3,
        (11, 12): 3,
    }
    assert effects_by_omission(ids[:2], words[:0], lambda _: 1.0) == {}
