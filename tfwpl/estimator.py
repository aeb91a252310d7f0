"""The text classifier as a scikit-learn estimator."""

import tempfile
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from tfwpl.console import verbosity
from tfwpl.data.sources import with_extras
from tfwpl.data.splits import split_corpus
from tfwpl.data.telling_columns import refuse_leaks
from tfwpl.decisions.class_choice import chosen_classes, floors_lost
from tfwpl.decisions.deciding import Decisions, decide
from tfwpl.decisions.operating_point import ByLabel, OperatingPoint
from tfwpl.errors import HeldBack, InputError, listing
from tfwpl.files import StrPath, check_format
from tfwpl.models.graph import Graph
from tfwpl.readers.corpus import Corpus
from tfwpl.readers.in_memory import as_texts
from tfwpl.readers.labels.from_sklearn import read_classes
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.picks import PICK_COLUMN
from tfwpl.readers.unlabelled import read_rows
from tfwpl.release.base_rates import BaseRate, base_rates_for, check_whose_rate, checked_base_rate
from tfwpl.release.inheritance import as_stored, with_floor_labels
from tfwpl.release.outcomes import NO_RANDOM_SAMPLE, floor_warnings, publish_checking_floors
from tfwpl.release.publishing import Release, new_graph
from tfwpl.rows import Rows, SourceColumns
from tfwpl.rows.inputs import feed_for
from tfwpl.serving.saved_model import trace
from tfwpl.serving.signature import served_answers
from tfwpl.store.card import FORMAT_VERSION, Card
from tfwpl.store.job import Recipe
from tfwpl.store.migrations.cards import upgraded_card
from tfwpl.store.migrations.pickles import upgraded_estimator
from tfwpl.store.record import Record
from tfwpl.text.vector_sources import locate_vectors
from tfwpl.training.fit import fit
from tfwpl.training.fitted import Fitted
from tfwpl.training.folds_for_floors import too_few_after_all, too_few_from_the_start
from tfwpl.training.leaks import with_fair_validation
from tfwpl.training.settings import Settings, make_settings

_SETTINGS = ("encoder", "time_limit", "method", "epochs")
_COLUMNS = ("feature_column", "all_features", "ignore_column", "column_type", "time_column")
_PICKLE_FORMAT = 5


def _joined_columns(X: Any) -> Any:
    """Join each row's cells, as a `ColumnTransformer` passes text columns in one array.

    An array of numbers is a table, whose columns are named as scikit-learn names them.
    """
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "biuf":
        return pd.DataFrame(X, columns=[f"x{n}" for n in range(X.shape[1])])
    if not (isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] > 1):
        return X
    columns = [as_texts(column) for column in np.where(pd.isna(X), "", X.astype(object)).T]
    return ["\n".join(filter(str.strip, cells)) for cells in zip(*columns, strict=True)]


def _unread_columns(columns: SourceColumns) -> list[str]:
    read = [*columns.text_columns, *(each.name for each in (columns.time,) if each)]
    unread = [name for name in columns.all_columns if name not in {*read, PICK_COLUMN}]
    message = (
        f"Only {listing(read)} is read, not {listing(unread)}. Choose with `text_column`, "
        "`feature_column` or `all_features`."
    )
    return [message] if unread else []


