"""Finding a rare class in a pile with no labels, in the terminal or through a file to fill in."""

import contextlib
import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import filelock

from tfwpl.console import note, verbosity
from tfwpl.data.outputs import choose_outputs, label_names
from tfwpl.data.sources import read_source
from tfwpl.errors import InputError, check_integer, listing
from tfwpl.files import StrPath
from tfwpl.readers.in_memory import as_texts
from tfwpl.readers.labels.spelling import truth
from tfwpl.readers.options import ReadingOptions
from tfwpl.reports.row_formats import spreadsheet_safe
from tfwpl.reports.row_output import RowOutput
from tfwpl.search.answers_file import AnswersFile
from tfwpl.search.pile import Pile
from tfwpl.search.random_sample import remember_pool, sample_answers
from tfwpl.search.search import SearchProgress, check_goal
from tfwpl.search.session import Session
from tfwpl.search.terminal import ask_in_terminal, describe_progress, has_terminal

_LEAST_BATCH, _BATCH_OF_READ = 20, 0.2


def _labelled(source: Any, positive: list[str], reading: Mapping[str, Any]) -> dict[str, bool]:
    options = ReadingOptions(encoding=reading.get("encoding"))
    try:  # As the pile's texts are read, so that those of the pile are known again.
        corpus = read_source(source, replace(options, text_column=reading.get("text_column", ())))
    except InputError:
        corpus = read_source(source, options)
    for message in corpus.notes:
        note(message)
    meanings = list(map(truth, corpus.labels))
    if positive:
        columns = choose_outputs(corpus, positive)[0]
    elif None not in meanings:
        columns = [n for n, meaning in enumerate(meanings) if meaning is not False]
    else:
        raise InputError(
            f"{corpus.name} has the label(s) {listing(corpus.labels)}. Name yours with "
            "--positive, or write 1 and 0."
        )
    answers = map(bool, corpus.train.targets[:, columns].sum(axis=1))
    return dict(zip(corpus.train.texts, answers, strict=True))


@contextlib.contextmanager
def _alone_on(output: Path) -> Iterator[None]:
    """The system drops the lock of a process that is killed."""
    output.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(output.with_name(f".{output.name}.lock"), timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(
            f"Another `tfwpl find` is writing {output}. Quit that one first."
        ) from None
    try:
        yield
    finally:
        lock.release()


def _write_batch(session: Session, count: int | None) -> None:
    """Add rows to the file until `count` of them are blank."""
    progress, waiting = session.progress(), len(session.unanswered(skipped=False))
    usual = max(min(round(_BATCH_OF_READ * progress.read), progress.to_go), _LEAST_BATCH)
    for row in session.new_rows((count or usual) - waiting) if progress.to_go else []:
        session.file.propose(row)
        session.search.skip([row])  # Until it is filled in.
    session.file.save()


def _sum_up(session: Session) -> None:
    path, progress = session.file.path, session.progress()
    note(describe_progress(progress, *session.goal))
    if skipped := session.unanswered(skipped=True):
        note(f"{len(skipped):,} skipped row(s) have no label in {path}. A stop needs those too.")
    if waiting := session.unanswered(skipped=False):
        note(f"Fill in the {len(waiting):,} blank label(s) in {path} with 1 or 0, then run again.")
    elif not progress.can_stop:
        note(f"The answers are in {path}. Run the same command to go on.")
    else:
        safe = spreadsheet_safe if {".csv", ".tsv"} & set(path.suffixes) else str
        names = map(safe, session.pile.text_columns)
        texts = (part for name in names for part in ("--text-column", name))
        note(f"To make a model, run `{shlex.join(['tfwpl', 'train', str(path), *texts])}`.")


def find(
    pool: Any,
    *,
    output: StrPath,
    about: str | None = None,
    example: str | Sequence[str] | None = (),
    labelled: Any = None,
    positive: str | Sequence[str] | None = None,
    encoder: StrPath | None = None,
    recall: float = 0.95,
    confidence: float = 0.95,
    count: int | None = None,
    sample: int | None = None,
    seed: int = 0,
    verbose: bool = True,
    **reading: Any,
) -> SearchProgress:
    """Search `pool` for a class, keeping every answer in `output`. Run it again to go on.

    It starts from `about`, texts in `example`, and the source `labelled`, in which `positive` names
    the class. In a terminal it asks one text at a time. Elsewhere, or with `count`, it adds that
    many rows with blank labels to `output`, and reads them back on the next run. `sample` adds a
    random sample of that size, which `train` needs for its figures.
    """
    check_goal(recall, confidence)
    for name, value in (("count", count), ("sample", sample)):
        if value is not None:
            check_integer(name, value, 1)
    if positive is not None and labelled is None:
        raise InputError("--positive names a label of --labelled. Describe the class with --about.")
    if output in (None, "-"):
        raise InputError("Give --output a file. It holds the answers, so that a search can resume.")
    RowOutput(path := Path(output), None).check_is_not(pool)
    if isinstance(pool, str | os.PathLike) and path.resolve().is_relative_to(Path(pool).resolve()):
        raise InputError(f"{path} would become part of the pile. Put it outside of {pool}.")
    with verbosity(verbose), _alone_on(path):
        given = [example] if isinstance(example, str) else [] if example is None else example
        examples = dict.fromkeys(filter(str.strip, as_texts(list(given))), True)
        if labelled is not None:
            examples = _labelled(labelled, label_names(positive), reading) | examples
        file = AnswersFile(path, pile := Pile(pool, reading))
        examples = sample_answers(path, pile) | examples
        if not (about or any(examples.values()) or any(entry.answer for entry in file.entries)):
            raise InputError("Say what to look for, with --about, --example or --labelled.")
        if sample:
            file.draw_sample(sample)
        options = {"about": about, "encoder": encoder, "seed": seed, "verbose": verbose}
        session = Session(pile, file, examples, (recall, confidence), **options)
        remember_pool(path, pool, reading)
        if count is None and has_terminal():
            file.save()
            ask_in_terminal(session)
        else:
            _write_batch(session, count)
        _sum_up(session)
    return session.progress()
