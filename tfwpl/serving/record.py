"""What a version keeps of its data: held-out scores and fingerprints, and no text."""

import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from tfwpl.data.fingerprints import Roles
from tfwpl.errors import InputError
from tfwpl.text.profile import WordProfile, known_words
from tfwpl.training.fitted import Fitted

RECORD = "assets.extra/held_out.npz"
_MOST_LABELS_IN_FLOAT32 = 500


class Scored(NamedTuple):
    targets: np.ndarray
    scores: np.ndarray


class Folded(NamedTuple):
    """The out-of-fold scores of texts that the model then learnt, by their sorted keys."""

    keys: np.ndarray
    scores: np.ndarray


@dataclass(frozen=True)
class Record:
    """Whatever is not known of a model is None."""

    validation: Scored  # It chose the thresholds.
    test: Scored | None = None
    folded: Folded | None = None
    roles: Roles | None = None
    words: WordProfile | None = None

    @property
    def judged(self) -> Scored:
        """The rows to judge the model by."""
        return self.test or self.validation

    @classmethod
    def of(cls, fitted: Fitted) -> Self:
        validation = Scored(fitted.validation.targets, fitted.validation.scores)
        if not (trained := fitted.trained):
            return cls(validation)
        splits, rows, seen = trained.splits, trained.test_rows, trained.splits.seen
        roles = Roles(np.unique(seen.keys), np.unique(splits.test.keys))
        test = known = folded = None
        if len(splits.test):
            test, known = Scored(trained.test.targets, trained.test.scores), known_words(seen.texts)
        elif not splits.folds:
            known = known_words(splits.train.texts)
        if splits.folds:
            order = np.argsort(splits.train.keys)
            folded = Folded(splits.train.keys[order], validation.scores[order])
        return cls(validation, test, folded, roles, WordProfile.of(rows.texts, known))


_TUPLES: dict[str, Any] = {
    "validation": Scored,
    "test": Scored,
    "folded": Folded,
    "roles": Roles,
    "words": WordProfile,
}


def write_record(folder: Path, record: Record) -> None:
    arrays: dict[str, Any] = {}
    for name in _TUPLES:
        if part := getattr(record, name):
            arrays.update({f"{name}.{field}": value for field, value in part._asdict().items()})
    if record.validation.scores.shape[1] > _MOST_LABELS_IN_FLOAT32:
        for name in arrays.keys() & {"validation.scores", "test.scores", "folded.scores"}:
            if np.abs(arrays[name]).max() < 1e4 and arrays[name].min() < 0:  # Logits.
                arrays[name] = arrays[name].astype(np.float16)
    np.savez_compressed(folder / RECORD, **arrays)


def _read(folder: Path, names: list[str]) -> dict[str, Any]:
    try:
        with np.load(folder / RECORD, allow_pickle=False) as arrays:
            found = {}
            for name in names:
                keys = [f"{name}.{field}" for field in _TUPLES[name]._fields]
                if keys[0] in arrays or name == "validation":
                    values = (arrays[key] for key in keys)
                    found[name] = _TUPLES[name](
                        *(v.astype("f") if v.dtype == "float16" else v for v in values)
                    )
            return found
    except (OSError, EOFError, LookupError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{folder / RECORD} is missing or damaged ({error}).") from error


def read_record(folder: Path, card: dict[str, Any]) -> Record | None:
    """None for format 1, which kept none."""
    return Record(**_read(folder, list(_TUPLES))) if card["format_version"] > 1 else None


def read_roles(folder: Path, card: dict[str, Any]) -> Roles | None:
    """Without the scores, which may be large."""
    return _read(folder, ["roles"]).get("roles") if card["format_version"] > 1 else None
