"""The options that several commands share. One that is not given is left to the library."""

import json
from typing import Annotated, Any

import typer
from typer import Argument, Option

_READING, _TRAINING, _THRESHOLD = "Reading files", "Training", "Threshold"


def _option(name: str, help: str, panel: str | None = None, metavar: str | None = None) -> Any:
    return Option(name, help=help, rich_help_panel=panel, metavar=metavar, show_default=False)


Source = Annotated[
    str,
    Argument(
        metavar="SOURCE",
        help="A CSV, TSV, JSON, xlsx, Parquet or fastText file; a folder with train and test "
        "files, or with a subfolder for each class; or a built-in corpus: demo, 20newsgroups, "
        "20newsgroups-stripped, reuters or reuters-paper.",
    ),
]
Model = Annotated[str, Argument(metavar="MODEL", help="A version folder, or the folder above it.")]
File = Annotated[
    str, Argument(metavar="FILE", help="A table, or a text on each line. - is standard input.")
]
Output = Annotated[
    str | None, _option("--output", "Write to this file, not standard output.", metavar="FILE")
]
Format = Annotated[
    str | None,
    _option(
        "--format",
        "csv, tsv, jsonl, json, parquet or xlsx. Default: the one that the output's suffix names.",
        metavar="NAME",
    ),
]
Json = Annotated[bool, _option("--json", "Print one JSON object and nothing else.")]
DataDir = Annotated[
    str | None,
    _option("--data-dir", "Look for corpora and word vectors here first.", metavar="DIR"),
]
Positive = Annotated[
    list[str] | None,
    _option(
        "--positive", "A label to train an output for. Repeatable. Default: all.", metavar="LABEL"
    ),
]
Test = Annotated[
    str | None,
    _option("--test", "The test file. Default: hold out 20% or cross-validate.", metavar="FILE"),
]

TextColumn = Annotated[
    list[str] | None,
    _option("--text-column", "A name, or a number from 1. Several are joined.", _READING, "C"),
]
LabelColumn = Annotated[
    list[str] | None,
    _option("--label-column", "The labels' column. Repeat for 0/1 columns.", _READING, "C"),
]
LabelSeparator = Annotated[
    str | None,
    _option("--label-separator", "What separates several labels in a cell.", _READING, "S"),
]
MinusOne = Annotated[
    str | None,
    _option("--minus-one", "What -1 means as a label: unlabelled or class.", _READING, "NAME"),
]
Header = Annotated[
    bool | None,
    _option(
        "--header/--no-header", "Whether a row names the columns. Default: inferred.", _READING
    ),
]
Encoding = Annotated[
    str | None,
    _option("--encoding", "Needed unless it is UTF-8, UTF-16 or Windows-1252.", _READING, "NAME"),
]
Sheet = Annotated[
    str | None,
    _option("--sheet", "The sheet of an xlsx file. Default: the longest.", _READING, "NAME"),
]
WeightColumn = Annotated[
    str | None,
    _option("--weight-column", "How much each row counts in training.", _READING, "C"),
]
GroupColumn = Annotated[
    str | None,
    _option("--group-column", "Keep rows with one value here in the same split.", _READING, "C"),
]

