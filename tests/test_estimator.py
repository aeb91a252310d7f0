import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.metrics import precision_score, recall_score
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import tfwpl
from tests.support import TINY, causes_against, complaints, ticket_rows
from tfwpl import TextClassifier

FRAME = pd.DataFrame(
    ticket_rows(200)[1:], columns=["id", "text", "label"], index=range(900, 700, -1)
)
NEW = ["refund my invoice", "reset my password", "offline after the crash"]
QUICK = {"preset": "fast", "settings": {"folds": 0}}


def test_it_pickles_writes_nothing_and_exports_what_it_predicts():
    settings = {key: value for key, value in TINY.items() if key != "verbose"}
    model = TextClassifier(settings=settings).fit(FRAME[["id", "text"]], FRAME["label"])
    assert model.predict(NEW).tolist() == model.classes_.tolist() == ["billing", "login", "outage"]
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.predict_proba(FRAME), model.predict_proba(FRAME["text"]))
    assert not list(Path().iterdir())

    exported = tfwpl.load(copy.export("out"))
    served = exported.predict(FRAME)
    np.testing.assert_array_equal(served["top_label"], model.predict(FRAME))
    p = served["probability"]
    np.testing.assert_allclose(p / p.sum(1, keepdims=True), model.predict_proba(FRAME), atol=1e-5)
    assert tfwpl.evaluate(exported, FRAME, include_seen=True)["seen"] == len(FRAME)
    assert not tfwpl.drift(tfwpl.threshold(exported, beta=2), NEW)["drifted"]


@pytest.mark.parametrize("rare", [0, 1])
def test_two_classes_follow_scikit_learn_whichever_is_rare(rare):
    y = np.where(FRAME["label"] == "outage", rare, 1 - rare)
    model = TextClassifier("fast", min_recall=1, confidence=0).fit(FRAME["text"], y)
    margins, p = model.decision_function(FRAME), model.predict_proba(FRAME)
    assert model.predict(NEW)[2] == rare
    np.testing.assert_array_equal(model.predict(FRAME), margins > 0)
    assert np.all(np.diff(p[np.argsort(margins), 1]) >= 0)
    np.testing.assert_allclose(p.mean(axis=0), np.bincount(y) / len(y), atol=0.03)
    flagged = tfwpl.load(model.export("out")).predict(FRAME)["decision"][:, 0]
    np.testing.assert_array_equal(flagged, model.predict(FRAME) == rare)


def test_several_labels_in_any_form():
    flags = pd.get_dummies(FRAME["label"])[["outage", "login"]]
    sets = [[label] * (label != "billing") for label in FRAME["label"]]
    for y, expected in (
        (flags, "outage"),
        (sparse.csr_array(flags.to_numpy()), "0"),
        (sets, "login"),
    ):
        model = TextClassifier(**QUICK).fit(FRAME["text"], y)
        order = slice(None, None, -1 if y is sets else 1)
        assert model.predict(NEW)[:, order].tolist() == [[0, 0], [0, 1], [1, 0]]
        assert model.predict_proba(NEW).shape == (3, 2)
        assert tfwpl.Classifier(model.export(expected)).labels[0] == expected


