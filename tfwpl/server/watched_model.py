"""A base path whose highest sound version is served."""

import contextlib
from pathlib import Path
from typing import Any

from tfwpl.console import note
from tfwpl.errors import InputError
from tfwpl.server.loaded_version import LoadedVersion
from tfwpl.store.versions import versions


def _state_of_files(version: Path) -> frozenset[tuple[Path, int, int]]:
    """It changes while a version is being copied in, and when a damaged one is mended."""
    found = set()
    for path in version.rglob("*"):
        with contextlib.suppress(OSError):
            found.add((path, (stat := path.stat()).st_size, stat.st_mtime_ns))
    return frozenset(found)


class WatchedModel:
    """A request keeps the `live` version that it found, so a change of version drops none."""

    def __init__(self, name: str, base: Path) -> None:
        self.name, self._base = name, base
        self.live: LoadedVersion | None = None
        self._errors: dict[int, str] = {}  # For each version that was met; "" if it loaded.
        self._damaged: dict[Path, object] = {}
        self._live_folder: tuple[Path, int, int] | None = None

    def _load(self, version: Path) -> LoadedVersion | None:
        if self._damaged.get(version) == (files := _state_of_files(version)):
            return None
        try:
            loaded, error = LoadedVersion(version), ""
        except InputError as damage:
            loaded, error, self._damaged[version] = None, str(damage), files
            note(f"Warning: {self.name} cannot take up version {version.name}. {error}")
        self._errors = {**self._errors, int(version.name): error}
        return loaded

    def refresh(self) -> bool:
        """Take up the highest version that loads. True if that is another than before."""
        for version in reversed(versions(self._base)):
            # A base path that was replaced as a whole has other versions under the old numbers.
            graph = (version / "saved_model.pb").stat()
            if (folder := (version, graph.st_ino, graph.st_mtime_ns)) == self._live_folder:
                break
            if loaded := self._load(version):
                self.live, self._live_folder = loaded, folder
                note(f"{self.name}: version {loaded.number} is live.")
                return True
            if self.live and int(version.name) <= self.live.number:
                break  # What is in memory is newer than any other.
        return False

    def statuses(self) -> dict[int, dict[str, Any]]:
        """By version, the newest first, as TF Serving's `ModelVersionStatus`."""
        live, found = self.live, {}
        for number, error in sorted(self._errors.items(), reverse=True):
            is_live = live is not None and number == live.number
            error = "" if is_live else error.replace(str(self._base), self.name)
            found[number] = {
                "version": str(number),
                "state": "AVAILABLE" if is_live else "END",
                "status": {"error_code": "DATA_LOSS" if error else "OK", "error_message": error},
            }
        return found
