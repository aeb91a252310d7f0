"""The text CNN as a branch."""

import functools
import hashlib

import keras
import numpy as np

from tfwpl import devices
from tfwpl.models.branch import BranchContext, Effects
from tfwpl.models.cnn.explain import phrase_effects
from tfwpl.models.cnn.text_cnn import TextCNN
from tfwpl.models.gradient_descent.optimizer import RowAdam
from tfwpl.models.options import CnnOptions
from tfwpl.models.served_inputs import Inputs
from tfwpl.models.word_branch import WordBranch
from tfwpl.text.vectors import embedding_matrix

_MOST_LABELS_IN_FLOAT32 = 500  # Past that, the other branches need the room.


class CnnBranch(WordBranch):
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

    def _model(self, seed: int, dtype: str, convolution: str, storage: str = "float32") -> TextCNN:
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
            dtype=dtype,
            name="cnn",
        )

    def _build(self) -> tuple[TextCNN, RowAdam]:
        settings = self.context.settings
        model = self._model(0, settings.precision, self.options.convolution)
        distinct = model.packed and not devices.is_distributed(self.context.strategy)
        compiled = devices.wants_xla(self.context.strategy) and model.supports_jit
        rate, embeddings = settings.learning_rate, model.pool.embeddings
        return model, RowAdam(rate, embeddings, distinct=distinct, compiled=compiled)

    def _plain_model(self, seed: int) -> TextCNN:
        model = self._model(seed, "float32", "packed")
        model.set_word_vectors(self._vectors())
        return model

    def graph(self, inputs: Inputs) -> keras.KerasTensor:
        self.words.erase_private_rows(self.scorer.pool.embeddings)
        served = self.scorer
        if self.outputs > _MOST_LABELS_IN_FLOAT32:
            served = self._model(0, "float32", "packed", "float16")
            served.set_weights(self.scorer.get_weights())
        return served(self.words.in_graph(inputs.text))

    def explain(self, text: str, label: int) -> Effects:
        return phrase_effects(self.scorer, self._as_served([text]).ids, label)
