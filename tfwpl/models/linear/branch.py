"""The SVM on words and characters as a branch. It is fitted whole, in the first epoch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import keras
import numpy as np

from tfwpl.data.corpus import Examples
from tfwpl.data.splits import Splits
from tfwpl.decisions.calibration import platt
from tfwpl.decisions.figures import macro_average_precision
from tfwpl.errors import InputError, check_flag, check_integer
from tfwpl.models.branch import NO_WORDS, Branch, Effects, Epoch, Job
from tfwpl.models.linear.explain import term_effects
from tfwpl.models.linear.features import Counts
from tfwpl.models.linear.model import TermModel
from tfwpl.models.linear.sample import Sample
from tfwpl.models.linear.solver import Solver
from tfwpl.models.linear.terms import words_of
from tfwpl.text.tokenizer import FOLDING, check_folding
from tfwpl.text.words import as_tensor

STRENGTHS = (0.03, 0.1, 0.3, 1.0, 3.0)  # The values of C.
_ALWAYS_TRIED = 3
_MOST_TERMS, _MOST_WEIGHTS, _MOST_IN_FLOAT32 = 500_000, 24_000_000, 12_000_000
_TEXTS_A_CALL = 8192


@dataclass(frozen=True)
class LinearOptions:
    max_tokens: int = 512
    folding: int = FOLDING
    linear_sample: bool = True

    def __post_init__(self) -> None:
        check_integer("max_tokens", self.max_tokens, 1)
        check_folding(self.folding)
        check_flag("linear_sample", self.linear_sample)


class _Choice(NamedTuple):
    """C, and the line that turns margins into log-odds, which is the scale of a blend."""

    strength: float
    slope: float
    intercept: float


def _whole(rows: Examples) -> Examples:
    return rows


class LinearBranch(Branch):
    Options = LinearOptions
    most_epochs = 1

    def __init__(self, job: Job, options: LinearOptions) -> None:
        self._job, outputs = job, len(job.splits.labels)
        self._reading = reading = options.max_tokens, options.folding
        seen = job.splits.seen
        self._sampled = Sample(seen, options.max_tokens).of if options.linear_sample else _whole
        texts = list(self._sampled(seen).texts)
        if len(texts) < len(seen):
            self.notes = [
                f"The linear branch learns from {len(texts):,} of the {len(seen):,} texts, rare "
                "labels first, to save memory. For all, give --set linear_sample=false."
            ]
        counts = job.once(("terms", options), lambda: Counts.of(texts, *reading))
        if not counts.words.nnz:
            raise InputError(NO_WORDS)
        self._keys = counts.commonest(min(_MOST_TERMS, _MOST_WEIGHTS // outputs))
        self._seen = counts.with_keys(self._keys)
        self._row_of = {text: row for row, text in enumerate(texts)}
        storage = "float16" if len(self._keys) * outputs > _MOST_IN_FLOAT32 else "float32"
        self.scorer = TermModel(len(self._keys), outputs, *reading, storage, name="linear")
        self.scorer.keys.assign(self._keys)
        self._choice = keras.Variable(np.zeros(3), dtype="float64", trainable=False)

    def _counts(self, texts: Sequence[str]) -> Counts:
        if all(text in self._row_of for text in texts):
            return self._seen.take(np.array([self._row_of[text] for text in texts], int))
        return Counts.of(texts, *self._reading).with_keys(self._keys)

    def _solver(self, examples: Examples) -> tuple[Solver, np.ndarray]:
        counts = self._counts((examples := self._sampled(examples)).texts)
        idf = counts.idf()
        return Solver(counts.weighted(idf), examples.targets, examples.loss_weights), idf

    def _choose(self, folds: Sequence[Splits]) -> tuple[_Choice, tuple, np.ndarray]:
        """By the AP of all folds' validation rows. Also the first fold's solution and IDF."""
        solvers, idfs = zip(*(self._solver(fold.train) for fold in folds), strict=True)
        parts = [self._sampled(fold.validation) for fold in folds]
        held_out = [self._counts(p.texts).weighted(idf) for p, idf in zip(parts, idfs, strict=True)]
        targets, highest = np.vstack([part.targets for part in parts]), -np.inf
        for tried, strength in enumerate(STRENGTHS, 1):
            lines = [solver.solve(strength) for solver in solvers]
            margins = np.vstack(
                [
                    x.times(kernel) + bias
                    for x, (kernel, bias, _) in zip(held_out, lines, strict=True)
                ]
            )
            if (precision := macro_average_precision(targets, margins)) >= highest:
                highest, best = precision, (strength, margins, lines[0])
            elif tried >= _ALWAYS_TRIED:
                break
        slope, intercept = platt(targets.ravel(), best[1].ravel().astype(np.float64))
        return _Choice(best[0], max(slope, 1.0), intercept), best[2], idfs[0]

    def _keep(self, solution: tuple, idf: np.ndarray) -> float:
        (kernel, bias, loss), choice = solution, _Choice(*self._choice.numpy().tolist())
        self.scorer.idf.assign(idf)
        self.scorer.kernel.assign(choice.slope * kernel)
        self.scorer.bias.assign(choice.slope * bias + choice.intercept)
        return loss

    def _fit(self, examples: Examples) -> float:
        solver, idf = self._solver(examples)
        return self._keep(solver.solve(float(self._choice.numpy()[0])), idf)

    def start(self, splits: Splits, seed: int) -> None:
        self._splits = splits

    def train_epoch(self, epoch: int) -> Epoch | None:
        if epoch > 1:
            return None
        whole = self._job.splits
        folds = [whole.fold(n) for n in range(len(whole.folds))] or [self._splits]
        key = "linear fit", self._reading, len(self._keys), folds[0].fingerprint()
        choice, solution, idf = self._job.once(key, lambda: self._choose(folds))
        self._choice.assign(np.array(choice))
        return Epoch(self._fit(self._splits.train) if whole.folds else self._keep(solution, idf), 1)

    def finish(self) -> None:
        if len(self._splits.validation):
            self._fit(self._splits.seen)

    @property
    def variables(self) -> list[keras.Variable]:
        return [self.scorer.idf, self.scorer.kernel, self.scorer.bias, self._choice]

    @property
    def scoring_variables(self) -> list[keras.Variable]:
        return []  # They are the same at every epoch.

    def record(self) -> dict[str, float]:
        return {"C": float(self._choice.numpy()[0]), "terms": len(self._keys) - 1}

    def scores(self, texts: Sequence[str]) -> np.ndarray:
        idf, kernel = (
            self.scorer.idf.numpy(),
            self.scorer.kernel.numpy().astype(np.float32, copy=False),
        )
        parts = [
            self._counts(texts[start : start + _TEXTS_A_CALL]).weighted(idf).times(kernel)
            for start in range(0, max(len(texts), 1), _TEXTS_A_CALL)
        ]
        return np.vstack(parts) + self.scorer.bias.numpy()

    def graph(self, texts: keras.KerasTensor) -> keras.KerasTensor:
        return self.scorer(texts)

    def explain(self, text: str, label: int) -> Effects:
        column = self.scorer.kernel.value[:, label].numpy()
        words = words_of(as_tensor([text]), *self._reading)
        return term_effects(words, self._keys, self.scorer.idf.numpy(), column)
