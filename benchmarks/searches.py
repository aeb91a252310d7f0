"""`tfwpl.Search` with simulated answers: how much it reads, beside ASReview, and where it stops.

Usage: python benchmarks/searches.py SUITE RESULTS.jsonl [--row NAME]... [--set NAME]...
"""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from search_piles import (
    RECALL,
    SETS,
    Task,
    batch_size,
    batches,
    pile,
    share_for_recall,
    starting_rows,
)
from text_sets import arguments

import tfwpl
from tfwpl.paper.tables import markdown_table

STARTS = 9


def ours(texts: list[str], tasks: list[Task]) -> dict[str, Any]:
    """Each search goes on until it has both stopped and reached the recall."""
    search, found = tfwpl.Search(texts), dict[str, Any]()
    for name, _, truth in tasks:
        runs = []
        for seed in range(STARTS):
            steps = batches(search, truth, starting_rows(truth, seed))
            stop = next(read for read in steps if search.can_stop(RECALL, 0.95))
            share = share_for_recall(itertools.chain([stop], steps), truth)
            runs.append([share, len(stop) / len(truth), truth[stop].sum() / truth.sum()])
        shares, stops, recalls = np.round(runs, 4).T.tolist()
        sizes = {"texts": len(truth), "positives": int(truth.sum())}
        found[name] = {**sizes, "read": shares, "stop": stops, "recall": recalls}
    return found


def asreview(texts: list[str], tasks: list[Task]) -> dict[str, Any]:
    """Its default model, on the same starting rows and batches."""
    from asreview import ActiveLearningCycle
    from asreview.models.models import get_ai_config

    cycle = ActiveLearningCycle.from_meta(get_ai_config()["value"])
    x = cycle.transform(pd.DataFrame({"title": "", "abstract": texts}))

    def steps(truth: np.ndarray, read: list[int]) -> Iterator[list[int]]:
        while len(unread := np.delete(np.arange(len(texts)), read)):
            order = cycle.fit(x[read], truth[read] * 1).rank(x[unread])
            yield (read := read + unread[order[: batch_size(len(read))]].tolist())

    def shares(truth: np.ndarray) -> list[float]:
        starts = (starting_rows(truth, seed) for seed in range(STARTS))
        return [round(share_for_recall(steps(truth, start), truth), 4) for start in starts]

    return {name: {"read": shares(truth)} for name, _, truth in tasks}


def described(encoder: str | None, texts: list[str], tasks: list[Task]) -> dict[str, Any]:
    """From the description alone. What remains is estimated once the recall is reached."""
    found = {}
    for name, about, truth in tasks:
        steps = batches(search := tfwpl.Search(texts, about, encoder=encoder), truth, [])
        share = share_for_recall(steps, truth)
        progress = search.progress()
        left = {"estimated": progress.remaining, "left": int(truth.sum()) - progress.found}
        found[name] = {"read": [round(share, 4)], **left}
    return found


ROWS: dict[str, Callable[[list[str], list[Task]], dict[str, Any]]] = {
    "ASReview": asreview,
    "tfwpl": ours,
    "description": partial(described, None),
    "description, encoder": partial(described, "auto"),
}


def main() -> None:
    suite, results, rows, sets = arguments(__doc__, list(ROWS), SETS)
    for name in sets:
        texts, tasks = pile(suite, name)
        for row in rows:
            results.fill(row, name, partial(ROWS[row], texts, tasks))
    lines, figures, recalls = [], [], []
    for name in (name for name in SETS if ("tfwpl", name) in results.cells):
        for task, own in list(results.cells["tfwpl", name].items())[2:]:
            cells = (results.cells.get((row, name), {}).get(task) for row in ROWS)
            figures.append(
                [*(np.mean(c["read"]) if c else np.nan for c in cells), np.mean(own["stop"])]
            )
            sizes = [
                task if task == name else f"{name}: {task}",
                f"{own['texts']:,}",
                str(own["positives"]),
            ]
            lines.append([*sizes, *(f"{x:.1%}" for x in figures[-1]), f"{min(own['recall']):.3f}"])
            recalls += own["recall"]
    if not lines:
        return
    lines.append(["**mean**", "", "", *(f"{x:.1%}" for x in np.mean(figures, axis=0)), ""])
    header = ["pile", "texts", "positives", *ROWS, "stop", "lowest recall"]
    print(markdown_table(header, lines).replace("nan%", ""))
    print(f"{np.less(recalls, RECALL).sum()} of {len(recalls)} searches stopped below {RECALL}.")


if __name__ == "__main__":
    main()