def test_classes_keep_their_type_and_their_column():
    y = FRAME["label"].map({"billing": 10, "login": 2, "outage": 1}).to_numpy().copy()
    y[0] = 5
    with pytest.warns(UserWarning, match="never predicted: '5'"):
        model = TextClassifier(**QUICK).fit(FRAME["text"], y, np.ones(200), np.arange(200) // 2)
    assert model.predict(NEW).tolist() == [10, 2, 1]
    assert model.predict_proba(NEW).argmax(axis=1).tolist() == [3, 1, 0]


def test_in_scikit_learns_tools():
    y, model = FRAME["label"] == "login", TextClassifier(**QUICK)
    pipeline = make_pipeline(make_column_transformer(("passthrough", ["text"])), model)
    assert cross_val_score(pipeline, FRAME, y, cv=2, scoring="average_precision").min() > 0.8
    search = GridSearchCV(model, {"beta": [1, 50]}, cv=2, scoring="f1", error_score="raise")
    assert search.fit(FRAME["text"].tolist(), y).best_score_ > 0.8
    tuned = TunedThresholdClassifierCV(model, cv=0.3, random_state=0).fit(FRAME["text"], y)
    assert tuned.predict(NEW).tolist() == [False, True, False]


def test_bad_input():
    model = TextClassifier(**QUICK)
    for call in (lambda: model.predict(NEW), lambda: model.export("out")):
        with pytest.raises(NotFittedError):
            call()
    for x, y, message in (
        (NEW, [0, 1], "3 texts and 2 labels"),
        (["a", None], [0, 1], "Text 1 is not a string"),
        (FRAME["text"], np.ones(200), "one class"),
        (FRAME["text"], np.linspace(0, 1, 200), "Unknown label type"),
    ):
        with pytest.raises(ValueError, match=message):
            clone(model).fit(x, y)


class OnNumbers(TextClassifier):
    """scikit-learn's checks make up numbers. This writes each row of them as a text."""

    def _read(self, X, options):
        rows = np.round(np.asarray(X, float) * 8).astype(int).tolist()
        texts = [" ".join(f"x{n}is{v}" for n, v in enumerate(row)) for row in rows]
        return super()._read(texts, options)


@pytest.mark.parametrize(
    "check",
    [
        "no_attributes_set_in_init",
        "parameters_default_constructible",
        "do_not_raise_errors_in_init_or_set_params",
        "get_params_invariance",
        "set_params",
        "estimator_cloneable",
        "estimator_repr",
        "mixin_order",
        "valid_tag_types",
    ],
)
def test_the_checks_that_need_no_data(check):
    getattr(estimator_checks, f"check_{check}")("TextClassifier", TextClassifier())


@pytest.mark.filterwarnings("ignore:Too few examples")
@pytest.mark.parametrize(
    "check",
    [
        "estimators_unfitted",
        "estimators_fit_returns_self",
        "estimators_overwrite_params",
        "dont_overwrite_parameters",
        "dict_unchanged",
        "estimators_pickle",
        "fit_score_takes_y",
        "fit_check_is_fitted",
        "fit_idempotent",
        "pipeline_consistency",
        "methods_sample_order_invariance",
        "methods_subset_invariance",
        "decision_proba_consistency",
        "classifiers_one_label",
        "classifiers_regression_target",
        "requires_y_none",
        "supervised_y_2d",
        "sample_weights_list",
        "classifiers_multilabel_representation_invariance",
    ],
)
def test_the_checks_on_numbers_written_as_texts(check):
    model = OnNumbers("fast", settings={"folds": 2, "min_examples": 3})
    getattr(estimator_checks, f"check_{check}")("OnNumbers", model)


def test_train_and_predict_take_a_dataframe():
    frame = FRAME.rename(columns={"text": "said"}).assign(
        tags=[{label} for label in FRAME["label"]]
    )
    trained = tfwpl.train(frame, label_column="label", preset="fast", folds=0, out="a")
    plain = tfwpl.train(frame["said"], frame["label"], preset="fast", folds=0, out="b")
    assert trained.card["metrics"] == plain.card["metrics"]
    found = trained.predict_frame(frame.assign(text="another column, which it did not learn from"))
    assert found.index.equals(frame.index)
    pd.testing.assert_frame_equal(found, plain.predict_frame(frame["said"]))
    np.testing.assert_array_equal(found["login_score"], plain.predict(frame["said"])["score"][:, 1])
    top = trained.predict_frame(NEW, top=1)
    assert list(top.columns) == ["top_label", "label_1", "probability_1", "decision_1"]
    assert top["label_1"].tolist() == trained.labels


def three_classes(count, seed, share):
    rows = complaints(count, seed, share)
    third = rows["label"].eq("usual") & (rows.index % 3 == 0)
    return rows["text"] + np.where(third, " parcel", ""), rows["label"].mask(third, "delivery")


@pytest.mark.parametrize(
    ("floor", "figure", "value", "share"),
    [("min_recall", recall_score, 0.96, 0.15), ("min_precision", precision_score, 0.95, 0.5)],
)
def test_a_floor_reaches_the_answers_for_three_classes(floor, figure, value, share):
    (x, y), (new_x, new_y) = three_classes(3_000, 0, share), three_classes(6_000, 1, share)
    plain = TextClassifier("fast").fit(x, y)
    floored = TextClassifier("fast", **{floor: {"fraud": value}}).fit(x, y)
    before, after = (
        figure(new_y == "fraud", m.predict(new_x) == "fraud") for m in (plain, floored)
    )
    assert before < value <= after
    highest = floored.classes_[floored.decision_function(new_x).argmax(axis=1)]
    np.testing.assert_array_equal(highest, floored.predict(new_x))


def test_a_missed_floor_is_refused_in_fit_and_in_export():
    model = TextClassifier(**QUICK, min_precision=0.999)
    with pytest.raises(tfwpl.HeldBack, match="No threshold reaches"):
        model.fit(FRAME["text"], FRAME["label"])
    with pytest.warns(UserWarning, match="No threshold reaches"):
        model.set_params(strict=False).fit(FRAME["text"], FRAME["label"])
    assert model.export("out").name == "1"
    assert causes_against(model.set_params(strict=True).export, "out") == {"floor"}


def test_recall_floors_that_one_class_a_text_cannot_keep_are_refused():
    rows = complaints(1_500)
    y = rows["label"].mask(rows["label"].eq("usual") & (rows.index % 2 == 0), "alike")
    with pytest.raises(tfwpl.HeldBack, match="With one class a text"):
        TextClassifier("fast", min_recall=0.8).fit(rows["text"], y)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", "b", float("nan")], "20 missing"),
        (pd.Series(["a", "b", None]).tolist(), "20 missing"),
        ([["a"], ["b"], None], "20 missing"),
        ([0, 1, -1], "-1 beside 0 and 1"),
        ([[0, 1], [1, 0], [-1, -1]], "-1 beside 0 and 1"),
    ],
)
def test_an_unknown_label_is_no_class(y, message):
    with pytest.raises(tfwpl.InputError, match=message):
        TextClassifier("fast").fit(FRAME["text"][:60], y * 20)


