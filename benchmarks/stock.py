"""The paper's CNN as Keras's own layers would build it: the peer for the speed benchmarks."""

from typing import Any

import keras


def stock_cnn(ids: Any, words: int) -> Any:
    vectors = keras.layers.Embedding(words, 300)(ids)
    pooled = [
        keras.layers.GlobalMaxPooling1D()(
            keras.layers.Conv1D(100, width, activation="relu")(vectors)
        )
        for width in (3, 4, 5)
    ]
    return keras.layers.Dense(1)(keras.layers.Dropout(0.5)(keras.layers.Concatenate()(pooled)))
