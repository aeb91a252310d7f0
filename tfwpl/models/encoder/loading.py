"""From Hugging Face's files to our layers."""

import numpy as np

from tfwpl.models.encoder.bert import Bert
from tfwpl.models.encoder.converters import converter_for
from tfwpl.models.encoder.hub import Source
from tfwpl.models.encoder.sentence_files import read_usage
from tfwpl.models.encoder.subwords import Subwords
from tfwpl.models.encoder.tokenizer_files import read_tokenizer


def load_tokenizer(source: Source, max_tokens: int | None, prompt: str | None = None) -> Subwords:
    """`prompt` goes before every text, in place of the model's own."""
    converter_for(source)  # Of all reasons to refuse a model, its architecture says the most.
    usage = read_usage(source)
    prompt = usage.prompt if prompt is None else prompt
    if prompt and not usage.pools_prompt:
        raise source.refusal("pooling", "include_prompt False", "a prompt that is pooled too")
    return read_tokenizer(source, max_tokens, prompt, usage.lower)


def _current_name(name: str, prefix: str) -> str:
    return name.removeprefix(prefix).replace(".gamma", ".weight").replace(".beta", ".bias")


def load_bert(source: Source, outputs: int, softmax: bool) -> Bert:
    """The pretrained encoder, under a head of zeros."""
    converter, usage = converter_for(source), read_usage(source)
    with source.understanding("config.json"):
        shape = converter.shape(source.config)
    with source.understanding("weights"):
        projections = [(each.width, each.activation, each.takes_unit) for each in usage.projections]
        model = Bert(shape, outputs, softmax, usage.pooling, projections, name="encoder")
        stored = source.weights().items()
        converter.fill(model, {_current_name(name, converter.prefix): x for name, x in stored})
        for layer, projection in zip(model.pooling.denses, usage.projections, strict=True):
            weights = source.weights(f"{projection.folder}/model.safetensors")
            bias = weights["linear.bias"] if projection.has_bias else np.zeros(projection.width)
            layer.set_weights([weights["linear.weight"].T, bias])
    return model
