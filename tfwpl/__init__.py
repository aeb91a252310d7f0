"""WPLoss, a weighted pairwise AUC loss for Keras, and a text classifier for rare classes."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from tfwpl.errors import HeldBack, InputError
from tfwpl.lazy_names import lazy_names
from tfwpl.store.migrations.pickles import register_old_paths

if TYPE_CHECKING:
    from tfwpl import callbacks, losses, metrics, models, text
    from tfwpl.batches.balanced import balanced_batches
    from tfwpl.downloads import download
    from tfwpl.estimator import TextClassifier
    from tfwpl.losses import AUCLoss, BiasedCrossEntropy, CalibratedWPLoss, FocalLoss, WPLoss
    from tfwpl.metrics import best_threshold, calibrate
    from tfwpl.serving.classifier import Classifier, load
    from tfwpl.workflows.audit import audit
    from tfwpl.workflows.compare import compare
    from tfwpl.workflows.compare_losses import compare_losses
    from tfwpl.workflows.diff import diff
    from tfwpl.workflows.drift import drift
    from tfwpl.workflows.evaluate import evaluate
    from tfwpl.workflows.export import export
    from tfwpl.workflows.predict import predict_file
    from tfwpl.workflows.reproduce import reproduce
    from tfwpl.workflows.rollback import rollback
    from tfwpl.workflows.suggest import suggest
    from tfwpl.workflows.threshold import threshold
    from tfwpl.workflows.train import train

__version__ = "0.3.0"

_LOSSES = "AUCLoss", "BiasedCrossEntropy", "CalibratedWPLoss", "FocalLoss", "WPLoss"
_TRAINING = "compare", "compare_losses", "export", "reproduce", "train"
_UPKEEP = "audit", "diff", "drift", "evaluate", "rollback", "suggest", "threshold"
_HOMES = {
    **{name: name for name in ("callbacks", "data", "losses", "metrics", "models", "text")},
    **{name: f"workflows.{name}" for name in (*_TRAINING, *_UPKEEP)},
    **dict.fromkeys(_LOSSES, "losses"),
    **dict.fromkeys(("best_threshold", "calibrate"), "metrics"),
    **dict.fromkeys(("Classifier", "load"), "serving.classifier"),
    "balanced_batches": "batches.balanced",
    "download": "downloads",
    "predict_file": "workflows.predict",
    "TextClassifier": "estimator",
}
# Importing these registers every class that a .keras file may name, and needs no TensorFlow.
_WITH_KERAS_CLASSES = (
    "callbacks",
    "losses",
    "metrics",
    "models.blend",
    "models.cnn.text_cnn",
    "models.encoder.bert",
    "models.encoder.subwords",
    "models.linear.model",
    "text.tokenizer",
)

__all__ = [
    "AUCLoss",
    "BiasedCrossEntropy",
    "CalibratedWPLoss",
    "Classifier",
    "FocalLoss",
    "HeldBack",
    "InputError",
    "TextClassifier",
    "WPLoss",
    "audit",
    "balanced_batches",
    "best_threshold",
    "calibrate",
    "callbacks",
    "compare",
    "compare_losses",
    "diff",
    "download",
    "drift",
    "evaluate",
    "export",
    "load",
    "losses",
    "metrics",
    "models",
    "predict_file",
    "reproduce",
    "rollback",
    "suggest",
    "text",
    "threshold",
    "train",
]
__getattr__ = lazy_names(__name__, _HOMES)

register_old_paths()
# The command line opens no .keras file, and sets this to answer mistakes before Keras has loaded.
if not os.environ.pop("TFWPL_DEFER_KERAS", ""):
    for _module in _WITH_KERAS_CLASSES:
        import_module(f"tfwpl.{_module}")


def __dir__() -> list[str]:
    return __all__
