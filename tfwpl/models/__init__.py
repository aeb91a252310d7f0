"""Text models: the branches, and their blend."""

from typing import TYPE_CHECKING

from tfwpl.lazy_names import lazy_names

if TYPE_CHECKING:
    from tfwpl.models.cnn.text_cnn import TextCNN

__all__ = ["TextCNN"]
__getattr__ = lazy_names(__name__, {"TextCNN": "cnn.text_cnn"})
