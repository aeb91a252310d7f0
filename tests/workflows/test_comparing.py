import numpy as np
import pytest
from scipy import stats

import tfwpl
from tests.support import TINY, ticket_rows
from tfwpl.reports.comparison import noise_margin
from tfwpl_cli.printing import print_comparison


def test_every_method_trains(tickets, capsys):
    result = tfwpl.compare(tickets, positive=["login", "billing"], seeds=2, **TINY)
    rows = result["methods"]
    assert set(rows) == {
        "wploss",
        "calibrated",
        "auc",
        "ce",
        "biased",
        "focal",
        "recombination",
        "svm",
        "svm-chars",
    }
    means = [row["average_precision"]["mean"] for row in rows.values()]
    assert means == sorted(means, reverse=True)
    assert means[-1] > 0.85
    assert [len(row["f1"]["runs"]) for row in rows.values()].count(2) == 7
    print_comparison(result)
    assert "within noise" in capsys.readouterr().out


def test_an_untrained_model_is_called_worse(tickets):
    options = {**TINY, "learning_rate": 1e-9, "epochs": 1, "branches": "cnn"}
    rows = tfwpl.compare(tickets, methods=["ce", "svm"], **options)["methods"]
    assert [(name, row["verdict"]) for name, row in rows.items()] == [
        ("svm", "best"),
        ("ce", "worse"),
    ]


def test_groups_reach_the_split_and_an_encoder_is_refused():
    _, texts, labels = zip(*ticket_rows()[1:], strict=True)
    with pytest.raises(tfwpl.InputError, match="3 groups have it"):
        tfwpl.compare(texts, labels, groups=np.arange(400) % 3)
    with pytest.raises(tfwpl.InputError, match="without the encoder"):
        tfwpl.compare(texts, labels, preset="best")


def test_noise_is_welchs_interval_widened_by_the_test_set():
    first, second = [0.8, 0.85, 0.83], [0.7, 0.79, 0.72]
    low, high = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    assert noise_margin(first, second, np.zeros(9)) == pytest.approx((high - low) / 2)
    assert noise_margin([0.8], [0.7], np.array([-0.1, 0.1])) == pytest.approx(0.196, abs=1e-3)
