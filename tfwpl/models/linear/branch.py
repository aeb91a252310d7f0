"""The SVM on words, characters and features as a branch. It is fitted whole, in one epoch."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import keras
import numpy as np
from scipy import sparse

from tfwpl.data.partitions import deal_folds, group_numbers
from tfwpl.data.splits import Splits
from tfwpl.decisions.clear_gain import is_clear_gain
from tfwpl.decisions.figures import macro_average_precision
from tfwpl.errors import InputError
from tfwpl.models.branch import NO_WORDS, Branch, BranchContext, Effects, Epoch
from tfwpl.models.columns.matrix import ColumnMatrix
from tfwpl.models.linear.columns import Bins, ColumnsBranch
from tfwpl.models.linear.explain import term_effects
from tfwpl.models.linear.features import Counts, Features
from tfwpl.models.linear.model import TermModel
from tfwpl.models.linear.passages import WIDTH, Passages, fit_passages
from tfwpl.models.linear.sample import sampling
from tfwpl.models.linear.solver import Solver
from tfwpl.models.linear.strength import Chosen, choose_strength, log_odds_line
from tfwpl.models.linear.terms import KEYS
from tfwpl.models.options import LinearOptions
from tfwpl.models.served_inputs import Inputs
from tfwpl.rows import Rows
from tfwpl.text.limits import in_chunks
from tfwpl.text.words import as_tensor

_MOST_TERMS, _MOST_WEIGHTS, _MOST_IN_FLOAT32 = 500_000, 24_000_000, 12_000_000
_TEXTS_A_CALL, _MOST_SPELT = 8192, 1_000_000
_PILOT_FOLDS, _PILOT_STRENGTH = 3, 0.3
_SPAN_QUANTILE, _SHORTEST_SPAN = 0.99, 16  # The longest stretch that the weights are known to suit.
_LONG, _LEAST_SHARE_LONG = 4 * WIDTH, 0.05  # Passages are tried if enough texts are that long,
_PASSAGE_SHARES, _LEAST_GAIN = (0.5, 0.3, 0.7, 0.9), 0.005  # and kept if they add that much AP.


class _Choice(NamedTuple):
    """C, and the line that turns margins into log-odds, which is the scale of a blend."""

    strength: float
    slope: float
    intercept: float
    passage_share: float = 0.0  # The share of the margin that the best passage gives.
    has_bins: float = False  # Whether the features earned their place.


class LinearBranch(Branch):
    most_epochs = 1

    def __init__(self, context: BranchContext, options: LinearOptions) -> None:
        self._context, outputs = context, len(context.splits.labels)
        self._reading = reading = options.max_tokens, context.folding
        seen = context.splits.seen
        self._sampled, self.notes = sampling(seen, options)
        texts = list((seen := self._sampled(seen)).text_view)
        self._bins = Bins(ColumnMatrix.of(context), seen) if seen.feature_arrays else None
        sampled = "terms", options.max_tokens, options.linear_sample
        counts = context.once(sampled, lambda: Counts.of(texts, *reading))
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
        self._options, fields = options, 5 if self._bins else 4 if self._passages else 3
        self._choice = keras.Variable(np.zeros(fields), dtype="float64", trainable=False)

    @property
    def _chosen(self) -> _Choice:
        return _Choice(*self._choice.numpy().tolist())

    @property
    def reads_features(self) -> bool:  # type: ignore[override]
        return bool(self._chosen.has_bins)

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

    def _features(self, rows: Rows, idf: np.ndarray, with_bins: bool) -> Features:
        features = self._counts(rows.text_view).weighted(idf)
        return features.beside(self._bins.of(rows)) if self._bins and with_bins else features

    def _idf(self, rows: Rows) -> np.ndarray:
        return self._counts(self._sampled(rows).text_view).idf()

    def _solver(self, rows: Rows, idf: np.ndarray, with_bins: bool) -> Solver:
        rows = self._sampled(rows)
        return Solver(self._features(rows, idf, with_bins), rows.targets, rows.loss_weights)

    def _choose(self, folds: Sequence[Splits]) -> tuple[_Choice, tuple, np.ndarray]:
        """Choose by the AP on all folds. Also return the first fold's solution and IDF."""
        idfs = [self._idf(fold.train) for fold in folds]
        parts = [self._sampled(fold.validation) for fold in folds]
        targets = np.vstack([part.targets for part in parts])

        def best(with_bins: bool) -> Chosen:
            flags = [with_bins] * len(folds)
            solvers = list(map(self._solver, (fold.train for fold in folds), idfs, flags))
            return choose_strength(solvers, list(map(self._features, parts, idfs, flags)), targets)

        chosen, share, has_bins = best(with_bins=False), 0.0, False
        if self._bins:
            wider, groups = best(with_bins=True), group_numbers(reduce(add, parts))
            if has_bins := is_clear_gain(targets, chosen.margins, wider.margins, groups):
                chosen = wider
        margins = chosen.margins
        if self._passages:
            share, margins = self._with_passages(folds, targets, margins)
        choice = _Choice(chosen.strength, *log_odds_line(targets, margins), share, has_bins)
        return choice, chosen.solution, idfs[0]

    def _set_weights(self, rows: Rows, solution: tuple, idf: np.ndarray) -> float:
        (kernel, bias, loss), (_, slope, intercept, share, _) = solution, self._chosen
        kernel, of_bins = np.split(kernel, [len(self._keys)])
        self.scorer.idf.assign(idf)
        self.scorer.kernel.assign(slope * (1 - share) * kernel)
        if self._bins and self.reads_features:
            self._bins.set_kernel(slope * (1 - share) * of_bins)
        if share:
            passage_kernel, passage_bias = self._passage_fit(rows)
            self.scorer.passage_kernel.assign((slope * share * passage_kernel).toarray())
            bias = bias + share * (passage_bias - bias)
        elif self._passages:
            self.scorer.passage_kernel.assign(np.zeros_like(kernel))
        self.scorer.bias.assign(slope * bias + intercept)
        return loss

    def _fit(self, rows: Rows) -> float:
        solver = self._solver(rows, idf := self._idf(rows), self.reads_features)
        return self._set_weights(rows, solver.solve(self._chosen.strength), idf)

    def margins_out_of_fold(self, rows: Rows) -> np.ndarray:
        """A quick guide to which rows are hard: each one's margins, from a fit without it."""
        margins = np.zeros(rows.targets.shape, np.float32)
        for held in deal_folds(rows, _PILOT_FOLDS, 0):
            if not (rest := rows.take(np.delete(np.arange(len(rows)), held))):
                continue
            idf = self._idf(rest)
            kernel, bias, _ = self._solver(rest, idf, False).solve(_PILOT_STRENGTH)
            for some in np.array_split(held, len(held) // _TEXTS_A_CALL + 1):
                margins[some] = self._features(rows.take(some), idf, False).times(kernel) + bias
        return margins

    def start(self, splits: Splits, seed: int) -> None:
        self._splits = splits

    def train_epoch(self, epoch: int) -> Epoch | None:
        if epoch > 1:
            return None
        folds = self._context.choosing_folds(self._splits)
        key = "linear fit", self._options, len(self._keys), folds[0].fingerprint()
        choice, solution, idf = self._context.once(key, lambda: self._choose(folds))
        self._choice.assign(np.array(choice[: self._choice.shape[0]]))
        train, is_solved = self._splits.train, folds[0] is self._splits
        loss = self._set_weights(train, solution, idf) if is_solved else self._fit(train)
        return Epoch(loss, 1)

    def finish(self) -> None:
        if len(self._splits.validation):
            self._fit(self._splits.seen)

    @property
    def variables(self) -> list[keras.Variable]:
        of_passages = [self.scorer.passage_kernel] if self._passages else []
        optional = [*of_passages, *([self._bins.model.kernel] if self._bins else [])]
        return [self.scorer.idf, self.scorer.kernel, self.scorer.bias, self._choice, *optional]

    @property
    def scoring_variables(self) -> list[keras.Variable]:
        return []  # They are the same at every epoch.

    def record(self) -> dict[str, Any]:
        return {
            "C": self._chosen.strength,
            "terms": len(np.unique(self._keys[self._keys >= 0])) - 1,
            "span": self.scorer.span,
            "passage_share": self._chosen.passage_share,
            **({"features": self.reads_features} if self._bins else {}),
        }

    def scores(self, rows: Rows) -> np.ndarray:
        chunks = in_chunks(rows.text_view, _TEXTS_A_CALL)
        logits = np.vstack([self._scores(chunk) for chunk in chunks])
        return logits + self._bins.scores(rows) if self._bins and self.reads_features else logits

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
        logits = self._text_graph(inputs)
        return logits + self._bins.graph(inputs) if self._bins and self.reads_features else logits

    def _text_graph(self, inputs: Inputs) -> keras.KerasTensor:
        """A quicker twin of `scorer`, with its words spelt out and without unused passages."""
        model, width = self.scorer, WIDTH if self._chosen.passage_share else None
        kernel, most = (
            np.asarray(model.kernel.value, np.float32),
            _MOST_SPELT // model.bias.shape[0],
        )
        keys, sums = self._seen.spellings(model.idf.numpy(), kernel, most)
        changes = {"passage_width": width, "spelt_words": len(keys) + 1}
        served = TermModel.from_config({**model.get_config(), **changes})
        for name in ("keys", "idf", "kernel", "bias", *["passage_kernel"] * bool(width)):
            getattr(served, name).assign(getattr(model, name))
        served.word_keys.assign(np.append(keys, KEYS))
        served.spellings.assign(np.pad(sums, [(0, 1), (0, 0)]))
        return served(inputs.text)

    def explain(self, text: str, label: int) -> Effects:
        return term_effects(self.scorer, text, label)


def linear_branch(context: BranchContext, options: LinearOptions) -> Branch:
    return (LinearBranch if context.splits.train.has_text else ColumnsBranch)(context, options)
