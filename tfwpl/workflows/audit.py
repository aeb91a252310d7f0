"""Finding the labels that are probably wrong."""

import itertools
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from tfwpl.console import note, verbosity
from tfwpl.data.arguments import read_corpus, with_labels
from tfwpl.data.splits import Splits, split_corpus
from tfwpl.data.telling_columns import refuse_leaks
from tfwpl.decisions.label_errors import doubts
from tfwpl.errors import check_integer
from tfwpl.files import StrPath
from tfwpl.readers.corpus import Corpus, aligned
from tfwpl.readers.options import ReadingOptions
from tfwpl.reports.row_output import RowList
from tfwpl.rows import Place, Role, Rows

_ADDED = ("row", "given_label", "suggested_label", "doubt", "conflicts_with")
_CONFLICTS_NAMED = 5


def _conflicts(rows: Rows) -> dict[int, list[Place]]:
    """For each row whose text occurs with other labels, a few of the places where it does."""
    alike: defaultdict[int, defaultdict[bytes, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row in np.flatnonzero(pd.Series(rows.keys).duplicated(keep=False)).tolist():
        alike[rows.keys[row]][rows.targets[row].tobytes()].append(row)
    conflicts = {}
    for sides in (sides for sides in alike.values() if len(sides) > 1):
        for agreeing in sides.values():
            others = (
                rows.places[n] for side in sides.values() if side is not agreeing for n in side
            )
            named = list(itertools.islice(others, _CONFLICTS_NAMED))
            conflicts.update(dict.fromkeys(agreeing, named))
    return conflicts


def _names(labels: list[str], flags: np.ndarray, several: bool, otherwise: str | None) -> Any:
    names = list(itertools.compress(labels, flags))
    return names if several else names[0] if names else otherwise


def _ranked(corpus: Corpus, splits: Splits, count: int | None) -> list[tuple]:
    """For each doubtful row, its cells from the source and the cells of `_ADDED`."""
    from tfwpl.models.out_of_fold import out_of_fold_scores

    rows = splits.train
    odds, suggested = doubts(rows.targets, out_of_fold_scores(splits), splits.exclusive)
    row_at = {place: row for row, place in enumerate(corpus.train.places)}
    everything = corpus.train.take(np.array([row_at[place] for place in rows.places]))
    conflicts, several = _conflicts(everything), bool((everything.targets.sum(axis=1) != 1).any())
    # In multi-label data, a label too rare to learn is left as it was given.
    kept = [label for label in corpus.labels if label not in splits.labels]
    of_rare_labels = aligned(corpus, everything, kept)
    order = np.argsort(-odds, kind="stable").tolist()
    order = order[:count] if count else [n for n in order if odds[n] > 0 or n in conflicts]
    repeated = "also occur" if rows.feature_arrays else "have a text that also occurs"
    note(
        f"The model disagrees with {(odds > 0).sum():,} of {len(rows):,} rows. {len(conflicts):,} "
        f"{repeated} with other labels."
    )
    listed = []
    for row in order:
        place = rows.places[row]
        better = _names(splits.labels, suggested[row], several, splits.other_label)
        if several:
            better = sorted([*better, *itertools.compress(kept, of_rare_labels.targets[row])])
        given = _names(corpus.labels, everything.targets[row], several, None)
        doubt = round(float(special.expit(odds[row])), 6)
        cells = corpus.records[place] if corpus.records else {"text": rows.text_view[row]}
        listed.append((cells, (place, given, better, doubt, conflicts.get(row))))
    return listed


def audit(
    source: Any,
    labels: Any = None,
    *,
    count: int | None = None,
    output: StrPath | None = None,
    format: str | None = None,
    seed: int = 0,
    data_dir: StrPath | None = None,
    verbose: bool = True,
    **reading: Any,
) -> pd.DataFrame:
    """The rows whose labels are probably wrong, the most doubtful first.

    Each is scored by a model that did not learn from it. Listed are those that the model disagrees
    with, and identical texts with different labels; or else the `count` most doubtful. They are
    also written to `output`, if given ("-" is standard output).
    """
    if count is not None:
        check_integer("count", count, 1)
    check_integer("seed", seed, 0)
    listing = RowList(output, format, source)
    with verbosity(verbose):
        source = with_labels(source, labels)
        if (time := reading.pop("time_column", None)) is not None:  # Every row is held out in turn.
            ignored = ReadingOptions(**reading).ignore_column
            reading["ignore_column"] = [*ignored, time]
        corpus = read_corpus(source, None, data_dir, {**reading, "keep_rows": True})
        unmarked = corpus.train.with_column(Role.PICKED, np.zeros(len(corpus.train), bool))
        corpus = replace(corpus, train=unmarked, test=None)  # Picks are held out in turn too.
        splits = split_corpus(corpus, seed=seed, folds=5, min_examples=3)
        refuse_leaks(splits)
        for message in splits.notes[len(corpus.notes) :]:
            note(message)
        note(f"Cross-validating {len(splits.train):,} {splits.unit} in {len(splits.folds)} folds.")
        columns = corpus.columns.all_columns if corpus.columns and corpus.records else ["text"]
        return listing.give(columns, _ADDED, _ranked(corpus, splits, count))
