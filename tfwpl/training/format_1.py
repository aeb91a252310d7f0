"""Reading a format-1 checkpoint, in which the CNN and the linear branch are one model."""

import itertools
from collections.abc import Iterator
from typing import Any

# The defaults that have changed since. A run that began with them ends with them.
DEFAULTS: dict[str, Any] = {
    "branches": ["cnn", "words"],
    "word_dropout": 0.1,
    "folds": 0,
    "min_examples": 5,
    "folding": 1,
    "max_tokens": 512,
    "rare_words": True,
}


def upgraded(header: dict[str, Any], arrays: Any) -> dict[str, Any]:
    """The header that says which of the arrays belong to which branch."""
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
        name: {"variables": own + take(keys["averaged"], count), "best": take(keys["best"], count)}
        for name, own, count in (("cnn", cnn, weights), ("words", linear, 4))
    }
    shares = [round(float(arrays[stored["words"]["best"][-1]]), 6)] if has_linear else []
    return {**header, "arrays": stored, "shares": shares, "epoch": len(header["history"])}
