import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from scipy import special

import tfwpl
from tfwpl.callbacks import Calibrate

RNG = np.random.default_rng(0)
X = np.float32(RNG.normal(size=(12_000, 2)))
KERNEL, BIAS = np.float32([[1.5, -1, 0], [0.5, 1.5, 0]]), np.float32([-3, -4, 0])
LOGITS = X @ KERNEL + BIAS
Y = np.float32(RNG.random(LOGITS.shape) < special.expit(LOGITS))
IDS = (special.softmax(LOGITS, axis=1).cumsum(axis=1) < RNG.random((len(X), 1))).sum(axis=1)


def miscalibrated(columns, activation=None, scale=40.0, kind=layers.Dense, **options):
    """A head that ranks perfectly, with saturated probabilities."""
    kernel = keras.initializers.Constant(scale * KERNEL[:, :columns])
    return kind(columns, activation=activation, kernel_initializer=kernel, **options)


def stack(*parts, shape=(2,)):
    return keras.Sequential([keras.Input(shape), *parts])


def calibrated(model, x, y, data=None, loss="mse"):
    model.compile(keras.optimizers.SGD(0.0), loss, run_eagerly=True)
    first = keras.tree.map_structure(lambda array: array[:8], (x, y))
    model.fit(*first, callbacks=[Calibrate(data or (x, y), batch_size=4000)], verbose=0)
    return keras.tree.map_structure(np.float32, model(x))


def assert_close(found, truth):
    assert np.abs(np.reshape(found, truth.shape) - truth).mean() < 0.007


class Subclassed(keras.Model):
    def __init__(self):
        super().__init__()
        self.parts = {"head": miscalibrated(1), "unused": layers.Dense(1)}

    def call(self, x):
        return keras.ops.sigmoid(self.parts["head"](x))[:, 0]


HEADS = {
    "sigmoid": lambda: stack(miscalibrated(1, "sigmoid")),
    "activation layer": lambda: stack(miscalibrated(1), layers.Activation("sigmoid")),
    "nested and unbuilt": lambda: keras.Sequential([stack(miscalibrated(1, "sigmoid"))]),
    "subclassed": Subclassed,
    "bfloat16": lambda: stack(miscalibrated(1, "sigmoid", dtype="mixed_bfloat16")),
}


@pytest.mark.parametrize("head", HEADS)
def test_a_binary_head_gives_the_true_probabilities(head):
    assert_close(calibrated(HEADS[head](), X, Y[:, 0]), special.expit(LOGITS[:, 0]))


def test_logits_become_the_true_log_odds_of_each_label():
    assert_close(
        special.expit(calibrated(stack(miscalibrated(2)), X, Y[:, :2])),
        special.expit(LOGITS[:, :2]),
    )


@pytest.mark.parametrize("activation", ["softmax", None])
def test_a_softmax_stays_one(activation):
    loss = tfwpl.WPLoss()
    found = calibrated(stack(miscalibrated(3, activation)), X, IDS, loss=loss)
    assert_close(found if activation else special.softmax(found, 1), special.softmax(LOGITS, 1))


@pytest.mark.parametrize("kind", ["dense", "time-distributed", "conv"])
def test_tokens_that_are_masked_or_weigh_nothing_do_not_count(kind):
    x, y = X.reshape(-1, 4, 2).copy(), Y[:, 0].reshape(-1, 4).copy()
    x[:, 3], y[:, 3] = 0, 1
    head = {
        "dense": lambda: [layers.Masking(), miscalibrated(1, "sigmoid")],
        "time-distributed": lambda: [layers.TimeDistributed(miscalibrated(1, "sigmoid"))],
        "conv": lambda: [miscalibrated(1, "sigmoid", kind=layers.Conv1D, kernel_size=1)],
    }[kind]()
    data = None if kind == "dense" else (x, y, x.any(axis=-1))
    found = calibrated(stack(*head, shape=(4, 2)), x, y, data, tfwpl.WPLoss())
    assert_close(found[:, :3], special.expit(LOGITS[:, 0]).reshape(-1, 4)[:, :3])


def test_the_outputs_that_have_labels_are_calibrated_from_a_dataset():
    inputs = keras.Input((2,))
    model = keras.Model(inputs, {name: miscalibrated(1, "sigmoid")(inputs) for name in "ab"})
    data = tf.data.Dataset.from_tensor_slices((X, {"b": Y[:, 0]})).batch(4000)
    before = model(X)["a"]
    found = calibrated(model, X, {"a": Y[:, 0], "b": Y[:, 0]}, data)
    np.testing.assert_array_equal(found["a"], before)
    assert_close(found["b"], special.expit(LOGITS[:, 0]))


