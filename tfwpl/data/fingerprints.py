"""Knowing a text again without keeping it."""

import hashlib
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np


def _digest(text: str) -> bytes:
    plain = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return hashlib.sha1(plain.encode(errors="replace"), usedforsecurity=False).digest()[:8]


def text_keys(texts: Iterable[str]) -> np.ndarray:
    """64 bits a text, which ignore case and spacing. Stored models depend on them."""
    return np.fromiter(map(_digest, texts), "S8").view("<u8")


class Roles(NamedTuple):
    """The keys of the texts that a model learnt from, and of those that it was tested on."""

    learnt: np.ndarray
    held_out: np.ndarray
