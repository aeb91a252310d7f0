"""Other classifiers of rows. Each chooses its settings on validation rows, then learns them."""

import itertools
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import average_precision_score
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from swap_tasks import Split
from text_peers import tokenised, words_and_characters

from tfwpl.data.splits import Splits
from tfwpl.models.columns.dates import date_parts
from tfwpl.rows import Rows
from tfwpl.rows.features import Kind, as_numpy, kind_of


def light_gbm(data: Split) -> np.ndarray:
    """The best of twelve settings, each with its number of trees chosen by validation AP."""
    import lightgbm

    train, validation = ((part.x, part.y.ravel()) for part in (data.train, data.validation))
    fixed = {"objective": "binary", "metric": "average_precision", "learning_rate": 0.05}
    fixed |= {"lambda_l2": 1, "verbose": -1, "num_threads": 1}
    found = []
    for leaves, fewest, share in itertools.product((7, 31, 127), (5, 20), (0.5, 1.0)):
        own = {**fixed, "num_leaves": leaves, "min_data_in_leaf": fewest, "feature_fraction": share}
        stop = [lightgbm.early_stopping(100, verbose=False)]
        held_out = [lightgbm.Dataset(*validation)]
        model = lightgbm.train(own, lightgbm.Dataset(*train), 2000, held_out, callbacks=stop)
        found.append((model.best_score["valid_0"]["average_precision"], model.best_iteration, own))
    _, trees, own = max(found, key=lambda each: each[0])
    both = lightgbm.Dataset(*map(np.concatenate, zip(train, validation, strict=True)))
    return np.asarray(lightgbm.train(own, both, trees).predict(data.test.x, raw_score=True))


def _frame(rows: Rows) -> pd.DataFrame:
    """The peers get the types that tfwpl inferred, and the same parts of each date."""
    columns: dict[str, Any] = {}
    for name, array in rows.feature_arrays.items():
        parts = date_parts(as_numpy(array)) if kind_of(array) == Kind.DATE else [as_numpy(array)]
        columns |= {f"{name} {number}": part for number, part in enumerate(parts)}
    return pd.DataFrame(columns)


def cat_boost(splits: Splits) -> np.ndarray:
    """With its own text features. The better of two depths, each stopped by validation AP."""
    import catboost

    def pool(rows: Rows) -> Any:
        frame = _frame(rows)
        names = list(frame.select_dtypes(exclude="number"))
        frame["text"] = tokenised(rows.texts)  # Its own tokenizer only splits at spaces.
        truth = rows.targets[:, 0].astype(int)
        return catboost.Pool(frame, truth, cat_features=names, text_features=["text"])

    def model(trees: int, depth: int) -> Any:
        quiet = {"verbose": False, "allow_writing_files": False}
        return catboost.CatBoostClassifier(trees, 0.06, depth, eval_metric="PRAUC", **quiet)

    train, validation, found = pool(splits.train), pool(splits.validation), []
    for depth in (4, 6):
        fitted = model(1500, depth).fit(train, eval_set=validation, early_stopping_rounds=150)
        found.append((fitted.best_score_["validation"]["PRAUC"], fitted.tree_count_, depth))
    final = model(*max(found)[1:]).fit(pool(splits.seen))
    return np.asarray(final.predict(pool(splits.test), prediction_type="RawFormulaVal"))


def svm(splits: Splits) -> np.ndarray:
    """On words, characters, bins and categories. It chooses C, and the columns' scale or none."""
    seen, count = splits.seen, len(splits.train)
    frames = [_frame(rows) for rows in (seen, splits.test)]
    for name in frames[0].select_dtypes("number"):
        edges = frames[0][name].quantile(np.arange(1, 16) / 16).unique()
        for frame in frames:
            frame[name] = np.where(frame[name].isna(), -1, np.searchsorted(edges, frame[name]))
    tfidf, one_hot = words_and_characters(), OneHotEncoder(handle_unknown="ignore")
    known = tfidf.fit_transform(seen.texts), one_hot.fit_transform(frames[0])
    asked = tfidf.transform(splits.test.texts), one_hot.transform(frames[1])
    y, found = seen.targets[:, 0], []

    def joined(parts: tuple[Any, Any], scale: float) -> Any:
        return sparse.hstack([parts[0], scale * parts[1]], "csr")

    for scale, strength in itertools.product((0, 0.3), (0.03, 0.1, 0.3, 1.0)):
        x = joined(known, scale)
        model = LinearSVC(C=strength, random_state=0).fit(x[:count], y[:count])
        precision = average_precision_score(y[count:], model.decision_function(x[count:]))
        found.append((precision, scale, strength))
    _, scale, strength = max(found)
    model = LinearSVC(C=strength, random_state=0).fit(joined(known, scale), y)
    return np.asarray(model.decision_function(joined(asked, scale)))
