"""A pretrained encoder's tokenizer, in ops that TF Serving links and that need no NFKC data."""

import base64
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from tfwpl.pairwise.problem import Tensor
from tfwpl.text.limits import in_chunks
from tfwpl.text.tokenizer import Tokens

_TEXTS_A_CALL = 1024
_BYTES_A_TOKEN = 64  # Far more than a token takes, so the rest of a long text need not be read.
LONGEST_WORD = 100
_ENDLESS_WORD = r"([^\s\p{Z}]{256})|([\s\p{Z}]{256})[\s\p{Z}]*"
_INVISIBLE = r"[\x{FFFD}\p{Cf}\p{Co}\x00-\x08\x0B\x0C\x0E-\x1F\x7F-\x9F]"
_IDEOGRAPHS = (
    r"[\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF}\x{20000}-\x{2A6DF}"
    r"\x{2A700}-\x{2CEAF}\x{2F800}-\x{2FA1F}]"
)


class Subwords(keras.layers.Layer):
    """Turns raw strings into padded ids. Each is the pretrained id plus 1, so 0 is padding.

    Args:
        max_tokens: Where a text is cut, its marks included. None reads all of it.
        marks: The pretrained ids before and after a text.
        prefix: The prompt, which goes before every text.
        added: The fields of each `AddedToken`.
        normalizers: The arguments of `normalizer`, for each step.
    """

    def __init__(
        self,
        max_tokens: int | None,
        marks: Sequence[int],
        prefix: str = "",
        added: Sequence[Sequence[Any]] = (),
        normalizers: Sequence[Sequence[str]] = (),
        name: str | None = None,
    ) -> None:
        super().__init__(name=name)
        self.max_tokens, self.marks, self.prefix = max_tokens, tuple(marks), prefix
        self.added, self.normalizers = list(map(list, added)), list(map(list, normalizers))
        self.supports_jit = False
        self.built = True

    def _prepare(self) -> None:
        """Makes the tables. A subclass calls it once its `normalised` has all that it needs."""
        import tensorflow as tf

        from tfwpl.models.encoder.added_tokens import AddedToken, AddedTokens
        from tfwpl.models.encoder.normalizers import normalizer

        tokens = [AddedToken(*fields) for fields in self.added]
        with tf.init_scope():
            self._steps = [normalizer(*step) for step in self.normalizers]
            self._in_raw = AddedTokens([token for token in tokens if not token.normalized])
            if late := [token for token in tokens if token.normalized]:
                forms = self.normalised(tf.constant([token.content for token in late])).numpy()
                pairs = zip(late, forms, strict=True)
                late = [token._replace(content=form.decode()) for token, form in pairs]
            self._in_normalised = AddedTokens(late)

    @property
    def prompt_length(self) -> int:
        """In pieces. A last space is not counted, since it may become part of the next word."""
        import tensorflow as tf

        with tf.init_scope():
            return len(self.ids(tf.constant([self.prefix.rstrip()])).values) if self.prefix else 0

    def normalised(self, texts: Tensor) -> Tensor:
        for step in self._steps:
            texts = step(texts)
        return texts

    def pieces(self, texts: Tensor) -> Tensor:
        """The pretrained ids of normalised strings that have no added token, ragged."""
        raise NotImplementedError

    def ids(self, texts: Tensor) -> Tensor:
        """The pretrained ids of valid UTF-8 strings, ragged, with no prompt, marks or cut."""
        return self._in_raw.around(
            texts, lambda parts: self._in_normalised.around(self.normalised(parts), self.pieces)
        )

    def unmarked(self, texts: Tensor) -> Tensor:
        """The pretrained ids of raw strings, ragged, after the prompt's and up to the cut."""
        import tensorflow as tf

        from tfwpl.text.words import within_limit

        texts, most = tf.reshape(texts, [-1]), self.max_tokens
        texts = tf.strings.substr(texts, 0, _BYTES_A_TOKEN * most) if most else within_limit(texts)
        texts = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8", replacement_char=ord(" "))
        pieces = tf.cast(self.ids(self.prefix + texts), tf.int32)
        return pieces[:, : most - 2] if most else pieces

    def marked(self, pieces: Tensor) -> Tensor:
        """Pretrained ids as the encoder takes them: between the marks, and plus 1."""
        import tensorflow as tf

        first, last = (tf.fill([pieces.nrows(tf.int32), 1], mark) for mark in self.marks)
        return tf.concat([first, pieces, last], axis=1) + 1

    def ragged(self, texts: Tensor) -> Tensor:
        return self.marked(self.unmarked(texts))

    def call(self, texts: Tensor) -> Tensor:
        return self.ragged(texts).to_tensor()

    def encode(self, texts: Sequence[str]) -> Tokens:
        """What `unmarked` gives, for any number of texts."""
        from tfwpl.text.words import as_tensor

        ids, lengths = [np.zeros(0, np.int32)], [np.zeros(1, np.int64)]
        for chunk in in_chunks(texts, _TEXTS_A_CALL):
            found = self.unmarked(as_tensor(chunk))
            ids.append(found.values.numpy())
            lengths.append(found.row_lengths().numpy())
        return Tokens(np.concatenate(ids), np.concatenate(lengths).cumsum(), 0)

    def compute_output_spec(self, texts: keras.KerasTensor) -> keras.KerasTensor:
        return keras.KerasTensor((texts.shape[0], None), "int32")

    def get_config(self) -> dict[str, Any]:
        names = "max_tokens", "prefix", "added", "normalizers", "name"
        return {"marks": list(self.marks), **{name: getattr(self, name) for name in names}}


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
        unknown: str = "[UNK]",
        **shared: Any,
    ) -> None:
        import tensorflow as tf

        from tfwpl.text.words import text_ops

        pieces = vocabulary.split("\n")
        if "marks" not in shared:
            shared["marks"] = pieces.index("[CLS]"), pieces.index("[SEP]")
        super().__init__(max_tokens, **shared)
        self.vocabulary, self.lower, self.strip_accents = vocabulary, lower, strip_accents
        self.ideographs, self.unknown = ideographs, unknown
        self._prepare()
        with tf.init_scope():
            self.matcher = text_ops().FastWordpieceTokenizer(
                pieces,
                max_bytes_per_word=4 * LONGEST_WORD,
                unknown_token=unknown,
                no_pretokenization=True,
            )

    def normalised(self, texts: Tensor) -> Tensor:
        import tensorflow as tf

        from tfwpl.models.encoder.normalizers import in_form, lowered

        replace = tf.strings.regex_replace
        texts = replace(super().normalised(texts), _INVISIBLE, "")
        texts = replace(texts, r"[\t\n\r\p{Z}]", " ")
        if self.strip_accents:
            texts = replace(in_form(texts, "NFD"), r"\p{Mn}", "")
        return lowered(texts) if self.lower else texts

    def pieces(self, texts: Tensor) -> Tensor:
        import tensorflow as tf

        from tfwpl.models.encoder.added_tokens import regrouped

        alone = r"[[:punct:]\p{P}]" + f"|{_IDEOGRAPHS}" * self.ideographs
        words = tf.strings.split(tf.strings.regex_replace(texts, alone, r" \0 "))
        too_long = tf.strings.length(words.values, unit="UTF8_CHAR") > LONGEST_WORD
        pieces = self.matcher.tokenize(tf.where(too_long, self.unknown, words.values))
        return regrouped(pieces, words)

    def get_config(self) -> dict[str, Any]:
        names = "vocabulary", "lower", "strip_accents", "ideographs", "unknown"
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}


