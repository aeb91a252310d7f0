"""The main job: from labelled texts to a version folder."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfwpl.console import note, verbosity
from tfwpl.data.corpus import Corpus
from tfwpl.data.splits import Splits
from tfwpl.errors import InputError
from tfwpl.files import StrPath, check_writable
from tfwpl.metrics.figures import summarise
from tfwpl.metrics.thresholds import OperatingPoint
from tfwpl.reports.mistakes import worst_mistakes
from tfwpl.reports.page import render_report
from tfwpl.serving.card import new_card
from tfwpl.serving.classifier import Classifier
from tfwpl.serving.decisions import fit_decisions
from tfwpl.serving.saved_model import write_version
from tfwpl.serving.versions import check_base
from tfwpl.text.vectors import locate_vectors
from tfwpl.training import devices
from tfwpl.training.checkpoints import Checkpoint
from tfwpl.training.encoding import encode
from tfwpl.training.fit import fit
from tfwpl.training.methods import check_method
from tfwpl.training.progress import Progress
from tfwpl.training.trainer import Trainer
from tfwpl.workflows.preparing import read_and_split, sort_options, with_labels


def _default_base(corpus: Corpus, positive: Sequence[str]) -> Path:
    name = re.sub(r"[^\w.+-]+", "_", "-".join([corpus.name, *positive])).strip(".") or "model"
    if len(name) > 60:
        name = f"{name[:50]}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
    return Path("saved_models") / name


def _fit_with_checkpoints(
    trainer: Trainer, splits: Splits, checkpoint: Checkpoint, resume: bool
) -> Progress:
    found = resume and checkpoint.find()

    def restore() -> Progress:
        state = checkpoint.restore(trainer) if found else Progress()
        if len(set(devices.from_every_replica(trainer.strategy, len(state.history)))) > 1:
            raise InputError(
                "The workers see different checkpoints. To resume, they must share --out."
            )
        return state

    def save(state: Progress) -> None:
        if devices.is_chief(trainer.strategy):
            checkpoint.save(trainer, state)

    targets = splits.train.targets, splits.validation.targets
    return fit(trainer, *targets, seed=trainer.settings.seed, restore=restore, after_epoch=save)


def _export(
    trainer: Trainer,
    splits: Splits,
    wanted: OperatingPoint,
    base: Path,
    notes: list[str],
    **facts: Any,
) -> Path:
    encoding = trainer.encoding
    validation, test = trainer.score(encoding.validation), trainer.score(encoding.test)
    decisions, complaints = fit_decisions(
        splits.labels,
        splits.validation.targets,
        validation,
        wanted,
        our_logits=True,
        exclusive=splits.exclusive,
        other_label=splits.other_label,
    )
    for complaint in complaints:
        note(f"Warning: {complaint}")
    metrics = {
        "validation": summarise(
            splits.labels, splits.validation.targets, validation, decisions.thresholds
        ),
        "test": summarise(splits.labels, splits.test.targets, test, decisions.thresholds),
    }
    card = new_card(
        kind="text", **decisions.as_json(), **facts, metrics=metrics, notes=notes + complaints
    )
    mistakes = worst_mistakes(
        trainer.scorer, encoding.tokenizer, splits.test, test, decisions.thresholds
    )
    report = render_report(
        card, "test", splits.test.targets, test, decisions.calibration(test), mistakes
    )

    text = keras.Input((), dtype="string", name="text")
    model = keras.Model(text, trainer.scorer(encoding.tokenizer(text)), dtype="float32")
    spec = tf.TensorSpec([None], tf.string, "text")
    return write_version(
        base, model, lambda texts: {"score": model(texts)}, [spec], [()], decisions, card, report
    )


def train(
    source: Any = None,
    labels: Any = None,
    *,
    texts: Any = None,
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

    The options are those of `tfwpl train`, with underscores. Under the multi-worker strategy only
    the chief writes, and the other workers return None.

    Args:
        source: A corpus's name, a file, a folder, or a list of texts.
        labels: With a list of texts: one label a text, a list of labels a text, or a 0/1 matrix.
        texts: Another way to pass that list.
        positive: The labels to give outputs to, in order. All by default.
        test: A source, or `(texts, labels)`, to test on. By default a share is held out.
        out: A TF Serving base path. By default, one in `saved_models`.
        embeddings: "auto", "none", "google-news", "google-news-sample" or a path.
        beta, min_precision, min_recall: As for `best_threshold`.
        preset: "default", or "paper" for the paper's plain CNN.
        resume: Whether to continue an interrupted run.
        **options: How to read a file (`text_column`, `label_column`, ...) and how to train
            (`method`, `epochs`, `seed`, `precision`, `strategy`, ...).
    """
    reading, settings = sort_options(preset, options)
    wanted = OperatingPoint(beta, min_precision, min_recall)
    wanted.check()
    strategy = devices.make_strategy(settings.strategy)
    chief = devices.is_chief(strategy)
    if chief and out is not None:
        check_writable(Path(out))

    with verbosity(verbose and chief):
        source = with_labels(source, labels, texts)
        corpus, splits = read_and_split(source, test, positive, settings.seed, data_dir, reading)
        check_method(settings, len(splits.labels))
        chosen = [] if positive is None or not np.size(positive) else splits.labels
        base = _default_base(corpus, chosen) if out is None else Path(out)
        if chief:
            check_base(base, splits.labels)

        vector_file = locate_vectors(embeddings, data_dir)
        encoding, notes = encode(splits, settings, vector_file), list(splits.notes)
        if cut := encoding.train.cut + encoding.validation.cut + encoding.test.cut:
            notes.append(
                f"{cut:,} long text(s) were cut at {settings.max_tokens:,} tokens (--max-tokens)."
            )
            note(notes[-1])

        trainer = Trainer(settings, encoding, len(splits.labels), splits.exclusive, strategy)
        used = {**settings.as_json(), "precision": trainer.precision}
        fingerprints = {
            "data": splits.fingerprint(),
            "word vectors": encoding.vectors_fingerprint(),
        }
        checkpoint = Checkpoint(base, {**used, **fingerprints})
        state = _fit_with_checkpoints(trainer, splits, checkpoint, resume)
        if not chief:
            return None

        data = {
            "source": corpus.name,
            "fingerprint": fingerprints["data"],
            "source_fingerprint": corpus.train.fingerprint(),
            "sizes": {
                "training": len(splits.train),
                "validation": len(splits.validation),
                "test": len(splits.test),
            },
            "labels": corpus.labels,
            "positive": chosen,
            "columns": corpus.columns,
        }
        version = _export(
            trainer,
            splits,
            wanted,
            base,
            notes,
            settings={**used, "embeddings": vector_file and vector_file.name},
            data=data,
            history=state.history,
            best_epoch=state.best_epoch,
        )
        checkpoint.discard()
    return Classifier(version)
