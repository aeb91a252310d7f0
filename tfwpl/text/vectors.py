"""Pretrained vectors for a vocabulary."""

import numpy as np

from tfwpl.console import note
from tfwpl.files import StrPath
from tfwpl.text.tokenizer import FIRST_WORD, Tokenizer
from tfwpl.text.vector_files import read_vectors
from tfwpl.text.vector_sources import locate_vectors


def _by_folded_spelling(words: list[str]) -> dict[str, int]:
    """Tokens have lost their optional marks, and a file's words have not. The first row counts."""
    from tfwpl.text.words import as_tensor, fold, text_ops

    rows = [row for row, word in enumerate(words) if not word.isascii()][::-1]
    folded = fold(as_tensor([words[row] for row in rows]), text_ops()).numpy()
    return dict(zip(map(bytes.decode, folded), rows, strict=True))


def embedding_matrix(
    tokenizer: Tokenizer, embeddings: StrPath = "auto", *, data_dir: StrPath | None = None
) -> np.ndarray | None:
    """One row a token id, for `TextCNN.set_word_vectors`; None if there is no file to use.

    `embeddings` is "auto", "none", "google-news", "google-news-sample" or a path. Words that the
    file lacks get zeros. The rest are scaled to a mean length of 1, so that one learning rate
    suits every file.
    """
    path = locate_vectors(embeddings, data_dir)
    if path is None:
        return None
    words, vectors = read_vectors(path)
    row_of = dict(zip(words, range(len(words)), strict=True))
    if tokenizer.folding > 1:
        row_of = {**_by_folded_spelling(words), **row_of}
    found = {}
    for token, word in enumerate(tokenizer.vocabulary, FIRST_WORD):
        # Tokens are case-folded, and many files are not.
        if spellings := [own for own in (word, word.capitalize(), word.upper()) if own in row_of]:
            found[token] = row_of[spellings[0]]
    note(f"{path.name} has {len(found):,} of the {tokenizer.size - FIRST_WORD:,} words.")
    matrix = np.zeros((tokenizer.size, vectors.shape[1]), np.float32)
    if found:
        known = vectors[list(found.values())]
        matrix[list(found)] = known / (np.linalg.norm(known, axis=1).mean() or 1.0)
    return matrix