def test_columns_are_read_or_named_as_unread():
    frame = FRAME.assign(subject=FRAME["label"].map(" about {}".format), amount=1.5)
    both = make_column_transformer(("passthrough", ["id", "subject"]))
    pipeline = make_pipeline(both, TextClassifier(**QUICK)).fit(frame, frame["label"])
    assert pipeline.score(frame, frame["label"]) == 1
    with pytest.warns(UserWarning, match="not 'amount'"):
        TextClassifier(**QUICK).fit(frame[["text", "amount"]], frame["label"])


def test_no_seed_means_numpys_global_one():
    def seed(global_seed):
        np.random.seed(global_seed)  # noqa: NPY002
        model = TextClassifier(**QUICK, random_state=None).fit(FRAME["text"], FRAME["label"])
        return tfwpl.load(model.export("out")).card["settings"]["seed"]

    assert seed(1) == seed(1) != seed(2)


def test_a_pickle_quotes_nothing():
    rows = complaints(300)
    model = TextClassifier("fast").fit(rows["text"], rows["label"])
    page = tfwpl.load(model.export("out")).report.read_text()
    quoted = [text for text in rows["text"] if text in page]
    assert quoted
    assert not any(text.encode() in pickle.dumps(model) for text in quoted)


@pytest.mark.parametrize(("meaning", "classes"), [("unlabelled", [0, 1]), ("class", [-1, 0, 1])])
def test_minus_one_means_what_it_is_said_to(meaning, classes):
    y = FRAME["label"].map({"billing": 0, "login": 1, "outage": -1})
    model = TextClassifier(**QUICK, minus_one=meaning).fit(FRAME["text"], y, np.ones(len(y)))
    assert model.classes_.tolist() == classes
    assert model.predict(NEW[:2]).tolist() == [0, 1]
