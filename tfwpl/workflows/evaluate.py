"""Measuring an exported model on labelled texts."""

from typing import Any

import numpy as np

from tfwpl.console import note, verbosity
from tfwpl.data.arguments import with_labels
from tfwpl.data.partitions import group_numbers, with_families
from tfwpl.decisions.figures import summarise
from tfwpl.decisions.intervals import all_intervals
from tfwpl.errors import InputError
from tfwpl.files import StrPath
from tfwpl.release.evaluation_rows import EvaluationRows, read_evaluation_rows
from tfwpl.release.publishing import judged_flags
from tfwpl.rows.fingerprints import places_among
from tfwpl.serving.classifier import Classifier, load, load_text_model
from tfwpl.store.record import read_record


def _figures(
    model: Classifier, targets: np.ndarray, scores: np.ndarray, flags: np.ndarray, groups: Any
) -> dict[str, Any]:
    figures = summarise(model.labels, targets, scores, model.card["thresholds"], flags)
    return {**figures, "intervals": all_intervals(model.labels, targets, scores, flags, groups)}


def _stored_figures(model: Classifier, judged: EvaluationRows) -> dict[str, Any]:
    """For its own training file, a model has the scores that it gave rows while they were out."""
    card = model.typed_card
    record, is_own = (
        read_record(model.path, card),
        judged.corpus.train.fingerprint() == card.data.get("source_fingerprint"),
    )
    if not is_own or (record and card.thresholds_from and not record.folded):
        raise InputError(
            f"The model learnt from every row of {judged.corpus.name}, or from its near copy or "
            "its group. Give other rows, or --include-seen for figures that flatter it."
        )
    load(model.path)  # A card that disagrees with its graph is refused.
    note("The model learnt every text, so these are its held-out figures.")
    if not record:
        return {**card.metrics["test"], "intervals": None}
    if card.thresholds_from and record.folded:  # Its other scores are now those of other rows.
        places = places_among(judged.rows.keys, record.folded.keys)
        rows, scores = (
            judged.rows.take(np.flatnonzero(places >= 0)),
            record.folded.scores[places[places >= 0]],
        )
        flags = scores >= card.decisions.thresholds
        return _figures(model, rows.targets, scores, flags, group_numbers(with_families(rows)))
    groups = record.judged_rows.groups if record.judged_rows else None
    return _figures(model, *record.judged, judged_flags(card, record), groups)


def evaluate(
    model: StrPath | Classifier,
    source: Any,
    labels: Any = None,
    *,
    include_seen: bool = False,
    data_dir: StrPath | None = None,
    verbose: bool = True,
    **reading: Any,
) -> dict[str, Any]:
    """Figures at the model's own thresholds, as `tfwpl evaluate --json` prints them.

    A named corpus is measured on its test texts, and a file on its rows. Rows that the model learnt
    from, their near copies and the rows of learnt groups are left out, unless `include_seen`, and
    "seen" counts them. "intervals" has the figures' 95% intervals.
    """
    classifier = load_text_model(model)
    with verbosity(verbose):
        judged = read_evaluation_rows(classifier, with_labels(source, labels), data_dir, reading)
        rows, seen = judged.rows if include_seen else judged.unseen, int(judged.learnt.sum())
        result = {"model": str(classifier.path), "seen": seen}
        if not rows:
            return {**result, **_stored_figures(classifier, judged)}
        learnt = f"{seen:,} of these {len(judged.rows):,} texts, or their near copies or groups"
        if seen and include_seen:
            note(f"Warning: the model was trained on {learnt}, so the figures flatter it.")
        elif seen:
            note(f"The model was trained on {learnt}, so those are left out.")
    reply, groups = classifier.predict(rows), group_numbers(with_families(rows))
    return {
        **result,
        **_figures(classifier, rows.targets, reply["score"], reply["decision"], groups),
    }
