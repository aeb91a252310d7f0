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
from tfwpl.release.publishing import reported_flags
from tfwpl.rows.fingerprints import places_among
from tfwpl.serving.classifier import Classifier, load, load_text_model
from tfwpl.store.record import read_record


def _figures(
    model: Classifier, targets: np.ndarray, scores: np.ndarray, flags: np.ndarray, groups: Any
) -> dict[str, Any]:
    figures = summarise(model.labels, targets, scores, model.card["thresholds"], flags)
    return {**figures, "intervals": all_intervals(model.labels, targets, scores, flags, groups)}


def _stored_figures(model: Classifier, given: EvaluationRows) -> dict[str, Any]:
    """The figures from the stored held-out scores, when given the model's own training file."""
    card = model.typed_card
    record = read_record(model.path, card)
    is_own = given.corpus.train.fingerprint() == card.data.get("source_fingerprint")
    if not is_own or (record and card.thresholds_from and not record.folded):
        raise InputError(
            f"The model learnt from every row of {given.corpus.name}, or from its near copy or "
            "its group. Give other rows, or --include-seen for figures that flatter it."
        )
    load(model.path)  # A card that disagrees with its graph is refused.
    note("The model learnt every text, so these are its held-out figures.")
    if not record:
        return {**card.metrics["test"], "intervals": None}
    if card.thresholds_from and record.folded:  # `threshold --data` replaced the other scores.
        places = places_among(given.rows.keys, record.folded.keys)
        rows = given.rows.take(np.flatnonzero(places >= 0))
        scores = record.folded.scores[places[places >= 0]]
        flags = scores >= card.decisions.thresholds
        return _figures(model, rows.targets, scores, flags, group_numbers(with_families(rows)))
    groups = record.reported_rows.groups if record.reported_rows else None
    return _figures(model, *record.reported, reported_flags(card, record), groups)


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
        source = with_labels(source, labels)
        evaluation = read_evaluation_rows(classifier, source, data_dir, reading)
        rows = evaluation.rows if include_seen else evaluation.unseen
        seen, total = int(evaluation.learnt.sum()), len(evaluation.rows)
        result = {"model": str(classifier.path), "seen": seen}
        if not rows:
            return {**result, **_stored_figures(classifier, evaluation)}
        learnt = f"{seen:,} of these {total:,} texts, or their near copies or groups"
        if seen and include_seen:
            note(f"Warning: the model was trained on {learnt}, so the figures flatter it.")
        elif seen:
            note(f"The model was trained on {learnt}, so those are left out.")
    reply, groups = classifier.predict(rows), group_numbers(with_families(rows))
    return result | _figures(classifier, rows.targets, reply["score"], reply["decision"], groups)
