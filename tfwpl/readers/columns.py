"""Working out the role of each of a table's columns."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from tfwpl.errors import InputError, listing, unknown
from tfwpl.readers.column_guesses import (
    chosen_question,
    guess_label_columns,
    guess_text_columns,
    usual_label_column,
)
from tfwpl.readers.features.choosing import (
    ColumnSample,
    choose_features,
    chosen_time,
    ignored_columns,
    kept_column,
)
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.picks import set_aside_own_columns
from tfwpl.readers.stored_rows import StoredRows
from tfwpl.readers.tables import Table, TableRow
from tfwpl.rows import SourceColumns

_INFERENCE_ROWS, _INFERENCE_CELLS = 5_000, 100_000


def _is_other_format(table: Table, options: ReadingOptions) -> bool:
    return table.export.tool not in ("", options.trained.export)


def stated_columns(table: Table, options: ReadingOptions, kind: str) -> list[str]:
    """The columns asked for, else those of the training file that this one has."""
    if given := getattr(options, f"{kind}_column"):
        return list(dict.fromkeys(map(table.column, given)))
    if table.columns == options.trained.all_columns:
        return list(getattr(options.trained, f"{kind}_columns"))
    found = [column for name in options.trained_names(kind) if (column := table.find(name))]
    if kind == "label" and _is_other_format(table, options):  # Not what was imported into the tool.
        found = [table.find(f"{column}.responses") or column for column in found]
        return [column for column in found if column not in table.export.bookkeeping]
    return found


def extra_columns(table: Table, options: ReadingOptions) -> dict[str, str]:
    """The "weight", "group" and "time" columns. A file for a model need not have the model's."""
    given = {kind: getattr(options, f"{kind}_column") for kind in ("weight", "group", "time")}
    named = {k: table.column(str(v)) for k, v in given.items() if v is not None}
    trained, in_place = options.trained, table.columns == options.trained.all_columns
    usual = {"group": trained.group_column, "time": trained.time.name if trained.time else None}
    for kind, name in usual.items():
        if name and (in_place or not name.isdecimal()) and (column := table.find(name)):
            named.setdefault(kind, column)
    return named


def _other_roles(table: Table, options: ReadingOptions) -> dict[str, str]:
    """The role of each column that holds neither text nor labels."""
    roles = dict.fromkeys(ignored_columns(table, options), "ignored")
    roles |= dict.fromkeys(filter(None, map(table.find, options.column_type)), "feature")
    roles |= {column: kind for kind, column in extra_columns(table, options).items()}
    for name in options.known_features:
        is_named = name in options.named_features
        roles[table.column(name) if is_named else kept_column(table, name, options.trained)] = (
            "feature"
        )
    return roles


def text_columns(sample: ColumnSample, options: ReadingOptions, labels: int = 1) -> list[str]:
    """A table has none. `labels` is how many of the columns at least hold labels."""
    table, roles = sample.table, _other_roles(sample.table, options)
    if options.has_no_text:
        return []
    if options.trained.features and not options.text_column:
        return [kept_column(table, name, options.trained) for name in options.trained.text_columns]
    columns = stated_columns(table, options, "text")
    if both := [column for column in columns if roles.get(column) in ("feature", "ignored")]:
        raise InputError(f"The column {both[0]!r} cannot be both text and {roles[both[0]]}.")
    if not columns:
        stated = stated_columns(table, options, "label")
        features = None if options.keeps_features else list(roles.values()).count("feature")
        columns = guess_text_columns(sample, [*stated, *roles], features, 0 if stated else labels)
        if options.texts_only and not table.has_header and table.columns[1:]:
            table.notes.append(
                f"Warning: only {listing(columns)} of {len(table.columns)} columns is scored. If "
                "the file has just one text a line, put quotes around each, or name it .txt."
            )
        return columns
    if not options.text_column and len(columns) < len(names := options.trained_names("text")):
        trained = listing(names)
        table.notes.append(f"Warning: the model was trained on {trained}, and some are missing.")
    return columns


def _check_not_repeated(table: Table, rows: Sequence[TableRow], name: str, column: str) -> None:
    """Refuse a name that differing columns share: they may be more labels, or other opinions."""
    if name.isdecimal() or table.list_parts([column]):
        return
    repeats = [own for own in table.repeats(column) if own == column or own.endswith(")")]
    if any(table.cells(rows, own) != table.cells(rows, column) for own in repeats[1:]):
        places = [table.columns.index(own) + 1 for own in repeats]
        raise InputError(
            f"{table.name} has {len(repeats)} columns with the same name, {column!r}. Choose one "
            f"by its position ({listing(places)}), or name them all 'labels' if each holds one of "
            "a row's labels."
        )


