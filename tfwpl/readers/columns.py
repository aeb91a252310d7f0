"""Working out the role of each of a table's columns."""

import contextlib
import itertools
import re
from collections.abc import Sequence
from numbers import Real
from typing import Any

from tfwpl.errors import InputError, listing, unknown
from tfwpl.readers.headers import LABEL_NAMES, TEXT_NAMES, TITLE_NAMES, cell_text, name_key
from tfwpl.readers.labels.cells import read_cell
from tfwpl.readers.labels.spelling import GAPS, label_key, truth
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.stored_rows import StoredRows
from tfwpl.readers.tables import Table, TableRow
from tfwpl.rows import SourceColumns

_INFERENCE_ROWS, _INFERENCE_CELLS = 5_000, 100_000
_WEAK_NAMES = LABEL_NAMES - {"label", "class", "target", "y"}


def _values(table: Table, rows: Sequence[TableRow], column: str) -> list[Any]:
    cells = table.cells(rows, column)
    return [cell for cell in cells if (cell if type(cell) is str else cell_text(cell)).strip()]


def _first_filled(stored: StoredRows, column: str) -> list[Any]:
    cells = (cell for rows in stored.in_memory for cell in stored.table.cells(rows, column))
    return list(itertools.islice(filter(None, cells), 9))


