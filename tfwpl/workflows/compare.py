"""Comparing every method, and two linear SVMs, on one data set."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tfwpl.console import note, verbosity
from tfwpl.data.arguments import read_corpus, with_labels
from tfwpl.data.splits import Splits, split_corpus
from tfwpl.data.telling_columns import refuse_leaks
from tfwpl.decisions.figures import has_both_classes
from tfwpl.errors import InputError, check_choice, check_integer
from tfwpl.files import StrPath
from tfwpl.models.gradient_descent.methods import METHODS as LOSSES
from tfwpl.readers.options import READING_OPTIONS
from tfwpl.reports.comparison import Scores, judge
from tfwpl.text.vector_sources import locate_vectors
from tfwpl.training.leaks import with_fair_test
from tfwpl.training.settings import Settings, make_settings

_BASELINES = {"svm": "svm", "svm-chars": "linear"}  # With the branch that each one is.
METHODS = (*LOSSES, *_BASELINES)


def _runs(
    method: str, settings: Settings, seeds: int, splits: Splits, new_trainer: Callable[..., Any]
) -> list[Scores]:
    if method in _BASELINES:  # It has no seed, loss or batches.
        alone, softmax = (_BASELINES[method],), method != "svm"
        settings, seeds = Settings(branches=alone, softmax=softmax, seed=settings.seed), 1
    else:
        of_table = {} if splits.train.has_text else {"table_method": method}
        options = {**settings.options, **of_table}
        settings = replace(settings, method=method, strategy="none", options=options)
    tasks = [splits]
    if settings.one_label_at_a_time:
        tasks = [splits.only([column]) for column in range(len(splits.labels))]
    trainer, runs = new_trainer(tasks[0], settings), []
    for seed in range(settings.seed, settings.seed + seeds):
        note(f"Training {method}, seed {seed}" + ", one model a label" * (len(tasks) > 1))
        with verbosity(False):
            parts = [trainer.fit(task, seed).held_out for task in tasks]
        validation, test = (np.hstack([each[name].scores for each in parts]) for name in parts[0])
        runs.append((validation, test))
    return runs


def compare(
    source: Any,
    labels: Any = None,
    *,
    methods: Sequence[str] = METHODS,
    seeds: int = 3,
    sample_weight: Any = None,
    groups: Any = None,
    positive: str | Sequence[str] | None = None,
    test: Any = None,
    embeddings: StrPath = "auto",
    data_dir: StrPath | None = None,
    preset: str = "default",
    verbose: bool = True,
    **options: Any,
) -> dict[str, Any]:
    """Train each method with several seeds on the same splits, and return test figures.

    Methods come best first, by average precision. Each has the mean and standard deviation of its
    macro figures, its `gap` to the best, and a `verdict` on whether that is within `noise`. The
    other arguments are `train`'s. Nothing is exported.
    """
    reading = {name: options.pop(name) for name in READING_OPTIONS if name in options}
    with verbosity(False):
        settings = make_settings(preset, **options)
    reading["branch_features"] = settings.feature_columns
    check_integer("seeds", seeds, 1)
    if "svm" in settings.branches or not {"cnn", "words", "table"} & set(settings.branches):
        raise InputError(
            "The SVMs take no loss. Compare them as the methods svm and svm-chars, not as a preset "
            "or among `branches`."
        )
    if "encoder" in settings.branches:
        raise InputError("The methods are losses for the CNN. Compare them without the encoder.")
    if options.get("folds"):
        raise InputError("`compare` holds test texts out, so it takes no `folds`.")
    for method in methods or [""]:
        check_choice("methods", method, METHODS)
    with verbosity(verbose):
        source = with_labels(source, labels)
        corpus = read_corpus(source, test, data_dir, reading, sample_weight, groups)
        settings = make_settings(preset, corpus.columns, **options)
        if corpus.columns.is_table:  # The network takes the loss, and no other branch hides it.
            methods = [method for method in methods if method != "svm" or methods != METHODS]
            settings = replace(settings, branches=("table",))
        splits = split_corpus(corpus, positive=positive, **{**settings.splitting, "folds": 0})
        splits = with_fair_test(splits)
        refuse_leaks(splits)
        splits.announce()
        if "test" in splits.parts_with_picks:
            raise InputError(
                "tfwpl chose nearly all the positives, so no figure would hold in service. Add a "
                "random sample, or give one as --test."
            )
        if not has_both_classes(splits.test.targets).any():
            raise InputError("The test texts hold only one class, so methods cannot be compared.")
        vector_file = locate_vectors(embeddings, data_dir) if settings.reads_vectors else None
        from tfwpl.training.fit import Trainer

        new_trainer = partial(Trainer, vector_file=vector_file, shared={})
        runs = {m: _runs(m, settings, seeds, splits, new_trainer) for m in dict.fromkeys(methods)}
    return judge(splits, runs)
