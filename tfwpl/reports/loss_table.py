"""The table of `compare_losses`."""

import itertools

import numpy as np
import pandas as pd
from scipy import stats

from tfwpl.errors import InputError

_LOWER_IS_BETTER = {"Brier"}


def within_noise(gaps: np.ndarray) -> bool:
    """Whether gaps to the best, one a fold, could be chance, at 95%.

    Folds share training rows, so the variance has Nadeau and Bengio's (2003) correction.
    """
    folds = len(gaps)
    error = np.sqrt(gaps.var(ddof=1) * (1 / folds + 1 / (folds - 1)))
    return bool(gaps.mean() <= stats.t.ppf(0.975, folds - 1) * error)


def loss_table(figures: dict[str, list[dict[str, float]]]) -> pd.DataFrame:
    runs = {name: pd.DataFrame(each) for name, each in figures.items()}
    table = pd.DataFrame({name: each.mean(skipna=False) for name, each in runs.items()}).T
    table = table.sort_values("AP", ascending=False, kind="stable").rename_axis("loss")
    if table["AP"].isna().all():
        raise InputError("Training diverged under every loss. Are the inputs finite and scaled?")
    worse: dict[str, list[str]] = {name: [] for name in table.index}
    for figure, name in itertools.product(table.columns, table.index):
        sign = -1 if figure in _LOWER_IS_BETTER else 1
        best = (sign * table[figure]).idxmax()
        if not within_noise(sign * (runs[best][figure] - runs[name][figure]).to_numpy()):
            worse[name].append(figure)
    verdicts = ["worse" if "AP" in each else "within noise" for each in worse.values()]
    table = table.round(4)
    table["verdict"] = np.where(table["AP"].isna(), "diverged", ["best", *verdicts[1:]])
    table["worse in"] = [", ".join(each) for each in worse.values()]
    table.attrs["folds"] = figures
    return table
