from .tokenizer import Tokenizer as Tokenizer
from .vectors import embedding_matrix as embedding_matrix
