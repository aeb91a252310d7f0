"""Testing whether new rows differ from a model's held-out rows."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tfwpl.console import note, verbosity
from tfwpl.decisions.deciding import HeldOut
from tfwpl.decisions.service_weights import row_weights
from tfwpl.errors import InputError, listing
from tfwpl.files import StrPath
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.table_files import open_table
from tfwpl.readers.unlabelled import RowStream, has_input
from tfwpl.release.evaluation_rows import read_evaluation_rows
from tfwpl.release.learnt_rows import LearntRows
from tfwpl.release.publishing import held_out_of, reported_of, validation_of
from tfwpl.reports.base_rate_estimates import command_to_apply, estimated_base_rates
from tfwpl.reports.column_drift import column_drift, column_profile
from tfwpl.rows import Rows
from tfwpl.rows.fingerprints import Roles, places_among
from tfwpl.serving.classifier import Classifier, load_text_model, reading_options_for
from tfwpl.store.record import ColumnProfile, Scored, WordProfile, read_record

_SAMPLE, _FEW, _MANY_SEEN = 20_000, 50, 0.01


def _sample(file: Any, options: ReadingOptions, learnt: np.ndarray) -> tuple[Rows, int]:
    """A random sample of the rows that the model has not learnt, and a count of the others."""
    rng, seen, draws = np.random.default_rng(0), 0, np.zeros(0)
    with open_table(file, options) as table:
        sample = (stream := RowStream(table, options)).inputs([], [])
        for _, batch in stream:
            is_new = places_among(batch.keys, learnt) < 0
            seen += int((~is_new).sum())
            usable = np.flatnonzero(is_new & has_input(batch))
            own = rng.random(len(usable))
            is_drawn = own < (draws[-1] if len(draws) == _SAMPLE else 1)
            draws = np.append(draws, own[is_drawn])
            kept = np.argsort(draws, kind="stable")[:_SAMPLE]
            sample, draws = (sample + batch.take(usable[is_drawn])).take(kept), draws[kept]
    if not (sample or seen):
        raise InputError(f"{table.name} has no {'rows' if sample.feature_arrays else 'texts'}.")
    return sample, seen


def _reasons(found: dict[str, Any]) -> Iterator[str]:
    for key, subject in (("scores_moved", "scores"), ("flagged_moved", "share flagged")):
        if moved := [label for label, signs in found["labels"].items() if signs[key]]:
            yield f"The {subject} changed for {listing(moved, 5)}."
    if moved := [name for name, signs in found["columns"].items() if signs["moved"]]:
        yield f"These columns changed: {listing(moved, 5)}."
    if found["unknown_words"] and found["unknown_words"]["grew"]:
        yield "More of the words are unknown to the model."
    if grown := [each["word"] for each in found["grown_words"] if each["grew"]]:
        yield f"These words are much commoner: {listing(grown, 5)}."


class _Reference(NamedTuple):
    rows: HeldOut
    sample: HeldOut | None  # All the held-out rows that were drawn at random.
    words: WordProfile | None
    columns: ColumnProfile | None
    roles: Roles | None
    folded: bool  # Whether those are the scores of other fits than the served one.


def _reference(model: Classifier, source: Any, reading: dict[str, Any]) -> _Reference:
    card = model.typed_card
    record = read_record(model.path, card)
    if source is not None:
        evaluation = read_evaluation_rows(model, source, None, reading).without_picks()
        if not (rows := evaluation.unseen):
            raise InputError("The model learnt from every row of --reference. Give others.")
        from tfwpl.text.word_profile import profile_of

        known = record.words.known if record and record.words else None
        words = profile_of(rows.text_view, known) if rows.has_text else None
        learnt = LearntRows.of(model.path, evaluation.corpus)
        roles, columns = learnt.roles if learnt else None, column_profile(rows, card.job.features)
        held_out = held_out_of(card, Scored(rows.targets, model.predict(rows)["score"]))
        return _Reference(held_out, held_out, words, columns, roles, False)
    if not (record and (record.words or record.columns)):
        raise InputError(
            f"{model.path} has no record of its held-out texts. Give --reference a labelled file "
            "from the time it was trained, with rows that it has not learnt."
        )
    was_refitted = bool(card.job.time and record.roles and not len(record.roles.held_out))
    folded = "test" in card.cross_validated or (was_refitted and not card.thresholds_from)
    reported, validation = reported_of(card, record), validation_of(card, record)
    sample = reported + validation if record.test and validation.is_sample else reported
    profiles = record.words, record.columns, record.roles
    return _Reference(reported, sample if sample.is_sample else None, *profiles, folded)


def _signs(model: Classifier, before: _Reference, rows: Rows) -> dict[str, Any]:
    found: dict[str, Any] = {"labels": {}, "unknown_words": None, "grown_words": [], "columns": {}}
    if not rows:
        return found | {"base_rate": {}}
    from tfwpl.text.drift_signs import grown_words, score_drift, unknown_words

    card, scores = model.typed_card, model.predict(rows)["score"]
    # That the rows have the model's base rate, where its held-out ones had more, is no drift.
    weights = row_weights(model.labels, before.rows.targets, card.job.base_rates)
    as_in_service = np.random.default_rng(0).random(len(weights)) < weights / weights.max()
    expected, old_scores = float(np.abs(weights - 1).mean() / 2), before.rows.scores[as_in_service]
    found["labels"] = score_drift(card.decisions, old_scores, scores, before.folded)
    found["base_rate"] = estimated_base_rates(before.sample, scores) if before.sample else {}
    if before.words:
        found["unknown_words"] = unknown_words(before.words, rows.texts, expected)
        found["grown_words"] = grown_words(before.words, rows.texts, weights.max())
    if before.columns:
        found["columns"] = column_drift(before.columns, rows, card.job.features, expected)
    return found


def drift(
    model: StrPath | Classifier,
    file: Any,
    *,
    reference: Any = None,
    verbose: bool = True,
    **reading: Any,
) -> dict[str, Any]:
    """Compare the rows of a file, a DataFrame or a list with the model's held-out rows.

    "drifted" says whether they differ, "reasons" how, and "columns" how each feature does. Rows
    that the model learnt from are left out, and "seen" counts them. `reference`, a labelled source,
    replaces the held-out rows. "base_rate" estimates each label's share of the rows, with a 95%
    interval, and "base_rate_command" would apply those shares.
    """
    model = load_text_model(model)
    of_both = {name: reading[name] for name in reading.keys() & {"encoding", "sheet"}}
    with verbosity(verbose):
        before = _reference(model, reference, of_both)
        learnt = np.sort(before.roles.learnt) if before.roles else np.zeros(0, np.uint64)
        options = reading_options_for(model, {**reading, "texts_only": True})
        rows, seen = _sample(file, options, learnt)
        if min(len(rows), len(before.rows.scores)) < _FEW:
            note(
                f"Warning: with {len(rows):,} new and {len(before.rows.scores):,} held-out texts, "
                "only a large change can show."
            )
        if before.sample and seen > _MANY_SEEN * len(rows) > 0:
            note(
                f"Warning: the base rate is that of the rows other than the {seen:,} learnt ones. "
                "If those were picked for being positives, it is too low. Give newer rows."
            )
    reasons = list(_reasons(found := _signs(model, before, rows)))
    sizes = {"rows": len(rows), "held_out_rows": len(before.rows.scores), "seen": seen}
    verdict = {"drifted": bool(reasons), "reasons": reasons}
    found["base_rate_command"] = command_to_apply(
        model.path, model.typed_card.decisions, found["base_rate"]
    )
    return {"model": str(model.path), **verdict, **sizes, **found}
