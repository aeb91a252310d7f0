"""WPLoss, a weighted pairwise AUC loss for Keras, and a text classifier for rare classes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Importing these registers every class that a .keras file may name.
from tfwpl import callbacks, losses, metrics, models, text
from tfwpl.errors import HeldBack, InputError
from tfwpl.losses import AUCLoss, BiasedCrossEntropy, CalibratedWPLoss, FocalLoss, WPLoss
from tfwpl.metrics import best_threshold, calibrate

if TYPE_CHECKING:
    from tfwpl.data.balancing import balanced_batches
    from tfwpl.downloads import download
    from tfwpl.estimator import TextClassifier
    from tfwpl.serving.classifier import Classifier, load
    from tfwpl.workflows.auditing import audit
    from tfwpl.workflows.comparing import compare
    from tfwpl.workflows.comparing_losses import compare_losses
    from tfwpl.workflows.diffing import diff
    from tfwpl.workflows.drifting import drift
    from tfwpl.workflows.evaluating import evaluate
    from tfwpl.workflows.exporting import export
    from tfwpl.workflows.predicting import predict_file
    from tfwpl.workflows.reproducing import reproduce
    from tfwpl.workflows.rolling_back import rollback
    from tfwpl.workflows.suggesting import suggest
    from tfwpl.workflows.thresholding import threshold
    from tfwpl.workflows.training import train

__version__ = "0.2.0"

# These need TensorFlow and more, which someone who only wants a loss should not wait for.
_LAZY = {
    "balanced_batches": "data.balancing",
    "download": "downloads",
    "Classifier": "serving.classifier",
    "load": "serving.classifier",
    "export": "workflows.exporting",
    "compare": "workflows.comparing",
    "compare_losses": "workflows.comparing_losses",
    "evaluate": "workflows.evaluating",
    "predict_file": "workflows.predicting",
    "reproduce": "workflows.reproducing",
    "train": "workflows.training",
    "TextClassifier": "estimator",
    "threshold": "workflows.thresholding",
    "diff": "workflows.diffing",
    "rollback": "workflows.rolling_back",
    "audit": "workflows.auditing",
    "suggest": "workflows.suggesting",
    "drift": "workflows.drifting",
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
