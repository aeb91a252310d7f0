"""Finding the file of word vectors that `--embeddings` names."""

from pathlib import Path

from tfwpl import downloads
from tfwpl.console import note
from tfwpl.errors import InputError
from tfwpl.files import StrPath

_BEST_FIRST = ("google-news", "google-news-sample")


def locate_vectors(embeddings: StrPath, data_dir: StrPath | None = None) -> Path | None:
    if embeddings == "none":
        return None
    if embeddings == "auto":
        found = next(filter(None, (downloads.find(name, data_dir) for name in _BEST_FIRST)), None)
        if found is None:
            note(
                "Starting from random word vectors. For better ones, run "
                "`tfwpl download google-news-sample` (49 MB) or `google-news` (1.7 GB)."
            )
        return found
    if embeddings in _BEST_FIRST:
        return downloads.download(str(embeddings), data_dir=data_dir)
    if not Path(embeddings).is_file():
        raise InputError(
            f"There is no word vector file {embeddings}. "
            "Give a path, auto, none, google-news or google-news-sample."
        )
    return Path(embeddings)