@pytest.mark.parametrize("order", [1, -1])
def test_it_follows_early_stopping_and_is_saved(order):
    keras.utils.set_random_seed(0)
    model, held_out = stack(layers.Dense(1, "sigmoid")), (X[4000:], Y[4000:, 0])
    model.compile(keras.optimizers.Adam(0.1), tfwpl.WPLoss())
    stop = keras.callbacks.EarlyStopping(restore_best_weights=True)
    callbacks = [keras.callbacks.History(), *[Calibrate(held_out), stop][::order]]
    options = {"validation_data": held_out, "callbacks": callbacks, "verbose": 0}
    model.fit(X[:4000], Y[:4000, 0], 200, epochs=4, **options)
    model.save("model.keras")
    found = keras.models.load_model("model.keras")(held_out[0]).numpy()
    assert found.mean() == pytest.approx(held_out[1].mean(), 0.02)
    ratio = model.get_weights()[0] / stop.best_weights[0]
    assert ratio[0] == pytest.approx(ratio[1], 1e-5)


def trained(callbacks, epochs=3, **optimizer_options):
    keras.utils.set_random_seed(0)
    model = stack(layers.Dense(1, "sigmoid"))
    model.compile(keras.optimizers.Adam(0.1, **optimizer_options), tfwpl.WPLoss())
    options = {"epochs": epochs, "callbacks": callbacks, "shuffle": False, "verbose": 0}
    return model, model.fit(X[:1000], Y[:1000, 0], 200, **options).history["loss"]


def keeping_the_first_epoch():
    return keras.callbacks.EarlyStopping("loss", patience=9, mode="max", restore_best_weights=True)


@pytest.mark.parametrize("order", [1, -1])
def test_in_either_order_it_is_as_if_it_ran_after_training(order):
    calibrate, stop = Calibrate((X, Y[:, 0]), batch_size=4000), keeping_the_first_epoch()
    found, found_losses = trained([calibrate, stop][::order])
    expected, expected_losses = trained([keeping_the_first_epoch()])
    expected.fit(X, Y[:, 0], epochs=0, callbacks=[calibrate], verbose=0)
    assert stop.best_epoch == 0
    assert found_losses == expected_losses
    np.testing.assert_allclose(found(X), expected(X), atol=1e-6)
    assert np.mean(found(X)) == pytest.approx(Y[:, 0].mean(), 0.02)


def test_it_calibrates_the_optimizers_moving_average():
    model, _ = trained([Calibrate((X, Y[:, 0]), batch_size=4000)], use_ema=True)
    assert np.mean(model(X)) == pytest.approx(Y[:, 0].mean(), 0.02)


@pytest.mark.parametrize("order", [1, -1])
def test_a_callback_that_swaps_the_weights_between_epochs_is_refused(order):
    swap = keras.callbacks.SwapEMAWeights(swap_on_epoch=True)
    with pytest.raises(tfwpl.InputError, match="epochs=0"):
        trained([Calibrate((X, Y[:, 0]), batch_size=4000), swap][::order], use_ema=True)


def with_a_skip():
    inputs = keras.Input((2,))
    return keras.Model(inputs, layers.Dense(1)(inputs) + inputs[:, :1])


@pytest.mark.parametrize(
    "build",
    [
        lambda: stack(layers.Dense(1, "tanh", kernel_initializer="zeros")),
        lambda: stack(layers.Dense(1, "relu", kernel_initializer="zeros", bias_initializer="ones")),
        lambda: stack(layers.Dense(1, "hard_sigmoid")),
        lambda: stack(layers.Dense(1, "sigmoid", use_bias=False)),
        lambda: stack(layers.Dense(1), layers.Rescaling(2.0)),
        lambda: stack(layers.Dense(1), layers.BatchNormalization()),
        with_a_skip,
    ],
)
def test_other_heads_are_refused_before_training(build):
    model = build()
    model.compile("sgd", "mse")
    before = model.get_weights()
    with pytest.raises(tfwpl.InputError, match="cannot fold"):
        model.fit(X, Y[:, 0], callbacks=[Calibrate((X, Y[:, 0]))], verbose=0)
    for old, new in zip(before, model.get_weights(), strict=True):
        np.testing.assert_array_equal(old, new)


def test_unusable_data_is_refused_before_training():
    for data, message in (
        (X, "must be"),
        ((X, Y[:5]), "same number"),
        (iter([(X, Y)]), "twice"),
        (tf.data.Dataset.from_tensors((X, Y)).repeat(), "for ever"),
        (tf.data.Dataset.from_tensor_slices((X, Y[:, 0])), "single rows"),
    ):
        with pytest.raises(tfwpl.InputError, match=message):
            Calibrate(data)
    with pytest.raises(tfwpl.InputError, match="both positives and negatives"):
        calibrated(HEADS["sigmoid"](), X, 0 * Y[:, 0])


