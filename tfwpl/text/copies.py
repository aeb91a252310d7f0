"""Telling copies of one text from different texts, so that a copy makes no word common."""

import numpy as np
import pandas as pd

FEWEST_TEXTS = 2  # What only one text has is private to it, and says nothing about another.
_ODD = np.uint64(0x9E3779B97F4A7C15)


def identities(keys: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """A number for each text, from its words' keys end to end. The same words give the same."""
    offsets = np.r_[0, np.cumsum(lengths)].astype(np.int64)
    places = np.arange(len(keys)) - np.repeat(offsets[:-1], lengths)
    mixed = pd.util.hash_array(keys.astype(np.uint64) + places.astype(np.uint64) * _ODD)
    return np.diff(np.append(np.uint64(0), mixed.cumsum())[offsets]).view(np.int64)
