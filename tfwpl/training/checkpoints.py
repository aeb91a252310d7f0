"""Saving a run after each epoch, and picking it up again.

A checkpoint is one .npz of plain arrays, named after the run's data and settings, so different
runs into one folder never meet.
"""

import contextlib
import hashlib
import json
import time
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tfwpl.console import note
from tfwpl.errors import InputError
from tfwpl.files import check_format, remove_abandoned, replacing
from tfwpl.store.migrations.checkpoints import upgraded_checkpoint
from tfwpl.training.progress import Progress

if TYPE_CHECKING:  # It loads TensorFlow.
    from tfwpl.models.branch import Branch

FORMAT_VERSION = 5
_LARGE_BYTES, _REST_SECONDS = 50_000_000, 30
_LAST_HELD_BACK = "0" * 16 + ".npz"
_IN_HEADER = ("history", "shares", "cascade", "plans", "fold", "epoch")


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[tuple[dict[str, Any], Any]]:
    try:
        with np.load(path, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].item())
            check_format(path, header, FORMAT_VERSION)
            yield upgraded_checkpoint(header, arrays), arrays
    except InputError:
        raise
    except (OSError, EOFError, LookupError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(
            f"The checkpoint {path} is damaged ({error}). Train without --resume to start again."
        ) from error


def _changes(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    def described(name: str) -> str:
        if name == "data" or " " in name:  # A fingerprint, whose value tells nothing.
            return f"the {name}"
        return f"{name} (was {before[name]!r})" if name in before else f"{name} (is new)"

    same = {name for name in now if name in before and before[name] == now[name]}
    return [described(name) for name in {**before, **now} if name not in same]


class Checkpoints:
    """One run's checkpoint, in a folder that other runs may share."""

    def __init__(self, out: Path, resume: bool) -> None:
        self._folder, self._resume = out / ".checkpoints", resume
        self._damage: InputError | None = None
        self._next = 0.0
        self.request: dict[str, Any] | None = None  # The run's job and recipe, to be stored too.

    def waiting(self) -> dict[Path, dict[str, Any]]:
        """The headers of the runs that could be resumed. A damaged one is kept in `_damage`."""
        found, self._damage = {}, None
        for path in sorted(self._folder.glob("[0-9a-f]" * 16 + ".npz")) if self._resume else ():
            try:
                with _opened(path) as (header, _):
                    found[path] = header
            except InputError as error:
                self._damage = error
        return found

    @property
    def due(self) -> bool:
        """False for a while after a large checkpoint was written."""
        return time.monotonic() >= self._next

    def open(self, identity: dict[str, Any]) -> Progress:
        """Start the run, or read how far it came. `identity` is what makes it the same run."""
        self._identity = json.loads(json.dumps(identity))
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
        self._path = self._folder / f"{digest[:16]}.npz"
        if not (self._resume and (found := self._find())):
            return Progress()
        self._path = found
        with _opened(found) as (header, arrays):
            self._stored = header["arrays"]
            state = Progress(**{name: header[name] for name in _IN_HEADER if name in header})
            for name, keys in self._stored.items():
                state.best[name] = [arrays[key] for key in keys["best"]]
            state.out_of_fold.extend(arrays.get("out_of_fold", ()))
            for part in ("validation", "test"):
                if f"{part}_scores" in arrays:
                    state.held_out[part] = arrays[f"{part}_scores"]
        note(f"Resuming after epoch {state.epoch}.")
        return state

    def restore(self, branches: Mapping[str, "Branch"]) -> None:
        """Put the opened run's variables into its branches, once they have started."""
        with _opened(self._path) as (_, arrays):
            for name, branch in branches.items():
                keys = self._stored[name]["variables"]
                for variable, key in zip(branch.variables, keys, strict=True):
                    variable.assign(arrays[key])

    def _find(self) -> Path | None:
        """The checkpoint to resume. Raises if all those that exist belong to other runs."""
        waiting = self.waiting().items()
        changes = {path: _changes(header["identity"], self._identity) for path, header in waiting}
        if self._damage and all(changes.values()):  # It may be this run's.
            raise self._damage
        if not changes:
            note(f"There is no checkpoint in {self._folder.parent}; starting from epoch 1.")
            return None
        nearest = min(changes, key=lambda path: (len(changes[path]), path != self._path))
        if changes[nearest]:
            raise InputError(
                f"Cannot resume, because these have changed: {', '.join(changes[nearest])}. "
                "Change them back, or train without --resume."
            )
        return nearest

    def save(self, branches: Mapping[str, "Branch"], state: Progress) -> None:
        values: dict[str, Any] = {"out_of_fold": state.out_of_fold}
        values |= {f"{part}_scores": scores for part, scores in state.held_out.items()}
        stored: dict[str, dict[str, list[str]]] = {name: {} for name in branches}
        for name, branch in branches.items():
            groups = {"variables": branch.variables, "best": state.best.get(name, ())}
            for group, members in groups.items():
                stored[name][group] = [f"{name}_{group}_{n}" for n in range(len(members))]
                values.update(zip(stored[name][group], members, strict=True))
        header = {
            "format_version": FORMAT_VERSION,
            "identity": self._identity,
            "request": self.request,
            **{name: getattr(state, name) for name in _IN_HEADER},
            "arrays": stored,
        }
        self._folder.mkdir(parents=True, exist_ok=True)
        with replacing(self._path) as file:
            # NumPy copies each variable only as it writes it.
            np.savez(file, header=json.dumps(header), **values)
            self._next = time.monotonic() + _REST_SECONDS * (file.tell() > _LARGE_BYTES)

    def keep_as_last(self) -> None:
        """Keep it for a retry with another floor. It replaces the last one kept, to save disk."""
        with contextlib.suppress(FileNotFoundError):
            self._path.replace(self._folder / _LAST_HELD_BACK)

    def discard(self) -> None:
        for path in (self._path, self._folder / _LAST_HELD_BACK):
            path.unlink(missing_ok=True)
        remove_abandoned(self._folder)
        with contextlib.suppress(OSError):  # Another run's checkpoint may be there.
            self._folder.rmdir()
