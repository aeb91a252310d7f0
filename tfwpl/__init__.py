"""WPLoss, a weighted pairwise AUC loss for Keras, and a text classifier for rare classes."""

import os
from importlib import import_module

import lazy_loader

from tfwpl.store.migrations.pickles import register_old_paths

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# Importing these registers every class that a .keras file may name, and needs no TensorFlow.
_WITH_KERAS_CLASSES = (
    "callbacks",
    "losses",
    "metrics",
    "models.blend",
    "models.cascade_layer",
    "models.cnn.text_cnn",
    "models.columns.layers",
    "models.encoder.bert",
    "models.encoder.passages",
    "models.encoder.subwords",
    "models.forest.model",
    "models.linear.bins",
    "models.linear.model",
    "models.served_inputs",
    "models.table.table_net",
    "text.tokenizer",
)

register_old_paths()
# The command line opens no .keras file, and sets this to answer mistakes before Keras has loaded.
if not os.environ.pop("TFWPL_DEFER_KERAS", ""):
    for _module in _WITH_KERAS_CLASSES:
        import_module(f"tfwpl.{_module}")
