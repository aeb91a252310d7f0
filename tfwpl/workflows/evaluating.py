"""Measuring an exported model on labelled texts."""

from typing import Any

from tfwpl.console import note, verbosity
from tfwpl.data import split_corpus
from tfwpl.data.corpus import aligned, foreign_labels
from tfwpl.data.sources import read_source
from tfwpl.decisions.figures import summarise
from tfwpl.errors import InputError
from tfwpl.files import StrPath
from tfwpl.serving.classifier import Classifier, layout_for, load_text_model
from tfwpl.workflows.preparing import with_labels


def evaluate(
    model: StrPath | Classifier,
    source: Any,
    labels: Any = None,
    *,
    data_dir: StrPath | None = None,
    verbose: bool = True,
    **reading: Any,
) -> dict[str, Any]:
    """Figures at the model's own thresholds, as `tfwpl evaluate --json` prints them.

    A named corpus is measured on its test texts, and a file on all its rows.
    """
    if reading.get("weight_column") is not None:
        raise InputError("Weights are for training. Every row counts once in a model's figures.")
    classifier = load_text_model(model)
    data = classifier.card["data"]
    corpus = read_source(with_labels(source, labels), layout_for(classifier, reading), data_dir)
    notes = [*corpus.notes, *foreign_labels(corpus, data.get("labels", classifier.labels))]
    examples = aligned(corpus, corpus.test or corpus.train, classifier.labels)
    if corpus.test is None and corpus.train.fingerprint() == data.get("source_fingerprint"):
        if source == "demo" and data.get("folds") and "test" in classifier.card["cross_validated"]:
            with verbosity(verbose):
                note("The model learnt every text, so these are its cross-validated figures.")
            return {"model": str(classifier.path), **classifier.card["metrics"]["test"]}
        if source == "demo" and not data.get("folds"):
            settings = classifier.card["settings"]
            splitting = {
                name: settings[name] for name in ("seed", "min_examples") if name in settings
            }
            examples = split_corpus(corpus, positive=data["positive"], **splitting).test
        else:
            notes.append(
                "Warning: the model was trained on these texts, so the figures flatter it."
            )
    with verbosity(verbose):
        for message in notes:
            note(message)
    scores = classifier.predict(examples.texts)["score"]
    figures = summarise(classifier.labels, examples.targets, scores, classifier.card["thresholds"])
    return {"model": str(classifier.path), **figures}
