"""Running the paper's grid, cell by cell."""

import time
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from tfwpl.console import note, verbosity
from tfwpl.files import StrPath, check_writable
from tfwpl.paper.grid import plan_grid
from tfwpl.paper.results import read_results
from tfwpl.paper.tables import write_paper_report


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
        from tfwpl.paper.runner import run_cells

        started = time.monotonic()
        for count, outcome in enumerate(run_cells(missing, path, epochs, embeddings, data_dir), 1):
            left = (time.monotonic() - started) / count * (len(missing) - count)
            note(f"[{count}/{len(missing)}] {outcome}. About {tqdm.format_interval(left)} left.")

    return write_paper_report(path)
