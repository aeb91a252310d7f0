"""The main job: from labelled texts or rows to a version folder."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from tfwpl.console import note, verbosity
from tfwpl.data.arguments import read_corpus, with_labels
from tfwpl.data.outputs import label_names
from tfwpl.decisions.deciding import HeldOut
from tfwpl.decisions.operating_point import ByLabel, asked_point
from tfwpl.errors import HeldBack, InputError, check_flag
from tfwpl.files import StrPath
from tfwpl.readers.containers.unpacking import source_name
from tfwpl.release.base_rates import BaseRate, checked_base_rate
from tfwpl.release.gate import Gate
from tfwpl.release.live_comparison import LiveScores
from tfwpl.release.publishing import Release, new_graph
from tfwpl.release.source_checks import fewer_rows, signs_of_damage
from tfwpl.release.training_run import Request, TrainingRun
from tfwpl.search.random_sample import write_needed_sample
from tfwpl.serving.classifier import Classifier
from tfwpl.store.versions import check_base
from tfwpl.training.fitted import TrainingDetails

_ANOTHER_FLOOR = "`tfwpl threshold` can give the held-back model another floor or budget."


def _default_base(name: str, labels: Sequence[str]) -> Path:
    name = re.sub(r"[^\w.+-]+", "_", "-".join([name, *labels])).strip(".") or "model"
    if len(name) > 60:
        name = f"{name[:50]}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
    return Path("saved_models") / name


def _check_comparable(gate: Gate, run: TrainingRun) -> None:
    """Refuse before training, if the new model could not be compared with the live one."""
    rows = run.splits.test or run.splits.train
    try:
        if gate.live and gate.has_measured_live:
            live_scores = LiveScores.on_texts(gate.live, run.splits.corpus, rows)
            live_scores.comparable_part(run.splits.labels, rows.targets)
    except InputError as error:
        raise InputError(f"--only-if-better has nothing to go by. {error}") from error


def _run_checks(
    gate: Gate, release: Release, trained: TrainingDetails, validation: HeldOut
) -> None:
    splits, decisions = trained.splits, release.card.decisions
    if gate.live and (live := gate.live_card):
        gate.causes += fewer_rows(live, trained)
        gate.causes += signs_of_damage(gate.live, trained, validation)
    gate.check_labels(splits.labels)
    gate.check_inputs(release.card)
    gate.check_sample(release.card)
    gate.check_chance([trained.test, validation] if len(splits.test) else [validation])
    live_scores = partial(LiveScores.on_texts, corpus=splits.corpus, rows=trained.test_rows)
    test = replace(trained.test, is_sample=not trained.test_rows.picked.any())
    gate.compare(live_scores, test, bool(decisions.base_rates))
    gate.check_floors(decisions, trained.test if len(splits.test) else None, _ANOTHER_FLOOR)


def train(
    source: Any = None,
    labels: Any = None,
    *,
    texts: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    positive: str | Sequence[str] | None = None,
    test: Any = None,
    out: StrPath | None = None,
    embeddings: StrPath | None = None,
    data_dir: StrPath | None = None,
    beta: float | None = None,
    min_precision: ByLabel = None,
    min_recall: ByLabel = None,
    confidence: float | None = None,
    flag_share: ByLabel = None,
    miss_cost: ByLabel = None,
    base_rate: BaseRate = None,
    strict: bool = True,
    only_if_better: bool = False,
    fresh: bool = False,
    preset: str | None = None,
    resume: bool = False,
    verbose: bool = True,
    **options: Any,
) -> Classifier | None:
    """Train a classifier of texts or rows, test it, and export it as the next version in `out`.

    The options are those of `tfwpl train`, with underscores, and docs/training.md lists them.
    `source` is a corpus's name, a path, a DataFrame, or texts (also `texts`) beside their `labels`:
    one a text, a list a text, or a 0/1 matrix. `sample_weight` and `groups` have an entry for each.
    What is left out comes from the live version in `out`, unless `fresh`, and else is the default.
    `HeldBack` is raised if the gate keeps the model from going live; `strict=False` opens the gate.
    Under the multi-worker strategy only the chief writes, and the other workers return None.
    """
    check_flag("strict", strict)
    check_flag("fresh", fresh)
    source = with_labels(source, labels, texts)
    request = Request(
        preset,
        {**options, **({} if embeddings is None else {"embeddings": embeddings})},
        asked_point(beta, min_precision, min_recall, confidence, flag_share, miss_cost),
        checked_base_rate(base_rate),
        label_names(positive),
        source_name(source).suffix,
        fresh,
        resume,
    )

    def prepare(base: Path) -> tuple[Gate, TrainingRun]:
        gate = Gate(base, strict, only_if_better)
        with verbosity(verbose):
            run = TrainingRun(request, base)
        if run.is_chief:
            check_base(base)
        with verbosity(verbose and run.is_chief):
            run.split(
                lambda reading: read_corpus(source, test, data_dir, reading, sample_weight, groups)
            )
        return gate, run

    gate, run = prepare(Path(out or _default_base(source_name(source).stem, request.positives)))
    # A default folder has the chosen labels as the file spells them.
    spelt = _default_base(source_name(source).stem, run.splits.labels)
    if out is None and request.positives and spelt != gate.base:
        gate, run = prepare(spelt)
    with verbosity(verbose and run.is_chief):
        run.start(data_dir)
        if only_if_better and run.is_chief:
            _check_comparable(gate, run)
        fitted, decisions = run.fit()
        if not run.is_chief:
            return None
        assert fitted.trained
        release = Release.from_fitted(fitted, decisions, run.plan.stored_recipe)
        job = run.plan.completed(release.card.job, run.splits, request.suffix)
        _run_checks(gate, release, fitted.trained, fitted.validation)
        if release.card.parts_with_picks and (advice := write_needed_sample(source, gate.base)):
            note(advice)
        try:
            graph = new_graph(fitted.graph(), decisions, gate.base)
            classifier = gate.release(release.with_card(job=job), graph)
        except HeldBack:
            (run.checkpoints.keep_as_last if decisions.misses else run.checkpoints.discard)()
            raise
        run.checkpoints.discard()
    return classifier
