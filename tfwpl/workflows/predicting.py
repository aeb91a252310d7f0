"""Adding a model's predictions to a file's rows, as a stream."""

from typing import Any

from tfwpl.console import verbosity
from tfwpl.errors import check_choice
from tfwpl.files import StrPath
from tfwpl.readers.table_files import open_table
from tfwpl.readers.tables import unique_names
from tfwpl.readers.unlabelled import announced_text_columns, text_batches
from tfwpl.reports.answers import answer_columns, check_top
from tfwpl.reports.rows import WRITERS, open_output
from tfwpl.serving.classifier import Classifier, layout_for, load_text_model


def _cells(column: Any) -> list[Any]:
    # By way of text, a float32 keeps its shortest form instead of gaining digits.
    return (column.astype(str).astype(float) if column.dtype.kind == "f" else column).tolist()


def predict_file(
    model: StrPath | Classifier,
    file: StrPath,
    *,
    output: StrPath | None = None,
    format: str = "csv",
    top: int | None = None,
    verbose: bool = True,
    **reading: Any,
) -> int:
    """Write each row of `file` ("-" for standard input) with its predictions. Returns the count.

    Rows go to `output`, or to standard output, in order and in constant memory. With `top`, only
    that many of a row's likeliest labels are written.
    """
    check_choice("format", format, WRITERS)
    check_top(top)
    classifier = load_text_model(model)
    layout = layout_for(classifier, {**reading, "texts_only": True})
    added = list(answer_columns(classifier.predict([]), classifier.labels, top))

    count = 0
    with (
        verbosity(verbose),
        open_table(file, layout) as table,
        open_output(output, format) as stream,
    ):
        columns = announced_text_columns(table, layout)
        header = unique_names([*table.columns, *added])  # The user's columns keep their names.
        write, added = WRITERS[format](stream, header), header[-len(added) :]
        for rows, texts in text_batches(table, columns):
            answers = answer_columns(classifier.predict(texts), classifier.labels, top).values()
            for (_, cells), *own in zip(rows, *map(_cells, answers), strict=True):
                write(table.record(cells) | dict(zip(added, own, strict=True)))
            stream.flush()
            count += len(rows)
    return count
