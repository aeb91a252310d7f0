"""Which passages of a long text the encoder reads, and how much each counts for each label."""

from typing import Any, NamedTuple, Self

import keras

from tfwpl.models.encoder.bert import Bert, log_odds
from tfwpl.models.encoder.subwords import Subwords
from tfwpl.pairwise.problem import Tensor

_PASSAGE_TOKENS, _MARKS = 64, 2
_MOST_TOKENS_WITH_LONG_OPENING = 512


class Portions(NamedTuple):
    """How much of a text is read, in pieces. A stored model lists these in order."""

    whole: int  # A text of up to so many is one passage.
    opening: int  # A longer one's first passage, which is always read.
    width: int  # Each of its other passages.
    most: int  # How many passages are read, the opening included.

    @classmethod
    def within(cls, tokens: int, longest: int) -> Self:
        """For reading `tokens` of a text, at most `longest` at once. Both count the marks."""
        whole = min(tokens, longest)
        width = max(min(_PASSAGE_TOKENS, whole // 2), _MARKS + 1)
        is_document = tokens > _MOST_TOKENS_WITH_LONG_OPENING
        opening = width if is_document else max(min(tokens // 2, whole), width)
        return cls(
            whole - _MARKS, opening - _MARKS, width - _MARKS, 1 + (tokens - opening) // width
        )


@keras.saving.register_keras_serializable("tfwpl")
class PassageChooser(keras.layers.Layer):
    """A linear model on pieces and pairs of pieces, which looks through the whole of a text.

    `keys` is sorted, and its last entry stands for all unknown terms.
    """

    def __init__(self, terms: int, outputs: int, portions: Any, name: str | None = None) -> None:
        super().__init__(name=name, dtype="float32")
        self.portions = Portions(*portions)
        fixed = {"initializer": "zeros", "trainable": False, "autocast": False}
        self.keys = self.add_weight((terms,), dtype="int64", name="keys", **fixed)
        self.kernel = self.add_weight((terms, outputs), dtype="float16", name="kernel", **fixed)
        self.bias = self.add_weight((outputs,), name="bias", **fixed)
        self.built = True

    def get_config(self) -> dict[str, Any]:
        terms, outputs = self.kernel.shape
        return {"terms": terms, "outputs": outputs, "portions": list(self.portions)}


@keras.saving.register_keras_serializable("tfwpl")
class PassageEncoder(keras.layers.Layer):
    """Maps raw strings to log-odds. A label's logit is a weighted mean over the chosen passages."""

    def __init__(
        self, tokenizer: Subwords, chooser: PassageChooser, bert: Bert, name: str | None = None
    ) -> None:
        super().__init__(name=name, dtype="float32")
        self.tokenizer, self.chooser, self.bert = tokenizer, chooser, bert
        self.supports_jit = False
        self.built = True

    def call(self, texts: Tensor) -> Tensor:
        import tensorflow as tf  # Other backends lack it.

        from tfwpl.models.encoder.passage_ops import choose, passage_ids

        pieces = self.tokenizer.unmarked(texts)
        chosen = choose(self.chooser, pieces)
        ids = passage_ids(self.tokenizer, self.chooser.portions, pieces, chosen).to_tensor()
        weighted = chosen.shares * self.bert.head_logits(ids)
        logits = tf.math.unsorted_segment_sum(weighted, chosen.text, tf.size(texts))
        return log_odds(logits, self.bert.softmax)

    def compute_output_spec(self, texts: keras.KerasTensor) -> keras.KerasTensor:
        return keras.KerasTensor((texts.shape[0], self.bert.head.units), "float32")

    def get_config(self) -> dict[str, Any]:
        parts = {name: getattr(self, name) for name in ("tokenizer", "chooser", "bert")}
        return {**keras.saving.serialize_keras_object(parts), "name": self.name}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{n: keras.saving.deserialize_keras_object(v) for n, v in config.items()})
