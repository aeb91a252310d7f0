"""Kill `tfwpl train` twenty times at random moments, and check that nothing is lost or broken."""

import contextlib
import multiprocessing
import random
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import tfwpl

KILLS = 20
# Children are forked from a server that has imported tfwpl, so kills land in work, not in imports.
PROCESSES = multiprocessing.get_context("forkserver")


def train(corpus: Any, out: Path) -> None:
    tfwpl.train(
        *corpus,
        out=out,
        epochs=3,
        embedding_size=32,
        filters=16,
        embeddings="none",
        resume=True,
        verbose=False,
    )


def start(corpus: Any, out: Path) -> Any:
    run = PROCESSES.Process(target=train, args=(corpus, out))
    run.start()
    return run


def wait_for_export(run: Any, out: Path) -> None:
    before = set(out.glob(".tfwpl-*"))
    while run.is_alive() and set(out.glob(".tfwpl-*")) == before:
        time.sleep(0.01)


def main() -> None:
    PROCESSES.set_forkserver_preload(["tfwpl.workflows.train"])
    demo, rng = tfwpl.data.load_corpus("demo"), random.Random(0)
    corpus = demo.train.texts, demo.train.targets[:, demo.labels.index("email")]
    with tempfile.TemporaryDirectory() as name:
        unbroken, out = Path(name, "unbroken"), Path(name, "killed")
        run, began = start(corpus, unbroken), time.monotonic()
        wait_for_export(run, unbroken)
        exporting = time.monotonic()
        run.join()
        training_time, export_time = exporting - began, time.monotonic() - exporting

        kills = 0
        while kills < KILLS:
            run = start(corpus, out)
            if kills % 2:  # Every other kill is aimed at the export, which is a short part.
                wait_for_export(run, out)
            run.join(rng.uniform(0, export_time if kills % 2 else training_time))
            with contextlib.suppress(ProcessLookupError):
                run.kill()
            run.join()
            if run.exitcode > 0:
                raise SystemExit("A resumed run failed.")
            kills += run.exitcode < 0
        start(corpus, out).join()

        expected = tfwpl.load(unbroken).predict(corpus[0])["score"]
        versions = [path for path in out.iterdir() if path.name.isdigit()]
        for version in versions:
            np.testing.assert_array_equal(tfwpl.load(version).predict(corpus[0])["score"], expected)
        if not versions:
            raise SystemExit("The last run exported nothing.")
        print(
            f"{KILLS} kills, {len(list(out.glob('.tfwpl-*')))} of them inside an export. "
            f"All {len(versions)} versions load and equal the unbroken run's scores exactly."
        )


if __name__ == "__main__":
    main()
