"""What the time limit buys."""

from pathlib import Path

import numpy as np
import pytest

import tfwpl
from tests.support import train_until_killed, untimed_encoder
from tests.tiny_encoder import SAVED, random_weights, write_encoder
from tfwpl.data import load_corpus, split_corpus
from tfwpl.models.encoder import hub
from tfwpl.models.encoder import plan as plans
from tfwpl.models.encoder.plan import Speed, TuningPlan, Workload
from tfwpl.training.fit import Trainer
from tfwpl.training.settings import make_settings

SPEED = Speed(1e-5, 3e-5)
CHANCES = {richness: np.full(1000, richness / 20) for richness in plans.RICHNESSES}
WORK = Workload(np.full(1000, 300), np.full(200, 300), np.full(200, 300), 0, 6, True, CHANCES)


def test_the_estimate_adds_up_every_pass():
    drawn, held_out = 0.2 * 1000 * 256, 200 * 256
    head, test, frozen = 6 * drawn, 6 * held_out, 4 * (2 * drawn + held_out)
    forward, training = head + test + frozen + 3 * 2 * held_out, 3 * 2 * drawn
    seconds = WORK.seconds(TuningPlan(2, 3, 256, 4), SPEED)
    assert seconds == pytest.approx(forward * SPEED.forward + training * SPEED.training)


def test_less_time_drops_easy_rows_then_layers_then_tokens():
    wanted = plans.allowed_plans(plans.best_first(6, 256), {}, TuningPlan(6, 99, 999, 99))
    chosen = {
        limit: plans.choose_plan(WORK, SPEED, limit, wanted)
        for limit in (999, 100, 45, 30, 15, 5, 1)
    }
    assert [plan[:4] for plan in chosen.values()] == [
        (6, 4, 512, 0),
        (6, 4, 256, 8),
        (6, 3, 256, 4),
        (3, 3, 256, 4),
        (2, 3, 128, 4),
        (0, 1, 128, 4),
        (0, 1, 64, 4),
    ]
    assert [WORK.seconds(plan, SPEED) <= limit for limit, plan in chosen.items()] == [True] * 6 + [
        False
    ]


def test_what_the_user_fixed_stays():
    wanted = plans.allowed_plans(plans.best_first(6, 256), {"layers": 5}, TuningPlan(6, 1, 999, 0))
    assert plans.choose_plan(WORK, SPEED, 1, wanted) == (5, 1, 64, 0, 0)


def test_documents_of_many_labels_keep_their_passages_longest():
    assert [plans.wanted_tokens(np.array([n]), 33) for n in (900, 5000)] == [256, 1024]
    assert plans.wanted_tokens(np.array([5000]), 1) == 256
    assert min(plan.tokens for plan in plans.best_first(6, 1024) if plan.layers) == 1024


def test_a_batch_makes_enough_steps_and_fits_in_memory():
    short, plan = WORK._replace(train=np.full(9_000, 20)), TuningPlan(6, 4, 256)
    assert [short.batch_size(each, 1, None) for each in (plan, plan._replace(richness=4))] == [
        90,
        16,
    ]
    documents, plan = WORK._replace(train=np.full(1000, 5_000)), TuningPlan(6, 4, 1024)
    assert [documents.batch_size(plan, *how) for how in [(1, None), (2, None), (1, 16_000)]] == [
        4,
        8,
        2,
    ]


@pytest.fixture
def ladder(monkeypatch):
    """The default encoder is a tiny BERT, and its larger one a tiny MPNet or another BERT."""
    small = str(write_encoder(Path("small").absolute()))
    monkeypatch.setattr(hub, "ENGLISH", small)
    monkeypatch.setattr(hub, "LARGER", {small: hub.Larger(str(SAVED / "mpnet"), 4, 160)})
    with untimed_encoder():
        yield small


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"time_limit": 0.01}, "small"),
        ({}, "mpnet"),
        ({"encoder": "small"}, "small"),
        ({"encoder_layers": 2}, "small"),
    ],
)
def test_more_time_buys_a_larger_encoder_unless_one_is_named(tickets, ladder, options, name):
    settings = make_settings(branches="encoder", **options)
    branch = Trainer(split_corpus(load_corpus(tickets)), settings).branches["encoder"]
    branch.prepare(None)
    assert branch.encoder.about["name"] == name
    assert f"The encoder is {name}" in branch.notes[0]


def test_a_larger_encoder_that_is_not_to_be_had_is_done_without(tickets, ladder, capsys):
    hub.LARGER[ladder] = hub.Larger("/gone", 4, 160)
    settings = make_settings(branches="encoder")
    branch = Trainer(split_corpus(load_corpus(tickets)), settings).branches["encoder"]
    branch.prepare(None)
    assert branch.encoder.about["name"] == "small"
    assert "time for a larger encoder, but it is not to be had" in capsys.readouterr().err


def test_a_run_resumes_with_its_larger_encoder(tickets, ladder, monkeypatch):
    large = write_encoder(Path("large").absolute())
    hub.LARGER[ladder] = hub.Larger(str(large), 2, 16)
    options = {"branches": "encoder", "encoder_epochs": 3, "folds": 0}
    train_until_killed(tickets, 2, out="out", **options)
    monkeypatch.setattr(Workload, "seconds", lambda *_: 1e9)  # As if on a far slower machine.
    write_encoder(large, weights={name: -value for name, value in random_weights().items()})
    with pytest.raises(tfwpl.InputError, match="large has changed"):
        tfwpl.train(tickets, out="out", resume=True, **options)
    write_encoder(large)
    resumed = tfwpl.train(tickets, out="out", resume=True, **options)
    assert resumed.card["branches"]["encoder"]["name"] == "large"
