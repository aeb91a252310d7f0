"""The pairwise losses straight from their definition: every pair, in float64, by autodiff."""

import numpy as np
import tensorflow as tf

import tfwpl

SURROGATES = {
    "exponential": lambda d: tf.exp(-d),
    "logistic": lambda d: tf.math.softplus(-d),
    "hinge": lambda d: tf.nn.relu(1 - d),
    "squared_hinge": lambda d: tf.nn.relu(1 - d) ** 2,
}
COMBINATIONS = [
    (surrogate, weighting)
    for surrogate in SURROGATES
    for weighting in ("uniform", "margin", "loss", "as_printed")
]
ONE_OF_EACH_ALGORITHM = [
    ("exponential", "margin"),
    ("squared_hinge", "margin"),
    ("logistic", "loss"),
]


def make_loss(surrogate, weighting, **options):
    if weighting == "uniform":
        return tfwpl.AUCLoss(surrogate=surrogate, from_logits=options.get("from_logits", False))
    return tfwpl.WPLoss(surrogate=surrogate, weighting=weighting, **options)


def all_pairs(
    y,
    scores,
    weights,
    surrogate,
    weighting,
    temperature=1.0,
    detach_weights=False,
    from_logits=False,
):
    """The value and the gradient, for `(rows, labels)` arrays."""
    scores = tf.constant(scores, tf.float64)
    weights = np.broadcast_to(np.float64(weights), scores.shape)
    with tf.GradientTape() as tape:
        tape.watch(scores)
        squashed, losses = tf.sigmoid(scores) if from_logits else scores, []
        for column, (truth, w) in enumerate(zip(np.transpose(y) > 0, weights.T, strict=True)):
            i, j = np.flatnonzero(truth & (w > 0)), np.flatnonzero(~truth & (w > 0))
            if len(i) and len(j):
                d = tf.gather(squashed[:, column], i)[:, None] - tf.gather(squashed[:, column], j)
                p = SURROGATES[surrogate](d)
                h = {"uniform": 0 * d, "margin": -d, "loss": p, "as_printed": -p}[weighting]
                a = np.outer(w[i], w[j]) * tf.exp((h - np.max(h)) / temperature)
                a /= tf.reduce_sum(a)
                losses.append(tf.reduce_sum(p * (tf.stop_gradient(a) if detach_weights else a)))
        if not losses:
            return 0.0, np.zeros(scores.shape)
        loss = tf.reduce_mean(losses)
    return loss.numpy(), tape.gradient(loss, scores).numpy()


def value_and_gradient(loss, y, scores, weights=None):
    scores = scores if tf.is_tensor(scores) else tf.constant(scores, tf.float32)
    with tf.GradientTape() as tape:
        tape.watch(scores)
        value = loss(y, scores, weights)
    return value, tape.gradient(value, scores)


def assert_same(found, expected, tolerance=1e-4):
    """Values agree relatively, and gradients relative to their largest entry."""
    np.testing.assert_allclose(found[0], expected[0], rtol=tolerance, atol=1e-30)
    scale = np.abs(expected[1]).max()
    np.testing.assert_allclose(found[1], expected[1], rtol=0, atol=tolerance * scale + 1e-30)


def weight_as_a_negative(weight, negatives):
    if not len(negatives) or negatives.min() <= weight <= negatives.max():
        return weight
    return np.average(negatives, weights=negatives)


def calibrated(y, logits, weights=1.0, softmax=False, ranking_weight=3.0):
    """`CalibratedWPLoss`'s value and gradient, pair by pair, for `(rows, labels)` arrays."""
    logits, y = tf.constant(logits, tf.float64), np.asarray(y, float)
    weights, (rows, labels) = np.broadcast_to(np.float64(weights), y.shape), y.shape
    with tf.GradientTape() as tape:
        tape.watch(logits)
        total = 0.0
        for label, (truth, w) in enumerate(zip(y.T, weights.T, strict=True)):
            z = logits[:, label]
            if softmax:
                z -= tf.reduce_logsumexp(
                    tf.gather(logits, np.delete(range(labels), label), axis=1), 1
                )
            total += tf.reduce_sum(w * tf.nn.sigmoid_cross_entropy_with_logits(truth, z))
            if not ranking_weight or not w.any():
                continue
            p = tf.sigmoid(z).numpy()
            positive, negative = np.maximum(truth - p, 0) / (1 - p), np.maximum(p - truth, 0) / p
            for i in np.flatnonzero(positive * w):
                own = weight_as_a_negative(w[i], w[(truth < 0.5) & (w > 0)])
                pairs = tf.reduce_sum(w / own * negative * tf.exp(z - z[i]))
                total += ranking_weight * w[i] * positive[i] * tf.math.log1p(pairs)
            total += 1e-4 * min(30 * np.average(positive, weights=w), 1) * tf.reduce_sum(w * z**2)
        loss = total / (rows * labels)
    return loss.numpy(), tape.gradient(loss, logits).numpy()
