"""Cards and version folders of earlier formats."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from tfwpl.data.splits import TEST_SHARE
from tfwpl.decisions.operating_point import OperatingPoint
from tfwpl.rows import Rows, SourceColumns
from tfwpl.rows.fingerprints import Roles
from tfwpl.store.job import ColumnOptions, Job, Recipe


def has_record(stamp: Mapping[str, Any]) -> bool:
    return bool(stamp["format_version"] > 1)


def report_quotes_texts(stamp: Mapping[str, Any]) -> bool:
    return bool(stamp["format_version"] < 3)


def _job(card: Mapping[str, Any]) -> Job:
    columns, rates = ColumnOptions.as_read(SourceColumns.from_json(card["data"].get("columns"))), {}
    if rows := card.get("thresholds_from", {}).get("rows"):
        labels = card["metrics"]["validation"]["labels"]
        counts = {name: figures["positives"] for name, figures in labels.items()}
        rates = {name: count / rows for name, count in counts.items() if 0 < count < rows}
    point = OperatingPoint(**card["operating_point"]).with_default_confidence()
    extras = columns.group_column is not None, columns.weight_column is not None
    return Job(card["labels"], columns, *extras, point, rates)


def upgraded_job(job: Mapping[str, Any]) -> dict[str, Any]:
    """Before format 5, no model had features or times."""
    return {"features": [], "time": None, **job}


def trained_branches(settings: Mapping[str, Any]) -> list[str]:
    """The setting `bag_of_words` used to switch the linear branches off."""
    off = () if settings.get("bag_of_words", True) else ("linear", "words")
    return [name for name in settings["branches"] if name not in off]


def upgraded_recipe(recipe: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """Drop `folding`, and turn `bag_of_words` into `branches`. Format 3 could name both."""
    named = {n: v for n, v in recipe["named"].items() if n not in ("bag_of_words", "folding")}
    if "bag_of_words" in recipe["named"]:
        named["branches"] = trained_branches(settings)
    return {**recipe, "named": named}


def _recipe(settings: Mapping[str, Any]) -> Recipe:
    """An old card does not say what the user named, so take its branches and its encoder."""
    named = {"branches": trained_branches(settings)} if "branches" in settings else {}
    return Recipe(None, named | {n: v for n, v in settings.items() if n == "encoder"})


def _rows(sizes: Mapping[str, int]) -> int:
    """Estimate the training file's rows. Test rows beyond the usual share came from another."""
    seen = sizes.get("training", 0) + sizes.get("validation", 0)
    return min(sum(sizes.values()), round(seen / (1 - TEST_SHARE)))


def upgraded_card(card: Mapping[str, Any]) -> Mapping[str, Any]:
    """Add the entries that the card's format did not have."""
    if card["format_version"] >= 3:
        recipe = upgraded_recipe(card["recipe"], card["settings"])
        return {**card, "recipe": recipe, "job": upgraded_job(card["job"])}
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


def roles_from_its_file(data: Mapping[str, Any], rows: Rows) -> Roles | None:
    """For a version with no record: if `rows` begin with its source, count all that as learnt."""
    if "source_fingerprint" not in data:
        return None
    seen = data["sizes"]["training"] + data["sizes"]["validation"]
    for count in {seen, seen + data["sizes"]["test"], len(rows)}:
        first = rows.take(range(min(count, len(rows))))
        if first.fingerprint() == data["source_fingerprint"]:
            return Roles(first.keys, first.keys[:0])
    return None
