"""Adding a model's predictions to a file's rows, as a stream."""

import itertools
from collections.abc import Iterator
from typing import Any

from tfwpl.console import note, verbosity
from tfwpl.errors import check_choice, listing
from tfwpl.files import StrPath
from tfwpl.readers.columns import row_texts, text_columns
from tfwpl.readers.table_files import open_table
from tfwpl.readers.tables import Row, Table, unique_names
from tfwpl.reports.rows import WRITERS, open_output
from tfwpl.serving.classifier import Classifier, layout_for, load_text_model

_ROWS_A_BATCH, _CHARACTERS_A_BATCH = 1024, 2**23
_OUTPUTS = ("score", "probability", "decision")


def _batches(table: Table, columns: list[str]) -> Iterator[tuple[list[Row], list[str]]]:
    rows: list[Row] = []
    texts: list[str] = []
    size = 0
    for row in table.rows:
        rows.append(row)
        texts += row_texts(table, [row], columns)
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
    classifier = load_text_model(model)
    layout = layout_for(classifier, reading)
    added = ["top_label"] * ("top_label" in classifier.predict([]))
    added += [f"{label}_{name}" for label in classifier.labels for name in _OUTPUTS]

    count = 0
    with (
        verbosity(verbose),
        open_table(file, layout) as table,
        open_output(output, format) as stream,
    ):
        columns = text_columns(table, table.sample(), layout)
        note(f"{table.name}: text from {listing(columns)}.")
        header = unique_names([*table.columns, *added])  # The user's columns keep their names.
        write, added = WRITERS[format](stream, header), header[-len(added) :]
        for rows, texts in _batches(table, columns):
            for (_, cells), answers in zip(rows, _answers(classifier, texts), strict=True):
                write(table.record(cells) | dict(zip(added, answers, strict=True)))
            stream.flush()
            count += len(rows)
        for message in table.report():
            note(message)
    return count