def _is_prose(values: list[Any]) -> bool:
    texts = [value for value in values if isinstance(value, str) and len(value) > 4]
    # Three words, or a run of a script that has no spaces.
    wordy = re.compile(r"[^\W\d]{2}\S*\s+\S+\s+\S|[\u0e00-\u0eff\u3040-\u9fff]{5}")
    sentences = (text for text in texts if wordy.search(text, 0, 300))
    is_mostly_wordy = any(itertools.islice(sentences, len(values) // 2, None))
    return is_mostly_wordy and len(set(texts)) > min(len(values) / 2, 200)


def _could_be_labels(cell: Any) -> bool:
    """False for a cell that holds an embedding, a list of spans, or a record of other things."""
    with contextlib.suppress(ValueError):  # Label Studio wraps its names in objects.
        cell = names if isinstance(names := read_cell(cell), list) else cell
    if isinstance(cell, dict):
        return all(
            isinstance(flag, Real | None) and (0 <= float(flag or 0) <= 1 or flag == -1)
            for flag in cell.values()
        )
    return all(isinstance(item, str | int) or item in (0, 1, -1, None) for item in cell)


def _is_categorical(values: list[Any], rows: int) -> bool:
    if nested := [value for value in values if isinstance(value, list | tuple | set | dict)]:
        return any(nested) and all(map(_could_be_labels, nested[:100]))
    return 2 <= len(set(map(label_key, set(map(cell_text, values))))) <= max(rows / 3, 2)


def _cannot_tell(table: Table, kind: str, candidates: Sequence[str]) -> InputError:
    hint = f" It could be {listing(candidates)}." if candidates else ""
    return InputError(
        f"Cannot tell which column of {table.name} holds the {kind}.{hint} "
        f"Name it with --{kind}-column. The columns are {listing(table.columns, 50)}."
    )


def _with_names(columns: Sequence[str], names: frozenset[str]) -> list[str]:
    # `unique_names` marks a repeated name with "(2)"; it is still that name.
    return [column for column in columns if name_key(re.sub(r" \(\d+\)$", "", column)) in names]


def _infer_text_columns(
    table: Table, rows: Sequence[TableRow], taken: Sequence[str] = ()
) -> list[str]:
    export = table.export
    found = (table.find(name) for name in export.text_columns)
    if usual := [column for column in found if column and column not in taken]:
        return usual
    free = [column for column in table.columns if column not in (*taken, *export.bookkeeping)]
    if export.tool:  # Answers can be as wordy as texts.
        free = [column for column in free if not column.lower().endswith(".responses")]
    named = _with_names(free, TEXT_NAMES)
    if len(free) > 1:  # Not doccano's list of comments, which is empty.
        named = [c for c in named if set(map(cell_text, table.cells(rows, c))) != {"[]"}]
    labels = set(_with_names(free, LABEL_NAMES))
    if len(named) == 1 and _is_prose(_values(table, rows, named[0])):
        prose = named
    else:
        prose = [c for c in free if c not in labels and _is_prose(_values(table, rows, c))]
    if len(named) == 1 and (named[0] in prose or not prose):
        titles = _with_names(free, TITLE_NAMES)
        # A "subject" with a few values is a category, and may be the label under another name.
        varied = [c for c in titles if not _is_categorical(_values(table, rows, c), len(rows))]
        return varied + named
    if len(table.columns) == len(free) == 1:
        return free
    if not prose and not named:  # Texts of a word or two: anything varied that has letters.
        for column in free:
            values = _values(table, rows, column)
            wordy = sum(bool(re.search(r"[^\W\d_]{2}", cell_text(value))) for value in values)
            if wordy > len(rows) / 2 and (len(free) == 1 or not _is_categorical(values, len(rows))):
                prose.append(column)
    if len(prose) == 1 and set(named) <= set(prose):
        return prose
    raise _cannot_tell(table, "text", list(dict.fromkeys(named + prose)))


def _chosen_question(table: Table, questions: list[str]) -> list[str]:
    named = [own for own in questions if name_key(own.removesuffix(".responses")) in LABEL_NAMES]
    if len(questions) > 1 and len(named) != 1:
        raise _cannot_tell(table, "label", questions)
    return named or questions


def _usual_label_column(table: Table, stored: StoredRows) -> list[str]:
    for column in table.export.label_columns:
        if any(cell_text(cell).strip() not in ("", "[]") for cell in stored.cells(column)):
            return [column]
    raise InputError(
        f"{table.name} ({table.export.tool}) has no labels. Give a folder with a file or a "
        "subfolder for each class, or name a field with --label-column. The fields are "
        f"{listing(table.columns, 50)}."
    )


def _infer_label_columns(stored: StoredRows, rows: list[TableRow], taken: list[str]) -> list[str]:
    table = stored.table
    free = [c for c in table.columns if c not in taken and c not in table.export.bookkeeping]
    if annotations := table.export.annotations:
        free = [c for c in free if name_key(c) != name_key(annotations.item_column or "")]
    named = _with_names(free, LABEL_NAMES)
    if named and table.list_parts(named):
        return named[:1]
    if len(named) == 1 and name_key(named[0]) not in _WEAK_NAMES:
        return named
    # A sparse column may be blank in all of a sample.
    values = {c: _values(table, rows, c) or _first_filled(stored, c) for c in free}
    candidates = [column for column in free if _is_categorical(values[column], len(rows))]
    texts = {c: {cell_text(value).strip() for value in values[c]} - GAPS for c in free}
    others = {c: sorted(text for text in texts[c] if truth(text) is None) for c in free}
    flags = [column for column in free if texts[column] and not others[column]]
    # A column called "topic" may be just one of several 0/1 labels.
    if len(named) == 1 and not (len(flags) > 1 and named[0] in flags):
        return named
    if len(flags) > 1 and set(flags) >= {*candidates, *named}:
        return flags
    if not named and 1 in (len(candidates), len(free)):
        return candidates or free
    spoilt = [c for c in candidates if 0 < len(others[c]) <= len(texts[c]) - len(others[c]) > 1]
    cause = f"{spoilt[0]!r} has {others[spoilt[0]][0][:60]!r} among its 0/1. " if spoilt else ""
    raise InputError(f"{cause}{_cannot_tell(table, 'label', named or candidates)}")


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
    """The "weight" and "group" columns. A file that is only scored need not have the model's."""
    given = {kind: getattr(options, f"{kind}_column") for kind in ("weight", "group")}
    named = {k: table.column(str(v)) for k, v in given.items() if v is not None}
    if "group" not in named and (group := options.trained.group_column):
        in_place = table.columns == options.trained.all_columns
        if (in_place or not group.isdecimal()) and (column := table.find(group)):
            named["group"] = column
    return named


def _other_roles(table: Table, options: ReadingOptions) -> dict[str, str]:
    """The role of each column that holds neither text nor labels."""
    features = dict.fromkeys(map(table.column, options.feature_columns), "feature")
    return features | {column: kind for kind, column in extra_columns(table, options).items()}


def text_columns(table: Table, rows: Sequence[TableRow], options: ReadingOptions) -> list[str]:
    columns = stated_columns(table, options, "text")
    if both := [name for name in options.feature_columns if table.column(name) in columns]:
        raise InputError(f"The column {both[0]!r} cannot be both text and feature.")
    if not columns:
        taken = [*stated_columns(table, options, "label"), *_other_roles(table, options)]
        columns = _infer_text_columns(table, rows, taken)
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


def choose_columns(stored: StoredRows, options: ReadingOptions) -> SourceColumns:
    """The role of each of a labelled table's columns."""
    table, annotations = stored.table, stored.table.export.annotations
    if isinstance(stored.in_memory[0][0][1], dict):  # A key may first appear late.
        keys = itertools.chain.from_iterable(stored.records())
        table.columns = list(dict.fromkeys(itertools.chain(table.columns, keys)))
    questions = annotations.questions(stored.records()) if annotations else []
    table.columns = list(dict.fromkeys([*table.columns, *questions]))
    _require_trained_columns(table, options)
    most = min(_INFERENCE_ROWS, max(_INFERENCE_CELLS // max(len(table.columns), 1), 20))
    texts = text_columns(table, rows := stored.sample(most), options)
    taken = _other_roles(table, options) | dict.fromkeys(texts, "text")
    if labels := stated_columns(table, options, "label"):
        if len(options.label_column) == 1 and not options.trained:
            _check_not_repeated(table, rows, options.label_column[0], labels[0])
    elif questions:
        labels = _chosen_question(table, questions)
    elif annotations and annotations.without_questions:
        raise InputError(f"{table.name} is {annotations.without_questions}")
    elif table.export.label_columns:
        labels = _usual_label_column(table, stored)
    else:
        labels = _infer_label_columns(stored, rows, list(taken))
    if both := [column for column in taken if column in labels]:
        raise InputError(f"The column {both[0]!r} cannot be both {taken[both[0]]} and label.")
    tool, extras = table.export.tool, extra_columns(table, options)
    name = f"{table.name} ({tool})" if tool else table.name
    table.notes.append(f"{name}: text from {listing(texts)}; labels from {listing(labels)}.")
    class_names = table.class_names.get(labels[0]) or options.trained.class_names
    learnt_ids = options.trained and not options.trained.class_names  # It goes on reading ids.
    return SourceColumns(
        all_columns=table.columns,
        text_columns=texts,
        feature_columns=list(options.feature_columns),
        label_columns=labels,
        label_separator=options.label_separator,
        weight_column=extras.get("weight"),
        group_column=extras.get("group"),
        class_names=[] if learnt_ids else class_names,
        export=tool or None,
    )
