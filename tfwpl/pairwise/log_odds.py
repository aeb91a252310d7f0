"""One-vs-rest log-odds, from whatever a model's head gives."""

import keras
from keras import ops

from tfwpl.pairwise.guards import is_traced, require
from tfwpl.pairwise.problem import Tensor, attach_slopes

_RESHAPES = ("Reshape", "Squeeze", "ExpandDims")


def against_the_rest(logits: Tensor) -> Tensor:
    """The log-odds of a softmax: each logit less the log-sum-exp of the others, in linear time."""
    classes = ops.arange(ops.shape(logits)[-1], dtype="int32")
    is_top = ops.equal(ops.cast(ops.argmax(logits, axis=-1), "int32")[..., None], classes)
    top = ops.stop_gradient(ops.max(logits, axis=-1, keepdims=True))
    scaled = ops.exp(logits - top)
    # Sum the top class's rivals afresh: subtracting its term would leave only rounding error.
    below_top = ops.logsumexp(ops.where(is_top, -1e30, logits), axis=-1, keepdims=True)
    rest = ops.maximum(ops.sum(scaled, axis=-1, keepdims=True) - scaled, 0.5)
    return logits - ops.where(is_top, below_top, top + ops.log(rest))


def require_probabilities(scores: Tensor, tolerance: float = 0.0) -> Tensor:
    rule = "Scores must be probabilities, unless `from_logits=True`."
    return require(ops.abs(scores - 0.5) > 0.5 + tolerance, scores, rule, "y_pred")


def of_probabilities(probabilities: Tensor, from_float16: bool) -> Tensor:
    lowest, nearest_to_1 = (2.0**-15, 2.0**-12) if from_float16 else (1e-30, 2.0**-25)
    p = ops.stop_gradient(probabilities)
    yes, no = ops.maximum(p, lowest), ops.maximum(1.0 - p, nearest_to_1)
    # Below `lowest` the true slope could overflow, so use about 1, which has the same sign.
    slopes = 1.0 / (yes * no + ops.cast(p < lowest, "float32"))
    return attach_slopes(probabilities, ops.log(yes / no), slopes)


def logits_behind(y_pred: Tensor) -> tuple[Tensor, str] | None:
    """The input of the "sigmoid" or "softmax" that gave `y_pred`, where the backend keeps it.

    A saturated probability has lost its logit, and passes no gradient back.
    """
    if not ops.is_tensor(y_pred):
        return None
    if is_traced(y_pred):
        if keras.backend.backend() != "tensorflow":
            return None
        op, reshaped = y_pred.op, False
        while op.type in ("Cast", "Identity", *_RESHAPES):
            op, reshaped = op.inputs[0].op, reshaped or op.type in _RESHAPES
        if op.type == "Sigmoid" and reshaped:
            return ops.reshape(op.inputs[0], ops.shape(y_pred)), "sigmoid"
        is_head = op.type in ("Sigmoid", "Softmax") and not reshaped
        return (op.inputs[0], op.type.lower()) if is_head else None
    # Keras's own cross-entropy reads this too. It does not say which activation left it.
    logits = getattr(y_pred, "_keras_logits", None)
    if logits is not None:
        for name, activation in (("sigmoid", ops.sigmoid), ("softmax", ops.softmax)):
            if ops.all(ops.equal(activation(logits), y_pred)):
                return logits, name
    return None
