"""The text classifier as a scikit-learn estimator."""

import warnings
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from tfwpl.arrays import to_numpy
from tfwpl.console import verbosity
from tfwpl.data.corpus import Corpus, Examples, check_label_count
from tfwpl.data.sources import with_extras
from tfwpl.data.splits import split_corpus
from tfwpl.decisions.deciding import Decisions, decide
from tfwpl.decisions.thresholds import OperatingPoint
from tfwpl.errors import InputError, listing
from tfwpl.files import StrPath
from tfwpl.readers.in_memory import as_texts, is_frame
from tfwpl.readers.layout import Layout
from tfwpl.readers.unlabelled import read_texts
from tfwpl.serving.classifier import served_answers
from tfwpl.serving.publishing import Release
from tfwpl.serving.saved_model import trace
from tfwpl.text.vectors import locate_vectors
from tfwpl.training.fit import fit
from tfwpl.training.fitted import Graph
from tfwpl.training.settings import Settings, make_settings

_SETTINGS = ("encoder", "time_limit", "method", "epochs")


def _read_classes(y: Any) -> tuple[np.ndarray, list[str], np.ndarray, bool]:
    """scikit-learn's classes, their names, the targets, and whether a text has any number."""
    if y is None:
        raise InputError("TextClassifier requires y to be passed, but the target y is None.")
    first = None if getattr(y, "ndim", 1) > 1 else next(iter(y), None)
    if isinstance(first, list | tuple | set | frozenset | np.ndarray) and not _is_matrix(y):
        binarizer = MultiLabelBinarizer()
        targets = binarizer.fit_transform(y).astype(bool)
        return binarizer.classes_, list(map(str, binarizer.classes_)), targets, True
    names, y = getattr(y, "columns", None), to_numpy(y)
    check_classification_targets(y)
    if y.ndim == 2 and y.shape[1] > 1:
        if not np.isin(y, (0, 1)).all():
            raise InputError("A matrix of labels holds only 0 and 1.")
        classes = np.arange(y.shape[1])
        return classes, list(map(str, classes if names is None else names)), y.astype(bool), True
    classes, numbers = np.unique(column_or_1d(y, warn=True), return_inverse=True)
    check_label_count(len(classes))
    return classes, list(map(str, classes)), numbers[:, None] == np.arange(len(classes)), False


def _is_matrix(rows: Any) -> bool:
    flags = all(flag in (0, 1) and not isinstance(row, set) for row in rows for flag in row)
    return flags and len(set(map(len, rows))) == 1


