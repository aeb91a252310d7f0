"""From raw strings to token ids and word vectors."""

from typing import TYPE_CHECKING

from tfwpl.lazy_names import lazy_names

if TYPE_CHECKING:
    from tfwpl.text.tokenizer import Tokenizer
    from tfwpl.text.vectors import embedding_matrix

__all__ = ["Tokenizer", "embedding_matrix"]
__getattr__ = lazy_names(__name__, {"Tokenizer": "tokenizer", "embedding_matrix": "vectors"})
