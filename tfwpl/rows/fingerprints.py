"""Knowing a text or a row again without keeping it."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from tfwpl.rows.features import Kind, as_numpy, kind_of, used_categories

_CONTEXT = 24  # Rows.
# Normalising sorts each run of combining marks in quadratic time, so a very long one is cut.
# Two half-width Japanese marks count as letters until they are normalised.
_MARKS = re.compile(r"((?:[^\x00-\x7f\w\s]|[\uff9e\uff9f]){256})")


def folded(text: str) -> str:
    """In one case and one Unicode form."""
    if text.isascii():
        return text.lower()
    return "".join(unicodedata.normalize("NFKC", each) for each in _MARKS.split(text)).casefold()


def _digest(text: str) -> bytes:
    plain = " ".join(folded(text).split())
    return hashlib.sha1(plain.encode(errors="replace"), usedforsecurity=False).digest()[:8]


def text_keys(texts: Iterable[str]) -> np.ndarray:
    """64 bits a text, which ignore case and spacing. Stored models depend on them."""
    return np.fromiter(map(_digest, texts), "S8").view("<u8")


def mixed(keys: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser, after which each bit depends on all the others."""
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))


def value_keys(array: pa.Array) -> np.ndarray:
    """64 bits for each value of a feature. Equal values, and gaps, share them."""
    if kind_of(array) == Kind.CATEGORY:
        names, places = used_categories(array)
        return text_keys(names)[places]
    values = as_numpy(array).astype(np.float64) + 0.0  # Adding makes -0 into 0.
    return np.where(np.isnan(values), np.inf, values).view(np.uint64)


def row_keys(of_texts: np.ndarray, features: Mapping[str, pa.Array]) -> np.ndarray:
    """64 bits a row, whatever the order of its columns. Stored models depend on them."""
    keys = of_texts.copy()
    for of_name, array in zip(text_keys(features), features.values(), strict=True):
        keys += mixed(mixed(value_keys(array)) ^ of_name)
    return keys


def keys_in_context(keys: np.ndarray) -> np.ndarray:
    """A different key for each row, from it and the few above it. Stored models depend on them."""
    padded, found = np.append(np.zeros(_CONTEXT, np.uint64), keys), keys
    for start in range(_CONTEXT):
        found = mixed(found) + padded[start : start + len(keys)]
    return mixed(found + pd.Series(found).groupby(found).cumcount().to_numpy(np.uint64))


def group_keys(groups: np.ndarray) -> np.ndarray:
    """For each row's group, or 0 where it has none. No text that is a group's name shares it."""
    names, places = np.unique(groups, return_inverse=True)
    keys = text_keys(f"\0group {name.encode(errors='replace').hex()}" for name in names)
    return np.where(names == "", np.uint64(0), keys)[places]


class Roles(NamedTuple):
    """The keys of the texts that a model learnt from, and of those that it was tested on."""

    learnt: np.ndarray
    held_out: np.ndarray


def places_among(keys: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Each key's place in the sorted `known`, or -1."""
    if not len(known):
        return np.full(len(keys), -1)
    places = np.searchsorted(known, keys) % len(known)
    return np.where(known[places] == keys, places, -1)


def places_of_copies(keys: np.ndarray, source: np.ndarray) -> np.ndarray:
    """Where in `source` each key is. The second copy of a key gets its second place, and so on."""
    order, own_order = np.argsort(source, kind="stable"), np.argsort(keys, kind="stable")
    copy = np.arange(len(keys)) - np.searchsorted(keys[own_order], keys[own_order])
    places = np.searchsorted(source[order], keys[own_order]) + copy
    return order[places.clip(max=len(source) - 1)][np.argsort(own_order)]
