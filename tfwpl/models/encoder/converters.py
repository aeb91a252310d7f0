"""One converter for each architecture, from transformers' config and weights to our layers."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import keras
import numpy as np

from tfwpl.models.encoder.bert import Bert
from tfwpl.models.encoder.blocks import Shape
from tfwpl.models.encoder.hub import Source

Config = Mapping[str, Any]
Weights = Mapping[str, np.ndarray]

_SIZES = "num_hidden_layers", "hidden_size", "num_attention_heads", "intermediate_size"
_OF_EVERY_ENCODER = {
    **dict.fromkeys(("is_decoder", "add_cross_attention", "is_causal"), False),
    **dict.fromkeys(("pruned_heads", "quantization_config")),
}
_LIKE_BERT = {"hidden_act": "gelu", "position_embedding_type": "absolute"}
_BERT_PARTS = {
    "query": "attention.self.query",
    "key": "attention.self.key",
    "value": "attention.self.value",
    "merge": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "expand": "intermediate.dense",
    "contract": "output.dense",
    "output_norm": "output.LayerNorm",
}
_DISTILBERT_PARTS = {
    "query": "attention.q_lin",
    "key": "attention.k_lin",
    "value": "attention.v_lin",
    "merge": "attention.out_lin",
    "attention_norm": "sa_layer_norm",
    "expand": "ffn.lin1",
    "contract": "ffn.lin2",
    "output_norm": "output_layer_norm",
}
_MPNET_PARTS = _BERT_PARTS | {
    "query": "attention.attn.q",
    "key": "attention.attn.k",
    "value": "attention.attn.v",
    "merge": "attention.attn.o",
    "attention_norm": "attention.LayerNorm",
}
_MPNET_REACH = 128


class Converter(NamedTuple):
    shape: Callable[[Config], Shape]
    fill: Callable[[Bert, Weights], None]
    prefix: str  # Of the weights' names, in a file that was saved with a task's head.
    needs: Config  # The only values of these options that our layers compute.


def _shape(config: Config, epsilon: float, sizes: tuple[str, ...] = _SIZES) -> Shape:
    keys = "vocab_size", "max_position_embeddings", *sizes
    return Shape(*(config[key] for key in keys), epsilon)  # type: ignore[call-arg]


def _bert_shape(config: Config) -> Shape:
    return _shape(config, config.get("layer_norm_eps", 1e-12))


def _distilbert_shape(config: Config) -> Shape:
    return _shape(config, 1e-12, ("n_layers", "dim", "n_heads", "hidden_dim"))


def _roberta_shape(config: Config) -> Shape:
    """Its places are numbered from just after its padding token's id."""
    shape, padding = _bert_shape(config), config.get("pad_token_id", 1)
    return shape._replace(positions=shape.positions - padding - 1, placeless_id=padding)


def _mpnet_shape(config: Config) -> Shape:
    return _roberta_shape(config)._replace(reach=_MPNET_REACH)


