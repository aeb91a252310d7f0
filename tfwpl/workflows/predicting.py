"""Adding a model's predictions to a file's rows, as a stream."""

import contextlib
import io
import itertools
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

from tfwpl.console import note, verbosity
from tfwpl.data.columns import find_column, infer_text_columns, named_columns, row_text
from tfwpl.data.sources import make_layout
from tfwpl.data.table_files import open_table
from tfwpl.data.tables import SAMPLE_ROWS, Row, Table, unique_names
from tfwpl.errors import InputError, check_choice, listing
from tfwpl.files import StrPath, check_writable, replacing
from tfwpl.reports.rows import WRITERS
from tfwpl.serving.classifier import Classifier, load_text_model

_ROWS_A_BATCH, _CHARACTERS_A_BATCH = 1024, 2**23
_OUTPUTS = ("score", "probability", "decision")


def _text_columns(table: Table, given: Sequence[str], trained: dict[str, Any]) -> list[str]:
    """The columns asked for, else those that the model was trained on, else the likeliest."""
    if given:
        return named_columns(table, given)
    names = [name for name in trained.get("text_columns", ()) if not name.isdecimal()]
    if not table.has_header and table.columns == trained.get("all_columns"):
        return list(trained["text_columns"])  # Numbered columns, laid out as in training.
    found = [column for name in names if (column := find_column(table, name))]
    if found and len(found) < len(names):
        table.notes.append(
            f"Warning: the model was trained on {listing(names)}, and some are missing."
        )
    if found:
        return found
    sample = list(itertools.islice(table.rows, SAMPLE_ROWS))
    table.rows = itertools.chain(sample, table.rows)
    labels = [name for name in trained.get("label_columns", ()) if not name.isdecimal()]
    return infer_text_columns(table, sample, labels)


def _batches(table: Table, columns: list[str]) -> Iterator[tuple[list[Row], list[str]]]:
    rows: list[Row] = []
    texts: list[str] = []
    size = 0
    for row in table.rows:
        rows.append(row)
        texts.append(row_text(table, row, columns))
        size += len(texts[-1])
        if len(rows) == _ROWS_A_BATCH or size > _CHARACTERS_A_BATCH:
            yield rows, texts
            rows, texts, size = [], [], 0
    if rows:
        yield rows, texts


def _answers(classifier: Classifier, texts: list[str]) -> Iterator[list[Any]]:
    reply = classifier.predict(texts)
    # By way of text, a float32 keeps its shortest form instead of gaining digits.
    numbers = [reply[name].astype(str).astype(float).tolist() for name in _OUTPUTS[:2]]
    for row, outputs in enumerate(zip(*numbers, reply["decision"].tolist(), strict=True)):
        top = [str(reply["top_label"][row])] if "top_label" in reply else []
        yield [*top, *itertools.chain.from_iterable(zip(*outputs, strict=True))]


@contextlib.contextmanager
def _opened(output: StrPath | None, format: str) -> Iterator[TextIO]:
    if output is None:
        yield sys.stdout
        return
    path = Path(output)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    check_writable(path.parent)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        # Excel reads a CSV as UTF-8 only if it starts with a byte order mark.
        text = io.TextIOWrapper(
            file, "utf-8-sig" if format == "csv" else "utf-8", "replace", newline=""
        )
        yield text
        text.detach()


def predict_file(
    model: StrPath | Classifier,
    file: StrPath,
    *,
    output: StrPath | None = None,
    format: str = "csv",
    verbose: bool = True,
    **reading: Any,
) -> int:
    """Write each row of `file` ("-" for standard input) with its predictions. Returns the count.

    Rows go to `output`, or to standard output, in order and in constant memory.
    """
    check_choice("format", format, WRITERS)
    classifier, layout = load_text_model(model), make_layout(**reading)
    trained = classifier.card["data"].get("columns") or {}
    added = ["top_label"] * ("top_label" in classifier.predict([]))
    added += [f"{label}_{name}" for label in classifier.labels for name in _OUTPUTS]

    known = [name for name in trained.get("text_columns", ()) if not name.isdecimal()]
    hints = layout._replace(text_columns=layout.text_columns or known)
    count = 0
    with verbosity(verbose), open_table(file, hints) as table, _opened(output, format) as stream:
        columns = _text_columns(table, layout.text_columns, trained)
        note(f"{table.name}: text from {listing(columns)}.")
        header = unique_names([*table.columns, *added])  # The user's columns keep their names.
        write = WRITERS[format](stream, header)
        for rows, texts in _batches(table, columns):
            for (_, cells), answers in zip(rows, _answers(classifier, texts), strict=True):
                write({**cells, **dict(zip(header[-len(added) :], answers, strict=True))})
            stream.flush()
            count += len(rows)
        for message in table.report():
            note(message)
    return count
