"""What sentence-transformers' files say about a model: its pooling, modules, prompt and length."""

from typing import Any, NamedTuple

from tfwpl.models.encoder.hub import Source
from tfwpl.models.encoder.pooling import MODES

_OLD_MODE_NAMES = {"cls_token": "cls", "mean_tokens": "mean"}
_ACTIVATIONS = {"Tanh": "tanh", "Identity": "linear", "ReLU": "relu"}
_ON_THE_TEXTS_VECTOR = {
    "module_input_name": "sentence_embedding",
    "module_output_name": "sentence_embedding",
}
_TRANSFORMER_FILES = [  # Early releases named it after the architecture.
    f"sentence_{name}_config.json" for name in ("bert", "roberta", "distilbert", "xlm-roberta")
]
_PLAIN_TRANSFORMER = {
    "transformer_task": "feature-extraction",
    "modality_config": {"text": {"method": "forward", "method_output_name": "last_hidden_state"}},
    "module_output_name": "token_embeddings",
    **dict.fromkeys(("processing_kwargs", "query_length", "document_length", "query_expansion")),
    **dict.fromkeys(("model_args", "tokenizer_args", "config_args", "tokenizer_name_or_path")),
}


class Projection(NamedTuple):
    width: int
    activation: str
    takes_unit: bool  # A Normalize module comes before it.
    folder: str
    has_bias: bool


class Usage(NamedTuple):
    """The defaults are those of a model that has none of these files."""

    pooling: str = "mean"
    pools_prompt: bool = True
    projections: tuple[Projection, ...] = ()
    prompt: str = ""
    other_prompts: tuple[str, ...] = ()
    lower: bool = False
    length: int | None = None


def _kind(module: dict[str, Any]) -> str:
    """A class of that package by its name alone, since its classes have moved between releases."""
    package, *_, name = module["type"].split(".")
    return name if package == "sentence_transformers" else module["type"]


def _pooling(source: Source, file: str) -> tuple[str, bool]:
    config = source.json(file, required=True)
    flags = [key for key, on in config.items() if on and key.startswith("pooling_mode_")]
    names = (flag.removeprefix("pooling_mode_") for flag in flags)
    stated = config.get("pooling_mode") or [_OLD_MODE_NAMES.get(name, name) for name in names]
    modes = [stated] if isinstance(stated, str) else stated
    if len(modes) != 1 or modes[0] not in MODES:
        raise source.refusal(file, f"the pooling {modes}", f"one of {', '.join(MODES)}")
    return modes[0], config.get("include_prompt", True)


def _projections(source: Source, modules: list[dict[str, Any]]) -> tuple[Projection, ...]:
    found, takes_unit = [], False
    for module in modules:
        file = f"{module['path']}/config.json"
        if _kind(module) == "Dense":
            config = source.json(file, required=True)
            source.require(file, config, {**_ON_THE_TEXTS_VECTOR, "use_residual": False})
            path = config.get("activation_function", "torch.nn.Tanh")
            activation = _ACTIVATIONS.get(path.rpartition(".")[2])
            if not (activation and path.startswith("torch.")):
                raise source.refusal(file, f"the activation {path}", ", ".join(_ACTIVATIONS))
            width, has_bias = config["out_features"], config.get("bias", True)
            found.append(Projection(width, activation, takes_unit, module["path"], has_bias))
        elif not module["type"].startswith(
            "sentence_transformers.models."
        ):  # Those had no options.
            source.require(file, source.json(file), _ON_THE_TEXTS_VECTOR)
        takes_unit = _kind(module) == "Normalize"
    return tuple(found)


def _from_modules(source: Source, modules: list[dict[str, Any]]) -> Usage:
    kinds = [_kind(module) for module in modules]
    if kinds[:2] != ["Transformer", "Pooling"] or set(kinds[2:]) - {"Dense", "Normalize"}:
        followed = "Transformer, Pooling, and then any Dense and Normalize"
        raise source.refusal("modules.json", f"the modules {', '.join(kinds)}", followed)
    if folder := modules[0]["path"]:
        raise source.refusal("modules.json", f"its Transformer in {folder}", "one beside that file")
    file = next(filter(source.find, _TRANSFORMER_FILES), _TRANSFORMER_FILES[0])
    source.require(file, transformer := source.json(file), _PLAIN_TRANSFORMER)
    whole = source.json(file := "config_sentence_transformers.json")
    source.require(file, whole, {"model_type": "SentenceTransformer", "truncate_dim": None})
    prompts, default = whole.get("prompts") or {}, whole.get("default_prompt_name")
    return Usage(
        *_pooling(source, f"{modules[1]['path']}/config.json"),
        _projections(source, modules[2:]),
        prompts[default] if default else "",
        tuple(prompt for name, prompt in prompts.items() if prompt and name != default),
        bool(transformer.get("do_lower_case")),
        transformer.get("max_seq_length"),
    )


def read_usage(source: Source) -> Usage:
    if source.plain:
        return Usage()
    with source.understanding("modules"):
        modules = source.json("modules.json", kind=list)
        usage = _from_modules(source, modules) if modules else Usage()
        length = usage.length or source.json("tokenizer_config.json").get("model_max_length")
        return usage._replace(length=length and int(length))
