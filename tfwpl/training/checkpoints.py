"""Saving a run after each epoch, and picking it up again.

A checkpoint is one .npz of plain arrays, named after the run's data and settings, so different
runs into one folder never meet.
"""

import contextlib
import hashlib
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tfwpl.console import note
from tfwpl.errors import InputError
from tfwpl.files import check_format, remove_abandoned, replacing
from tfwpl.training.progress import Progress
from tfwpl.training.trainer import Trainer

FORMAT_VERSION = 1


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[tuple[dict[str, Any], Any]]:
    try:
        with np.load(path, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].item())
            check_format(path, header, FORMAT_VERSION)
            yield header, arrays
    except InputError:
        raise
    except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(
            f"The checkpoint {path} is damaged ({error}). Train without --resume to start again."
        ) from error


class Checkpoint:
    def __init__(self, out: Path, identity: dict[str, Any]) -> None:
        """`identity` holds whatever must be unchanged for a resumed run to be the same run."""
        self.identity = identity
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
        self.path = out / ".checkpoints" / f"{digest[:16]}.npz"

    def _changes(self, path: Path) -> list[str]:
        with _opened(path) as (header, _):
            before = header["identity"]
        # A setting added since the checkpoint was written cannot have been changed.
        return [
            f"the {name}" if name in ("data", "word vectors") else f"{name} (was {value!r})"
            for name, value in before.items()
            if self.identity.get(name) != value
        ]

    def find(self) -> bool:
        """Whether there is a checkpoint to resume. Refuses if there are only other runs'."""
        changes = {path: self._changes(path) for path in self.path.parent.glob("*.npz")}
        if not changes:
            note(f"There is no checkpoint in {self.path.parent.parent}; starting from epoch 1.")
            return False
        nearest = min(changes, key=lambda path: len(changes[path]))
        if changes[nearest]:
            raise InputError(
                f"Cannot resume, because these have changed: {', '.join(changes[nearest])}. "
                "Change them back, or train without --resume."
            )
        self.path = nearest
        return True

    def save(self, trainer: Trainer, state: Progress) -> None:
        groups = {
            "variable": [variable.numpy() for variable in trainer.variables],
            "averaged": state.averaged if trainer.settings.averaging else [],
            "best": state.best,
        }
        header = {
            "format_version": FORMAT_VERSION,
            "identity": self.identity,
            "history": state.history,
            "sizes": {group: len(values) for group, values in groups.items()},
        }
        arrays: dict[str, Any] = {
            f"{group}_{place}": value
            for group, values in groups.items()
            for place, value in enumerate(values)
        }
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(self.path) as file:
            np.savez(file, header=json.dumps(header), **arrays)

    def restore(self, trainer: Trainer) -> Progress:
        with _opened(self.path) as (header, arrays):
            groups = {
                group: [arrays[f"{group}_{place}"] for place in range(size)]
                for group, size in header["sizes"].items()
            }
            for variable, value in zip(trainer.variables, groups["variable"], strict=True):
                variable.assign(value)
        note(f"Resuming after epoch {len(header['history'])}.")
        return Progress(header["history"], groups["averaged"], groups["best"])

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
        remove_abandoned(self.path.parent)
        with contextlib.suppress(OSError):  # Another run's checkpoint may be there.
            self.path.parent.rmdir()
