"""Which of a source's rows the versions of a model have met."""

import contextlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tfwpl.console import note
from tfwpl.data.corpus import Corpus
from tfwpl.data.fingerprints import Roles
from tfwpl.data.splits import split_corpus
from tfwpl.errors import InputError
from tfwpl.serving.card import read_card
from tfwpl.serving.record import read_roles
from tfwpl.serving.versions import versions


def _split_again(card: dict[str, Any], corpus: Corpus) -> Roles | None:
    """Format 1 kept no roles. They follow from its training file, to which rows may be added."""
    data, settings = card["data"], card["settings"]
    if "source_fingerprint" not in data:
        return None
    seen = data["sizes"]["training"] + data["sizes"]["validation"]
    for count in {seen, seen + data["sizes"]["test"], len(corpus.train)}:
        rows = corpus.train.take(np.arange(min(count, len(corpus.train))))
        if rows.fingerprint() != data["source_fingerprint"]:
            continue
        if len(rows) == seen:  # It was cross-validated, or had a test file.
            return Roles(rows.keys, rows.keys[:0])
        splitting = {name: settings[name] for name in ("seed", "min_examples") if name in settings}
        with contextlib.suppress(InputError):
            earlier = replace(corpus, train=rows, test=None)
            splits = split_corpus(earlier, positive=data["positive"], **splitting)
            if splits.fingerprint() == data["fingerprint"]:
                return Roles(splits.seen.keys, splits.test.keys)
    return None


def roles_of(version: Path, corpus: Corpus) -> Roles | None:
    """None if there is no telling."""
    card = read_card(version)
    try:
        stored = read_roles(version, card)
    except InputError as error:
        note(f"Warning: {error}")
        stored = None
    return stored or _split_again(card, corpus)


def roles_so_far(base: Path, corpus: Corpus) -> Roles | None:
    """What the live version learnt, and what else any version has held out."""
    if not ((found := versions(base)) and (roles := roles_of(found[-1], corpus))):
        return None
    held_out = [roles.held_out]
    for version in found[:-1]:
        with contextlib.suppress(InputError):  # An old version's damage is no reason to stop.
            if own := read_roles(version, read_card(version)):
                held_out.append(own.held_out)
    return Roles(roles.learnt, np.setdiff1d(np.concatenate(held_out), roles.learnt))
