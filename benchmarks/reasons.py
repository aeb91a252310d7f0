"""Whether the phrases that `--explain` names matter more to the score than other words do.

Usage: python benchmarks/reasons.py SUITE RESULTS.jsonl [--row PRESET]... [--set NAME]...
"""

import re
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from service_tasks import TASKS, enriched, task
from text_sets import arguments

import tfwpl
from tfwpl.paper.tables import markdown_table

TRAINING_ROWS, FLAGS = 1_000, 100
SMALL_ENCODER = {"encoder": "sentence-transformers/all-MiniLM-L6-v2", "time_limit": 0.5}
PRESETS: dict[str, dict[str, Any]] = {"fast": {}, "default": {}, "best": SMALL_ENCODER}


def deletions(text: str, why: str, rng: np.random.Generator) -> tuple[str, str] | None:
    """The text without the named phrases, and without as many other words. None if too few."""
    words = list(re.finditer(r"\w+(?:['’]\w+)*|[^\w\s.,;:]", text))
    pattern = "|".join(rf"(?<!\w){re.escape(phrase)}(?!\w)" for phrase in why.split("; "))
    spans = [found.span() for found in re.finditer(pattern, text, re.IGNORECASE)]
    is_named = np.array([any(a <= word.start() < b for a, b in spans) for word in words], bool)
    if not 0 < is_named.sum() <= (~is_named).sum():
        return None

    def without(places: np.ndarray) -> str:
        kept = np.ones(len(text), bool)
        for place in places:
            kept[slice(*words[place].span())] = False
        return "".join(np.array(list(text))[kept])

    others = rng.choice(np.flatnonzero(~is_named), is_named.sum(), replace=False)
    return without(np.flatnonzero(is_named)), without(others)


def measure(suite: Path, preset: str, name: str) -> dict[str, Any]:
    train, rest = enriched(task(suite, name), TRAINING_ROWS, 0)
    options, rng = {"folds": 0, "verbose": False, **PRESETS[preset]}, np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        model = tfwpl.train(
            train.texts, train.targets[:, 0] * 1, out=folder, preset=preset, **options
        )
        assert model
        fresh = np.array(rest.take(rng.permutation(len(rest))[:1_000]).texts, object)
        flagged = fresh[model.predict(fresh)["decision"][:, 0]][:FLAGS]
        whys = model.predict_frame(flagged, explain=True)["1_why"]
        found = [(text, deletions(text, why, rng)) for text, why in zip(flagged, whys, strict=True)]
        columns = zip(*((text, *pair) for text, pair in found if pair), strict=True)
        whole, named, others = (model.predict(each)["score"][:, 0] for each in columns)
    return {
        "flags": len(whole),
        "fall, named": float(np.mean(whole - named)),
        "fall, others": float(np.mean(whole - others)),
        "named fall further": float(np.mean(named < others)),
        "encoder's share": float(model.card["blend"].get("encoder", 0)),
    }


def main() -> None:
    suite, results, presets, sets = arguments(__doc__, list(PRESETS), tuple(TASKS))
    for name in sets:
        for preset in presets:
            results.fill(preset, name, partial(measure, suite, preset, name))
    cells = list(results.cells.values())
    lines = [[f"{v:.2f}" if isinstance(v, float) else str(v) for v in c.values()] for c in cells]
    print(markdown_table(list(cells[0]), lines))


if __name__ == "__main__":
    main()
