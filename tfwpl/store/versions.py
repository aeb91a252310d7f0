"""A TF Serving base path: numbered version folders that appear whole and are never replaced."""

import errno
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from tfwpl.errors import InputError, listing
from tfwpl.files import check_writable, flush_to_disk, partial_path, remove_abandoned
from tfwpl.store.card import read_card

HELD_BACK = "held-back"  # TF Serving looks only at the numbered folders beside it.


def _numbered(base: Path) -> list[Path]:
    entries = base.iterdir() if base.is_dir() else ()
    numbered = (path for path in entries if path.name.isascii() and path.name.isdigit())
    return sorted(numbered, key=lambda path: int(path.name))


def _is_version(path: Path) -> bool:
    return (path / "saved_model.pb").is_file()


def versions(base: Path) -> list[Path]:
    """The version folders, oldest first. The last is live."""
    return list(filter(_is_version, _numbered(base)))


def live_version(base: Path) -> Path | None:
    """The version that TF Serving would serve."""
    return next(reversed(versions(base)), None)


def _check_name(path: Path) -> None:
    if re.search(r"[\[*?\\]", path.absolute().as_posix()):
        raise InputError(
            f"TensorFlow cannot load a model from {path.absolute()}: it reads [, *, ? and \\ in a "
            "path as a pattern. Use another folder."
        )


def find_version(path: Path) -> Path:
    """A version folder itself, or the highest one in a base path."""
    found = path if _is_version(path) else live_version(path)
    if found is None:
        raise InputError(f"There is no model in {path}. Give a version folder, or its base path.")
    _check_name(found)
    return found


def base_of(version: Path) -> Path:
    """The base path that a version is in, or is held back from."""
    return version.parent.parent if version.parent.name == HELD_BACK else version.parent


def have_same_weights(first: Path, second: Path) -> bool:
    """Whether one is a copy of the other, going by the checksums in the variables' index."""
    indexes = [version / "variables/variables.index" for version in (first, second)]
    return all(map(Path.is_file, indexes)) and indexes[0].read_bytes() == indexes[1].read_bytes()


def check_base(base: Path) -> None:
    """Refuse a base path where a new version could not go."""
    _check_name(base)
    check_writable(base)
    if _is_version(base):
        raise InputError(f"{base} is a version folder. Give the base path, {base.parent}.")


def check_same_labels(base: Path, labels: Sequence[str], advice: str = "") -> None:
    """Refuse a model that would break the live one's callers."""
    if (live := live_version(base)) and (before := read_card(live).job.labels) != list(labels):
        raise InputError(
            f"{live} has the labels {listing(before)}, and this model has {listing(labels)}. "
            f"TF Serving would put it live in that one's place. Choose another --out{advice}."
        )


def add_version(
    base: Path, write: Callable[[Path], None], check: Callable[[], None] = lambda: None
) -> Path:
    """Have `write` fill a hidden folder, then give that the next version number.

    `check` may refuse it. It runs again if another version appears first.
    """
    check_base(base)
    base.mkdir(parents=True, exist_ok=True)
    remove_abandoned(base)
    partial = partial_path(base)
    try:
        partial.mkdir()
        write(partial)
        for path in (*partial.rglob("*"), partial):
            flush_to_disk(path)
        while True:
            taken = _numbered(base)
            check()
            version = base / str(int(taken[-1].name) + 1 if taken else 1)
            try:
                partial.rename(version)  # Fails, and replaces nothing, if another run was first.
            except OSError as error:
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                    raise
            else:
                flush_to_disk(base)
                return version
    finally:
        shutil.rmtree(partial, ignore_errors=True)
