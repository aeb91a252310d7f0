"""Splitting text into words, with only the ops that TF Serving links."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfwpl.errors import InputError
from tfwpl.text.folding import fold
from tfwpl.text.limits import FOLDING, MOST_BYTES, TOO_LONG
from tfwpl.text.marks import with_bounded_marks

# Scripts written without spaces give one token a character; the convolution joins them up.
# Currency signs, emoji, "!" and "?" are tokens too: they say a lot in short messages.
_SINGLES = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Sc}\p{So}!?"
_LONGEST_WORD = 64
_SEPARATORS = r"[^\p{L}\p{N}\p{M}\p{Sc}\p{So}!? \n\t]+"


def text_ops() -> Any:
    """tensorflow-text. Importing it also registers the ops that a stored graph uses."""
    try:
        import tensorflow_text
    except ModuleNotFoundError as error:
        raise InputError(
            "Text models need tensorflow-text, which is built for Linux and Arm Macs only. On "
            "Windows, use WSL. The losses, metrics and callbacks work without it."
        ) from error
    return tensorflow_text


def as_tensor(texts: Sequence[str | bytes]) -> tf.Tensor:
    """A string tensor. Lone surrogates, which UTF-8 cannot hold, count as invalid bytes."""
    raw = [t if isinstance(t, bytes) else t.encode(errors="surrogatepass") for t in texts]
    if max(map(len, raw), default=0) > MOST_BYTES:
        raise InputError(TOO_LONG)
    return tf.constant(raw, tf.string, shape=[len(raw)])


def _within_limit(texts: tf.Tensor) -> tf.Tensor:
    """A server refuses the request before it does any work on it."""
    fits = tf.reduce_all(tf.strings.length(texts) <= MOST_BYTES)
    with tf.control_dependencies([tf.raw_ops.Assert(condition=fits, data=[TOO_LONG])]):
        return tf.identity(texts)


def split_words(texts: tf.Tensor, folding: int = FOLDING) -> tf.RaggedTensor:
    """The normalised, case-folded words of each text in a `string[B]` tensor."""
    # Text ops pass invalid UTF-8 through, and some stop at a NUL. Both become spaces.
    texts = tf.strings.unicode_transcode(
        _within_limit(texts),
        "UTF-8",
        "UTF-8",
        replacement_char=ord(" "),
        replace_control_characters=True,
    )
    if folding == 1:
        texts = text_ops().case_fold_utf8(with_bounded_marks(texts))
    else:
        texts = fold(texts, text_ops())
    texts = tf.strings.regex_replace(texts, _SEPARATORS, " ")
    texts = tf.strings.regex_replace(texts, rf"[{_SINGLES}]\p{{M}}*", r" \0 ")
    words = tf.raw_ops.StringSplitV2(input=texts, sep="")
    values = words.values
    if folding > 1:
        values = tf.strings.substr(values, 0, _LONGEST_WORD, unit="UTF8_CHAR")
    return tf.RaggedTensor.from_value_rowids(
        values, words.indices[:, 0], nrows=words.shape[0], validate=False
    )
