"""Making an earlier version live again."""

from pathlib import Path

from tfwpl.console import note, verbosity
from tfwpl.errors import InputError, listing
from tfwpl.files import StrPath
from tfwpl.release.outcomes import job_warnings
from tfwpl.serving.classifier import Classifier, load
from tfwpl.store.card import CARD
from tfwpl.store.copies import copy_version
from tfwpl.store.versions import HELD_BACK, check_base, versions


def _before_live(found: list[Path]) -> Path:
    """The version before the live one or, if that is a copy, before its original."""

    def identity(version: Path) -> bytes | Path:
        return (version / CARD).read_bytes() if (version / CARD).is_file() else version

    if not (original := list(map(identity, found)).index(identity(found[-1]))):
        raise InputError(
            f"The live version, {found[-1].name}, has the first model in {found[0].parent}, so "
            "there is no earlier one. To go to a later one, give --to."
        )
    return found[original - 1]


def _named(found: list[Path], base: Path, to: int | StrPath) -> Path:
    if not str(to).isdecimal():
        return Path(str(to)) if Path(str(to)).exists() else base / str(to)
    by_number = {int(version.name): version for version in found}
    if int(str(to)) not in by_number:
        raise InputError(f"{base} has no version {to}. It has {listing(by_number)}.")
    return by_number[int(str(to))]


def rollback(base: StrPath, *, to: int | StrPath | None = None, verbose: bool = True) -> Classifier:
    """Copy an earlier version to the next number, which TF Serving's default policy puts live.

    `to` is its number, or the folder of a model that was held back. By default it is the model
    before the live one, and each further rollback goes one more step back.
    """
    base = Path(base)
    check_base(base)
    found = versions(base)
    if not (found or (to is not None and versions(base / HELD_BACK))):
        raise InputError(f"There is no model in {base}. Give a base path.")
    model = load(_before_live(found) if to is None else _named(found, base, to))
    if found and model.path.resolve() == found[-1].resolve():
        raise InputError(f"Version {found[-1].name} is live already.")
    model.warm_up()
    version = copy_version(model.path, model.typed_card, base)
    with verbosity(verbose):
        note(f"Version {version.name} is a copy of {model.path}.")
        for message in job_warnings(found[-1] if found else None, model.typed_card.job):
            note(f"Warning: {message}")
    return Classifier(version)
