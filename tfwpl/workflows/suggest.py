"""Choosing the texts to label next."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tfwpl.console import note, verbosity
from tfwpl.data.sources import read_source
from tfwpl.decisions.texts_to_label import pick, unfamiliarity, worth
from tfwpl.errors import InputError, check_integer
from tfwpl.files import StrPath
from tfwpl.readers.columns import stated_columns
from tfwpl.readers.labels.already_labelled import are_labelled
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.picks import PICK_COLUMN, ROW_COLUMN, to_fill_in
from tfwpl.readers.table_files import open_table
from tfwpl.readers.tables import Table, TableRow, unique_names
from tfwpl.readers.unlabelled import RowStream, has_input
from tfwpl.reports.row_formats import spreadsheet_safe
from tfwpl.reports.row_output import RowList
from tfwpl.rows import Rows
from tfwpl.rows.fingerprints import row_keys, text_keys
from tfwpl.serving.classifier import Classifier, load_text_model, reading_options_for
from tfwpl.store.record import read_roles

_MOST, _LEAST_POOL, _POOL_A_PICK = 5_000, 5_000, 10
_TELLING_WORDS = 10  # Rows that have other columns may share a shorter text by chance.


class _Candidate(NamedTuple):
    row: TableRow
    text: str | None  # None where likeness of texts does not make rows alike.
    strange: float


def _labelled_keys(model: Classifier, labelled: Any, pool: ReadingOptions) -> np.ndarray:
    keys = [np.zeros(0, np.uint64), *(read_roles(model.path, model.typed_card) or ())]
    if labelled is not None:
        shared = {name: getattr(pool, name) for name in ("encoding", "sheet", "minus_one")}
        corpus = read_source(labelled, reading_options_for(model, shared))
        keys += [part.keys for part in (corpus.train, corpus.test) if part]
    elif len(keys) == 1:
        note(
            f"Warning: {model.path} does not record its texts. To leave out those that are "
            "labelled already, give their file as --labelled."
        )
    return np.concatenate(keys)


def _rows_learnt(model: Classifier) -> int:
    return sum(size for part, size in model.card["data"]["sizes"].items() if part != "test")


def _positives_learnt(model: Classifier) -> np.ndarray:
    """Estimate each label's training positives from the held-out rows, which are stratified."""
    card, sizes = model.card, model.card["data"]["sizes"]
    counts = [each["positives"] for each in card["metrics"]["validation"]["labels"].values()]
    picked = card["data"].get("picked")
    picked = picked if picked and not picked["held_out"] else {"rows": 0, "positives": 0}
    others = max(_rows_learnt(model) - picked["rows"], 1)
    held_out = card.get("thresholds_from", {}).get("rows") or sizes["validation"] or others
    return np.array(counts) * others / held_out + picked["positives"]


def _unlabelled(
    table: Table,
    stream: RowStream,
    label_columns: list[str],
    known: set[int],
    options: ReadingOptions,
) -> Iterator[tuple[list[TableRow], Rows]]:
    """Batches of the rows that have no label and are not known, without repeats."""
    for rows, inputs in stream:
        written = inputs.keys
        if inputs.has_text:  # An earlier round's CSV may have put an apostrophe before a text.
            safe = text_keys(map(spreadsheet_safe, inputs.text_view))
            written = row_keys(safe, inputs.feature_arrays)
        labelled, is_new = are_labelled(table, rows, label_columns, options), has_input(inputs)
        for place, keys in enumerate(zip(inputs.keys.tolist(), written.tolist(), strict=True)):
            if labelled[place] or not known.isdisjoint(keys):
                table.skip("labelled already, or a repeat", rows[place][0])
                is_new[place] = False
            known.add(keys[0])
        yield list(itertools.compress(rows, is_new)), inputs.take(np.flatnonzero(is_new))


