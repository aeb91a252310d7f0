"""The cascade as it is trained, stored and served."""

import json
from functools import partial

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfwpl
from tests.support import SMALL_TABLE, payments, ticket_rows, train_until_killed, untimed_encoder
from tfwpl.decisions.cascade import Cascade
from tfwpl.decisions.figures import macro_average_precision
from tfwpl.models.blend import choose_shares
from tfwpl.models.cascade_layer import CascadeLayer
from tfwpl.store.record import read_record

OPTIONS = {"branches": "linear,encoder", "encoder_layers": 0, "folds": 0, "verbose": False}
OPTIONS |= {"cascade_loss": 0.05}
TEST = [[row[n] for row in ticket_rows(90, seed=1)[1:]] for n in (1, 2)]


@pytest.mark.parametrize("softmax", [False, True])
def test_the_layer_is_the_plain_rule_and_spares_the_settled_texts(softmax):
    seen, rng = [], np.random.default_rng(0)

    def costly(texts):
        seen.extend(numbers := tf.strings.to_number(texts, tf.int32).numpy().tolist())
        return of_costly[numbers]

    cheap, of_costly = np.float32(rng.normal(0, 8, (2, 200, 3)))
    own = Cascade(1.3, [-3, 0, 1], [0.5, 0.1, 0.02], -9.0, 0.8, [1, -1, 0], softmax)
    found = CascadeLayer(costly, 0.3, own._asdict())([cheap, tf.as_string(tf.range(200))])
    np.testing.assert_allclose(found, own.logits(cheap, 0.7 * cheap + 0.3 * of_costly), atol=1e-3)
    assert seen == np.flatnonzero(gates := own.gates(cheap)).tolist()
    assert {0, 1} < set(gates.tolist())


def test_a_branch_of_wide_logits_can_get_a_small_share():
    rng = np.random.default_rng(0)
    first, second, wide = rng.normal(size=(3, 5_000, 1))
    targets = first + second + wide > 2
    logits, quality = [first, second, 7 * wide], partial(macro_average_precision, targets)
    assert choose_shares(logits, False, quality, further_shares=[(), (), (0.07,)])[0] == [0.5, 0.07]


@pytest.fixture(scope="module")
def model(tickets, encoder, tmp_path_factory):
    with untimed_encoder():
        out = tmp_path_factory.mktemp("cascade") / "model"
        return tfwpl.train(tickets, test=tuple(TEST), encoder=encoder, out=out, **OPTIONS)


def test_the_figures_are_those_of_the_cascade_as_served(model):
    cascade = model.card["cascade"]
    assert (cascade["branch"], 0 < cascade["share"] < 0.9, cascade["loss"] <= 0.05) == (
        "encoder",
        True,
        True,
    )
    report = (model.path / "assets.extra/report.html").read_text()
    assert f"{cascade['share']:.0%} of the held-out rows reach the encoder" in report
    reported = read_record(model.path, model.typed_card).reported.scores
    served = model.predict(TEST[0])["score"]
    assert np.abs(reported[:, None] - served).max(axis=2).min(axis=1).max() < 1e-3


def test_a_score_does_not_depend_on_its_batch(model):
    texts = [*TEST[0][:30], "", "help " * 300 + "refund", "refund password"]
    together = model.predict(texts)["score"]
    alone = np.vstack([model.predict([text])["score"] for text in texts])
    np.testing.assert_allclose(alone, together, atol=1e-4)
    stored = keras.models.load_model(model.path / "model.keras")
    np.testing.assert_allclose(stored(tf.constant(texts)), together, atol=1e-4)
    layer = stored.get_layer("encoder")
    without = CascadeLayer(layer.costly, 0.0, json.loads(layer._cascade))
    cheap = keras.Model(stored.input, layer.input[0])(tf.constant(texts))
    moved = np.abs(without([cheap, tf.constant(texts)]) - layer([cheap, tf.constant(texts)]))
    assert 0 < (moved.max(axis=1) > 1e-3).sum() < len(texts)


@untimed_encoder()
def test_a_run_by_time_with_features_keeps_its_cascade_through_a_crash(encoder):
    frame = payments(900, with_text=True)
    options = {**SMALL_TABLE, **OPTIONS, "encoder": encoder, "time_column": "created"}
    options |= {"text_column": ["subject", "body"], "feature_column": ["amount", "channel"]}
    train_until_killed(frame, 1, fold=2, out="out", **options)
    resumed = tfwpl.train(frame, out="out", resume=True, **options)
    assert 0 < resumed.card["cascade"]["share"] < 1
    stored = keras.models.load_model(resumed.path / "model.keras")
    assert isinstance(stored.get_layer("encoder"), CascadeLayer)
    assert resumed.predict(frame[:5])["score"].shape == (5, 1)
