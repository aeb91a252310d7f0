import math

import numpy as np
import pytest

from tfwpl.decisions import stopping
from tfwpl.decisions.stopping import Reading, chance_of_less, positives_left, rows_to_go


def reading_of(truth, read, given=0):
    return Reading(np.flatnonzero(truth[:read]) + 1, read, len(truth) - read, given)


def plain_chance(truth, read, recall, given):
    """Every total, every bet and every row, one at a time."""
    found, wealths = given + truth[:read].sum(), []
    for total in range(math.floor(found / recall) + 1, found + len(truth) - read + 1):
        last = math.ceil(total * recall - 1e-9) - 1
        scale, wealth = (total - last) / 3, 0.0
        for odds, stake in zip(stopping._ODDS[:, 0], stopping._STAKES[:, 0], strict=True):
            for number, start in enumerate([0, *(np.flatnonzero(truth[:read]) + 1)]):
                before = last - given - number
                won = stake * scale / ((scale + before) * (scale + before + 1))
                for row in range(start, read):
                    chance = (total - given - truth[:row].sum()) / (len(truth) - row)
                    won *= (odds if truth[row] else 1) / (1 - chance * (1 - odds))
                wealth += won
        wealths.append(wealth)
    return min(1, 1 / min(wealths))


@pytest.mark.parametrize(("read", "given"), [(30, 0), (45, 0), (45, 3), (55, 1)])
def test_the_chance_is_that_of_a_plain_sum_over_the_bets(read, given):
    truth = np.isin(np.arange(70), [0, 1, 2, 4, 5, 7, 8, 12, 20])
    expected = plain_chance(truth, read, 0.8, given)
    assert chance_of_less(reading_of(truth, read, given), 0.8) == pytest.approx(expected)
    assert read < 45 or expected < 0.5


@pytest.mark.parametrize("hidden", [5, 6, 20])
def test_the_worst_allowed_order_fails_no_more_often_than_stated(hidden):
    """The easy positives come at once and the others at random. It is asked after every batch."""
    rng, failed = np.random.default_rng(0), 0
    for _ in range(150):
        truth = np.append(np.ones(40 - hidden, bool), rng.permutation(460 + hidden) < hidden)
        looks = (read for read in range(40, 501, 10) if truth[:read].sum() < 36)
        failed += any(chance_of_less(reading_of(truth, read), 0.9) <= 0.2 for read in looks)
    assert 0 < failed <= 0.2 * 150


def test_a_good_ranking_stops_early_in_a_large_pile_and_says_when():
    truth = np.arange(100_000) < 1_000
    to_go = rows_to_go(reading := reading_of(truth, 1_000), 0.95, 0.95)
    assert 3_000 < to_go < 12_000
    assert chance_of_less(reading.after(to_go), 0.95) <= 0.05
    assert chance_of_less(reading.after(int(0.95 * to_go)), 0.95) > 0.05


def test_with_no_find_nearly_all_must_be_read():
    truth = np.zeros(1_000, bool)
    assert chance_of_less(reading_of(truth, 900), 0.95) > 0.05
    assert chance_of_less(reading_of(truth, 1_000), 0.95) == 0


def test_the_estimate_of_what_remains_follows_a_decline():
    truth = np.random.default_rng(0).random(20_000) < (1 + np.arange(20_000) / 200) ** -2.0
    assert positives_left(reading_of(np.ones(100, bool), 60)) is None
    assert positives_left(reading_of(truth, 1_600)) == pytest.approx(truth[1_600:].sum(), rel=0.7)
