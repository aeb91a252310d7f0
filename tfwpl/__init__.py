"""WPLoss, a weighted pairwise AUC loss for Keras, and a text classifier for rare classes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Importing these registers every class that a .keras file may name.
from tfwpl import callbacks, losses, metrics, models, text
from tfwpl.errors import HeldBack, InputError
from tfwpl.losses import AUCLoss, BiasedCrossEntropy, CalibratedWPLoss, FocalLoss, WPLoss
from tfwpl.metrics import best_threshold, calibrate

if TYPE_CHECKING:
    from tfwpl.batches.balanced import balanced_batches
    from tfwpl.downloads import download
    from tfwpl.estimator import TextClassifier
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

__version__ = "0.2.0"

# These need TensorFlow and more, which someone who only wants a loss should not wait for.
_LAZY = {
    "balanced_batches": "batches.balanced",
    "download": "downloads",
    "Classifier": "serving.classifier",
    "load": "serving.classifier",
    "export": "workflows.export",
    "compare": "workflows.compare",
    "compare_losses": "workflows.compare_losses",
    "evaluate": "workflows.evaluate",
    "predict_file": "workflows.predict",
    "reproduce": "workflows.reproduce",
    "train": "workflows.train",
    "TextClassifier": "estimator",
    "threshold": "workflows.threshold",
    "diff": "workflows.diff",
    "rollback": "workflows.rollback",
    "audit": "workflows.audit",
    "suggest": "workflows.suggest",
    "drift": "workflows.drift",
}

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


def __getattr__(name: str) -> Any:
    if name == "data":
        return import_module("tfwpl.data")
    if name in _LAZY:
        return getattr(import_module(f"tfwpl.{_LAZY[name]}"), name)
    raise AttributeError(f"module 'tfwpl' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
