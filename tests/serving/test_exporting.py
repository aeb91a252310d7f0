import sys
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
import tensorflow_text
from keras import layers
from scipy import sparse

import tfwpl

X = np.float32(np.random.default_rng(0).normal(size=(300, 3)))
LATE, KIND = np.float32(X[:, 0] > 1), X.argmax(axis=1)


def heads():
    inputs, eye = keras.Input((3,)), keras.initializers.Constant(3 * np.eye(3))
    first = keras.initializers.Constant([[1], [0], [0]])
    return inputs, {
        "late": layers.Dense(1, kernel_initializer=first, name="late")(inputs),
        "kind": layers.Dense(3, "softmax", kernel_initializer=eye, name="kind")(inputs),
        "score": layers.Dense(2, name="score")(inputs),
    }


@pytest.mark.parametrize("outputs_as", ["dict", "list"])
def test_several_outputs_are_scored_side_by_side(outputs_as):
    inputs, outputs = heads()
    model = keras.Model(inputs, outputs if outputs_as == "dict" else list(outputs.values()))
    version = tfwpl.export(model, "out", validation_data=(X, {"late": LATE, "kind": KIND}))
    classifier, plain = tfwpl.load(version), keras.Model(inputs, outputs)(X)
    served, column = classifier.predict(X), classifier.labels.index
    assert sorted(classifier.labels) == ["kind_0", "kind_1", "kind_2", "late"]
    np.testing.assert_allclose(served["score"][:, column("late")], X[:, 0], atol=1e-6)
    np.testing.assert_allclose(served["score"][:, column("kind_2")], plain["kind"][:, 2], atol=1e-6)
    np.testing.assert_allclose(served["output_score"], plain["score"], atol=1e-6)
    np.testing.assert_array_equal(served["decision"][:, column("late")], LATE)
    calibration = tfwpl.metrics.Calibration(**classifier.card["calibration"])
    assert sorted(calibration.of_probabilities) == [False, True, True, True]
    np.testing.assert_allclose(served["probability"], calibration(served["score"]), atol=1e-4)
    assert "top_label" not in served


def test_labels_in_a_list_and_a_regression_output():
    inputs, outputs = heads()
    model, data = keras.Model(inputs, list(outputs.values())), (X, [LATE, KIND, X[:, :2]])
    with pytest.warns(UserWarning, match="'score' is served as it is"):
        version = tfwpl.export(model, "out", validation_data=data, labels={"kind": list("abc")})
    assert tfwpl.load(version).labels == ["late", "a", "b", "c"]


@pytest.mark.parametrize(
    ("y", "message"),
    [(LATE, "dict or a list"), ([LATE, KIND], "3 outputs"), ({"lat": LATE}, "'lat'")],
)
def test_labels_that_fit_no_output_are_named(y, message):
    with pytest.raises(tfwpl.InputError, match=message):
        tfwpl.export(keras.Model(*heads()), "out", validation_data=(X, y))


def test_one_named_output_with_sparse_and_nullable_data():
    inputs, outputs = heads()
    data = sparse.csr_matrix(X), pd.Series(LATE).astype("boolean")
    version = tfwpl.export(
        keras.Model(inputs, {"late": outputs["late"]}), "out", validation_data=data
    )
    served = tfwpl.load(version).predict(data[0])
    assert served["labels"][0].tolist() == ["late"]
    np.testing.assert_allclose(served["score"], X[:, :1], atol=1e-6)


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_a_model_that_fit_built_in_mixed_precision_takes_float32(policy):
    inner = keras.Sequential([layers.Dense(4, dtype=policy)])
    model = keras.Sequential([layers.Dense(4, dtype=policy), inner, layers.Dense(1, dtype=policy)])
    model.compile("adam", tfwpl.WPLoss())
    model.fit(X, LATE, verbose=0)
    version = tfwpl.export(model, "out", validation_data=(X, LATE))
    signature = tf.saved_model.load(str(version)).signatures["serving_default"]
    assert signature.structured_input_signature[1]["inputs"].dtype == tf.float32
    expected, weights = X, model.get_weights()
    for kernel, bias in zip(weights[::2], weights[1::2], strict=True):
        expected = expected @ kernel + bias
    np.testing.assert_allclose(tfwpl.load(version).predict(X)["score"], expected, atol=1e-5)


def test_a_list_of_labels_never_swaps_a_dicts_outputs():
    inputs, outputs = heads()
    model = keras.Model(inputs, {"lost": outputs["late"], "kept": -outputs["late"]})
    # The last batch has as many rows as the model has outputs.
    data = tf.data.Dataset.from_tensor_slices((X, (1 - LATE, LATE))).batch(149)
    with pytest.raises(tfwpl.InputError, match="dict by output"):
        tfwpl.export(model, "out", validation_data=data, labels=["a", "b"])
    version = tfwpl.export(model, "out", validation_data=data, labels=["lost", "kept"])
    served = tfwpl.load(version).predict(X)
    assert served["labels"][0].tolist() == ["lost", "kept"]
    np.testing.assert_array_equal(served["decision"][:, 0], LATE)


def test_tokenizers_held_anywhere_in_a_layer():
    class Holder:
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["b"], [3]), 0)

    class Nested(keras.layers.Layer):
        def __init__(self):
            super().__init__()
            self.parts = {"words": [tfwpl.text.Tokenizer(["a", "b"])]}
            self.pieces = tensorflow_text.BertTokenizer(vocabulary)

        def compute_output_spec(self, texts):
            return keras.KerasTensor((None, 1))

        def call(self, texts):
            ids = tf.reduce_sum(self.parts["words"][0](texts), 1) + Holder.table.lookup(texts)
            ids += tf.cast(tf.reduce_sum(self.pieces.tokenize(texts), [1, 2]), tf.int32)
            return tf.cast(ids, tf.float32)[:, None]

    vocabulary = "vocabulary.txt"
    Path(vocabulary).write_text("[UNK]\na\nb\n")
    texts, x = keras.Input((), dtype="string"), tf.constant(["a", "b", "c", "b b"])
    model = keras.Model(texts, Nested()(texts))
    version = tfwpl.export(model, "out", validation_data=(x, np.array([0, 1, 0, 1])))
    Path(vocabulary).unlink()
    assert tfwpl.load(version).predict(x.numpy())["score"].ravel().tolist() == [3, 8, 1, 10]


def test_a_recurrent_model_from_a_gpu_runs_on_a_cpu(monkeypatch):
    layers, x = keras.layers, np.random.default_rng(0).random((20, 4, 2), np.float32)
    recurrent = [layers.Bidirectional(layers.LSTM(2, return_sequences=True)), layers.GRU(1)]
    model = keras.Sequential([keras.Input((4, 2)), *recurrent])
    expected = model(x)
    monkeypatch.setattr(
        sys.modules["keras.src.backend.tensorflow.rnn"], "_is_gpu_available", lambda: True
    )
    assert "CudnnRNN" in str(tf.function(model).get_concrete_function(x).graph.as_graph_def())
    version = tfwpl.export(model, "out", validation_data=(x, np.arange(20) % 2))
    np.testing.assert_allclose(tfwpl.load(version).predict(x)["score"], expected, atol=1e-5)
    assert recurrent[1].use_cudnn == "auto"
