"""The model card: what a version folder says about itself."""

import json
import platform
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from tfwpl.errors import InputError
from tfwpl.files import check_format

FORMAT_VERSION = 2
CARD = "assets.extra/card.json"
_REQUIRED: dict[str, Any] = {
    "kind": str,
    "labels": list,
    "thresholds": list,
    "calibration": {"slope": list, "intercept": list, "of_probabilities": bool | list},
    "exclusive": bool,
    "other_label": str | None,
    "operating_point": {"beta": int | float},
    "settings": dict,
    "data": {"source": str, "sizes": dict},
    "metrics": {"validation": {"labels": dict, "macro": dict}},
    "notes": list,
}
_LIBRARIES = {"tfwpl", "keras", "tensorflow", "tensorflow-text", "numpy"}


def _version(library: str) -> str | None:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return None


def new_card(content: dict[str, Any]) -> dict[str, Any]:
    versions = {library: _version(library) for library in sorted(_LIBRARIES)}
    stamp = {
        "format_version": FORMAT_VERSION,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {"python": platform.python_version(), **versions},
    }
    return {**stamp, **content, **stamp}  # It comes first, and replaces any earlier one.


def write_card(folder: Path, card: dict[str, Any]) -> None:
    text = json.dumps(card, indent=2, allow_nan=False, default=np.generic.item)
    (folder / CARD).write_text(text + "\n", encoding="utf-8")


def _check_entries(path: Path, found: Any, required: dict[str, Any]) -> None:
    for key, kind in required.items():
        is_nested = isinstance(kind, dict)
        if key not in found or not isinstance(found[key], dict if is_nested else kind):
            raise InputError(f"{path} is damaged: its {key!r} is missing, or of the wrong kind.")
        if is_nested:
            _check_entries(path, found[key], kind)


def read_card(folder: Path) -> dict[str, Any]:
    path = folder / CARD
    try:
        card = json.loads(path.read_bytes())
    except FileNotFoundError as error:
        raise InputError(f"{folder} is not a tfwpl model: it has no {CARD}.") from error
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is damaged, or cannot be read: {error}.") from error
    check_format(path, card, FORMAT_VERSION)
    _check_entries(path, card, _REQUIRED)
    return card