def test_a_label_without_positives_or_skill_keeps_its_order():
    y = np.stack([1 - Y[:, 0], 0 * Y[:, 0]], axis=1)
    with pytest.warns(UserWarning) as caught:
        found = calibrated(stack(miscalibrated(2)), X, y)
    assert {"only one class", "no better than chance"} <= {
        words
        for w in caught
        for words in ("only one class", "no better than chance")
        if words in str(w.message)
    }
    assert np.corrcoef(found[:, 0], LOGITS[:, 0])[0, 1] > 0.999
    assert np.corrcoef(found[:, 1], LOGITS[:, 1])[0, 1] > 0.999
    assert special.expit(found[:, 0]).mean() == pytest.approx(y[:, 0].mean(), abs=0.01)


def test_each_output_is_read_as_its_own_loss_reads_it():
    inputs = keras.Input((2,))
    widths = {"kind": 3, "soft": 1, "amount": 1}
    model = keras.Model(inputs, {name: miscalibrated(n)(inputs) for name, n in widths.items()})
    chance, before = special.expit(LOGITS[:, :1]), model(X)["amount"]
    y = {"kind": np.eye(3)[IDS], "soft": chance, "amount": chance}
    losses = {
        "kind": keras.losses.CategoricalCrossentropy(from_logits=True),
        "soft": tfwpl.CalibratedWPLoss(from_logits=True),
        "amount": "mse",
    }
    found = calibrated(model, X, y, loss=losses)
    assert_close(special.softmax(found["kind"], 1), special.softmax(LOGITS, 1))
    assert_close(special.expit(found["soft"]), chance)
    np.testing.assert_array_equal(found["amount"], before)


@pytest.mark.parametrize(
    "derive",
    [
        lambda batches: batches,
        lambda batches: batches.map(lambda x, y: (x, y)).cache(),
        lambda batches: batches.repeat().take(9),
        lambda batches: batches.unbatch().batch(500),
    ],
)
def test_balanced_batches_are_no_validation_data(derive):
    data = derive(tfwpl.balanced_batches(X, Y[:, 1], min_positives=32))
    with pytest.raises(tfwpl.InputError, match="comes from `balanced_batches`"):
        Calibrate(data)
    with pytest.raises(tfwpl.InputError, match="comes from `balanced_batches`"):
        tfwpl.export(HEADS["sigmoid"](), "out", validation_data=data)


def test_the_dataset_that_was_balanced_still_is_validation_data():
    data = tf.data.Dataset.from_tensor_slices((X, Y[:, 0])).batch(4000)
    tfwpl.balanced_batches(data)
    assert_close(calibrated(HEADS["sigmoid"](), X, Y[:, 0], data), special.expit(LOGITS[:, 0]))


def spoilt(rows, value=np.nan):
    x = X.copy()
    x[rows, 1] = value
    return x


@pytest.mark.parametrize(
    ("rows", "value", "first"),
    [([5], np.nan, 5), ([9000], np.nan, 9000), ([5], np.inf, 5), (slice(None), np.nan, 0)],
)
def test_a_feature_that_is_not_finite_is_named_before_training(rows, value, first):
    data, message = (spoilt(rows, value), Y[:, 0]), f"Row {first} of .*feature that is NaN"
    with pytest.raises(tfwpl.InputError, match=message):
        calibrated(HEADS["sigmoid"](), X, Y[:, 0], data)
    with pytest.raises(tfwpl.InputError, match=message):
        tfwpl.export(stack(miscalibrated(1)), "out", validation_data=data)
    with pytest.raises(tfwpl.InputError, match=message):
        tfwpl.compare_losses(lambda: stack(miscalibrated(1)), *data)


@pytest.mark.parametrize("rows", [[5], slice(4000)])
def test_a_nan_feature_in_a_row_of_no_weight_does_no_harm(rows):
    x = spoilt(rows)
    known = np.isfinite(x).all(axis=1)
    expected = calibrated(HEADS["sigmoid"](), X, Y[:, 0], (X[known], Y[known, 0]))
    found = calibrated(HEADS["sigmoid"](), X, Y[:, 0], (x, Y[:, 0], known))
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_model_may_fill_its_own_gaps():
    model = stack(layers.Lambda(keras.ops.nan_to_num), miscalibrated(1, "sigmoid"))
    found = calibrated(model, X, Y[:, 0], (spoilt([5]), Y[:, 0]))
    assert_close(found, special.expit(LOGITS[:, 0]))
