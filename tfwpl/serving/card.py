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

FORMAT_VERSION = 1
CARD = "assets.extra/card.json"
_LIBRARIES = {"tfwpl", "keras", "tensorflow", "tensorflow-text", "numpy"}


def _version(library: str) -> str | None:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return None


def new_card(**content: Any) -> dict[str, Any]:
    versions = {library: _version(library) for library in sorted(_LIBRARIES)}
    return {
        "format_version": FORMAT_VERSION,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {"python": platform.python_version(), **versions},
        **content,
    }


def write_card(folder: Path, card: dict[str, Any]) -> None:
    text = json.dumps(card, indent=2, allow_nan=False, default=np.generic.item)
    (folder / CARD).write_text(text + "\n", encoding="utf-8")


def read_card(folder: Path) -> dict[str, Any]:
    path = folder / CARD
    try:
        card = json.loads(path.read_bytes())
    except FileNotFoundError as error:
        raise InputError(f"{folder} is not a tfwpl model: it has no {CARD}.") from error
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}.") from error
    check_format(path, card, FORMAT_VERSION)
    for key in ("kind", "labels", "thresholds"):
        if key not in card:
            raise InputError(f"{path} is damaged: it has no {key!r}.")
    return card
