import json
import pickle
import shlex
from functools import partial

import numpy as np
import pandas as pd
import pytest

import tfwpl
from tests.support import causes_against, complaints, invoke, train_until_killed

FAST = {"preset": "fast", "verbose": False}


@pytest.fixture(scope="module")
def enriched():
    return complaints(3_000, share=0.2)


@pytest.fixture(scope="module")
def service():
    frame = complaints(12_000, seed=1, share=0.01)
    return frame.assign(channel=np.where(np.arange(len(frame)) % 3, "Web", "shop"))


@pytest.fixture(scope="module")
def model(enriched, tmp_path_factory):
    return tfwpl.train(enriched, base_rate=0.01, out=tmp_path_factory.mktemp("rate") / "m", **FAST)


def fraud(figures):
    return figures["labels"]["fraud"]


def test_the_figures_and_the_probabilities_hold_in_service(model, enriched, service):
    reply, truth = model.predict(service), service["label"] == "fraud"
    real = truth[reply["decision"][:, 0]].mean()
    reported = tfwpl.evaluate(model, enriched, verbose=False)
    low, high = fraud(reported["intervals"])["precision"]
    assert low <= real <= high
    assert fraud(reported) == pytest.approx(fraud(model.card["metrics"]["test"]))
    assert fraud(reported)["base_rate"] == pytest.approx(0.01)
    assert reply["probability"].sum() == pytest.approx(truth.sum(), rel=0.3)
    as_they_are = tfwpl.evaluate(model, enriched, base_rate="none", verbose=False)
    assert fraud(as_they_are)["average_precision"] > fraud(reported)["average_precision"] + 0.2


def test_the_rate_is_kept_until_it_is_dropped(model, enriched, capsys):
    moved = tfwpl.threshold(model, flag_share=0.03, out="base", verbose=False)
    again = tfwpl.train(enriched, out="base")
    assert "the base rate of fraud 1%" in capsys.readouterr().err
    sampled = tfwpl.threshold("base", data=complaints(1_000, seed=2, share=0.3), verbose=False)
    for version in (moved, again, sampled):
        assert version.card["job"]["base_rates"] == {"fraud": 0.01}
        assert 0.02 < fraud(version.card["metrics"]["validation"])["flag_share"] <= 0.03
    printed = invoke("threshold", "base", "--base-rate", "none", "--miss-cost", 4)
    assert "lacks the review budget and base rate" in printed.stderr
    assert "positives. If that differs in service" in printed.stdout
    assert tfwpl.Classifier("base").card["job"]["base_rates"] == {}


def test_a_resumed_run_keeps_its_rate(enriched):
    train_until_killed(enriched[:800], 1, out="base", base_rate=0.02, miss_cost=3, **FAST)
    job = tfwpl.train(enriched[:800], out="base", resume=True, verbose=False).card["job"]
    assert (job["base_rates"], job["operating_point"]["miss_cost"]) == ({"fraud": 0.02}, 3)


def test_a_floor_that_holds_only_in_the_enriched_file_is_refused(model):
    options = {"min_precision": 0.8, "out": "base", "verbose": False}
    assert causes_against(tfwpl.threshold, model, **options, base_rate=0.001) == {"floor"}
    assert tfwpl.threshold(model, **options, base_rate="none").card["floors_missed"] == []


def test_drift_estimates_the_rate_and_its_command_applies_it(model, service):
    tfwpl.threshold(model, base_rate="none", out="my base", verbose=False)
    service[:4_000].to_csv("new.csv", index=False)
    found = json.loads(invoke("drift", "my base", "new.csv", "--json").stdout)
    estimate, (low, high) = found["base_rate"]["fraud"].values()
    assert low <= (service["label"][:4_000] == "fraud").mean() <= high < 0.04
    assert found["drifted"]
    assert found["base_rate_command"] in invoke("drift", "my base", "new.csv").stdout
    invoke(*shlex.split(found["base_rate_command"])[1:])
    applied = tfwpl.Classifier("my base").card["job"]["base_rates"]
    assert applied == {"fraud": pytest.approx(estimate, rel=0.01)}
    assert not tfwpl.drift("my base", "new.csv", verbose=False)["drifted"]


def test_figures_by_segment(model, service):
    worse = service[:6_000].copy()
    worse.loc[worse["channel"] == "shop", "text"] = worse["text"].str.replace("stolen", "ba")
    worse.loc[[1, 2], "channel"] = [" web ", None]
    found = tfwpl.evaluate(model, worse, by="Channel", base_rate="none", verbose=False)
    assert list(found["segments"]) == ["Web", "shop", "(blank)"]
    alone = tfwpl.evaluate(
        model, worse[worse["channel"] == "shop"], base_rate="none", verbose=False
    )
    for part in ("labels", "intervals"):
        assert found["segments"]["shop"][part] == alone[part]
    assert sum(each["rows"] for each in found["segments"].values()) == found["rows"]
    worse[:900].to_csv("worse.csv", index=False)
    assert (
        "shop (300 rows)" in invoke("evaluate", model.path, "worse.csv", "--by", "channel").stdout
    )
    assert (
        "at most 100"
        in invoke("evaluate", model.path, "worse.csv", "--by", "text", status=2).stderr
    )


