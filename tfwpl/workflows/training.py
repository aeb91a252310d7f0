"""The main job: from labelled texts to a version folder."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tfwpl.console import note, verbosity
from tfwpl.data.splits import Splits, split_corpus
from tfwpl.decisions.deciding import decide
from tfwpl.decisions.thresholds import OperatingPoint
from tfwpl.descent import devices
from tfwpl.files import StrPath, check_writable
from tfwpl.serving.classifier import Classifier
from tfwpl.serving.publishing import publish
from tfwpl.serving.versions import check_base, live_card
from tfwpl.text.vectors import locate_vectors
from tfwpl.training import format_1
from tfwpl.training.checkpoints import Checkpoints
from tfwpl.training.fit import fit
from tfwpl.training.settings import PRESETS
from tfwpl.workflows.preparing import announce, read, sort_options, with_labels


def _default_base(splits: Splits) -> Path:
    name = (
        re.sub(r"[^\w.+-]+", "_", "-".join([splits.corpus.name, *splits.chosen])).strip(".")
        or "model"
    )
    if len(name) > 60:
        name = f"{name[:50]}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
    return Path("saved_models") / name


def _as_before(splits: Splits, base: Path, checkpoints: Checkpoints) -> dict[str, Any]:
    """Defaults that give way to those of the run being resumed, or of the model being replaced."""
    if checkpoints.resumes_format_1(splits.fingerprint()):
        return format_1.DEFAULTS
    card = live_card(base)
    if card and set(card["labels"]) != set(splits.labels):  # Its callers expect its outputs.
        fewest = card.get("settings", {}).get("min_examples", format_1.DEFAULTS["min_examples"])
        return {"min_examples": fewest}
    return {}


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
    preset: str = "default",
    resume: bool = False,
    verbose: bool = True,
    **options: Any,
) -> Classifier | None:
    """Train a text classifier, test it, and export it as the next version in `out`.

    The options are those of `tfwpl train`, with underscores, and docs/training.md lists them.
    `source` is a corpus's name, a path, or a list of texts (also `texts`) beside their `labels`:
    one a text, a list a text, or a 0/1 matrix. `sample_weight` and `groups` have an entry for each.
    Under the multi-worker strategy only the chief writes, and the other workers return None.
    """
    with verbosity(verbose):
        reading, settings = sort_options(preset, options)
    point = OperatingPoint(beta, min_precision, min_recall).checked()
    chief = devices.is_chief(devices.make_strategy(settings.strategy))
    if chief and out is not None:
        check_writable(Path(out))

    with verbosity(verbose and chief):
        corpus = read(
            with_labels(source, labels, texts), test, data_dir, reading, sample_weight, groups
        )
        splits = split_corpus(corpus, positive=positive, **settings.splitting)
        base = _default_base(splits) if out is None else Path(out)
        checkpoints = Checkpoints(base, resume)
        before = _as_before(splits, base, checkpoints)
        if earlier := {name: before[name] for name in before.keys() - PRESETS[preset].keys()}:
            with verbosity(False):  # Any warning has been given.
                settings = sort_options(preset, {**earlier, **options})[1]
            splits = split_corpus(corpus, positive=positive, **settings.splitting)
        announce(splits)
        if chief:
            check_base(base, splits.labels)
        vector_file = locate_vectors(embeddings, data_dir) if settings.reads_vectors else None
        fitted = fit(splits, settings, vector_file, checkpoints)
        if not chief:
            return None
        decisions = decide(fitted.validation, point)
        for complaint in decisions.complaints:
            note(f"Warning: {complaint}")
        version = publish(fitted, decisions, base)
        checkpoints.discard()
    return Classifier(version)
