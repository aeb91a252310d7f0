"""A pretrained encoder's tokenizer, in ops that TF Serving links and that need no NFKC data."""

import base64
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from tfwpl.pairwise.problem import Tensor
from tfwpl.text.tokenizer import Tokens

_TEXTS_A_CALL = 1024
_BYTES_A_TOKEN = 64  # Far more than a token takes, so the rest of a long text need not be read.
_LONGEST_WORD = 100
_INVISIBLE = r"[\x{FFFD}\p{Cf}\p{Co}\x00-\x08\x0B\x0C\x0E-\x1F\x7F-\x9F]"
_IDEOGRAPHS = (
    r"[\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF}\x{20000}-\x{2A6DF}"
    r"\x{2A700}-\x{2CEAF}\x{2F800}-\x{2FA1F}]"
)


class Subwords(keras.layers.Layer):
    """Turns raw strings into padded ids. Each is the pretrained id plus 1, so 0 is padding."""

    marks: tuple[int, int]  # The pretrained ids before and after a text.

    def __init__(self, max_tokens: int, prefix: str, name: str | None) -> None:
        super().__init__(name=name)
        self.max_tokens, self.prefix = max_tokens, prefix
        self.supports_jit = False
        self.built = True

    def pieces(self, texts: Tensor) -> Tensor:
        """The pretrained ids of valid UTF-8 strings, ragged."""
        raise NotImplementedError

    def ragged(self, texts: Tensor) -> Tensor:
        import tensorflow as tf

        texts = tf.strings.substr(tf.reshape(texts, [-1]), 0, _BYTES_A_TOKEN * self.max_tokens)
        texts = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8", replacement_char=ord(" "))
        pieces = self.pieces(self.prefix + texts)[:, : self.max_tokens - 2]
        first, last = (tf.fill([tf.size(texts), 1], mark) for mark in self.marks)
        return tf.concat([first, tf.cast(pieces, tf.int32), last], axis=1) + 1

    def call(self, texts: Tensor) -> Tensor:
        return self.ragged(texts).to_tensor()

    def encode(self, texts: Sequence[str]) -> Tokens:
        from tfwpl.text.words import as_tensor

        ids, lengths = [np.zeros(0, np.int32)], [np.zeros(1, np.int64)]
        for start in range(0, len(texts), _TEXTS_A_CALL):
            found = self.ragged(as_tensor(texts[start : start + _TEXTS_A_CALL]))
            ids.append(found.values.numpy())
            lengths.append(found.row_lengths().numpy())
        return Tokens(np.concatenate(ids), np.concatenate(lengths).cumsum(), 0)

    def compute_output_spec(self, texts: keras.KerasTensor) -> keras.KerasTensor:
        return keras.KerasTensor((texts.shape[0], None), "int32")

    def get_config(self) -> dict[str, Any]:
        return {"max_tokens": self.max_tokens, "prefix": self.prefix, "name": self.name}


@keras.saving.register_keras_serializable("tfwpl")
class WordPiece(Subwords):
    """BERT's tokenizer, with a piece on each line of `vocabulary`.

    With `ideographs`, each Chinese character is a word.
    """

    def __init__(
        self,
        vocabulary: str,
        lower: bool,
        strip_accents: bool,
        ideographs: bool,
        max_tokens: int,
        prefix: str = "",
        name: str | None = None,
    ) -> None:
        import tensorflow as tf

        from tfwpl.text.words import text_ops

        super().__init__(max_tokens, prefix, name)
        self.vocabulary, self.lower, self.strip_accents = vocabulary, lower, strip_accents
        self.ideographs, pieces = ideographs, vocabulary.split("\n")
        self.marks = pieces.index("[CLS]"), pieces.index("[SEP]")
        with tf.init_scope():
            self.matcher = text_ops().FastWordpieceTokenizer(
                pieces, max_bytes_per_word=4 * _LONGEST_WORD, no_pretokenization=True
            )

    def pieces(self, texts: Tensor) -> Tensor:
        import tensorflow as tf

        from tfwpl.text.marks import with_bounded_marks
        from tfwpl.text.words import text_ops

        replace = tf.strings.regex_replace
        texts = replace(replace(texts, _INVISIBLE, ""), r"\p{Z}", " ")
        if self.strip_accents:
            decomposed = text_ops().normalize_utf8(with_bounded_marks(texts), "NFD")
            texts = replace(decomposed, r"\p{Mn}", "")
        if self.lower:  # BERT lowers letter by letter, and so has no final sigma.
            texts = tf.strings.lower(replace(texts, "Σ", "σ"), "utf-8")
        alone = r"[[:punct:]\p{P}]" + f"|{_IDEOGRAPHS}" * self.ideographs
        words = tf.strings.split(replace(texts, alone, r" \0 "))
        too_long = tf.strings.length(words.values, unit="UTF8_CHAR") > _LONGEST_WORD
        pieces = self.matcher.tokenize(tf.where(too_long, "[UNK]", words.values))
        splits = tf.gather(pieces.row_splits, words.row_splits)
        return tf.RaggedTensor.from_row_splits(pieces.values, splits, validate=False)

    def get_config(self) -> dict[str, Any]:
        names = "vocabulary", "lower", "strip_accents", "ideographs"
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}


@keras.saving.register_keras_serializable("tfwpl")
class SentencePiece(Subwords):
    """XLM-R's tokenizer. `model` is the content of its model file, in Base64."""

    marks = 0, 2

    def __init__(
        self, model: str, max_tokens: int, prefix: str = "", name: str | None = None
    ) -> None:
        import tensorflow as tf

        from tfwpl.text.words import text_ops

        super().__init__(max_tokens, prefix, name)
        self.model = model
        with tf.init_scope():
            self.matcher = text_ops().SentencepieceTokenizer(base64.b64decode(model))

    def pieces(self, texts: Tensor) -> Tensor:
        import tensorflow as tf

        ids = self.matcher.tokenize(texts)
        # XLM-R puts a padding id before the file's, and moves the unknown piece after them.
        return ids.with_values(tf.where(tf.equal(ids.values, 0), 3, ids.values + 1))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "model": self.model}
