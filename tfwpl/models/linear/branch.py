"""The SVM on words and characters as a branch. It is fitted whole, in the first epoch."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from scipy import sparse

from tfwpl.data.splits import Splits
from tfwpl.decisions.calibration import platt
from tfwpl.decisions.figures import macro_average_precision
from tfwpl.errors import InputError
from tfwpl.models.branch import NO_WORDS, Branch, BranchContext, Effects, Epoch, Inputs
from tfwpl.models.linear.explain import term_effects
from tfwpl.models.linear.features import Counts
from tfwpl.models.linear.model import TermModel
from tfwpl.models.linear.passages import WIDTH, Passages, fit_passages
from tfwpl.models.linear.sample import Sample
from tfwpl.models.linear.solver import Solver
from tfwpl.models.options import LinearOptions
from tfwpl.rows import Rows
from tfwpl.text.limits import in_chunks
from tfwpl.text.words import as_tensor

STRENGTHS = (0.03, 0.1, 0.3, 1.0, 3.0)  # The values of C.
_ALWAYS_TRIED = 3
_MOST_TERMS, _MOST_WEIGHTS, _MOST_IN_FLOAT32 = 500_000, 24_000_000, 12_000_000
_TEXTS_A_CALL = 8192
_SPAN_QUANTILE, _SHORTEST_SPAN = 0.99, 16  # The longest stretch that the weights are known to suit.
_LONG, _LEAST_SHARE_LONG = 4 * WIDTH, 0.05  # Passages are tried if enough texts are that long,
_PASSAGE_SHARES, _LEAST_GAIN = (0.5, 0.3, 0.7, 0.9), 0.005  # and kept if they add that much AP.


class _Choice(NamedTuple):
    """C, and the line that turns margins into log-odds, which is the scale of a blend."""

    strength: float
    slope: float
    intercept: float
    passage_share: float = 0.0  # The share of the margin that the best passage gives.


class LinearBranch(Branch):
    most_epochs = 1

    def __init__(self, context: BranchContext, options: LinearOptions) -> None:
        self._context, outputs = context, len(context.splits.labels)
        self._reading = reading = options.max_tokens, context.folding
        seen = context.splits.seen
        sample = Sample(seen, options.max_tokens) if options.linear_sample else None
        self._sampled = sample.of if sample else lambda rows: rows
        texts = list(self._sampled(seen).text_view)
        if len(texts) < len(seen):
            self.notes = [
                f"The linear branch learns from {len(texts):,} of the {len(seen):,} texts, rare "
                "labels first, to save memory. For all, give --set linear_sample=false."
            ]
        counts = context.once(("terms", options), lambda: Counts.of(texts, *reading))
        if not counts.words.nnz:
            raise InputError(NO_WORDS)
        self._keys = counts.commonest(min(_MOST_TERMS, _MOST_WEIGHTS // outputs))
        self._seen = counts.with_keys(self._keys)
        self._row_of = {text: row for row, text in enumerate(texts)}
        self._passages, span = None, None
        if options.passages:
            span = max(int(np.quantile(counts.lengths, _SPAN_QUANTILE)), _SHORTEST_SPAN)
            if np.mean(counts.lengths > _LONG) >= _LEAST_SHARE_LONG:
                key = "passages", options, len(self._keys)
                self._passages = context.once(key, lambda: Passages.of(texts, self._keys, *reading))
        storage = "float16" if len(self._keys) * outputs > _MOST_IN_FLOAT32 else "float32"
        width = WIDTH if self._passages else None
        self.scorer = TermModel(len(self._keys), outputs, *reading, storage, "linear", span, width)
        self.scorer.keys.assign(self._keys)
        self._options, fields = options, 4 if self._passages else 3
        self._choice = keras.Variable(np.zeros(fields), dtype="float64", trainable=False)

    @property
    def _chosen(self) -> _Choice:
        return _Choice(*self._choice.numpy().tolist())

    def _rows(self, texts: Sequence[str]) -> np.ndarray:
        return np.array([self._row_of[text] for text in texts], int)

    def _counts(self, texts: Sequence[str]) -> Counts:
        if all(text in self._row_of for text in texts):
            return self._seen.take(self._rows(texts))
        return Counts.of(texts, *self._reading).with_keys(self._keys)

    def _passages_of(self, texts: Sequence[str]) -> Passages:
        if self._passages and all(text in self._row_of for text in texts):
            return self._passages.take(self._rows(texts))
        return Passages.of(texts, self._keys, *self._reading)

    def _passage_fit(self, all_rows: Rows) -> tuple[sparse.csc_array, np.ndarray]:
        rows = self._sampled(all_rows)

        def fitted() -> tuple[sparse.csc_array, np.ndarray]:
            passages = self._passages_of(rows.text_view)
            having = self._counts(rows.text_view).whole.sign()
            return fit_passages(passages, having, rows.targets, rows.loss_weights)

        key = "passage fit", self._options, len(self._keys), rows.fingerprint()
        return self._context.once(key, fitted)

    def _with_passages(
        self, folds: Sequence[Splits], targets: np.ndarray, margins: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """The passages' best share of the validation rows' margins, and the margins with it."""
        parts = []
        for fold in folds:
            kernel, bias = self._passage_fit(fold.train)
            held_out = self._passages_of(self._sampled(fold.validation).text_view)
            parts.append(held_out.best_scores(kernel) + bias)
        change = np.vstack(parts) - margins
        mixed = {share: margins + share * change for share in (0, *_PASSAGE_SHARES)}
        precisions = {share: macro_average_precision(targets, mixed[share]) for share in mixed}
        share = max(mixed, key=lambda share: precisions[share] - _LEAST_GAIN * bool(share))
        return share, mixed[share]

    def _solver(self, rows: Rows) -> tuple[Solver, np.ndarray]:
        counts = self._counts((rows := self._sampled(rows)).text_view)
        idf = counts.idf()
        return Solver(counts.weighted(idf), rows.targets, rows.loss_weights), idf

    def _choose(self, folds: Sequence[Splits]) -> tuple[_Choice, tuple, np.ndarray]:
        """Choose C by the AP on all folds. Also return the first fold's solution and IDF."""
        solvers, idfs = zip(*(self._solver(fold.train) for fold in folds), strict=True)
        parts = [self._sampled(fold.validation) for fold in folds]
        counts = (self._counts(part.text_view) for part in parts)
        held_out = list(map(Counts.weighted, counts, idfs))
        targets, highest = np.vstack([part.targets for part in parts]), -np.inf
        for tried, strength in enumerate(STRENGTHS, 1):
            lines = [solver.solve(strength) for solver in solvers]
            by_fold = zip(held_out, lines, strict=True)
            margins = np.vstack([x.times(kernel) + bias for x, (kernel, bias, _) in by_fold])
            if (precision := macro_average_precision(targets, margins)) >= highest:
                highest, best = precision, (strength, margins, lines[0])
            elif tried >= _ALWAYS_TRIED:
                break
        strength, margins, solution = best
        share = 0.0
        if self._passages:
            share, margins = self._with_passages(folds, targets, margins)
        slope, intercept = platt(targets.ravel(), margins.ravel().astype(np.float64))
        return _Choice(strength, max(slope, 1.0), intercept, share), solution, idfs[0]

    def _set_weights(self, rows: Rows, solution: tuple, idf: np.ndarray) -> float:
        (kernel, bias, loss), (_, slope, intercept, share) = solution, self._chosen
        self.scorer.idf.assign(idf)
        self.scorer.kernel.assign(slope * (1 - share) * kernel)
        if share:
            passage_kernel, passage_bias = self._passage_fit(rows)
            self.scorer.passage_kernel.assign((slope * share * passage_kernel).toarray())
            bias = bias + share * (passage_bias - bias)
        elif self._passages:
            self.scorer.passage_kernel.assign(np.zeros_like(kernel))
        self.scorer.bias.assign(slope * bias + intercept)
        return loss

    def _fit(self, rows: Rows) -> float:
        solver, idf = self._solver(rows)
        return self._set_weights(rows, solver.solve(self._chosen.strength), idf)

    def start(self, splits: Splits, seed: int) -> None:
        self._splits = splits

    def train_epoch(self, epoch: int) -> Epoch | None:
        if epoch > 1:
            return None
        whole = self._context.splits
        folds = [whole.fold(n) for n in range(len(whole.folds))] or [self._splits]
        key = "linear fit", self._options, len(self._keys), folds[0].fingerprint()
        choice, solution, idf = self._context.once(key, lambda: self._choose(folds))
        self._choice.assign(np.array(choice[: self._choice.shape[0]]))
        train = self._splits.train
        loss = self._fit(train) if whole.folds else self._set_weights(train, solution, idf)
        return Epoch(loss, 1)

    def finish(self) -> None:
        if len(self._splits.validation):
            self._fit(self._splits.seen)

    @property
    def variables(self) -> list[keras.Variable]:
        of_passages = [self.scorer.passage_kernel] if self._passages else []
        return [self.scorer.idf, self.scorer.kernel, self.scorer.bias, self._choice, *of_passages]

    @property
    def scoring_variables(self) -> list[keras.Variable]:
        return []  # They are the same at every epoch.

    def record(self) -> dict[str, Any]:
        return {
            "C": self._chosen.strength,
            "terms": len(np.unique(self._keys[self._keys >= 0])) - 1,
            "span": self.scorer.span,
            "passage_share": self._chosen.passage_share,
        }

    def scores(self, rows: Rows) -> np.ndarray:
        chunks = in_chunks(rows.text_view, _TEXTS_A_CALL)
        return np.vstack([self._scores(chunk) for chunk in chunks])

    def _scores(self, texts: Sequence[str]) -> np.ndarray:
        model = self.scorer
        if self._chosen.passage_share:
            return model(as_tensor(texts)).numpy()
        counts, kernel = self._counts(texts), np.asarray(model.kernel.value, np.float32)
        logits = counts.weighted(model.idf.numpy()).times(kernel) + model.bias.numpy()
        if model.span and len(long := np.flatnonzero(counts.lengths > model.span)):
            logits[long] = model(as_tensor([texts[row] for row in long.tolist()]))
        return logits

    def graph(self, inputs: Inputs) -> keras.KerasTensor:
        if self._chosen.passage_share or not self._passages:
            return self.scorer(inputs("text"))
        lighter = TermModel.from_config({**self.scorer.get_config(), "passage_width": None})
        for name in ("keys", "idf", "kernel", "bias"):
            getattr(lighter, name).assign(getattr(self.scorer, name))
        return lighter(inputs("text"))

    def explain(self, text: str, label: int) -> Effects:
        return term_effects(self.scorer, text, label)
