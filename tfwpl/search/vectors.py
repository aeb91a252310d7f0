"""A frozen encoder's vector for each text. They are cached in parts, so no work is done twice."""

import contextlib
import hashlib
import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from tfwpl.console import note, progress, verbosity
from tfwpl.devices import true_float32
from tfwpl.files import cache_dir, replacing
from tfwpl.models.encoder.frozen import compiled, in_batches
from tfwpl.models.encoder.hub import choose_source
from tfwpl.models.encoder.loading import load_bert, load_tokenizer
from tfwpl.models.encoder.sentence_files import read_usage
from tfwpl.text.tokenizer import Tokens
from tfwpl.text.words import as_tensor

_TEXTS_A_PART, _MOST_TOKENS = 1_000, 256


class Vectors:
    def __init__(self, encoder: str, texts: Sequence[str]) -> None:
        self._source = source = choose_source(encoder, texts)
        self._length = min(read_usage(source).length or _MOST_TOKENS, _MOST_TOKENS)
        self._tokenizer = load_tokenizer(source, self._length)
        about = source.describe()
        self._identity = [about["revision"], source.digest(), self._length]
        note(f"The encoder is {about['name']}. It reads the first {self._length} tokens of a text.")

    @cached_property
    def _model(self) -> tuple[Any, int]:
        model = load_bert(self._source, 1, False)
        self._tokenizer.max_tokens = min(self._length, model.shape.positions)
        return compiled(model.vectors), model.pooling.width

    @true_float32()
    def _of_part(self, texts: Sequence[str]) -> np.ndarray:
        digest = hashlib.sha256(json.dumps([self._identity, list(texts)]).encode()).hexdigest()
        path = cache_dir() / "search-vectors" / f"{digest}.npy"
        with contextlib.suppress(OSError, EOFError, ValueError):
            return np.load(path)
        function, width = self._model
        ids = self._tokenizer.ragged(as_tensor(texts))
        with verbosity(False):
            tokens = Tokens(ids.values.numpy(), ids.row_splits.numpy(), 0)
            vectors = in_batches(function, tokens, width)
        vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)).astype("f2")
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            np.save(file, vectors)
        return vectors

    def of(self, *groups: Sequence[str]) -> np.ndarray:
        """Unit vectors around their mean. No part spans groups, so a new one spoils no other's."""
        parts = [
            own[n : n + _TEXTS_A_PART] for own in groups for n in range(0, len(own), _TEXTS_A_PART)
        ]
        found = list(map(self._of_part, progress(iterable=parts, desc="encoder", unit="part")))
        vectors = np.concatenate(found, dtype=np.float32)
        vectors -= vectors.mean(axis=0)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
        return vectors
