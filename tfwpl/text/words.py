"""Splitting text into words, with only the ops that TF Serving links."""

import functools
from collections.abc import Callable, Sequence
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


def within_limit(texts: tf.Tensor) -> tf.Tensor:
    """A server refuses the request before it does any work on it."""
    fits = tf.reduce_all(tf.strings.length(texts) <= MOST_BYTES)
    with tf.control_dependencies([tf.raw_ops.Assert(condition=fits, data=[TOO_LONG])]):
        return tf.identity(texts)


def traced_once(function: Callable[..., Any]) -> Callable[..., Any]:
    """One graph for all models, and for tensors of any size. A float's rows keep their shape."""
    traced = tf.function(function, autograph=False)

    def spec(value: Any) -> Any:
        if not tf.is_tensor(value):
            return value
        free = 1 if value.dtype.is_floating else len(value.shape)
        return tf.TensorSpec([None] * free + value.shape[free:], value.dtype)

    return functools.wraps(function)(
        lambda *given: traced.get_concrete_function(*tf.nest.map_structure(spec, given))(*given)
    )


def row_numbers(splits: tf.Tensor) -> tf.Tensor:
    """`RaggedTensor.value_rowids`, in far fewer ops."""
    return tf.searchsorted(splits, tf.range(splits[-1]), "right", splits.dtype) - 1


def _cleaned(texts: tf.Tensor) -> tf.Tensor:
    """Text ops pass invalid UTF-8 through, and some stop at a NUL. Both become spaces.

    That is slow, so texts of plain ASCII go without. Their line breaks and tabs part words anyway.
    So do typeset quotes and dashes, which are all that many English texts have beyond ASCII.
    """
    texts = tf.strings.regex_replace(texts, r"[\x{2013}\x{2014}\x{2018}-\x{2022}]", " ")
    rows = tf.where(~tf.strings.regex_full_match(texts, r"[ -~\n\t\r]*"))
    spaces = {"replacement_char": ord(" "), "replace_control_characters": True}
    cleaned = tf.strings.unicode_transcode(tf.gather_nd(texts, rows), "UTF-8", "UTF-8", **spaces)
    return tf.tensor_scatter_nd_update(texts, rows, cleaned)


@traced_once
def split_words(texts: tf.Tensor, folding: int = FOLDING) -> tf.RaggedTensor:
    """The normalised, case-folded words of each text in a `string[B]` tensor."""
    texts = _cleaned(within_limit(texts))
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
    splits = tf.searchsorted(words.indices[:, 0], tf.range(words.shape[0] + 1), out_type=tf.int64)
    return tf.RaggedTensor.from_row_splits(values, splits, validate=False)
