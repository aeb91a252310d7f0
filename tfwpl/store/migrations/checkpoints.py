"""Checkpoints of earlier formats. A run ends with the settings that it began with."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

from tfwpl.store.migrations.cards import trained_branches, upgraded_job, upgraded_recipe

# What a run had in effect before each setting existed: in every run, and in each branch.
_OF_EVERY_RUN = {"branches": ["cnn", "words"], "folds": 0, "min_examples": 5}
_OF_BRANCHES: dict[str, dict[str, Any]] = {
    "cnn": {"rare_words": True, "folding": 1},
    "words": {"rare_words": True, "folding": 1},
    "svm": {"rare_words": True},
    "linear": {"linear_sample": False, "passages": False, "folding": 1},
}


def _identity(stored: dict[str, Any]) -> dict[str, Any]:
    identity = {**_OF_EVERY_RUN, **stored}
    branches = identity["branches"] = trained_branches(identity)
    for branch in branches:
        identity = {**_OF_BRANCHES.get(branch, {}), **identity}
    unused = ["bag_of_words", *["folding"] * (identity.get("folding") == 2)]
    unused += ["linear_sample", "passages"] * ("linear" not in branches)
    return {name: value for name, value in identity.items() if name not in unused}


def _with_encoder_settings(identity: dict[str, Any]) -> dict[str, Any]:
    """Before format 5 few of an encoder's files were read, and E5's prompt came from its name.

    It learnt every row, read only the start of a text, and scored every text.
    """
    if "encoder" not in identity:
        return identity
    identity = {"encoder_passages": False, "hard_rows": False, "cascade_loss": 0, **identity}
    if "encoder_files" in identity:
        return identity
    prompt = "query: " if re.search(r"(^|[/-])e5-[^/]*/?$", identity["encoder"]) else None
    return {**identity, "encoder_files": False, "encoder_prompt": prompt}


def upgraded_checkpoint(header: dict[str, Any], arrays: Any) -> dict[str, Any]:
    header = {**header, "identity": _with_encoder_settings(header["identity"])}
    if (request := header.get("request")) and request["job"]:
        header = {**header, "request": {**request, "job": upgraded_job(request["job"])}}
    if header["format_version"] > 3:
        return header
    if header["format_version"] == 1:
        header = _with_branches(header, arrays)
    # Format 3 began to store a run's request, and to keep near copies on one side of a split.
    stored = header.get("request")
    request = stored or {"job": None, "recipe": {"preset": None, "named": {}}}
    recipe = upgraded_recipe(request["recipe"], header["identity"])
    request = {**request, "recipe": recipe, "near_copies": bool(stored)}
    return {**header, "identity": _identity(header["identity"]), "request": request}


def _with_branches(header: dict[str, Any], arrays: Any) -> dict[str, Any]:
    """Divide the arrays of format 1, where the CNN and the linear branch were one model."""
    settings, sizes = header["identity"], header["sizes"]
    keys = {group: iter([f"{group}_{n}" for n in range(size)]) for group, size in sizes.items()}

    def take(group: Iterator[str], count: int) -> list[str]:
        return list(itertools.islice(group, count))

    has_linear = bool(settings["bag_of_words"])
    weights = sizes["best"] - 4 * has_linear  # The CNN's. The linear branch's four come last.
    seeds = bool(settings["word_dropout"]) + bool(settings["dropout"])
    cnn, linear = take(keys["variable"], weights + seeds), take(keys["variable"], 4 * has_linear)

    # The optimiser's counters, a velocity for each trained weight, and a momentum for all but the
    # two tables. Loss scaling puts its own counters first, and the linear branch does without it.
    moments = 2 * weights - 1 + 3 * has_linear
    counters = take(keys["variable"], sizes["variable"] - len(cnn) - len(linear) - moments)
    linear = [*cnn[: bool(settings["word_dropout"])], *linear, *counters[-2:]]
    cnn += counters
    for of_cnn, of_linear in ((weights, 2), (weights - 1, 1)):
        cnn += take(keys["variable"], of_cnn)
        linear += take(keys["variable"], of_linear * has_linear)

    stored = {
        name: {
            "variables": trained + take(keys["averaged"], count),
            "best": take(keys["best"], count),
        }
        for name, trained, count in (("cnn", cnn, weights), ("words", linear, 4))
    }
    shares = [round(float(arrays[stored["words"]["best"][-1]]), 6)] if has_linear else []
    return {**header, "arrays": stored, "shares": shares, "epoch": len(header["history"])}
