"""Measuring an exported model on labelled texts."""

from typing import Any

from tfwpl.console import note, verbosity
from tfwpl.data.partitions import group_numbers
from tfwpl.decisions.bootstrap import all_intervals
from tfwpl.decisions.figures import summarise
from tfwpl.files import StrPath
from tfwpl.serving.classifier import Classifier, load_text_model
from tfwpl.serving.record import read_record
from tfwpl.workflows.preparing import with_labels
from tfwpl.workflows.unseen import read_judged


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

    A named corpus is measured on its test texts, and a file on all its rows. "intervals" has the
    figures' 95% intervals, and "seen" counts the rows that the model learnt from.
    """
    classifier = load_text_model(model)
    card, result = classifier.card, {"model": str(classifier.path)}
    with verbosity(verbose):
        judged = read_judged(classifier, with_labels(source, labels), data_dir, reading)
        examples, seen = judged.examples, int(judged.learnt.sum())
        if isinstance(source, str) and source == "demo":  # It has no test texts of its own.
            examples, seen = judged.unseen, 0
        if seen:
            note(
                f"Warning: the model was trained on {seen:,} of these {len(examples):,} texts, so "
                "the figures flatter it."
            )
        if not examples:
            note("The model learnt every text, so these are its held-out figures.")
    if examples:
        scored = examples.targets, classifier.predict(examples.texts)["score"]
    elif record := read_record(classifier.path, card):
        scored = record.judged
    else:
        return {**result, **card["metrics"]["test"], "intervals": None, "seen": 0}
    figures = summarise(classifier.labels, *scored, card["thresholds"])
    groups = group_numbers(examples) if examples else None
    intervals = all_intervals(classifier.labels, *scored, card["thresholds"], groups)
    return {**result, **figures, "intervals": intervals, "seen": seen}
