"""From raw strings to token ids and word vectors."""

from tfwpl.text.tokenizer import Tokenizer
from tfwpl.text.vectors import embedding_matrix

__all__ = ["Tokenizer", "embedding_matrix"]