def _pool(
    model: Classifier, batches: Iterator[tuple[list[TableRow], Rows]], size: int
) -> tuple[list[_Candidate], np.ndarray]:
    """Keep the `size` rows most worth a label, and the `size` most unfamiliar ones."""
    pool, positives, rng = list[_Candidate](), _positives_learnt(model), np.random.default_rng(0)
    p = np.zeros((0, len(positives)), np.float32)
    for rows, inputs in batches:
        batch_p = model.predict(inputs)["probability"]
        texts = [
            None if inputs.feature_arrays and len(text.split()) < _TELLING_WORDS else text
            for text in inputs.text_view
        ]
        strange = unfamiliarity(batch_p, positives.sum() / _rows_learnt(model), rng)
        pool, p = [*pool, *map(_Candidate, rows, texts, strange)], np.vstack([p, batch_p])
        goals = worth(p, positives), np.array([each.strange for each in pool])
        kept = np.unique([np.argsort(-goal, kind="stable")[:size] for goal in goals])
        pool, p = [pool[row] for row in kept], p[kept]
    return pool, p


def _picks(model: Classifier, pool: list[_Candidate], p: np.ndarray, count: int) -> list[int]:
    """Choose from the pool, leaving a share of the picks for labels too rare to be learnt."""
    data, strange = model.card["data"], np.array([each.strange for each in pool])
    is_chosen = data.get("positive") or model.card["other_label"] or "labels" not in data
    explored = 0 if is_chosen else 1 - len(model.labels) / len(data["labels"])
    return pick([each.text for each in pool], p, _positives_learnt(model), count, strange, explored)


def _header(table: Table, text_columns: list[str], options: ReadingOptions) -> list[str]:
    """The column names. A file without any gets the model's, so the output can be trained on."""
    if table.has_header or options.earlier.features:
        return table.columns
    names = dict(zip(text_columns, options.trained_names("text") or ["text"], strict=False))
    return unique_names(names.get(column, f"column {column}") for column in table.columns)


def suggest(
    model: StrPath | Classifier,
    file: Any,
    *,
    count: int = 100,
    labelled: Any = None,
    output: StrPath | None = None,
    format: str | None = None,
    verbose: bool = True,
    **reading: Any,
) -> pd.DataFrame:
    """The `count` rows most worth labelling, of a file, a DataFrame or a list of texts.

    They come with their own columns, blank label columns to fill in, their `row`, and a mark in
    `tfwpl_pick` by which `train` knows that they are no random sample. Near
    duplicates are left out, as are texts that have a label there, in the model's data or in the
    source `labelled`. They are also written to `output`, if given ("-" is standard output).
    """
    check_integer("count", count, 1)
    if count > _MOST:
        raise InputError(f"`count` is at most {_MOST:,}. Label those, train, and ask again.")
    listing, model = RowList(output, format, file), load_text_model(model)
    options = reading_options_for(model, {**reading, "texts_only": True})
    with verbosity(verbose), open_table(file, options) as table:
        known = set(_labelled_keys(model, labelled, options).tolist())
        stream = RowStream(table, options)
        blanks = options.trained_names("label") or ["label"]
        present = stated_columns(table, options, "label") or [
            c for c in blanks if c in table.columns and c not in table.export.bookkeeping
        ]
        batches = _unlabelled(table, stream, present, known, options)
        pool, p = _pool(model, batches, max(_LEAST_POOL, _POOL_A_PICK * count))
        picked = _picks(model, pool, p, count)
        if len(picked) < count:
            note(f"Found {len(picked):,} new texts that are not near-duplicates of each other.")
    table.columns = _header(table, stream.text_columns, options)
    omitted, present = to_fill_in(table, present)
    blanks, kept = [] if present else blanks, [c for c in table.columns if c not in omitted]
    listed = []
    for number, cells in (pool[place].row for place in picked):
        record = {name: cell for name, cell in table.record(cells).items() if name not in omitted}
        listed.append((record, (*[None] * len(blanks), number, "suggest")))
    return listing.give(kept, [*blanks, ROW_COLUMN, PICK_COLUMN], listed)
