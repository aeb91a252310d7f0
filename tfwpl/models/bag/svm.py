"""The baseline that a CNN has to beat: a balanced linear SVM on the whole texts' TF-IDF."""

import warnings
from collections.abc import Sequence
from functools import partial

import keras
import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import average_precision_score
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from tfwpl.data.splits import Splits
from tfwpl.errors import InputError
from tfwpl.models.bag.bag_of_words import LinearModel
from tfwpl.models.bag.explain import word_effects
from tfwpl.models.branch import Branch, BranchContext, Effects, Epoch
from tfwpl.models.options import SvmOptions, WordOptions
from tfwpl.models.served_inputs import Inputs
from tfwpl.models.word_ids import WordIds
from tfwpl.rows import Rows

_STRENGTHS = (0.1, 1.0, 10.0)
_NO_LIMIT = 2**30


class SvmBranch(Branch):
    def __init__(self, context: BranchContext, options: SvmOptions) -> None:
        if context.splits.folds:
            raise InputError("The `svm` branch needs validation texts. Set `folds` to 0.")
        every_word = WordOptions(max_words=_NO_LIMIT, rare_words=options.rare_words)
        self.words = WordIds.of(context, every_word)
        self._idf = np.where(self.words.is_private, np.float32(0), self.words.idf)
        self.scorer = LinearModel(self.words.tokenizer.size, len(context.splits.labels), name="svm")
        self.scorer.words.idf.assign(self._idf)

    def start(self, splits: Splits, seed: int) -> None:
        self._splits = splits

    def _features(self, texts: Sequence[str]) -> sparse.csr_matrix:
        tokens = self.words.encode(texts)
        parts = np.ones(len(tokens.ids)), tokens.ids, tokens.offsets
        counts = sparse.csr_matrix(parts, (tokens.count, len(self._idf)), copy=True)
        counts.sum_duplicates()
        counts.data = (1 + np.log(counts.data)) * self._idf[counts.indices]
        return normalize(counts) if tokens.count else counts

    def train_epoch(self, epoch: int) -> Epoch | None:
        if epoch > 1:
            return None
        train, validation = self._splits.train, self._splits.validation
        weights = train.loss_weights
        x, held_out = self._features(train.text_view), self._features(validation.text_view)

        def fitted(strength: float) -> tuple[np.ndarray, np.ndarray]:
            svm = partial(LinearSVC, C=strength, class_weight="balanced", random_state=0)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                models = [svm().fit(x, truth, weights) for truth in train.targets.T]
            return np.vstack([m.coef_ for m in models]).T, np.hstack([m.intercept_ for m in models])

        def quality(line: tuple[np.ndarray, np.ndarray]) -> float:
            return average_precision_score(validation.targets, held_out @ line[0])

        kernel, bias = max(map(fitted, _STRENGTHS), key=quality)
        self.scorer.words.kernel.assign(kernel / self.scorer.words.GAIN)
        self.scorer.words.bias.assign(bias)
        margins = np.where(train.targets, 1, -1) * (x @ kernel + bias)
        return Epoch(float(np.mean(np.maximum(1 - margins, 0) ** 2)), 1)

    @property
    def variables(self) -> list[keras.Variable]:
        return self.scorer.weights

    def scores(self, rows: Rows) -> np.ndarray:
        model = self.scorer.words
        products = self._features(rows.text_view) @ (model.GAIN * model.kernel.numpy())
        return (products + model.bias.numpy()).astype(np.float32)

    def graph(self, inputs: Inputs) -> keras.KerasTensor:
        self.words.erase_private_rows(self.scorer.words.kernel, self.scorer.words.idf)
        return self.scorer(self.words.in_graph(inputs.text))

    def explain(self, text: str, label: int) -> Effects:
        return word_effects(self.scorer.words, self.words.encode([text]).ids, label)
