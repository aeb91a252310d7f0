"""Moving a model's thresholds without training."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tfwpl.console import note, verbosity
from tfwpl.data.partitions import with_families
from tfwpl.decisions.deciding import with_calibration, with_thresholds
from tfwpl.decisions.operating_point import ByLabel, asked_point, in_place_of
from tfwpl.errors import InputError, check_flag
from tfwpl.files import StrPath
from tfwpl.release.base_rates import (
    NO_RATE,
    BaseRate,
    base_rates_for,
    checked_base_rate,
    describe_rates,
    rates_of_stored,
    stated_labels,
)
from tfwpl.release.evaluation_arrays import score_arrays, takes_arrays
from tfwpl.release.evaluation_rows import EvaluationRows, read_evaluation_rows
from tfwpl.release.gate import Gate
from tfwpl.release.inheritance import with_floor_labels
from tfwpl.release.live_comparison import LiveScores
from tfwpl.release.publishing import Release, copied_graph, reported_of, validation_of
from tfwpl.reports.column_drift import column_profile
from tfwpl.reports.worst_mistakes import worst_mistakes
from tfwpl.serving.classifier import Classifier, load
from tfwpl.store.card import Card
from tfwpl.store.quotes import read_quotes
from tfwpl.store.record import Record, RowKeys, Scored, read_record
from tfwpl.store.versions import (
    HELD_BACK,
    base_of,
    check_base,
    check_same_labels,
    find_version,
    have_same_weights,
)

_MORE_ROWS = "--data takes more labelled rows."
_CROSS_VALIDATE = "Train with this floor, which cross-validates, or give --data more labelled rows."
# No threshold mends these.
_FILE_CAUSES = ("fewer_rows", "relabelled", "unfamiliar", "blank_column")


def _on_arrays(model: Classifier, data: Any) -> Record:
    scored, groups = score_arrays(model, data)
    return Record(scored, validation_rows=RowKeys.of_groups(groups))


def _on_texts(model: Classifier, evaluation: EvaluationRows, before: Record | None) -> Record:
    from tfwpl.text.word_profile import profile_of

    rows = evaluation.unseen
    if seen := evaluation.learnt.sum():
        note(f"Left out {seen:,} row(s) that the model learnt from, or as good as learnt.")
    if not rows:
        name = evaluation.corpus.name
        raise InputError(f"The model learnt from every row of {name}. Give others.")
    scored = Scored(rows.targets, model.predict(rows)["score"])
    known = before.words.known if before and before.words else None
    return replace(
        before or Record(scored),
        validation=scored,
        validation_rows=RowKeys.of(with_families(rows)),
        test=None,
        test_rows=None,
        words=profile_of(rows.text_view, known) if rows.has_text else None,
        columns=column_profile(rows, model.typed_card.job.features),
        times=None,
    )


def _from_new_rows(card: Card, record: Record, source: str, keeps_shares: bool) -> Card:
    """Rest the card on new rows. Their shares of positives replace any that were not stated."""
    rows, job = validation_of(card, record), card.job
    if not (usable := np.flatnonzero(rows.usable)).size:
        raise InputError("Choosing a threshold needs both positives and negatives.")
    shares = rows.targets.sum(axis=0)[usable] / (~np.isnan(rows.scores)).sum(axis=0)[usable]
    measured = {job.labels[n]: float(share) for n, share in zip(usable, shares, strict=True)}
    if overruled := {label: measured[label] for label in job.stated_rates if label in measured}:
        note(f"These rows have {describe_rates(overruled)}, but the stated base rate stays.")
    if keeps_shares:
        stated = {label: job.base_rates[label] for label in job.stated_rates}
        rates = base_rates_for(stated or None, card.decisions, job.base_rates | measured)
        job = replace(job, base_rates=rates)
    picked = {"picked": {**card.data["picked"], "held_out": []}} if card.parts_with_picks else {}
    origin = {"source": source, "rows": len(rows.targets)}
    return replace(
        card, job=job, data=card.data | picked, thresholds_from=origin, cross_validated=[]
    )


def _decided(card: Card, record: Record, is_calibrated: bool) -> Card:
    """The card, with the decisions that its job asks for."""
    job, validation = card.job, validation_of(card, record)
    decisions = replace(card.decisions, operating_point=job.operating_point)
    if not is_calibrated:
        decisions = with_calibration(replace(decisions, base_rates=job.base_rates), validation)
        if job.base_rates:
            shares = describe_rates(job.base_rates)
            note(f"The share of positives in service, for this and later versions: {shares}.")
    return replace(card, decisions=with_thresholds(decisions, validation))


def _base_of(version: Path) -> Path:
    version = version if version.name.isdecimal() else version.resolve()
    if not version.name.isdecimal():
        raise InputError(f"{version} is not in a base path. Name one with --out.")
    return base_of(version)


def _run_checks(
    gate: Gate, model: Classifier, release: Release, data: Any, evaluation: EvaluationRows | None
) -> None:
    card, record = release.card, release.record
    validation, keys = validation_of(card, record), record.reported_rows
    rows = reported_of(card, record)
    is_live = bool(gate.live and have_same_weights(model.path, gate.live))

    def live_scores(live: Path) -> LiveScores:
        if evaluation:
            return LiveScores.on_texts(
                live, evaluation.corpus, evaluation.unseen, rows_are_new=True
            )
        if data is not None:
            return LiveScores(
                live, (other := load(live)).labels, score_arrays(other, data).scored.scores
            )
        return LiveScores.on_stored(live, keys.keys if keys else None)

    if data is not None or not is_live:
        gate.check_chance([rows, validation] if record.test else [rows])
    if not is_live:
        if model.path.parent.name == HELD_BACK:
            gate.causes += (cause for cause in card.held_back if cause.kind in _FILE_CAUSES)
        gate.check_labels(model.labels)
        gate.check_inputs(card)
        gate.compare(live_scores, rows, bool(card.job.base_rates))
    gate.check_sample(card)
    may_fold = card.job.operating_point.has_floors and card.settings and not card.data.get("folds")
    advice = _CROSS_VALIDATE if may_fold else _MORE_ROWS
    gate.check_floors(card.decisions, rows if record.test else None, advice)


def threshold(
    model: StrPath | Classifier,
    *,
    beta: float | None = None,
    min_precision: ByLabel = None,
    min_recall: ByLabel = None,
    confidence: float | None = None,
    flag_share: ByLabel = None,
    miss_cost: ByLabel = None,
    base_rate: BaseRate = None,
    strict: bool = True,
    data: Any = None,
    out: StrPath | None = None,
    data_dir: StrPath | None = None,
    verbose: bool = True,
    **reading: Any,
) -> Classifier:
    """Publish the model again, as the next version, with thresholds for an operating point.

    That is the model's own, unless any part of another is given. The thresholds are chosen on the
    held-out scores stored with it, or on `data`: a labelled source, or `(x, y)`. `data` also sets
    the probabilities and, for labels with no stated one, the `base_rate` of later versions.
    `out` is the base path, by default its own. `HeldBack` is raised as in `train`.
    """
    check_flag("strict", strict)
    point = asked_point(beta, min_precision, min_recall, confidence, flag_share, miss_cost)
    base_rate = checked_base_rate(base_rate)
    given = Path(model.path if isinstance(model, Classifier) else model)
    base = _base_of(find_version(given)) if out is None else Path(out)
    check_base(base)
    gate, model = Gate(base, strict), Classifier(given)
    if base.resolve() != base_of(model.path).resolve():
        check_same_labels(base, model.labels)
    card, evaluation = replace(model.typed_card, against_live=None), None
    record = read_record(model.path, card)
    point = with_floor_labels(in_place_of(card.job.operating_point, point), model.labels)
    job = replace(card.job, operating_point=point)
    if base_rate is not None:
        stated = stated_labels(base_rate, card.decisions, job.stated_rates)
        job = replace(job, base_rates=rates_of_stored(base_rate, card), stated_rates=stated)
    card = replace(card, job=job)
    with verbosity(verbose):
        if data is not None:
            if not takes_arrays(model, data):
                evaluation = read_evaluation_rows(model, data, data_dir, reading).without_picks()
            record = _on_texts(model, evaluation, record) if evaluation else _on_arrays(model, data)
            source = evaluation.corpus.name if evaluation else "arrays"
            card = _from_new_rows(card, record, source, keeps_shares=base_rate != NO_RATE)
        if record is None:
            raise InputError(
                f"{model.path} is from before held-out scores were stored. Give --data a "
                "labelled file that the model has not learnt from."
            )
        model.warm_up()
        card = _decided(card, record, is_calibrated=data is None and base_rate is None)
        decisions = card.decisions
        if evaluation:
            scores = record.validation.scores
            mistakes = worst_mistakes(evaluation.unseen, scores, decisions.thresholds)
        else:
            mistakes = read_quotes(model.path)
        release = Release.of(card, record, mistakes if len(mistakes) == len(model.labels) else [])
        _run_checks(gate, model, release, data, evaluation)
        return gate.release(release, copied_graph(model.path, decisions))
