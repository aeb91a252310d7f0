"""How long `tfwpl find` takes from an answer to the next text, on 100,000 texts, and its memory.

Usage: python benchmarks/search_speed.py SUITE
Each text joins halves of two Reuters stories, so that all differ and have a story's length.
"""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from search_piles import pile
from timing import machine

from tfwpl.search.answers_file import AnswersFile
from tfwpl.search.pile import Pile
from tfwpl.search.session import Session

TEXTS, TIMED, ANSWERED = 100_000, 10, (0, 1_000, 20_000)


def write_pile(suite: Path, path: Path) -> tuple[str, np.ndarray]:
    stories, (task, *_) = pile(suite, "reuters")
    first, second = np.random.default_rng(0).integers(len(stories), size=(2, TEXTS))
    halves = [(story[: len(story) // 2], story[len(story) // 2 :]) for story in stories]
    texts = [f"{halves[a][0]} {halves[b][1]}" for a, b in zip(first, second, strict=True)]
    pd.DataFrame({"text": texts}).to_parquet(path)
    return task.about, task.truth[first]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "pile.parquet")
        with ProcessPoolExecutor(1) as apart:  # Its memory is not the search's.
            about, truth = apart.submit(write_pile, Path(sys.argv[1]), path).result()
        start, texts = time.perf_counter(), Pile(path, {})
        session = Session(
            texts, AnswersFile(Path(folder, "found.csv"), texts), {}, (0.95, 0.95), about=about
        )
        truth = truth[[texts.number(place) - 1 for place in range(len(texts.texts))]]
        print(
            f"{machine()}: {len(truth):,} texts are ready in {time.perf_counter() - start:.0f} s."
        )
        for answered in ANSWERED:
            while (lacking := answered - len(session.search.answers)) > 0:
                rows = session.search.next(min(lacking, max(100, answered // 5)))
                session.search.record(rows, truth[rows])
                for row in rows.tolist():
                    session.file.propose(row).answer = bool(truth[row])
            session.file.save()
            (row,), seconds = session.new_rows(1), []
            for _ in range(TIMED):
                start = time.perf_counter()
                session.answer(row, bool(truth[row]))
                (row,) = session.new_rows(1)
                session.search.phrases(row), session.progress()
                seconds.append(time.perf_counter() - start)
            print(f"After {answered:,} answers: at most {max(seconds):.2f} s.")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB.")


if __name__ == "__main__":
    main()