def test_segments_of_a_cross_validated_models_own_file():
    frame = complaints(300, share=0.2)
    model = tfwpl.train(frame, **FAST)
    found = tfwpl.evaluate(model, frame, by="label", verbose=False)["segments"]
    assert [fraud(found[name])["positives"] for name in ("usual", "fraud")] == [
        0,
        found["fraud"]["rows"],
    ]


def test_rates_of_several_classes(classifier):
    def rates(*flags, status=0):
        flags = [part for flag in flags for part in ("--base-rate", flag)]
        return invoke(
            "threshold", classifier.path, "--out", "base", "--json", *flags, status=status
        )

    found = json.loads(rates("OUTAGE=1%", "login=0.09").stdout)
    shares = [each["base_rate"] for each in found["labels"].values()]
    assert shares == pytest.approx([0.9, 0.09, 0.01])
    assert "cannot all have one base rate" in rates("0.01", status=2).stderr
    assert "add up to 1.2" in rates("login=0.6", "outage=0.6", status=2).stderr
    assert "Did you mean 'login'" in rates("logn=0.1", status=2).stderr
    assert "below 1" in rates("login=5", status=2).stderr
    assert "not a number" in rates("1,5%", status=2).stderr


def test_a_sample_sets_the_rates_that_were_not_stated(classifier, tickets):
    tfwpl.threshold(classifier, base_rate={"outage": 0.01}, out="base", verbose=False)
    sample = pd.read_csv(tickets)
    sample["text"] = [" ".join(text.split()[::-2]) + " again" for text in sample["text"]]
    job = tfwpl.threshold("base", data=sample, verbose=False, strict=False).card["job"]
    assert job["stated_rates"] == ["outage"] and job["base_rates"]["outage"] == 0.01
    assert len(job["base_rates"]) == 3 and sum(job["base_rates"].values()) == pytest.approx(1)
    again = tfwpl.train(tickets, out="base", strict=False, **FAST).card["job"]
    assert (again["stated_rates"], again["base_rates"]) == (["outage"], job["base_rates"])


def test_a_balanced_file_must_say_whose_rate_it_is():
    balanced = complaints(1_000, share=0.53)
    model = tfwpl.train(balanced, out="base", **FAST)
    for call in (
        partial(tfwpl.train, balanced, out="new", **FAST),
        partial(tfwpl.train, balanced, out="base", **FAST),
        partial(tfwpl.threshold, model),
        partial(tfwpl.evaluate, model, balanced),
    ):
        with pytest.raises(tfwpl.InputError, match="say which has the base rate"):
            call(base_rate=0.01)
    estimator = tfwpl.TextClassifier("fast", base_rate={"fraud": 0.01}, settings={"folds": 0})
    frame = complaints(1_000, share=0.6)
    estimator.fit(frame["text"], frame["label"])
    assert estimator.predict_proba(complaints(2_000, 1, 0.01)["text"])[:, 0].mean() < 0.03


def test_where_no_is_the_output_its_rate_is_never_given_to_yes(enriched, service):
    frame = enriched.assign(label=np.where(enriched["label"] == "fraud", "no", "yes"))
    with pytest.raises(tfwpl.InputError, match="The output is 'no'"):
        tfwpl.train(frame, base_rate=0.01, **FAST)
    chosen = tfwpl.train(frame, positive="no", base_rate=0.01, out="chosen", **FAST)
    assert chosen.card["job"]["base_rates"] == {"no": 0.01}
    tfwpl.train(frame, out="base", **FAST)
    invoke(*shlex.split(tfwpl.drift("base", service, verbose=False)["base_rate_command"])[1:])
    assert tfwpl.Classifier("base").card["job"]["base_rates"]["no"] < 0.03


def test_the_rate_of_a_commoner_yes_is_named():
    frame = complaints(1_000, share=0.65)
    estimator = tfwpl.TextClassifier("fast", base_rate={True: 0.01}).fit(
        frame["text"], frame["label"] == "fraud"
    )
    assert estimator.predict_proba(complaints(2_000, 1, 0.01)["text"])[:, 1].mean() < 0.03


def test_the_estimator_takes_a_budget_and_a_cost(enriched, service):
    def flags(**options):
        estimator = tfwpl.TextClassifier("fast", base_rate=0.01, **options)
        estimator = pickle.loads(pickle.dumps(estimator.fit(enriched["text"], enriched["label"])))
        return estimator.predict(service["text"]) == "fraud"

    def cost(flagged):
        truth = service["label"] == "fraud"
        return 100 * (truth & ~flagged).sum() + (flagged & ~truth).sum()

    assert flags(flag_share=0.2).mean() == pytest.approx(0.2, abs=0.05)
    assert cost(flags(miss_cost=100)) < cost(flags())


def test_a_budget_for_one_of_three_classes_bounds_the_estimators_answers(tickets):
    frame = pd.read_csv(tickets)
    estimator = tfwpl.TextClassifier("fast", flag_share={"login": 0.1}).fit(
        frame["text"], frame["label"]
    )
    assert 0.03 < (estimator.predict(frame["text"]) == "login").mean() < 0.2