Method = Annotated[
    str | None,
    _option(
        "--method",
        "The CNN's loss: wploss (default), calibrated, auc, ce, biased, focal or recombination.",
        _TRAINING,
        "NAME",
    ),
]
Sampler = Annotated[
    str | None,
    _option(
        "--sampler",
        "How batches are drawn: balanced, shuffled or recombination. Default: as the method does.",
        _TRAINING,
        "NAME",
    ),
]
Preset = Annotated[
    str | None,
    _option(
        "--preset",
        "fast (a linear model), default (adds a CNN), best (adds a pretrained encoder) or paper.",
        _TRAINING,
        "NAME",
    ),
]
Encoder = Annotated[
    str | None,
    _option(
        "--encoder",
        "The encoder of --preset best: a Hugging Face name or a folder. Default: by language.",
        _TRAINING,
        "NAME",
    ),
]
TimeLimit = Annotated[
    float | None,
    _option("--time-limit", "Time to tune the encoder. Default: 16.", _TRAINING, "MINUTES"),
]
Embeddings = Annotated[
    str | None,
    _option(
        "--embeddings",
        "The CNN's word vectors: auto (default), none, google-news, google-news-sample or a file.",
        _TRAINING,
        "NAME",
    ),
]
Epochs = Annotated[
    int | None,
    _option("--epochs", "Train for at most this many epochs.", _TRAINING, "N"),
]
Seed = Annotated[
    int | None,
    _option("--seed", "Seeds the splits, weights and batches. Default: 0.", _TRAINING, "N"),
]
BatchSize = Annotated[
    int | None,
    _option("--batch-size", "Over all devices together. Default: 64.", _TRAINING, "N"),
]
MaxTokens = Annotated[
    int | None, _option("--max-tokens", "Read only this much of each text.", _TRAINING, "N")
]
Precision = Annotated[
    str | None,
    _option(
        "--precision",
        "The arithmetic: auto (default), float32, mixed_float16 or mixed_bfloat16.",
        _TRAINING,
        "NAME",
    ),
]
Strategy = Annotated[
    str | None,
    _option("--strategy", "Devices: none (default), mirrored or multi-worker.", _TRAINING, "NAME"),
]
Set = Annotated[
    list[str] | None,
    _option(
        "--set", "Any other setting, such as dropout=0.3 or widths=3,4,5.", _TRAINING, "NAME=VALUE"
    ),
]

Beta = Annotated[
    float | None,
    _option("--beta", "Maximise F-beta; above 1 favours recall. Default: 1.", _THRESHOLD, "B"),
]
MinPrecision = Annotated[
    list[str] | None,
    _option(
        "--min-precision",
        "Keep at least this precision, with the best recall. Repeat as LABEL=P for single labels.",
        _THRESHOLD,
        "P",
    ),
]
MinRecall = Annotated[
    list[str] | None,
    _option(
        "--min-recall",
        "Keep at least this recall, with the best precision. Repeat as LABEL=R for single labels.",
        _THRESHOLD,
        "R",
    ),
]
Confidence = Annotated[
    float | None,
    _option(
        "--confidence",
        "How sure a minimum precision or recall must be. Default: 0.9. 0 accepts it as measured.",
        _THRESHOLD,
        "C",
    ),
]
Strict = Annotated[
    bool,
    _option("--strict/--no-strict", "Publish only a model that passes the checks (default)."),
]
IncludeSeen = Annotated[
    bool, _option("--include-seen", "Also score rows that a model learnt, which flatter it.")
]


def _floor(name: str, values: list[str]) -> float | dict[str, float]:
    floors = {}
    for value in values:
        label, equals, number = value.rpartition("=")
        try:
            floors[label if equals else "*"] = float(number)
        except ValueError:
            hint = f"--{name.replace('_', '-')}"
            message = f"{value!r} is not a number, or LABEL=NUMBER."
            raise typer.BadParameter(message, param_hint=hint) from None
    return floors["*"] if list(floors) == ["*"] else floors


def _setting(assignment: str, taken: set[str]) -> tuple[str, Any]:
    name, equals, value = assignment.partition("=")
    name = name.strip().replace("-", "_")
    if not equals:
        raise typer.BadParameter(f"{assignment!r} is not NAME=VALUE.", param_hint="--set")
    if name in taken:
        raise typer.BadParameter(f"Use --{name.replace('_', '-')} for {name}.", param_hint="--set")
    try:
        return name, json.loads(f"[{value.strip('[]')}]" if name == "widths" else value.lower())
    except ValueError:
        return name, value


def given(context: typer.Context) -> dict[str, Any]:
    """The options that were given, as the library's keyword arguments."""
    options = {k: v for k, v in context.params.items() if v is not None and v != () and v != []}
    options.pop("json", None)
    for name in options.keys() & {"min_precision", "min_recall"}:
        options[name] = _floor(name, options[name])
    settings = dict(_setting(each, set(context.params)) for each in options.pop("set", ()))
    return {**settings, **options}
