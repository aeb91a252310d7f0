"""Adding a model's predictions to a file's rows, as a stream."""

from collections.abc import Iterator
from typing import Any

from tfwpl.console import verbosity
from tfwpl.files import StrPath
from tfwpl.readers.table_files import open_table
from tfwpl.readers.tables import unique_names
from tfwpl.readers.unlabelled import RowStream
from tfwpl.reports.answers import answer_columns, check_top
from tfwpl.reports.row_formats import Records
from tfwpl.reports.row_output import RowOutput
from tfwpl.serving.classifier import Classifier, load_text_model, reading_options_for


def _cells(column: Any) -> list[Any]:
    # By way of text, a float32 keeps its shortest form instead of gaining digits.
    return (column.astype(str).astype(float) if column.dtype.kind == "f" else column).tolist()


def predict_file(
    model: StrPath | Classifier,
    file: StrPath,
    *,
    output: StrPath | None = None,
    format: str | None = None,
    top: int | None = None,
    verbose: bool = True,
    **reading: Any,
) -> int:
    """Write each row of `file` ("-" for standard input) with its predictions. Returns the count.

    Rows go to `output`, or to standard output, in order and in constant memory. The `format`
    is the one that the output's name says, and otherwise CSV. With `top`, only that many of a
    row's likeliest labels are written.
    """
    destination = RowOutput(output, format)
    check_top(top)
    classifier = load_text_model(model)
    options = reading_options_for(classifier, {**reading, "texts_only": True})

    count = 0
    with verbosity(verbose), open_table(file, options) as table:
        nothing = (stream := RowStream(table, options)).inputs([], [])
        added = list(answer_columns(classifier.predict(nothing), classifier.labels, top))
        header = unique_names([*table.columns, *added])  # The user's columns keep their names.
        added = header[-len(added) :]

        def batches() -> Iterator[Records]:
            nonlocal count
            for rows, inputs in stream:
                reply = classifier.predict(inputs)
                answers = answer_columns(reply, classifier.labels, top).values()
                count += len(rows)
                yield [
                    table.record(cells) | dict(zip(added, answer, strict=True))
                    for (_, cells), *answer in zip(rows, *map(_cells, answers), strict=True)
                ]

        destination.write(header, batches())
    return count
