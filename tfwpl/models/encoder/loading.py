"""From Hugging Face's files to our layers."""

import base64
import re

from tfwpl.errors import InputError
from tfwpl.models.encoder.bert import Bert, Shape
from tfwpl.models.encoder.hub import Source
from tfwpl.models.encoder.subwords import SentencePiece, Subwords, WordPiece

_WORDPIECE_CLASSES = r"(Bert|DistilBert|Electra|PreTrained)Tokenizer(Fast)?|TokenizersBackend"
_SHAPE_KEYS = {
    "vocabulary": "vocab_size",
    "positions": "max_position_embeddings",
    "depth": "num_hidden_layers",
    "width": "hidden_size",
    "heads": "num_attention_heads",
    "inner": "intermediate_size",
}
_BLOCK_PARTS = {
    "query": "attention.self.query",
    "key": "attention.self.key",
    "value": "attention.self.value",
    "merge": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "expand": "intermediate.dense",
    "contract": "output.dense",
    "output_norm": "output.LayerNorm",
}


def load_tokenizer(source: Source, max_tokens: int) -> Subwords:
    # E5 models were trained with this before every text.
    prefix = "query: " if re.search(r"(^|[/-])e5-[^/]*/?$", source.name) else ""
    vocabulary = source.lines("vocab.txt")
    if not vocabulary and (path := source.find("sentencepiece.bpe.model")):
        return SentencePiece(base64.b64encode(path.read_bytes()).decode(), max_tokens, prefix)
    if not vocabulary and (model := source.json("tokenizer.json").get("model", {})):
        ids = model["vocab"] if model.get("type") == "WordPiece" else {}
        vocabulary = sorted(ids, key=lambda piece: ids[piece])
    options = source.json("tokenizer_config.json")
    plain = re.fullmatch(_WORDPIECE_CLASSES, options.get("tokenizer_class") or "BertTokenizer")
    marked = {"[UNK]", "[CLS]", "[SEP]"} <= set(vocabulary)
    if not (plain and marked and options.get("do_basic_tokenize", True)):
        raise InputError(
            f"The tokenizer of {source.name} is not supported. It must be BERT's WordPiece "
            "(vocab.txt or tokenizer.json) or XLM-R's SentencePiece (sentencepiece.bpe.model)."
        )
    lower = options.get("do_lower_case", True)
    strip_accents = lower if options.get("strip_accents") is None else options["strip_accents"]
    ideographs = options.get("tokenize_chinese_chars", True)
    return WordPiece("\n".join(vocabulary), lower, strip_accents, ideographs, max_tokens, prefix)


def load_bert(source: Source, outputs: int, softmax: bool) -> Bert:
    """The pretrained encoder, under a head of zeros."""
    weights = source.weights()
    try:
        sizes = {ours: source.config[theirs] for ours, theirs in _SHAPE_KEYS.items()}
        shape = Shape(**sizes, epsilon=source.config.get("layer_norm_eps", 1e-12))
        model = Bert(shape, outputs, softmax, name="encoder")
        model.words.assign(weights["embeddings.word_embeddings.weight"])
        first_segment = weights["embeddings.token_type_embeddings.weight"][0].astype("float32")
        model.places.assign(weights["embeddings.position_embeddings.weight"] + first_segment)
        layers = {"embeddings.LayerNorm": model.norm}
        for number, block in enumerate(model.blocks):
            for ours, theirs in _BLOCK_PARTS.items():
                layers[f"encoder.layer.{number}.{theirs}"] = getattr(block, ours)
        for name, layer in layers.items():
            layer.set_weights([weights[f"{name}.weight"].T, weights[f"{name}.bias"]])
    except (KeyError, ValueError, TypeError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(f"{source.name} is not a whole BERT encoder: {cause}") from error
    return model
