"""Which phrases of a text drove its score."""

from collections import defaultdict

import numpy as np
import tensorflow as tf

from tfwpl.models.cnn.text_cnn import TextCNN


def phrase_effects(model: TextCNN, ids: np.ndarray, label: int) -> dict[tuple[int, int], float]:
    """What each span of one text's tokens adds to a label's logit, apart from the biases.

    Each filter's contribution is credited to the window where it responds most.
    """
    if not len(ids):
        return {}
    row = tf.constant(ids[None])
    features, starts = model.pool(row, packed=True), model.pool.winning_windows(row)
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(features)
        logit = model.read_features(features)[0, label]
    parts = (features * tape.gradient(logit, features)).numpy()[0]

    effects: defaultdict[tuple[int, int], float] = defaultdict(float)
    widths = [kernel.shape[0] for kernel in model.pool.kernels for _ in range(kernel.shape[1])]
    for start, width, part in zip(starts.tolist(), widths, parts, strict=True):
        effects[start, min(start + width, len(ids))] += part
    return {span: float(effect) for span, effect in effects.items() if effect}