class TextClassifier(ClassifierMixin, BaseEstimator):
    """What `tfwpl train` trains, in memory. It learns from every row, and `export` publishes it.

    `X` is a list, an array or a Series of texts, a DataFrame, or an array of numbers. `y` has one
    class a row, a collection of labels a row, or is a 0/1 matrix.

    Args:
        preset, beta, min_precision, min_recall, confidence, flag_share, miss_cost, base_rate,
            embeddings, encoder, time_limit, method, epochs: As for `tfwpl.train`. None leaves a
            setting to the preset.
        strict: Whether a missed floor raises `HeldBack`, in `fit` and `export`, or only warns.
        text_column: For a DataFrame: a name, or several. By default it is inferred.
        feature_column, all_features, ignore_column, column_type, time_column: For a DataFrame, as
            for `tfwpl.train`. One without a text column is a table.
        minus_one: What -1 means beside 0 and 1 in `y`: "unlabelled", or a "class".
        settings: Any other settings, by name.
        random_state: The seed, a generator, or None for NumPy's global one.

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
        min_precision: ByLabel = None,
        min_recall: ByLabel = None,
        confidence: float | None = None,
        flag_share: ByLabel = None,
        miss_cost: ByLabel = None,
        base_rate: BaseRate = None,
        strict: bool = True,
        embeddings: StrPath = "auto",
        encoder: StrPath | None = None,
        time_limit: float | None = None,
        method: str | None = None,
        epochs: int | None = None,
        text_column: str | list[str] | None = None,
        feature_column: str | list[str] | None = None,
        all_features: bool = False,
        ignore_column: str | list[str] | None = None,
        column_type: dict[str, str] | None = None,
        time_column: str | None = None,
        minus_one: str | None = None,
        settings: dict[str, Any] | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.preset = preset
        self.beta = beta
        self.min_precision = min_precision
        self.min_recall = min_recall
        self.confidence = confidence
        self.flag_share = flag_share
        self.miss_cost = miss_cost
        self.base_rate = base_rate
        self.strict = strict
        self.embeddings = embeddings
        self.encoder = encoder
        self.time_limit = time_limit
        self.method = method
        self.epochs = epochs
        self.text_column = text_column
        self.feature_column = feature_column
        self.all_features = all_features
        self.ignore_column = ignore_column
        self.column_type = column_type
        self.time_column = time_column
        self.minus_one = minus_one
        self.settings = settings
        self.random_state = random_state
        self.verbose = verbose

    def _recipe(self) -> Recipe:
        seed = self.random_state
        if isinstance(seed, np.random.Generator):
            seed = seed.integers(2**31)
        elif not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        given = {name: getattr(self, name) for name in _SETTINGS if getattr(self, name) is not None}
        return Recipe(self.preset, as_stored({"seed": seed, **given, **(self.settings or {})}))

    def _read(self, X: Any, options: ReadingOptions) -> tuple[Rows, SourceColumns]:
        names: Any = self.text_column
        options = replace(options, text_column=names)
        with verbosity(bool(self.verbose) and not options.for_model):
            return read_rows(_joined_columns(X), options)

    def _fit(
        self, corpus: Corpus, settings: Settings, point: OperatingPoint
    ) -> tuple[Fitted, Decisions]:
        splits = split_corpus(corpus, **settings.splitting)
        refuse_leaks(splits)
        point, asked = with_floor_labels(point, splits.labels), checked_base_rate(self.base_rate)
        check_whose_rate(asked, splits, splits.train.positives[0] / len(splits.train))
        rates = base_rates_for(asked, splits)
        vector_file = locate_vectors(self.embeddings) if settings.reads_vectors else None
        if not too_few_from_the_start(splits, settings, point):
            fitted = with_fair_validation(fit(splits, settings, vector_file))
            decisions = decide(fitted.validation, point, rates)
            if not too_few_after_all(splits, settings, fitted.validation, decisions):
                return fitted, decisions
        return self._fit(replace(corpus, needs_folds=True), settings, point)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Rows of one group stay on one side of the split that chooses epochs and thresholds."""
        point = OperatingPoint(*(getattr(self, name) for name in OperatingPoint._fields))
        point, recipe = point.checked().with_default_confidence(), self._recipe()
        with verbosity(False):
            of_branches = make_settings(self.preset, **recipe.named).feature_columns
        reading = {name: getattr(self, name) for name in _COLUMNS}
        texts, columns = self._read(X, ReadingOptions(**reading, branch_features=of_branches))
        settings = make_settings(self.preset, columns, **recipe.named)
        classes, names, targets, several, known = read_classes(y, self.minus_one)
        if len(texts) != len(known) or not texts:
            raise InputError(f"There are {len(texts):,} texts and {len(known):,} labels.")
        # As `train` orders them: a matrix's columns as they come, and names alphabetically.
        labels = names if several else sorted(names)
        rows = texts.take(np.flatnonzero(known)).with_flags(targets)
        rows = rows.with_labels(list(map(names.index, labels)))
        no_test, outputs = rows.take(np.zeros(0, int)), names if several else None
        corpus = Corpus("texts", labels, rows, no_test, outputs, columns=columns)
        corpus = with_extras(corpus, len(texts), sample_weight, groups)
        with verbosity(bool(self.verbose)):
            fitted, decisions = self._fit(corpus, settings, point)

        learnt, rates = list(map(names.index, decisions.labels)), targets.mean(axis=0)
        misses = list(decisions.misses)
        if len(classes) > 2 and not several and point.has_floors and not misses:
            misses += floors_lost(decisions, fitted.validation, rates[learnt])
        if self.strict and misses:
            raise HeldBack(f"{' '.join(misses[:5])} With strict=False it takes the nearest.")
        messages = [*misses, *floor_warnings(decisions, strict=True)]
        messages += [NO_RANDOM_SAMPLE] * (not fitted.validation.is_sample)
        if rare := [n for n in names if n not in (*decisions.labels, decisions.other_label)]:
            messages.append(f"Too few examples to learn, so never predicted: {listing(rare)}.")
        if columns and not (self.text_column or columns.features):
            messages += _unread_columns(columns)
        for message in messages:
            warnings.warn(message, stacklevel=2)

        self._release = Release.from_fitted(fitted, decisions, recipe)
        self._model, self._columns, self._several = fitted.graph().model, learnt, several
        self._base_rates = (targets.sum(axis=0) + 0.5) / (len(targets) + 1)
        self.classes_ = classes
        self._signature = trace(self._graph, self._decisions)
        return self

    @property
    def _graph(self) -> Graph:
        return Graph.of_blend(self._model, self._release.card.inputs)

    @property
    def _decisions(self) -> Decisions:
        return self._release.card.decisions

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        card = self._release.card
        width = len(card.source_columns.all_columns)
        if card.job.features and isinstance(X, np.ndarray) and X.shape[1:] != (width,):
            raise InputError(f"`X` has the shape {X.shape}, and the model learnt {width} columns.")
        rows = self._read(X, ReadingOptions(texts_only=True).like(card.source_columns))[0]
        # Sorted, they need less padding, and round the same in whatever order they came.
        order = sorted(range(len(rows)), key=lambda row: (len(rows.texts[row]), rows.texts[row]))
        scores = served_answers(self._signature, feed_for(card.inputs, rows.take(order)))["score"]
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
        """The score less its threshold; for three or more exclusive classes, their log-odds.

        There, a class that a floor chooses is raised above the rest, so `predict` is the highest.
        """
        scores = self._scores(X)
        margins = scores - np.array(self._decisions.thresholds, np.float32)
        margins[margins == 0] = np.finfo(np.float32).tiny  # A score on its threshold is flagged.
        if self._is_binary:
            return margins[:, 0] * (1 if self._columns == [1] else -1)
        values = margins if self._several else self._logits(scores)
        if not (self._several or self._decisions.operating_point.is_f_beta):
            chosen = chosen_classes(self._decisions, scores, self._base_rates[self._columns])
            rows = np.flatnonzero(chosen != values.argmax(axis=1))
            values[rows, chosen[rows]] = values[rows].max(axis=1) + 1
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
        graph = new_graph(self._graph, self._decisions, Path(out))
        return publish_checking_floors(self._release, graph, Path(out), self.strict)

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the fitted model as plain data, without the texts that its report quotes."""
        state = {name: v for name, v in super().__getstate__().items() if name != "_signature"}
        if release := state.pop("_release", None):
            with tempfile.TemporaryDirectory() as folder:
                state.pop("_model").save(file := Path(folder, "model.keras"))
                state["_stored"] = {
                    "format_version": _PICKLE_FORMAT,
                    "card": release.card.stamped().as_json(),
                    "record": release.record.as_arrays(),
                    "model": file.read_bytes(),
                }
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = upgraded_estimator(state)
        stored = state.pop("_stored", None)
        super().__setstate__(state)
        if not stored:
            return
        check_format(Path("The pickle"), stored, _PICKLE_FORMAT)
        check_format(Path("The pickle"), stored["card"], FORMAT_VERSION)
        if "_model" not in state:
            with tempfile.TemporaryDirectory() as folder:
                (file := Path(folder, "model.keras")).write_bytes(stored["model"])
                self._model = keras.saving.load_model(file)
        card = Card.from_json(upgraded_card(stored["card"]))
        self._release = Release(card, Record.from_arrays(stored["record"]))
        self._signature = trace(self._graph, self._decisions)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        tags.classifier_tags.multi_label = True
        return tags
