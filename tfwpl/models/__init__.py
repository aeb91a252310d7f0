"""The text CNN."""

from tfwpl.models.text_cnn import TextCNN

__all__ = ["TextCNN"]
