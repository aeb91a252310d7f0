"""A linear model of words as a branch, trained by gradient descent on the CNN's batches."""

import keras

from tfwpl.models.bag.bag_of_words import LinearModel
from tfwpl.models.bag.explain import word_effects
from tfwpl.models.branch import BranchContext, Effects
from tfwpl.models.gradient_descent.optimizer import RowAdam
from tfwpl.models.options import WordOptions
from tfwpl.models.served_inputs import Inputs
from tfwpl.models.word_branch import WordBranch


class BagBranch(WordBranch):
    def __init__(self, context: BranchContext, options: WordOptions) -> None:
        self.options = options
        super().__init__(context, options)

    def _build(self) -> tuple[LinearModel, RowAdam]:
        model = self._plain_model(0)
        return model, RowAdam(self.context.settings.learning_rate, linear=model.words.kernel)

    def _plain_model(self, seed: int) -> LinearModel:
        size, dropout = self.words.tokenizer.size, self.options.word_dropout
        model = LinearModel(size, self.outputs, dropout, seed, name="words")
        model.words.idf.assign(self.words.idf)
        return model

    def graph(self, inputs: Inputs) -> keras.KerasTensor:
        self.words.erase_private_rows(self.scorer.words.kernel, self.scorer.words.idf)
        return self.scorer(self.words.in_graph(inputs.text))

    def explain(self, text: str, label: int) -> Effects:
        return word_effects(self.scorer.words, self._as_served([text]).ids, label)