def _modernbert_shape(config: Config) -> Shape:
    """transformers 5 lists each layer's kind and each kind's base, which 4 gave as rules."""
    shape = _shape(config, config.get("norm_eps", 1e-5))
    every = config.get("global_attn_every_n_layers", 3)
    by_rule = ["sliding_attention" if n % every else "full_attention" for n in range(shape.depth)]
    kinds = config.get("layer_types") or by_rule
    windows = {"full_attention": None, "sliding_attention": config.get("local_attention", 128) // 2}
    bases = {"full_attention": config.get("global_rope_theta", 160_000.0)}
    bases["sliding_attention"] = config.get("local_rope_theta", 10_000.0) or bases["full_attention"]
    for kind, rotation in (config.get("rope_parameters") or {}).items():
        if rotation.get("rope_type", "default") != "default":
            raise ValueError(f"it has rope_type {rotation['rope_type']!r}")
        bases[kind] = rotation.get("rope_theta", bases[kind])
    return shape._replace(
        rotary_bases=[float(bases[kind]) for kind in kinds],
        windows=[windows[kind] for kind in kinds],
    )


def _fill(layer: keras.Layer, weights: Weights, name: str) -> None:
    kinds = ("weight", "bias")[: len(layer.weights)]
    layer.set_weights([weights[f"{name}.{kind}"].T for kind in kinds])


def _fill_like_bert(
    model: Bert, weights: Weights, stack: str, parts: Mapping[str, str], segments: bool
) -> None:
    model.words.assign(weights["embeddings.word_embeddings.weight"])
    places = weights["embeddings.position_embeddings.weight"][model.shape.placeless_id :]
    places = places.astype("float32")
    if segments:  # Every token is of the first segment.
        places += weights["embeddings.token_type_embeddings.weight"][0].astype("float32")
    model.places.assign(places)
    _fill(model.norm, weights, "embeddings.LayerNorm")
    for number, block in enumerate(model.blocks):
        for ours, theirs in parts.items():
            _fill(getattr(block, ours), weights, f"{stack}.layer.{number}.{theirs}")


def _fill_bert(model: Bert, weights: Weights) -> None:
    _fill_like_bert(model, weights, "encoder", _BERT_PARTS, segments=True)


def _fill_distilbert(model: Bert, weights: Weights) -> None:
    _fill_like_bert(model, weights, "transformer", _DISTILBERT_PARTS, segments=False)


def _fill_mpnet(model: Bert, weights: Weights) -> None:
    _fill_like_bert(model, weights, "encoder", _MPNET_PARTS, segments=False)
    # Each direction has 16 buckets: one for each distance below 8, and then two for each doubling.
    distances = np.arange(-_MPNET_REACH, _MPNET_REACH + 1)
    starts = [*range(1, 8), *(8 * 2 ** (half / 2) for half in range(8))]
    buckets = np.searchsorted(starts, np.abs(distances), side="right") + 16 * (distances > 0)
    for block in model.blocks:
        block.by_distance.assign(weights["encoder.relative_attention_bias.weight"][buckets])


def _fill_modernbert(model: Bert, weights: Weights) -> None:
    model.words.assign(weights["embeddings.tok_embeddings.weight"])
    _fill(model.norm, weights, "embeddings.norm")
    for number, block in enumerate(model.blocks):
        stacked = {
            "attn_norm": [block.attention_norm] if number else [],
            "attn.Wqkv": [block.query, block.key, block.value],
            "attn.Wo": [block.merge],
            "mlp_norm": [block.inner_norm],
            "mlp.Wi": [block.expand, block.gate],
            "mlp.Wo": [block.contract],
        }
        for name, layers in stacked.items():
            for place, layer in enumerate(layers):
                parts = np.split(weights[f"layers.{number}.{name}.weight"], len(layers))
                layer.set_weights([parts[place].T])
    _fill(model.blocks[-1].output_norm, weights, "final_norm")


_ROBERTA = Converter(_roberta_shape, _fill_bert, "roberta.", _LIKE_BERT)
CONVERTERS = {
    "bert": Converter(_bert_shape, _fill_bert, "bert.", _LIKE_BERT),
    "distilbert": Converter(
        _distilbert_shape, _fill_distilbert, "distilbert.", {"activation": "gelu"}
    ),
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
    "mpnet": Converter(
        _mpnet_shape,
        _fill_mpnet,
        "mpnet.",
        {"hidden_act": "gelu", "relative_attention_num_buckets": 32, "pad_token_id": 1},
    ),
    "modernbert": Converter(
        _modernbert_shape,
        _fill_modernbert,
        "model.",
        {"hidden_activation": "gelu", "rope_scaling": None}
        | dict.fromkeys(("attention_bias", "mlp_bias", "norm_bias"), False),
    ),
}


def converter_for(source: Source) -> Converter:
    """Refuses a config that our layers would not compute exactly."""
    config, file = source.config, "config.json"
    if not (converter := CONVERTERS.get(str(kind := config.get("model_type")))):
        raise source.refusal(file, f"model_type {kind!r}", ", ".join(CONVERTERS))
    if "AutoModel" in (config.get("auto_map") or ()):
        raise source.refusal(file, "an auto_map", "a model that needs no code of its own")
    source.require(file, config, {**_OF_EVERY_ENCODER, **converter.needs})
    return converter