class TextClassifier(ClassifierMixin, BaseEstimator):
    """What `tfwpl train` trains, in memory. It learns from every row, and `export` publishes it.

    `X` is a list, an array or a Series of texts, or a DataFrame. `y` has one class a text, a
    collection of labels a text, or is a 0/1 matrix.

    Args:
        preset, beta, min_precision, min_recall, confidence, embeddings, encoder, time_limit,
            method, epochs: As for `tfwpl.train`. None leaves a setting to the preset.
        text_column: For a DataFrame: a name, or several. By default it is inferred.
        settings: Any other settings, by name.
        random_state: The seed.

    >>> texts = [f"{topic} number {n}" for n in range(20) for topic in ("refund", "login", "reset")]
    >>> model = TextClassifier(preset="fast").fit(texts, ["refund" in text for text in texts])
    >>> model.predict(["my refund", "my login"])
    array([ True, False])
    """

    def __init__(
        self,
        preset: str = "default",
        *,
        beta: float = 1.0,
        min_precision: float | None = None,
        min_recall: float | None = None,
        confidence: float | None = None,
        embeddings: StrPath = "auto",
        encoder: StrPath | None = None,
        time_limit: float | None = None,
        method: str | None = None,
        epochs: int | None = None,
        text_column: str | list[str] | None = None,
        settings: dict[str, Any] | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.preset = preset
        self.beta = beta
        self.min_precision = min_precision
        self.min_recall = min_recall
        self.confidence = confidence
        self.embeddings = embeddings
        self.encoder = encoder
        self.time_limit = time_limit
        self.method = method
        self.epochs = epochs
        self.text_column = text_column
        self.settings = settings
        self.random_state = random_state
        self.verbose = verbose

    def _settings(self) -> Settings:
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = np.random.default_rng(seed).integers(2**31)
        given = {name: getattr(self, name) for name in _SETTINGS if getattr(self, name) is not None}
        return make_settings(self.preset, **{"seed": seed, **given, **(self.settings or {})})

    def _texts(self, X: Any, columns: Any) -> tuple[list[str], Any]:
        if not is_frame(X):
            return as_texts(X), None
        with verbosity(False):
            return read_texts(X, Layout(self.text_column or ()).like(columns))

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Rows of one group stay on one side of the split that chooses epochs and thresholds."""
        point = OperatingPoint(self.beta, self.min_precision, self.min_recall, self.confidence)
        point, settings = point.checked(), self._settings()
        texts, columns = self._texts(X, None)
        classes, names, targets, several = _read_classes(y)
        if len(texts) != len(targets) or not texts:
            raise InputError(f"There are {len(texts):,} texts and {len(targets):,} labels.")
        # As `train` orders them: a matrix's columns as they come, and names alphabetically.
        labels = names if several else sorted(names)
        rows = Examples(texts, targets).columns(list(map(names.index, labels)))
        no_test, outputs = rows.take(np.zeros(0, int)), names if several else None
        corpus = Corpus("texts", labels, rows, no_test, outputs, columns=columns)
        corpus = with_extras(corpus, len(texts), sample_weight, groups)
        with verbosity(bool(self.verbose)):
            splits = split_corpus(corpus, **settings.splitting)
            vector_file = locate_vectors(self.embeddings) if settings.reads_vectors else None
            fitted = fit(splits, settings, vector_file)
        decisions = decide(fitted.validation, point)
        messages = list(decisions.complaints)
        if rare := [name for name in names if name not in (*splits.labels, splits.other_label)]:
            messages.append(f"Too few examples to learn, so never predicted: {listing(rare)}.")
        for message in messages:
            warnings.warn(message, stacklevel=2)

        self._release, self._model = Release.describing(fitted, decisions), fitted.graph().model
        self._columns, self._several = list(map(names.index, splits.labels)), several
        self._base_rates = (targets.sum(axis=0) + 0.5) / (len(targets) + 1)
        self.classes_ = classes
        self._trace()
        return self

    def _trace(self) -> None:
        self._signature = trace(Graph.of_texts(self._model), self._decisions)

    @property
    def _decisions(self) -> Decisions:
        return Decisions.from_json(self._release.card)

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        texts = self._texts(X, self._release.card["data"]["columns"])[0]
        # Sorted, they need less padding, and round the same in whatever order they came.
        order = sorted(range(len(texts)), key=lambda row: (len(texts[row]), texts[row]))
        scores = served_answers(self._signature, {"text": [texts[row] for row in order]})["score"]
        return scores[np.argsort(order)]

    def _for_each_class(self, learnt: np.ndarray, others: Any) -> np.ndarray:
        values = np.full((len(learnt), len(self.classes_)), others, np.float32)
        values[:, self._columns] = learnt
        return values

    def _logits(self, scores: np.ndarray) -> np.ndarray:
        return scores * self._decisions.calibration.slope + self._decisions.calibration.intercept

    @property
    def _is_binary(self) -> bool:
        return len(self.classes_) == 2 and not self._several

    def decision_function(self, X: Any) -> np.ndarray:
        """The score less its threshold; for three or more exclusive classes, their log-odds."""
        scores = self._scores(X)
        margins = scores - np.array(self._decisions.thresholds, np.float32)
        margins[margins == 0] = np.finfo(np.float32).tiny  # A score on its threshold is flagged.
        if self._is_binary:
            return margins[:, 0] * (1 if self._columns == [1] else -1)
        values = margins if self._several else self._logits(scores)
        return self._for_each_class(values, -1e3)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated probabilities, with a column for each of `classes_`."""
        p = special.expit(self._logits(self._scores(X)))
        p = self._for_each_class(p, 1 - p if self._is_binary else self._base_rates)
        return p if self._several else p / p.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        """The export's decisions. Of two classes, that is by the tuned threshold, not by 0.5."""
        values = self.decision_function(X)
        if self._several:
            return (values > 0).astype(int)
        return self.classes_[(values > 0).astype(int) if self._is_binary else values.argmax(axis=1)]

    def export(self, out: StrPath) -> Path:
        """Add the model to a TF Serving base path as its next version, and return that folder."""
        check_is_fitted(self)
        return self._release.publish(Graph.of_texts(self._model), Path(out))

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value for name, value in super().__getstate__().items() if name != "_signature"
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_model" in state:
            self._trace()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        tags.classifier_tags.multi_label = True
        return tags
