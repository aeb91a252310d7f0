"""Text models: the branches, and their blend."""

# Importing these registers their layers with Keras, and needs no TensorFlow.
from tfwpl.models import blend  # noqa: F401
from tfwpl.models.cnn.text_cnn import TextCNN
from tfwpl.models.encoder import bert, subwords  # noqa: F401
from tfwpl.models.linear import model  # noqa: F401

__all__ = ["TextCNN"]
