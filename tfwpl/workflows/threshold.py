"""Moving a model's thresholds without training."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tfwpl.arrays import to_numpy
from tfwpl.console import note, verbosity
from tfwpl.data.partitions import with_families
from tfwpl.decisions.arrays import read_targets
from tfwpl.decisions.deciding import HeldOut, with_calibration, with_thresholds
from tfwpl.decisions.figures import has_both_classes
from tfwpl.decisions.operating_point import Floor, asked_point, in_place_of
from tfwpl.errors import InputError, check_flag, listing
from tfwpl.files import StrPath
from tfwpl.release.evaluation_rows import EvaluationRows, read_evaluation_rows
from tfwpl.release.gate import Gate
from tfwpl.release.inheritance import with_floor_labels
from tfwpl.release.live_comparison import LiveScores
from tfwpl.release.publishing import Release, copied_graph, validation_of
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
    from tfwpl.keras_data import as_arrays

    if not (isinstance(data, tuple) and len(data) == 2):
        raise InputError(
            f"{model.path} is not a text model, so its data is given in Python: "
            "tfwpl.threshold(model, data=(x, y))."
        )
    scores, y = model.predict(data[0])["score"], as_arrays(data[1])
    if isinstance(y, dict | tuple):
        raise InputError(
            f"Give `y` as one array, with a column for each of {listing(model.labels)}."
        )
    y = to_numpy(y)
    if len(y) != len(scores):
        raise InputError(f"`data` has {len(scores):,} rows and {len(y):,} labels.")
    return Record(Scored(read_targets(y, len(model.labels)), scores))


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


def _from_new_rows(card: Card, record: Record, source: str) -> Card:
    """Take the base rates and the calibration from new rows that stand for those in service."""
    targets, labels = record.validation.targets, card.job.labels
    if not (usable := np.flatnonzero(has_both_classes(targets))).size:
        raise InputError("Choosing a threshold needs both positives and negatives.")
    rates = {**card.job.base_rates, **{labels[n]: float(targets[:, n].mean()) for n in usable}}
    shares = listing([f"{name}: {rate:.2%}" for name, rate in rates.items()], 5).replace("'", "")
    note(f"This and later versions take these for the shares of positives in service: {shares}.")
    decisions = replace(card.decisions, base_rates=rates)
    return replace(
        card,
        job=replace(card.job, base_rates=rates),
        decisions=with_calibration(decisions, validation_of(card, record)),
        thresholds_from={"source": source, "rows": len(targets)},
        cross_validated=[],
    )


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
    groups = keys.groups if keys else None
    rows: HeldOut = replace(validation, **record.reported._asdict(), groups=groups)
    is_live = bool(gate.live and have_same_weights(model.path, gate.live))

    def live_scores(live: Path) -> LiveScores:
        if evaluation:
            return LiveScores.on_texts(
                live, evaluation.corpus, evaluation.unseen, rows_are_new=True
            )
        if data is not None:
            return LiveScores(live, (other := load(live)).labels, other.predict(data[0])["score"])
        return LiveScores.on_stored(live, keys.keys if keys else None)

    if data is not None or not is_live:
        gate.check_chance([rows, validation] if record.test else [rows])
    if not is_live:
        if model.path.parent.name == HELD_BACK:
            gate.causes += (cause for cause in card.held_back if cause.kind in _FILE_CAUSES)
        gate.check_labels(model.labels)
        gate.check_inputs(card)
        gate.compare(live_scores, rows)
    advice = _MORE_ROWS if card.data.get("folds") or not card.settings else _CROSS_VALIDATE
    gate.check_floors(card.decisions, rows if record.test else None, advice)


def threshold(
    model: StrPath | Classifier,
    *,
    beta: float | None = None,
    min_precision: Floor = None,
    min_recall: Floor = None,
    confidence: float | None = None,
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
    the probabilities, and the share of positives that later versions are held to. `out` is the base
    path, by default its own. `HeldBack` is raised as in `train`.
    """
    check_flag("strict", strict)
    point = asked_point(beta, min_precision, min_recall, confidence)
    given = Path(model.path if isinstance(model, Classifier) else model)
    base = _base_of(find_version(given)) if out is None else Path(out)
    check_base(base)
    gate, model = Gate(base, strict), Classifier(given)
    if base.resolve() != base_of(model.path).resolve():
        check_same_labels(base, model.labels)
    card, evaluation = replace(model.typed_card, against_live=None), None
    record = read_record(model.path, card)
    point = with_floor_labels(in_place_of(card.job.operating_point, point), model.labels)
    with verbosity(verbose):
        if data is not None:
            is_matrix = isinstance(data, tuple) and len(getattr(data[-1], "shape", ())) > 1
            if card.kind == "text" and (card.settings or not is_matrix):
                evaluation = read_evaluation_rows(model, data, data_dir, reading)
            record = _on_texts(model, evaluation, record) if evaluation else _on_arrays(model, data)
            card = _from_new_rows(card, record, evaluation.corpus.name if evaluation else "arrays")
        if record is None:
            raise InputError(
                f"{model.path} is from before held-out scores were stored. Give --data a "
                "labelled file that the model has not learnt from."
            )
        model.warm_up()
        decisions = replace(card.decisions, operating_point=point)
        decisions = with_thresholds(decisions, validation_of(card, record))
        card = replace(card, job=replace(card.job, operating_point=point), decisions=decisions)
        if evaluation:
            scores = record.validation.scores
            mistakes = worst_mistakes(evaluation.unseen, scores, decisions.thresholds)
        else:
            mistakes = read_quotes(model.path)
        release = Release.of(card, record, mistakes if len(mistakes) == len(model.labels) else [])
        _run_checks(gate, model, release, data, evaluation)
        return gate.release(release, copied_graph(model.path, decisions))
