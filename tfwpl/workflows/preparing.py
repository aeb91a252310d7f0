"""The first two steps, as `train` and `compare` take them: aloud."""

from collections.abc import Sequence
from typing import Any

from tfwpl.console import note
from tfwpl.data import load_corpus, split_corpus
from tfwpl.data.corpus import Corpus
from tfwpl.data.splits import Splits
from tfwpl.errors import InputError, listing
from tfwpl.files import StrPath
from tfwpl.readers.layout import READING_OPTIONS
from tfwpl.training.settings import Settings, make_settings


def sort_options(preset: str, options: dict[str, Any]) -> tuple[dict[str, Any], Settings]:
    """Tell the options that say how to read a file from those that say how to train."""
    reading = {name: value for name, value in options.items() if name in READING_OPTIONS}
    training = {name: value for name, value in options.items() if name not in reading}
    return reading, make_settings(preset, **training)


def with_labels(source: Any, labels: Any, texts: Any = None) -> Any:
    """The source, however texts and their labels were passed."""
    if texts is not None:
        if source is not None:
            raise InputError("Give a source or `texts`, not both.")
        source = texts
    return source if labels is None else (source, labels)


def read(source: Any, test: Any, data_dir: StrPath | None, reading: dict[str, Any]) -> Corpus:
    corpus = load_corpus(source, test=test, data_dir=data_dir, **reading)
    for message in corpus.notes:
        note(message)
    return corpus


def split(corpus: Corpus, positive: Sequence[str] | None, seed: int) -> Splits:
    splits = split_corpus(corpus, positive=positive, seed=seed)
    for message in splits.notes[len(corpus.notes) :]:
        note(message)
    note(
        f"{len(splits.train):,} training, {len(splits.validation):,} validation and "
        f"{len(splits.test):,} test texts. Outputs: {listing(splits.labels)}."
    )
    return splits
