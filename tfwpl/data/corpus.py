"""Matching the labels of one corpus to those of another."""

from collections.abc import Sequence

from tfwpl.errors import InputError, listing
from tfwpl.readers.corpus import Corpus
from tfwpl.readers.labels.spelling import key_for
from tfwpl.rows import Rows


def aligned(corpus: Corpus, examples: Rows, labels: Sequence[str]) -> Rows:
    """Some of a corpus's examples, with a column for each of `labels`, which it may lack."""
    key = key_for([*corpus.labels, *labels])
    column_of = {key(label): column for column, label in enumerate(corpus.labels)}
    return examples.with_labels([column_of.get(key(label), -1) for label in labels])


def foreign_labels(corpus: Corpus, known: Sequence[str]) -> list[str]:
    """A note on the corpus's labels that are not among `known`. Refuses if none of them is."""
    key = key_for([*corpus.labels, *known])
    keys = set(map(key, known))
    foreign = [label for label in corpus.labels if key(label) not in keys]
    if foreign and len(foreign) == len(corpus.labels):
        raise InputError(
            f"The labels of {corpus.name} ({listing(foreign)}) are not those of the training data "
            f"({listing(known)})."
        )
    message = f"Labels of {corpus.name} not in the training data count as negatives"
    return [f"{message}: {listing(foreign)}."] if foreign else []
