"""The data and the models on which losses are swapped."""

import gzip
import json
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
from sklearn.datasets import load_digits
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer, StandardScaler

TABLES = (
    *("abalone17", "aloi", "annthyroid", "cover", "hiva"),
    *("krk_four", "mammography", "pageblocks", "wilt", "wine_quality"),
)
MULTI_LABEL, IMAGES = "unfair_tos", "digits"


class Part(NamedTuple):
    x: np.ndarray
    y: np.ndarray  # (rows, labels)


class Split(NamedTuple):
    train: Part
    validation: Part
    test: Part


def _load(suite: Path, task: str) -> tuple[np.ndarray, np.ndarray]:
    if task == IMAGES:  # Digits 5 to 9 are made rare.
        pixels, digits = load_digits(return_X_y=True)
        kept = (digits < 5) | (np.random.default_rng(0).random(len(digits)) < 0.15)
        return pixels[kept].reshape(-1, 8, 8, 1) / 16, np.eye(10)[digits[kept]]
    if task == MULTI_LABEL:
        with gzip.open(suite / "text" / task / "train.jsonl.gz") as file:
            rows = list(map(json.loads, file))
        labels = MultiLabelBinarizer().fit_transform([row["labels"] for row in rows])
        return np.array([row["text"] for row in rows], object), labels
    with np.load(suite / "tabular" / f"{task}.npz") as table:
        return table["x"], table["y"].reshape(-1, 1)


def split(suite: Path, task: str, seed: int) -> Split:
    """60/20/20, stratified by each row's rarest label. Features are fitted on the first part."""
    x, y = _load(suite, task)
    strata = np.where(y.any(axis=1), np.where(y, y.sum(axis=0), np.inf).argmin(axis=1) + 1, 0)
    rest, test = train_test_split(
        np.arange(len(y)), test_size=0.2, stratify=strata, random_state=seed
    )
    train, validation = train_test_split(
        rest, test_size=0.25, stratify=strata[rest], random_state=seed
    )
    if task != IMAGES:
        text = [TfidfVectorizer(sublinear_tf=True), TruncatedSVD(128, random_state=0)]
        x = (
            make_pipeline(*text * (task == MULTI_LABEL), StandardScaler())
            .fit(x[train])
            .transform(x)
        )
    x, y = x.astype(np.float32), y.astype(np.float32)
    return Split(*(Part(x[rows], y[rows]) for rows in (train, validation, test)))


def new_model(part: Part, seed: int) -> keras.Model:
    """A 64-64 MLP with a sigmoid head, or for images a small CNN with a softmax head."""
    keras.utils.set_random_seed(seed)
    layers, labels = keras.layers, part.y.shape[1]
    if part.x.ndim > 2:
        body = [layers.Conv2D(8, 3, strides=2, padding="same", activation="relu"), layers.Flatten()]
        head = layers.Dense(labels, "softmax")
    else:
        body, head = [layers.Dense(64, "relu")], layers.Dense(labels, "sigmoid")
    return keras.Sequential([keras.Input(part.x.shape[1:]), *body, layers.Dense(64, "relu"), head])
