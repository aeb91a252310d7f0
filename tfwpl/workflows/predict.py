"""Adding a model's predictions to a file's rows, as a stream."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tfwpl.console import verbosity
from tfwpl.data.outputs import label_names
from tfwpl.errors import InputError, check_flag, check_integer, unknown
from tfwpl.files import StrPath
from tfwpl.readers.labels.spelling import key_for
from tfwpl.readers.table_files import open_table
from tfwpl.readers.tables import TableRow, unique_names
from tfwpl.readers.unlabelled import RowStream
from tfwpl.reports.answers import answer_columns, check_top
from tfwpl.reports.row_formats import Records
from tfwpl.reports.row_output import RowOutput
from tfwpl.rows import Rows
from tfwpl.serving.classifier import Classifier, load_text_model, reading_options_for


def _cells(column: Any) -> list[Any]:
    # By way of text, a float32 keeps its shortest form instead of gaining digits.
    return (column.astype(str).astype(float) if column.dtype.kind == "f" else column).tolist()


def _ranking_labels(model: Classifier, names: list[str]) -> list[int]:
    key = key_for(model.labels)
    columns = {key(label): column for column, label in enumerate(model.labels)}
    if foreign := [name for name in names if key(name) not in columns]:
        raise unknown("output", foreign[0], model.labels)
    return [columns[key(name)] for name in names] or list(columns.values())


def _log_odds(model: Classifier, scores: np.ndarray, labels: list[int]) -> np.ndarray:
    """The order of the probabilities, which tie where they have rounded to 1."""
    return model.typed_card.decisions.calibration.log_odds(scores)[:, labels]


def _likeliest(
    model: Classifier, stream: RowStream, count: int, labels: list[int]
) -> list[TableRow]:
    """The best rows in order, keeping no more than twice as many. Of equals, the earlier."""
    best, least = list[tuple[float, TableRow]](), -np.inf
    for rows, inputs in stream:
        odds = _log_odds(model, model.predict(inputs)["score"], labels).max(axis=1)
        best += [(float(odds[n]), rows[n]) for n in np.flatnonzero(odds > least)]
        if len(best) >= 2 * count:
            best = sorted(best, key=lambda each: -each[0])[:count]
            least = best[-1][0]
    return [row for _, row in sorted(best, key=lambda each: -each[0])[:count]]


def predict_file(
    model: StrPath | Classifier,
    file: StrPath,
    *,
    output: StrPath | None = None,
    format: str | None = None,
    top: int | None = None,
    best: int | None = None,
    positive: str | Sequence[str] | None = None,
    explain: bool = False,
    verbose: bool = True,
    **reading: Any,
) -> int:
    """Write each row of `file` ("-" for standard input) with its predictions. Returns the count.

    Rows go to `output`, or to standard output, in order and in constant memory. The `format`
    is the one that the output's name says, and otherwise CSV. With `top`, only that many of a
    row's likeliest labels are written. With `best`, only that many rows are, the likeliest first,
    for any label or for those in `positive`. `explain` adds the phrases or columns behind each
    flag, and behind each of the best rows.
    """
    destination = RowOutput(output, format)
    check_top(top)
    check_flag("explain", explain)
    if best is not None:
        check_integer("best", best, 1)
        destination.check_is_not(file)
    elif positive is not None:
        raise InputError("--positive says which label --best ranks by, so give --best too.")
    classifier = load_text_model(model)
    ranking = _ranking_labels(classifier, label_names(positive))
    options = reading_options_for(classifier, {**reading, "texts_only": True})

    def answers(inputs: Rows) -> dict[str, np.ndarray]:
        reply = classifier.predict(inputs)
        if explain:
            wanted = reply["decision"].copy()
            if best:
                likeliest = _log_odds(classifier, reply["score"], ranking).argmax(axis=1)
                wanted[np.arange(len(wanted)), np.array(ranking)[likeliest]] = True
            reply["why"] = classifier.reasons(inputs, wanted)
        return answer_columns(reply, classifier.labels, top)

    count = 0
    with verbosity(verbose), open_table(file, options) as table:
        added = list(answers((stream := RowStream(table, options)).inputs([], [])))
        header = unique_names([*table.columns, *added])  # The user's columns keep their names.
        added = header[-len(added) :]
        chosen = stream.again(_likeliest(classifier, stream, best, ranking)) if best else stream

        def batches() -> Iterator[Records]:
            nonlocal count
            for rows, inputs in chosen:
                columns = map(_cells, answers(inputs).values())
                count += len(rows)
                yield [
                    table.record(cells) | dict(zip(added, answer, strict=True))
                    for (_, cells), *answer in zip(rows, *columns, strict=True)
                ]

        destination.write(header, batches())
    return count
