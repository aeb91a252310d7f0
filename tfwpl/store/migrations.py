"""Converting what earlier releases stored, as it is opened."""

import contextlib
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from tfwpl.data.corpus import Corpus
from tfwpl.data.splits import TEST_SHARE, split_corpus
from tfwpl.decisions.operating_point import OperatingPoint
from tfwpl.errors import InputError
from tfwpl.rows import SourceColumns
from tfwpl.rows.fingerprints import Roles
from tfwpl.store.job import Columns, Job, Recipe


def has_record(stamp: Mapping[str, Any]) -> bool:
    return bool(stamp["format_version"] > 1)


def report_quotes_texts(stamp: Mapping[str, Any]) -> bool:
    return bool(stamp["format_version"] < 3)


def _job(card: Mapping[str, Any]) -> Job:
    columns, rates = Columns.as_read(SourceColumns.from_json(card["data"].get("columns"))), {}
    if rows := card.get("thresholds_from", {}).get("rows"):
        counts = {
            name: own["positives"] for name, own in card["metrics"]["validation"]["labels"].items()
        }
        rates = {name: count / rows for name, count in counts.items() if 0 < count < rows}
    point = OperatingPoint(**card["operating_point"]).with_default_confidence()
    extras = columns.group_column is not None, columns.weight_column is not None
    return Job(card["labels"], columns, *extras, point, rates)


def _recipe(settings: Mapping[str, Any]) -> Recipe:
    """The card does not say what was named, so its branches and its encoder stand for that."""
    named = {name: settings[name] for name in ("branches", "encoder") if name in settings}
    if named and not settings.get("bag_of_words", True):
        named["bag_of_words"] = False
    return Recipe(None, named)


def _rows(sizes: Mapping[str, int]) -> int:
    """Of the training file. Test rows beyond the usual share came from another."""
    seen = sizes.get("training", 0) + sizes.get("validation", 0)
    return min(sum(sizes.values()), round(seen / (1 - TEST_SHARE)))


def upgraded_card(card: Mapping[str, Any]) -> Mapping[str, Any]:
    """With today's entries added. None that it had is changed."""
    if card["format_version"] >= 3:
        return card
    return {
        "cross_validated": [],
        **card,
        "data": {"rows": _rows(card["data"]["sizes"]), **card["data"]},
        "job": _job(card).as_json(),
        "recipe": asdict(_recipe(card["settings"])),
        "floors_missed": [each for each in card["notes"] if "No threshold reaches" in each],
        "unshown": [],
        "unproven": False,
        "held_back": [],
    }


def upgraded_estimator(state: dict[str, Any]) -> dict[str, Any]:
    """A pickled `TextClassifier` of format 2 held whole objects, and texts among them."""
    state = {"strict": True, "minus_one": None, **state}
    if release := state.pop("_release", None):
        state["_stored"] = release.card, release.record.as_arrays()
    return state


def roles_by_splitting_again(
    data: Mapping[str, Any], settings: Mapping[str, Any], corpus: Corpus
) -> Roles | None:
    """Format 1 kept no roles. They follow from its training file, to which rows may be added."""
    if "source_fingerprint" not in data:
        return None
    seen = data["sizes"]["training"] + data["sizes"]["validation"]
    for count in {seen, seen + data["sizes"]["test"], len(corpus.train)}:
        rows = corpus.train.take(np.arange(min(count, len(corpus.train))))
        if rows.fingerprint() != data["source_fingerprint"]:
            continue
        if len(rows) == seen:  # It was cross-validated, or had a test file.
            return Roles(rows.keys, rows.keys[:0])
        splitting = {name: settings[name] for name in ("seed", "min_examples") if name in settings}
        earlier = replace(corpus, train=rows, test=None, earlier=None)
        for near_copies in (False, True):
            with contextlib.suppress(InputError):
                splits = split_corpus(
                    earlier, positive=data["positive"], near_copies=near_copies, **splitting
                )
                if splits.fingerprint() == data["fingerprint"]:
                    return Roles(splits.seen.keys, splits.test.keys)
    return None
