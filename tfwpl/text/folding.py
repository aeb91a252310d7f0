"""Giving one form to spellings that a reader takes for the same word.

Recent TF Serving images seem to lack ICU's NFKC data, so width and case are folded by a table in
the graph. Stored models depend on these rules: to change them, add a folding.
"""

import functools
import unicodedata
from typing import Any

import numpy as np
import tensorflow as tf

from tfwpl.text.marks import with_bounded_marks

# Turkish pairs I with a dotless i; Romanian and Persian have two code points for one letter.
_LOOK_ALIKES = str.maketrans("ıșțیىےکٱ", "işţيييكا")
_UNSEEN = r"\p{Cf}\x{034F}\x{115F}\x{1160}\x{180B}-\x{180F}\x{FE00}-\x{FE0F}\x{E0100}-\x{E01EF}"
# The vowel points of Hebrew, Arabic and Syriac, Arabic's stretching, and Devanagari's nukta.
_POINTS = (
    r"\x{0591}-\x{05BD}\x{05BF}\x{05C1}\x{05C2}\x{05C4}\x{05C5}\x{05C7}\x{0610}-\x{061A}\x{0640}"
    r"\x{064B}-\x{065F}\x{0670}\x{06D6}-\x{06DC}\x{06DF}-\x{06E8}\x{06EA}-\x{06ED}"
    r"\x{0730}-\x{074A}\x{093C}"
)
# Greek capitals drop their accents, and Russian its stress marks and the dots of yo.
_ACCENTED = (
    r"(\p{Greek})\p{Mn}+",
    r"(i)\x{0307}",
    r"(е)\x{0308}\x{0301}?",
    r"([аеиоуыэюяіє])[\x{0300}\x{0301}]",
)


def _plain(character: str) -> str:
    if character.isdecimal():
        return str(unicodedata.decimal(character))
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", character).casefold())
    return folded.translate(_LOOK_ALIKES)


@functools.cache
def _table() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The sorted code points that change, where each replacement starts, and the replacements."""
    changed = {code: new for code in range(128, 0x20000) if (new := _plain(chr(code))) != chr(code)}
    changed[0x10FFFF] = " "  # So that every search ends inside the table.
    starts = np.cumsum([0, *map(len, changed.values())], dtype=np.int32)
    codes = [ord(each) for new in changed.values() for each in new]
    return np.array(list(changed), np.int32), starts, np.array(codes, np.int32)


def _replaced(texts: tf.Tensor) -> tf.Tensor:
    keys, starts, replacements = map(tf.constant, _table())
    splits, codes = tf.raw_ops.UnicodeDecode(input=texts, input_encoding="UTF-8")
    place = tf.searchsorted(keys, codes)
    found = tf.equal(tf.gather(keys, place), codes)
    own = len(_table()[2]) + tf.range(tf.size(codes))  # An unchanged code's place, after the table.
    ends = [tf.where(found, tf.gather(starts, place + n), own + n) for n in (0, 1)]
    runs = tf.ragged.range(*ends)
    return tf.raw_ops.UnicodeEncode(
        input_values=tf.gather(tf.concat([replacements, codes], 0), runs.values),
        input_splits=tf.gather(runs.row_splits, splits),
        output_encoding="UTF-8",
    )


def fold(texts: tf.Tensor, text_ops: Any) -> tf.Tensor:
    """Fold texts that are valid UTF-8. Those in ASCII need only their capitals lowered."""
    texts = tf.strings.lower(texts)
    rows = tf.where(tf.strings.length(texts) > tf.strings.length(texts, unit="UTF8_CHAR"))
    others = _replaced(with_bounded_marks(tf.gather_nd(texts, rows)))
    others = text_ops.normalize_utf8(others, "NFD")
    others = tf.strings.regex_replace(others, f"[{_UNSEEN}{_POINTS}]+", "")
    others = tf.strings.regex_replace(others, "|".join(_ACCENTED), r"\1\2\3\4")
    return tf.tensor_scatter_nd_update(texts, rows, text_ops.normalize_utf8(others, "NFC"))