def _require_trained_columns(table: Table, options: ReadingOptions) -> None:
    """Figures measured on other columns than a model's own would be wrong, and look right."""
    trained = [*options.trained_names("text"), *options.trained_names("label")]
    is_bare_pair = not table.has_header and len(table.columns) == len(trained) == 2
    for kind in ("text", "label"):
        names = [] if getattr(options, f"{kind}_column") else options.trained_names(kind)
        if not (missing := [name for name in names if table.find(name) is None]):
            continue
        if missing == names and (is_bare_pair or _is_other_format(table, options)):
            continue  # The file could not have had those names, and leaves no choice.
        if table.has_header and table.columns[1:]:
            raise unknown("column", missing[0], table.columns)
        raise InputError(
            f"{table.name} has no column {missing[0]!r}. Give it a header, or give positions with "
            "--text-column and --label-column. A fastText file needs its __label__ marks."
        )


def _sample(stored: StoredRows) -> ColumnSample:
    table = stored.table
    most = min(_INFERENCE_ROWS, max(_INFERENCE_CELLS // max(len(table.columns), 1), 20))
    return ColumnSample(table, stored.sample(most), stored)


def _label_columns(
    stored: StoredRows,
    sample: ColumnSample,
    options: ReadingOptions,
    questions: list[str],
    taken: dict[str, str],
) -> list[str]:
    table, annotations = stored.table, stored.table.export.annotations
    if labels := stated_columns(table, options, "label"):
        if len(options.label_column) == 1 and not options.trained:
            _check_not_repeated(table, sample.rows, options.label_column[0], labels[0])
    elif questions:
        labels = chosen_question(table, questions)
    elif annotations and annotations.without_questions:
        raise InputError(f"{table.name} is {annotations.without_questions}")
    elif table.export.label_columns:
        labels = usual_label_column(table, stored)
    else:
        among_features = bool(options.all_features) or "text" not in taken.values()
        labels = guess_label_columns(stored, sample.rows, list(taken), among_features)
    if both := [column for column in taken if column in labels]:
        raise InputError(f"The column {both[0]!r} cannot be both {taken[both[0]]} and label.")
    return labels


def _with_features(
    sample: ColumnSample, read: SourceColumns, options: ReadingOptions
) -> SourceColumns:
    column = None if options.texts_only else extra_columns(sample.table, options).get("time")
    time = chosen_time(sample, column, options)
    read = choose_features(sample, replace(read, time=time), options)
    names = list(options.text_column) if options.keeps_features and read.features else []
    is_respelt = len(names) == len(read.text_columns) and names != read.text_columns
    return replace(read, text_inputs=names if is_respelt else [])


def choose_inputs(stored: StoredRows, options: ReadingOptions) -> SourceColumns:
    """The role of each column of a table whose labels, if it has any, are given apart."""
    table, sample = stored.table, _sample(stored)
    read = SourceColumns(table.columns, text_columns(sample, options, labels=0))
    read = replace(read, group_column=extra_columns(table, options).get("group"))
    table.notes.append(f"{table.name}: {text_source(read.text_columns)}.")
    return _with_features(sample, read, options)


def text_source(columns: Sequence[str]) -> str:
    return f"text from {listing(columns)}" if columns else "no text"


def choose_columns(stored: StoredRows, options: ReadingOptions) -> SourceColumns:
    """The role of each of a labelled table's columns."""
    table, annotations = stored.table, stored.table.export.annotations
    if isinstance(stored.in_memory[0][0][1], dict):  # A key may first appear late.
        keys = itertools.chain.from_iterable(stored.records())
        table.columns = list(dict.fromkeys(itertools.chain(table.columns, keys)))
        set_aside_own_columns(table)
    questions = annotations.questions(stored.records()) if annotations else []
    table.columns = list(dict.fromkeys([*table.columns, *questions]))
    _require_trained_columns(table, options)
    texts = text_columns(sample := _sample(stored), options)
    taken = _other_roles(table, options) | dict.fromkeys(texts, "text")
    labels = _label_columns(stored, sample, options, questions, taken)
    tool, extras = table.export.tool, extra_columns(table, options)
    name = f"{table.name} ({tool})" if tool else table.name
    table.notes.append(f"{name}: {text_source(texts)}; labels from {listing(labels)}.")
    class_names = table.class_names.get(labels[0]) or options.trained.class_names
    learnt_ids = options.trained and not options.trained.class_names  # It goes on reading ids.
    read = SourceColumns(
        all_columns=table.columns,
        text_columns=texts,
        label_columns=labels,
        label_separator=options.label_separator,
        weight_column=extras.get("weight"),
        group_column=extras.get("group"),
        class_names=[] if learnt_ids else class_names,
        export=tool or None,
    )
    return _with_features(sample, read, options)