class _WithModelFile(Subwords):
    """`model` is the content of a SentencePiece model file, in Base64."""

    def __init__(self, model: str, max_tokens: int, **shared: Any) -> None:
        import tensorflow as tf

        from tfwpl.text.words import text_ops

        super().__init__(max_tokens, **{"marks": (0, 2), **shared})
        self.model = model
        self._prepare()
        with tf.init_scope():
            self.matcher = text_ops().SentencepieceTokenizer(base64.b64decode(model))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "model": self.model}


@keras.saving.register_keras_serializable("tfwpl")
class SentencePiece(_WithModelFile):
    """XLM-R's tokenizer from its own model file, which also normalises and finds the words."""

    def pieces(self, texts: Tensor) -> Tensor:
        import tensorflow as tf

        ids = self.matcher.tokenize(texts)
        # XLM-R puts a padding id before the file's, and moves the unknown piece after them.
        return ids.with_values(tf.where(tf.equal(ids.values, 0), 3, ids.values + 1))


@keras.saving.register_keras_serializable("tfwpl")
class Unigram(_WithModelFile):
    """XLM-R's tokenizer from a tokenizer.json. Its model file only cuts words into pieces.

    With `drops_spaces`, any run of white space parts two words. Otherwise each space starts one.
    """

    def __init__(self, model: str, drops_spaces: bool, **shared: Any) -> None:
        super().__init__(model, **shared)
        self.drops_spaces = drops_spaces

    def pieces(self, texts: Tensor) -> Tensor:
        import tensorflow as tf

        from tfwpl.models.encoder.added_tokens import CUT, SPACES, regrouped

        replace = tf.strings.regex_replace
        if self.drops_spaces:
            texts = replace(replace(texts, f"[{SPACES}]+$", ""), f"[{SPACES}]+▁?", "▁")
        texts = replace(replace(texts, "^[^ ▁]", r"▁\0"), "[ ▁]", CUT + "▁".encode())
        words = tf.strings.split(texts, CUT)
        return regrouped(self.matcher.tokenize(words.values), words)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "drops_spaces": self.drops_spaces}


@keras.saving.register_keras_serializable("tfwpl")
class BytePairs(Subwords):
    """The tokenizer of RoBERTa and ModernBERT.

    `byte_ids` and `merges` are as in `Merger`, the second as int32 in Base64. With `space_first`, a
    text's first word gets a space before it, as the others have.
    """

    def __init__(
        self, byte_ids: Sequence[int], merges: str, space_first: bool, **shared: Any
    ) -> None:
        import tensorflow as tf

        from tfwpl.models.encoder.byte_pairs import Merger

        super().__init__(**shared)
        self.byte_ids, self.merges, self.space_first = list(byte_ids), merges, space_first
        self._prepare()
        with tf.init_scope():
            rows = np.frombuffer(base64.b64decode(merges), "<i4").reshape(-1, 3)
            self._merger = Merger(byte_ids, rows)

    def pieces(self, texts: Tensor) -> Tensor:
        import tensorflow as tf

        if not self.max_tokens:  # Merging takes time that grows with the square of a word's length.
            texts = tf.strings.regex_replace(texts, _ENDLESS_WORD, r"\1\2 ")
        if self.space_first:
            texts = tf.strings.regex_replace(texts, "^[^ ]", r" \0")
        return self._merger.pieces(texts)

    def get_config(self) -> dict[str, Any]:
        names = "byte_ids", "merges", "space_first"
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}
