"""From a source to a corpus, to splits, to batches."""

from tfwpl.data.sources import load_corpus
from tfwpl.data.splits import split_corpus

__all__ = ["load_corpus", "split_corpus"]
