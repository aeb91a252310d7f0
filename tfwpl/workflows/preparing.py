"""The first two steps, as `train` and `compare` take them: aloud."""

from typing import Any

from tfwpl.console import note
from tfwpl.data import load_corpus
from tfwpl.data.corpus import Corpus
from tfwpl.data.sources import with_extras
from tfwpl.data.splits import Splits
from tfwpl.errors import InputError, listing
from tfwpl.files import StrPath
from tfwpl.readers.in_memory import is_frame
from tfwpl.readers.options import READING_OPTIONS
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


def read(
    source: Any,
    test: Any,
    data_dir: StrPath | None,
    reading: dict[str, Any],
    sample_weight: Any = None,
    groups: Any = None,
) -> Corpus:
    corpus = load_corpus(source, test=test, data_dir=data_dir, **reading)
    if sample_weight is not None or groups is not None:
        if not (isinstance(source, tuple) or is_frame(source)):
            raise InputError(
                "`sample_weight` and `groups` go with a list of texts. For a file, give "
                "`weight_column` or `group_column`."
            )
        corpus = with_extras(
            corpus, len(source if is_frame(source) else source[1]), sample_weight, groups
        )
    for message in corpus.notes:
        note(message)
    return corpus


def announce(splits: Splits) -> None:
    for message in splits.notes[len(splits.corpus.notes) :]:
        note(message)
    train, validation, test = map(len, (splits.train, splits.validation, splits.test))
    sizes = f"{train:,} training, {validation:,} validation and {test:,} test texts"
    if splits.folds:
        sizes = f"{train:,} training texts, cross-validated in {len(splits.folds)} folds"
        sizes += f", and {test:,} test texts" * bool(test)
    note(f"{sizes}. Outputs: {listing(splits.labels)}.")
