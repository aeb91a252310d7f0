"""Running the paper's grid, cell by cell."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from tfwpl.console import note, verbosity
from tfwpl.data import load_corpus, split_corpus
from tfwpl.errors import InputError, unknown
from tfwpl.files import StrPath, check_writable
from tfwpl.metrics import best_threshold
from tfwpl.metrics.figures import label_figures
from tfwpl.reports.grid import VARIANTS, plan_grid
from tfwpl.reports.paper import write_paper_report
from tfwpl.reports.results import Cell, add_result, read_results
from tfwpl.text.vectors import locate_vectors
from tfwpl.training.encoding import encode
from tfwpl.training.settings import make_settings
from tfwpl.training.trainer import Trainer
from tfwpl.workflows.trials import run_trial


class _Bench:
    """One corpus, split and tokenised once, with one traced trainer a method."""

    def __init__(
        self, corpus: str, epochs: int | None, embeddings: StrPath, data_dir: StrPath | None
    ) -> None:
        self.settings = make_settings("paper", epochs=epochs, precision="float32")
        self.splits = split_corpus(load_corpus(corpus, data_dir=data_dir))
        vector_file = locate_vectors(embeddings, data_dir)
        self.encoding = encode(self.splits, self.settings, vector_file)
        data = self.splits.fingerprint(), self.encoding.vectors_fingerprint()
        self.setup = {
            "data": hashlib.sha256(repr(data).encode()).hexdigest()[:12],
            "vectors": vector_file and vector_file.name,
            "max_epochs": epochs,
        }
        self._trainers: dict[str, Trainer] = {}

    def run(self, cell: Cell) -> dict[str, Any]:
        if cell.topic not in self.splits.labels:
            raise unknown("topic", cell.topic, self.splits.labels)
        if cell.method not in self._trainers:
            settings = replace(self.settings, **VARIANTS.get(cell.method, {"method": cell.method}))
            self._trainers[cell.method] = Trainer(settings, self.encoding, 1)
        splits, column = self.splits, self.splits.labels.index(cell.topic)
        trial = run_trial(self._trainers[cell.method], splits, [column], cell.seed)

        threshold = best_threshold(splits.validation.targets[:, column], trial.validation_scores)
        truth, scores = splits.test.targets[:, column], trial.test_scores[:, 0]
        tuned = label_figures(truth, scores, float(threshold))
        positives = sum(
            int(part.targets[:, column].sum()) for part in (splits.train, splits.validation)
        )
        figures = {
            "imbalance": (len(splits.train) + len(splits.validation)) / positives - 1,
            **{name: tuned[name] for name in ("auc", "average_precision", "f1")},
            "f1_at_zero": label_figures(truth, scores, 0.0)["f1"],
            "best_epoch": trial.best_epoch,
            "epochs": trial.epochs,
            "steps": trial.steps,
        }
        return {**{name: round(value, 4) for name, value in figures.items()}, **self.setup}


def _run_cells(cells: list[Cell], path: Path, *setup: Any) -> Iterator[str]:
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


def reproduce(
    *,
    results: StrPath = "results/paper.jsonl",
    corpus: Sequence[str] = (),
    topic: Sequence[str] = (),
    method: Sequence[str] = (),
    seed: Sequence[int] = (),
    epochs: int | None = None,
    embeddings: StrPath = "auto",
    data_dir: StrPath | None = None,
    report_only: bool = False,
    verbose: bool = True,
) -> Path:
    """Run the cells of the paper's grid that `results` lacks, and return the page of tables.

    The page and its plot are written beside `results`, from that file alone.
    """
    path = Path(results)
    cells, done = plan_grid(corpus, topic, method, seed), read_results(path)
    check_writable(path.parent)
    missing = [] if report_only else [cell for cell in cells if cell not in done]
    with verbosity(verbose):
        note(f"{sum(cell in done for cell in cells)} of {len(cells)} cells are in {path}.")
        started = time.monotonic()
        for count, outcome in enumerate(_run_cells(missing, path, epochs, embeddings, data_dir), 1):
            left = (time.monotonic() - started) / count * (len(missing) - count)
            note(f"[{count}/{len(missing)}] {outcome}. About {tqdm.format_interval(left)} left.")

    return write_paper_report(path)
