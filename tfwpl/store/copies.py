"""Copying a version, which is how one is put live again."""

import shutil
from dataclasses import replace
from pathlib import Path

from tfwpl.store.card import Card, write_card
from tfwpl.store.migrations.cards import report_quotes_texts
from tfwpl.store.quotes import REPORT, copy_quotes, writing_quotes
from tfwpl.store.versions import add_version


def copy_files(version: Path, folder: Path) -> None:
    """Copy a folder without its permissions, since a version may have been made read-only."""
    folder.mkdir(exist_ok=True)
    for path in version.iterdir():
        (copy_files if path.is_dir() else shutil.copyfile)(path, folder / path.name)


def copy_version(version: Path, card: Card, base: Path) -> Path:
    """Add a copy as the next version. If its report quotes texts, move that beside the base."""
    own_report_quotes = report_quotes_texts(card.stamp)

    def write(folder: Path) -> None:
        copy_files(version, folder)
        if card.held_back:
            overruled = [f"Warning: {cause.message}" for cause in card.held_back]
            write_card(folder, replace(card, notes=[*card.notes, *overruled], held_back=()))
        if own_report_quotes:
            (folder / REPORT).unlink(missing_ok=True)

    copy = add_version(base, write)
    with writing_quotes(copy):
        copy_quotes(version, copy, own_report_quotes)
    return copy
