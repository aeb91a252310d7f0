"""The steps that change a text before it is cut, in ops that need no NFKC data."""

import base64
from collections.abc import Callable

import tensorflow as tf

from tfwpl.models.encoder.sentencepiece_models import normalising_model
from tfwpl.text.marks import with_bounded_marks
from tfwpl.text.words import text_ops


def lowered(texts: tf.Tensor) -> tf.Tensor:
    """Letter by letter, and so with no final sigma. It drops all that follows a NUL."""
    return tf.strings.lower(tf.strings.regex_replace(texts, "Σ", "σ"), "utf-8")


def in_form(texts: tf.Tensor, form: str) -> tf.Tensor:
    return text_ops().normalize_utf8(with_bounded_marks(texts), form)


def _joined(parts: tf.RaggedTensor) -> tf.Tensor:
    return tf.strings.unsorted_segment_join(parts.values, parts.value_rowids(), parts.nrows())


def _lowered_past_nuls(texts: tf.Tensor) -> tf.Tensor:
    parts = tf.strings.split(texts, "\0")
    # A NUL does not survive as a join's separator, so each part gets one, and the first is cut off.
    return tf.strings.substr(_joined(parts.with_values("\0" + lowered(parts.values))), 1, -1)


def _by_charsmap(charsmap: str) -> Callable[[tf.Tensor], tf.Tensor]:
    """SentencePiece's rules. No op applies them alone, so a tokenizer spells out their result."""
    speller = text_ops().SentencepieceTokenizer(normalising_model(base64.b64decode(charsmap)))
    spellings = [bytes([byte]) for byte in range(256)]

    def normalised(texts: tf.Tensor) -> tf.Tensor:
        ids = speller.tokenize(texts)
        return _joined(ids.with_values(tf.gather(spellings, ids.values)))

    return normalised


def normalizer(kind: str, *arguments: str) -> Callable[[tf.Tensor], tf.Tensor]:
    """The step that a tokenizer's stored config describes."""
    if kind == "charsmap":
        return _by_charsmap(*arguments)
    if kind == "replace":
        return lambda texts: tf.strings.regex_replace(texts, *arguments)
    if kind == "lower":
        return _lowered_past_nuls
    return lambda texts: in_form(texts, kind)
