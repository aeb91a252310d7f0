import keras
import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score, precision_recall_curve, roc_auc_score

import tfwpl
from tfwpl.metrics import ROCAUC, AveragePrecision, BestF1
from tfwpl.metrics.histogram import bin_of


def best_f1(y, scores, **options):
    precision, recall, _ = precision_recall_curve(y, scores, **options)
    return (2 * precision * recall / np.maximum(precision + recall, 1e-12)).max()


EXACT = {ROCAUC: roc_auc_score, AveragePrecision: average_precision_score, BestF1: best_f1}
FORMS = {
    "logits": lambda z: 4 * z - 20,
    "large logits": lambda z: 300 * z,
    "probabilities near 0": lambda z: expit(3 * z - 25),
    "probabilities near 1": lambda z: expit(2 * z + 8),
    "ties": lambda z: np.round(z) - 9,
}


@pytest.mark.parametrize("form", FORMS)
def test_matches_scikit_learn_at_a_thousand_to_one_where_keras_does_not(form):
    rng = np.random.default_rng(0)
    y = rng.permutation(200_200) < 200
    scores = np.float32(FORMS[form](rng.normal(size=len(y)) + 2.5 * y))
    for kind, exact in EXACT.items():
        metric = kind()
        for rows in np.array_split(np.arange(len(y)), 5):
            metric.update_state(y[rows], scores[rows])
        assert float(metric.result()) == pytest.approx(exact(y, scores), abs=1e-3)
    stock = keras.metrics.AUC(from_logits="probabilities" not in form)(y, scores)
    assert abs(float(stock) - roc_auc_score(y, scores)) > 1e-2


def test_bins_keep_the_order_of_every_float():
    sizes = np.float32(2.0 ** np.linspace(-140, 127, 5000))
    scores = np.sort(
        np.concatenate([sizes, -sizes, 1 + sizes, 1 - sizes, [0, 0.5, 1, np.inf, -np.inf]])
    )
    bins = bin_of(keras.ops.cast(scores, "float32"), 2**17).numpy()
    assert (np.diff(bins) >= 0).all()
    assert (bins[0], bins[-1]) == (0, 2**17 - 1)


@pytest.mark.parametrize("kind", EXACT)
def test_weighted_labels_are_averaged_where_defined(kind):
    rng = np.random.default_rng(1)
    y, scores, weights = (
        rng.random((200, 3)) < [0.2, 0, 0.5],
        rng.normal(size=(200, 3)),
        rng.random(200),
    )
    each = [EXACT[kind](y[:, n], scores[:, n], sample_weight=weights) for n in (0, 2)]
    assert float(kind()(y, scores, weights)) == pytest.approx(np.mean(each), abs=1e-3)
    found = kind(average=None)(y, scores, weights)
    np.testing.assert_allclose(found, [each[0], np.nan, each[1]], atol=1e-3)


@pytest.mark.parametrize("kind", EXACT)
def test_undefined_is_nan_until_reset(kind):
    metric = kind()
    assert np.isnan(metric.result())
    assert np.isnan(metric([0, 0], [0.1, 0.2]))
    assert np.isnan(metric([0, 1], [np.nan, 0.9]))
    metric.reset_state()
    assert metric([0, 1, 0], [0.1, 0.9, np.nan], [1, 1, 0]) == 1


def test_batches_without_pairs_are_counted_and_the_sampler_named():
    pairless = tfwpl.metrics.PairlessBatches()
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    model.compile("sgd", tfwpl.WPLoss(), metrics=[pairless])
    x, y = np.zeros((64, 1)), np.arange(64) == 0
    with pytest.warns(UserWarning, match="75%.*balanced_batches"):
        model.fit(x, y, batch_size=16, callbacks=[pairless.callback()], verbose=0)
    balanced = tfwpl.balanced_batches(x, y, batch_size=16, min_positives=2)
    assert model.fit(balanced, verbose=0).history["pairless_batches"] == [0]


def test_the_callback_finds_its_metric_among_several_outputs():
    inputs, pairless = keras.Input((1,)), tfwpl.metrics.PairlessBatches()
    model = keras.Model(inputs, [keras.layers.Dense(1, name=name)(inputs) for name in "ab"])
    model.compile("sgd", tfwpl.WPLoss(), metrics=[[], [pairless]])
    data = np.zeros((64, 1)), [np.arange(64) % 2, np.arange(64) == 0]
    with pytest.warns(UserWarning, match="b_pairless_batches: 75%") as caught:
        model.fit(*data, 16, validation_data=data, callbacks=[pairless.callback()], verbose=0)
    assert len(caught) == 1


@pytest.mark.parametrize("form", ["near the base rate", "untrained", "ties"])
def test_a_thousand_labels(form):
    rng = np.random.default_rng(0)
    y = rng.random((1500, 1000)) < 0.003
    y[rng.integers(len(y), size=1000), np.arange(1000)] = True
    z = rng.normal(size=y.shape) + 3 * y
    forms = {
        "near the base rate": expit(z / 3 - 9),
        "untrained": expit(z / 50),
        "ties": np.round(z),
    }
    metric, scores = AveragePrecision(), np.float32(forms[form])
    for rows in np.array_split(np.arange(len(y)), 3):
        metric.update_state(y[rows], scores[rows])
    assert float(metric.result()) == pytest.approx(average_precision_score(y, scores), abs=1e-3)


@pytest.mark.parametrize("kind", EXACT)
def test_a_tie_is_one_group_however_many_rows_it_has(kind):
    y, scores = np.arange(3000) < 300, np.ones(3000, "float32")
    assert float(kind()(y, scores)) == pytest.approx(EXACT[kind](y, scores), abs=1e-5)


@pytest.mark.parametrize("kind", EXACT)
def test_a_soft_label_counts_as_the_nearer_class(kind):
    scores = [0.1, 0.4, 0.35, 0.8]
    assert kind()([0.1, 0.3, 0.9, 0.6], scores) == kind()([0, 0, 1, 1], scores)


@pytest.mark.parametrize("kind", EXACT)
def test_model_checkpoint_keeps_the_best_model(kind):
    x, y = np.float32([[0], [1], [2], [3]]), np.array([0, 0, 0, 1])
    model, metric = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)]), kind()
    model.compile(keras.optimizers.SGD(0.0), "mse", metrics=[metric])
    slopes = [0.0, 1.0, -1.0]  # No order, the right one, and the wrong one.
    callbacks = [
        keras.callbacks.LambdaCallback(
            on_epoch_begin=lambda epoch, _: model.layers[0].kernel.assign([[slopes[epoch]]])
        ),
        keras.callbacks.ModelCheckpoint("best.keras", f"val_{metric.name}", save_best_only=True),
    ]
    model.fit(x, y, epochs=3, validation_data=(x, y), callbacks=callbacks, verbose=0)
    assert keras.models.load_model("best.keras").get_weights()[0].item() == 1
