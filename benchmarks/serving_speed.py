"""An export's latency and throughput on raw Reuters texts, beside a stock Keras CNN's export.

Usage: python benchmarks/serving_speed.py [MODEL ...]
It always times a model of the stock one's size; each MODEL is timed too.
"""

import sys
import tempfile
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf
from stock import stock_cnn
from timing import machine, race

import tfwpl

TOKENS = 256


def stock_export(vocabulary: list[str], folder: str) -> str:
    vectorize = keras.layers.TextVectorization(vocabulary=vocabulary, output_sequence_length=TOKENS)
    text = keras.Input((), dtype="string", name="text")
    model = keras.Model(text, stock_cnn(vectorize(text), len(vocabulary) + 2))
    model.export(folder, verbose=False)
    return folder


def caller(loaded: Any, texts: list[str], size: int) -> Callable[[], object]:
    batches = [tf.constant(texts[start : start + size]) for start in range(0, len(texts), size)]
    return lambda: [loaded.signatures["serving_default"](text=batch) for batch in batches]


def main() -> None:
    splits = tfwpl.data.split_corpus(tfwpl.data.load_corpus("reuters"), positive=["ship"])
    tokenizer = tfwpl.text.Tokenizer.from_texts(splits.train.texts, max_tokens=TOKENS)
    model = keras.Sequential(
        [keras.Input((), dtype="string"), tokenizer, tfwpl.models.TextCNN(tokenizer.size)]
    )
    with tempfile.TemporaryDirectory() as folder:
        validation = splits.validation.texts, splits.validation.targets
        paths = {
            "stock": stock_export(tokenizer.vocabulary, f"{folder}/stock"),
            "tfwpl, same size": tfwpl.export(model, f"{folder}/ours", validation_data=validation),
            **{path: tfwpl.Classifier(path).path for path in sys.argv[1:]},
        }
        models = {name: tf.saved_model.load(str(path)) for name, path in paths.items()}
    print(machine())
    for size, count in ((1, 64), (64, 384)):
        texts = splits.test.texts[:: len(splits.test) // count][:count]
        times = race({name: caller(each, texts, size) for name, each in models.items()}, rounds=5)
        for name, seconds in times.items():
            print(
                f"batch {size}, {name}: {seconds / count * size * 1000:.2f} ms a call, "
                f"{count / seconds:,.0f} texts a second, {times['stock'] / seconds:.1f} times stock"
            )


if __name__ == "__main__":
    main()
