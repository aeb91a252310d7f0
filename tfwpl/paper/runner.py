"""Training and measuring the cells of the paper's grid."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from tfwpl.console import verbosity
from tfwpl.data import load_corpus, split_corpus
from tfwpl.decisions.figures import label_figures
from tfwpl.decisions.thresholds import best_threshold
from tfwpl.errors import InputError, unknown
from tfwpl.files import StrPath
from tfwpl.paper.grid import VARIANTS
from tfwpl.paper.results import Cell, add_result, read_results
from tfwpl.text.vector_sources import locate_vectors
from tfwpl.training.fit import Trainer
from tfwpl.training.settings import make_settings


class _Bench:
    """One corpus, split and tokenised once, with one traced trainer a method."""

    def __init__(
        self, corpus: str, epochs: int | None, embeddings: StrPath, data_dir: StrPath | None
    ) -> None:
        settings = make_settings("paper", epochs=epochs, precision="float32", rare_words=True)
        self.settings = replace(settings, folding=1)  # The published cells' tokenizer.
        self.splits = split_corpus(load_corpus(corpus, data_dir=data_dir), near_copies=False)
        vector_file = locate_vectors(embeddings, data_dir)
        self._new_trainer = partial(
            Trainer, self.splits.only([0]), vector_file=vector_file, shared={}, public_texts=True
        )
        self._trainers = {self.settings.method: self._new_trainer(self.settings)}
        cnn = self._trainers[self.settings.method].branches["cnn"]
        data = self.splits.fingerprint(), cnn.fingerprints["word vectors"]
        self.setup = {
            "data": hashlib.sha256(repr(data).encode()).hexdigest()[:12],
            "vectors": vector_file and vector_file.name,
            "max_epochs": epochs,
        }

    def run(self, cell: Cell) -> dict[str, Any]:
        if cell.topic not in self.splits.labels:
            raise unknown("topic", cell.topic, self.splits.labels)
        if cell.method not in self._trainers:
            settings = replace(self.settings, **VARIANTS.get(cell.method, {"method": cell.method}))
            self._trainers[cell.method] = self._new_trainer(settings)
        splits, column = self.splits, self.splits.labels.index(cell.topic)
        with verbosity(False):
            fitted = self._trainers[cell.method].fit(splits.only([column]), cell.seed)
        assert fitted.trained
        progress, test = fitted.trained.progress, fitted.trained.test

        threshold = best_threshold(fitted.validation.targets, fitted.validation.scores)
        truth, scores = test.targets[:, 0], test.scores[:, 0]
        tuned = label_figures(truth, scores, float(threshold))
        positives = sum(
            int(part.targets[:, column].sum()) for part in (splits.train, splits.validation)
        )
        figures = {
            "imbalance": (len(splits.train) + len(splits.validation)) / positives - 1,
            **{name: tuned[name] for name in ("auc", "average_precision", "f1")},
            "f1_at_zero": label_figures(truth, scores, 0.0)["f1"],
            "best_epoch": progress.best_epoch,
            "epochs": len(progress.history),
            "steps": progress.steps,
        }
        return {**{name: round(value, 4) for name, value in figures.items()}, **self.setup}


def run_cells(cells: list[Cell], path: Path, *setup: Any) -> Iterator[str]:
    for corpus in dict.fromkeys(cell.corpus for cell in cells):
        bench = _Bench(corpus, *setup)
        for cell in (cell for cell in cells if cell.corpus == corpus):
            done = read_results(path)  # Read afresh: another process may share the file.
            for other in (record for key, record in done.items() if key.corpus == corpus):
                if any(other.get(name) != bench.setup[name] for name in ("data", "max_epochs")):
                    raise InputError(
                        f"{path} holds results for other data, word vectors or --epochs. "
                        "Name a new file with --results."
                    )
            if cell not in done:
                done[cell] = bench.run(cell)
                add_result(path, cell, done[cell])
            yield f"{cell.topic}, {cell.method}, seed {cell.seed}: F1 {done[cell]['f1']:.3f}"
