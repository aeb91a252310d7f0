"""The ways in which a command's function takes labelled rows."""

from typing import Any

from tfwpl.console import note
from tfwpl.data.sources import load_corpus, with_extras
from tfwpl.errors import InputError
from tfwpl.files import StrPath
from tfwpl.readers.corpus import Corpus
from tfwpl.readers.in_memory import is_frame


def with_labels(source: Any, labels: Any, texts: Any = None) -> Any:
    """Combine the arguments into one source: `(texts, labels)` if labels are given."""
    if texts is not None:
        if source is not None:
            raise InputError("Give a source or `texts`, not both.")
        source = texts
    return source if labels is None else (source, labels)


def read_corpus(
    source: Any,
    test: Any,
    data_dir: StrPath | None,
    reading: dict[str, Any],
    sample_weight: Any = None,
    groups: Any = None,
) -> Corpus:
    """`load_corpus`, with weights and groups from Python. It prints what the reader guessed."""
    corpus = load_corpus(source, test=test, data_dir=data_dir, **reading)
    if sample_weight is not None or groups is not None:
        if not (isinstance(source, tuple) or is_frame(source)):
            raise InputError(
                "`sample_weight` and `groups` go with a list of texts. For a file, give "
                "`weight_column` or `group_column`."
            )
        count = len(source if is_frame(source) else source[1])
        corpus = with_extras(corpus, count, sample_weight, groups)
    for message in corpus.notes:
        note(message)
    return corpus
