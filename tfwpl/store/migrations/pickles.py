"""Pickles of earlier releases, which name their classes by import paths that are gone."""

import sys
from functools import partial
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

# By its old module, where each class is now. A pickled estimator now holds only plain data.
_MOVED = {
    "tfwpl.data.fingerprints": {"Roles": "tfwpl.rows.fingerprints"},
    "tfwpl.metrics.calibration": {"Calibration": "tfwpl.decisions.calibration"},
    "tfwpl.reports.mistakes": {"Mistake": "tfwpl.store.quotes"},
    "tfwpl.serving.publishing": {"Release": "tfwpl.release.publishing"},
    "tfwpl.serving.record": dict.fromkeys(("Folded", "Record", "Scored"), "tfwpl.store.record"),
    "tfwpl.text.profile": {"WordProfile": "tfwpl.store.record"},
}


def _moved_class(homes: dict[str, str], name: str) -> Any:
    if name not in homes:
        raise AttributeError(name)
    return resolve_name(f"{homes[name]}:{name}")


def register_old_paths() -> None:
    for path, homes in _MOVED.items():
        sys.modules[path] = module = ModuleType(path)
        vars(module)["__getattr__"] = partial(_moved_class, homes)


def upgraded_estimator(state: dict[str, Any]) -> dict[str, Any]:
    """Convert a pickled `TextClassifier`. Formats 2 and 3 keep their Keras model as an object."""
    unset = ["minus_one", "feature_column", "ignore_column", "column_type", "time_column"]
    unset += "base_rate", "flag_share", "miss_cost"
    state = {"strict": True, "all_features": False, **dict.fromkeys(unset), **state}
    if release := state.pop("_release", None):  # Format 2 held more objects, and texts among them.
        state["_stored"] = release.card, release.record.as_arrays()
    if isinstance(stored := state.get("_stored"), tuple):
        state["_stored"] = {"format_version": 3, "card": stored[0], "record": stored[1]}
    return state
