"""The main job: from labelled texts to a version folder."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tfwpl.console import note, verbosity
from tfwpl.data.fingerprints import Roles
from tfwpl.data.splits import Splits, split_corpus
from tfwpl.decisions.deciding import Decisions, decide
from tfwpl.decisions.thresholds import OperatingPoint
from tfwpl.descent import devices
from tfwpl.errors import HeldBack
from tfwpl.files import StrPath, check_writable
from tfwpl.serving.classifier import Classifier
from tfwpl.serving.memory import roles_so_far
from tfwpl.serving.publishing import Release
from tfwpl.serving.versions import check_base, live_card
from tfwpl.text.vectors import locate_vectors
from tfwpl.training import format_1
from tfwpl.training.checkpoints import ADDED_SETTINGS, Checkpoints
from tfwpl.training.fit import fit
from tfwpl.training.fitted import Fitted
from tfwpl.training.settings import PRESETS, Settings
from tfwpl.workflows.gates import HELD_BACK, check_floors, find_rival
from tfwpl.workflows.preparing import announce, read, sort_options, with_labels


def _default_base(splits: Splits) -> Path:
    name = (
        re.sub(r"[^\w.+-]+", "_", "-".join([splits.corpus.name, *splits.chosen])).strip(".")
        or "model"
    )
    if len(name) > 60:
        name = f"{name[:50]}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
    return Path("saved_models") / name


def _as_before(
    splits: Splits, settings: Settings, base: Path, checkpoints: Checkpoints
) -> tuple[dict[str, Any], Roles | None]:
    """What a run takes over from the one that it resumes, or from the model that it replaces.

    That is defaults that have since changed, and which texts were held out.
    """
    waiting = list(checkpoints.waiting().values())
    data = splits.fingerprint() if waiting else None
    own = [h["identity"] for h in waiting if h["began_in"] > 1 and h["identity"]["data"] == data]
    if not own and any(header["began_in"] == 1 for header in waiting):
        return format_1.DEFAULTS, None
    defaults = {}
    for identity in own:  # It keeps its time limit, and what it had for settings that came later.
        later = ADDED_SETTINGS.keys() & settings.as_json().keys() - identity.keys()
        defaults.update({name: ADDED_SETTINGS[name] for name in later})
        defaults.update({n: identity[n] for n in identity.keys() & {"time_limit", "max_tokens"}})
    card = live_card(base)
    if card and set(card["labels"]) != set(splits.labels):  # Its callers expect its outputs.
        fewest = card["settings"].get("min_examples", format_1.DEFAULTS["min_examples"])
        defaults["min_examples"] = fewest
    roles = None if own else roles_so_far(base, splits.corpus)
    strategy = devices.make_strategy(settings.strategy)
    if len(set(devices.from_every_replica(strategy, len(roles.held_out) if roles else 0))) > 1:
        note("Warning: the workers do not share --out, so other texts may be held out than before.")
        roles = None
    return defaults, roles


def _release(fitted: Fitted, decisions: Decisions, base: Path, only_if_better: bool) -> Classifier:
    """Publish the model, or keep it aside."""
    assert fitted.trained
    more, place = {}, base
    if rival := find_rival(base, fitted.trained.splits, only_if_better):
        more["against_live"] = found = rival.compare(fitted.trained.test.scores)
        note(found["summary"])
        place = base / HELD_BACK if only_if_better and not found["ahead"] else base
    release = Release.describing(fitted, decisions, **more)
    return Classifier(release.publish(fitted.graph(), place, base.resolve().name))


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
    embeddings: StrPath = "auto",
    data_dir: StrPath | None = None,
    beta: float = 1.0,
    min_precision: float | None = None,
    min_recall: float | None = None,
    confidence: float | None = None,
    strict: bool = False,
    only_if_better: bool = False,
    preset: str = "default",
    resume: bool = False,
    verbose: bool = True,
    **options: Any,
) -> Classifier | None:
    """Train a text classifier, test it, and export it as the next version in `out`.

    The options are those of `tfwpl train`, with underscores, and docs/training.md lists them.
    `source` is a corpus's name, a path, a DataFrame, or texts (also `texts`) beside their `labels`:
    one a text, a list a text, or a 0/1 matrix. `sample_weight` and `groups` have an entry for each.
    `HeldBack` is raised if `strict` or `only_if_better` keeps the model from going live.
    Under the multi-worker strategy only the chief writes, and the other workers return None.
    """
    with verbosity(verbose):
        reading, settings = sort_options(preset, options)
    point = OperatingPoint(beta, min_precision, min_recall, confidence).checked(strict)
    chief = devices.is_chief(devices.make_strategy(settings.strategy))
    if chief and out is not None:
        check_writable(Path(out))

    with verbosity(verbose and chief):
        source, reading = with_labels(source, labels, texts), {**reading, "may_map": True}
        corpus = read(source, test, data_dir, reading, sample_weight, groups)
        splits = split_corpus(corpus, positive=positive, **settings.splitting)
        base = _default_base(splits) if out is None else Path(out)
        checkpoints = Checkpoints(base, resume)
        before, roles = _as_before(splits, settings, base, checkpoints)
        earlier = {name: before[name] for name in before.keys() - PRESETS[preset].keys()}
        if earlier or roles:
            with verbosity(False):  # Any warning has been given.
                settings = sort_options(preset, {**earlier, **options})[1]
            corpus = replace(corpus, earlier=roles)
            splits = split_corpus(corpus, positive=positive, **settings.splitting)
        announce(splits)
        if chief:
            check_base(base, splits.labels)
            if only_if_better:  # Refuse now, if there will be nothing to go by.
                find_rival(base, splits, required=True)
        vector_file = locate_vectors(embeddings, data_dir) if settings.reads_vectors else None
        fitted = fit(splits, settings, vector_file, checkpoints)
        if not chief:
            return None
        decisions = decide(fitted.validation, point)
        check_floors(decisions, strict, "With another floor and --resume, the training is reused.")
        classifier = _release(fitted, decisions, base, only_if_better)
        checkpoints.discard()
    if classifier.path.parent != base:
        raise HeldBack(
            f"The new model is not ahead of the live one, so it is kept in {classifier.path}. To "
            "put it live, give that folder to `tfwpl rollback --to`.",
            classifier,
        )
    return classifier
