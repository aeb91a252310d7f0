import numpy as np
import pytest

import tfwpl
from tests.support import payments
from tfwpl.data import load_corpus, split_corpus
from tfwpl.data.telling_columns import refuse_leaks

FRAME = payments(1_000)
IS_FRAUD, NOISE = (FRAME["label"] == "fraud").to_numpy(), np.random.default_rng(0).random(1_000)


def check(frame, **reading):
    splits = split_corpus(load_corpus(frame, **reading))
    refuse_leaks(splits)
    return [each.name for each in splits.corpus.columns.features]


@pytest.mark.parametrize(
    "values",
    [
        np.where(IS_FRAUD, "refunded", np.where(NOISE > 0.5, "paid", "open")),
        NOISE + IS_FRAUD,
        NOISE - IS_FRAUD,
        np.where(IS_FRAUD, NOISE, np.nan),
        np.where(IS_FRAUD, np.nan, NOISE),
        np.where(IS_FRAUD, NOISE, (1 + NOISE) * np.sign(NOISE - 0.5)),
        np.where(IS_FRAUD, FRAME["created"], ""),
    ],
)
def test_a_leak_stops_the_run_unless_it_is_named_or_ignored(values):
    frame = FRAME.assign(after=values)
    with pytest.raises(tfwpl.InputError, match="'after' alone tells 'fraud'"):
        tfwpl.train(frame)
    assert {"after", "amount"} <= {*check(frame, all_features=True, feature_column="after")}
    assert "after" not in check(frame, ignore_column="after")


def test_what_only_looks_like_a_leak():
    assert "strong" in check(FRAME.assign(strong=NOISE + 0.7 * IS_FRAUD))
    # Each customer is all of one class, but no held-out customer is known.
    customers = [f"{label} {n % 30}" for n, label in enumerate(FRAME["label"])]
    assert "town" in check(FRAME.assign(who=customers, town=customers), group_column="who")
    few = FRAME.assign(after=NOISE + IS_FRAUD)[~IS_FRAUD | (IS_FRAUD.cumsum() <= 10)]
    assert "after" in check(few)
