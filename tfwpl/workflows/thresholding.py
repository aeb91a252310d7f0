"""Moving a model's thresholds without training."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from tfwpl.arrays import as_arrays, to_numpy
from tfwpl.console import note, verbosity
from tfwpl.decisions.arrays import read_targets
from tfwpl.decisions.deciding import Decisions
from tfwpl.decisions.figures import has_both_classes
from tfwpl.decisions.thresholds import OperatingPoint
from tfwpl.errors import InputError, listing
from tfwpl.files import StrPath
from tfwpl.reports.mistakes import worst_mistakes
from tfwpl.reports.page import quoted_mistakes
from tfwpl.serving.classifier import Classifier, load
from tfwpl.serving.publishing import Release
from tfwpl.serving.record import Record, Scored, read_record
from tfwpl.serving.versions import check_base
from tfwpl.text.profile import WordProfile
from tfwpl.workflows.gates import check_floors
from tfwpl.workflows.unseen import Judged, read_judged


def _on_arrays(model: Classifier, data: Any) -> Record:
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


def _on_texts(model: Classifier, judged: Judged, before: Record | None) -> Record:
    rows = judged.unseen
    if seen := judged.learnt.sum():
        note(f"Left out {seen:,} row(s) that the model learnt from.")
    if not rows:
        raise InputError(f"The model learnt from every row of {judged.corpus.name}. Give others.")
    scored = Scored(rows.targets, model.predict(rows.texts)["score"])
    words = WordProfile.of(rows.texts, before.words.known if before and before.words else None)
    return replace(before or Record(scored), validation=scored, test=None, words=words)


def _base_of(version: Path) -> Path:
    version = version if version.name.isdecimal() else version.resolve()
    if not version.name.isdecimal():
        raise InputError(f"{version} is not in a base path. Name one with --out.")
    return version.parent


def threshold(
    model: StrPath | Classifier,
    *,
    beta: float = 1.0,
    min_precision: float | None = None,
    min_recall: float | None = None,
    confidence: float | None = None,
    strict: bool = False,
    data: Any = None,
    out: StrPath | None = None,
    data_dir: StrPath | None = None,
    verbose: bool = True,
    **reading: Any,
) -> Classifier:
    """Publish the model again, as the next version, with thresholds for another operating point.

    They are chosen on the held-out scores stored with it, or on `data`: a labelled source, or
    `(x, y)`. Scores and probabilities stay as they are. `out` is the base path, by default its own.
    """
    point = OperatingPoint(beta, min_precision, min_recall, confidence).checked(strict)
    model = load(model.path if isinstance(model, Classifier) else model)
    base = _base_of(model.path) if out is None else Path(out)
    check_base(base, model.labels)
    card, record, judged = dict(model.card), read_record(model.path, model.card), None
    card.pop("against_live", None)
    with verbosity(verbose):
        if data is None:
            if record is None:
                raise InputError(
                    f"{model.path} is from before held-out scores were stored. Give --data a "
                    "labelled file that the model has not learnt from, or its training file."
                )
        else:
            is_matrix = isinstance(data, tuple) and len(getattr(data[-1], "shape", ())) > 1
            if card["kind"] == "text" and (card["settings"] or not is_matrix):
                judged = read_judged(model, data, data_dir, reading)
            record = _on_texts(model, judged, record) if judged else _on_arrays(model, data)
            targets, source = record.validation.targets, judged.corpus.name if judged else "arrays"
            if not has_both_classes(targets).any():
                raise InputError("Choosing a threshold needs both positives and negatives.")
            card.update(
                thresholds_from={"source": source, "rows": len(targets)}, cross_validated=[]
            )
        is_ours = bool(card["settings"])
        decisions = Decisions.from_json(card).moved(*record.validation, point, is_ours)
        check_floors(decisions, strict)
    mistakes = (
        worst_mistakes(judged.unseen, record.validation.scores, decisions.thresholds)
        if judged
        else quoted_mistakes(model.path)
    )
    return Classifier(Release.of(card, decisions, record, mistakes).publish_like(model.path, base))
