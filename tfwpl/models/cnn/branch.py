"""The text CNN as a branch."""

import functools
import hashlib
from dataclasses import dataclass

import keras
import numpy as np

from tfwpl import devices
from tfwpl.errors import InputError, check_choice, check_integer, check_number
from tfwpl.models.branch import BranchContext, Effects
from tfwpl.models.cnn.explain import phrase_effects
from tfwpl.models.cnn.text_cnn import CONVOLUTIONS, TextCNN
from tfwpl.models.gradient_descent.optimizer import RowAdam
from tfwpl.models.word_branch import WordBranch
from tfwpl.models.word_ids import WordOptions
from tfwpl.text.vectors import embedding_matrix

_MOST_LABELS_IN_FLOAT32 = 500  # Past that, the other branches need the room.


@dataclass(frozen=True)
class CnnOptions(WordOptions):
    embedding_size: int = 300
    widths: tuple[int, ...] = (1, 2, 3)
    filters: int = 100
    hidden_units: int = 0
    dropout: float = 0.5
    convolution: str = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("embedding_size", self.embedding_size, 1)
        check_integer("filters", self.filters, 1)
        check_integer("hidden_units", self.hidden_units, 0)
        check_number("dropout", self.dropout, at_least=0, below=1)
        check_choice("convolution", self.convolution, CONVOLUTIONS)
        if not isinstance(self.widths, list | tuple) or not self.widths:
            raise InputError(f"`widths` must be a list of numbers. Received: {self.widths!r}")
        for width in self.widths:
            check_integer("widths", width, 1)
        object.__setattr__(self, "widths", tuple(map(int, self.widths)))


class CnnBranch(WordBranch):
    Options = CnnOptions
    reads_vectors = True

    def __init__(self, context: BranchContext, options: CnnOptions) -> None:
        self.options = options
        super().__init__(context, options)
        vectors = self._vectors()
        digest = None if vectors is None else hashlib.sha256(vectors.data).hexdigest()
        self.fingerprints = {"word vectors": digest}

    def _vectors(self) -> np.ndarray | None:
        tokenizer, file = self.words.tokenizer, self.context.vector_file or "none"
        return self.context.once((self.words, file), lambda: embedding_matrix(tokenizer, file))

    @functools.cached_property
    def _embedding_size(self) -> int:
        vectors = self._vectors()
        return self.options.embedding_size if vectors is None else vectors.shape[1]

    def _model(
        self, seed: int, precision: str, convolution: str, storage: str = "float32"
    ) -> TextCNN:
        options = self.options
        return TextCNN(
            self.words.tokenizer.size,
            self.outputs,
            embedding_size=self._embedding_size,
            widths=options.widths,
            filters=options.filters,
            dropout=options.dropout,
            word_dropout=options.word_dropout,
            hidden_units=options.hidden_units,
            convolution=convolution,
            seed=seed,
            storage=storage,
            dtype=precision,
            name="cnn",
        )

    def _build(self) -> tuple[TextCNN, RowAdam]:
        settings = self.context.settings
        model = self._model(0, settings.precision, self.options.convolution)
        distinct = model.packed and not devices.is_distributed(self.context.strategy)
        compiled = devices.wants_xla(self.context.strategy) and model.supports_jit
        return model, RowAdam(
            settings.learning_rate, model.pool.embeddings, distinct=distinct, compiled=compiled
        )

    def _plain_model(self, seed: int) -> TextCNN:
        model = self._model(seed, "float32", "packed")
        model.set_word_vectors(self._vectors())
        return model

    def graph(self, texts: keras.KerasTensor) -> keras.KerasTensor:
        self.words.erase_private_rows(self.scorer.pool.embeddings)
        if self.outputs <= _MOST_LABELS_IN_FLOAT32:
            return self.scorer(self.words.in_graph(texts))
        half = self._model(0, "float32", "packed", "float16")
        half.set_weights(self.scorer.get_weights())
        return half(self.words.in_graph(texts))

    def explain(self, text: str, label: int) -> Effects:
        return phrase_effects(self.scorer, self._as_served([text]).ids, label)
