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
        "files, or a subfolder a class; or demo, 20newsgroups, 20newsgroups-stripped, reuters or "
        "reuters-paper.",
    ),
]
Model = Annotated[str, Argument(metavar="MODEL", help="A version folder, or its base path.")]
File = Annotated[
    str, Argument(metavar="FILE", help="A table, or one text a line; - is standard input.")
]
Output = Annotated[
    str | None, _option("--output", "Write here, not to standard output.", metavar="FILE")
]
Format = Annotated[
    str | None,
    _option(
        "--format",
        "csv, tsv, jsonl, json, parquet or xlsx. Default: by the output's name.",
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
    _option("--test", "Test on this. Default: hold out 20%, or cross-validate.", metavar="FILE"),
]

TextColumn = Annotated[
    list[str] | None,
    _option("--text-column", "By name, or by number from 1. Several are joined.", _READING, "C"),
]
LabelColumn = Annotated[
    list[str] | None,
    _option("--label-column", "One column of labels, or several of 0/1.", _READING, "C"),
]
LabelSeparator = Annotated[
    str | None,
    _option("--label-separator", "What separates several labels in a cell.", _READING, "S"),
]
MinusOne = Annotated[
    str | None,
    _option("--minus-one", "What a label of -1 is: unlabelled or class.", _READING, "NAME"),
]
Header = Annotated[
    bool | None,
    _option(
        "--header/--no-header", "Whether a row names the columns. Default: inferred.", _READING
    ),
]
Encoding = Annotated[
    str | None,
    _option("--encoding", "Needed unless UTF-8, UTF-16 or Windows-1252.", _READING, "NAME"),
]
Sheet = Annotated[
    str | None,
    _option("--sheet", "The sheet of an xlsx file. Default: the longest.", _READING, "NAME"),
]
WeightColumn = Annotated[
    str | None, _option("--weight-column", "How much each row counts in training.", _READING, "C")
]
GroupColumn = Annotated[
    str | None,
    _option("--group-column", "Rows of a group stay on one side of every split.", _READING, "C"),
]

Method = Annotated[
    str | None,
    _option(
        "--method",
        "wploss (default), calibrated, auc, ce, biased, focal or recombination.",
        _TRAINING,
        "NAME",
    ),
]
Sampler = Annotated[
    str | None,
    _option(
        "--sampler",
        "balanced, shuffled or recombination. Default: the method's.",
        _TRAINING,
        "NAME",
    ),
]
Preset = Annotated[
    str | None,
    _option(
        "--preset",
        "fast (linear), default (and a CNN), best (and a pretrained encoder) or paper.",
        _TRAINING,
        "NAME",
    ),
]
Encoder = Annotated[
    str | None,
    _option(
        "--encoder",
        "For --preset best: a Hugging Face name or a folder. Default: by the texts' language.",
        _TRAINING,
        "NAME",
    ),
]
TimeLimit = Annotated[
    float | None,
    _option("--time-limit", "For tuning the encoder. Default: 16.", _TRAINING, "MINUTES"),
]
Embeddings = Annotated[
    str | None,
    _option(
        "--embeddings",
        "auto (default), none, google-news, google-news-sample or a file.",
        _TRAINING,
        "NAME",
    ),
]
Epochs = Annotated[
    int | None,
    _option("--epochs", "The most epochs; early stopping may end sooner.", _TRAINING, "N"),
]
Seed = Annotated[
    int | None,
    _option("--seed", "Seeds the splits, weights and batches. Default: 0.", _TRAINING, "N"),
]
BatchSize = Annotated[
    int | None, _option("--batch-size", "Across all devices. Default: 64.", _TRAINING, "N")
]
MaxTokens = Annotated[
    int | None, _option("--max-tokens", "Cut texts here, to save time.", _TRAINING, "N")
]
Precision = Annotated[
    str | None,
    _option(
        "--precision",
        "auto (default), float32, mixed_float16 or mixed_bfloat16.",
        _TRAINING,
        "NAME",
    ),
]
Strategy = Annotated[
    str | None,
    _option("--strategy", "none (default), mirrored or multi-worker.", _TRAINING, "NAME"),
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
        "Maximise recall, keeping this precision. LABEL=P is for one label. Repeatable.",
        _THRESHOLD,
        "P",
    ),
]
MinRecall = Annotated[
    list[str] | None,
    _option(
        "--min-recall",
        "Maximise precision, keeping this recall. LABEL=R is for one label. Repeatable.",
        _THRESHOLD,
        "R",
    ),
]
Confidence = Annotated[
    float | None,
    _option(
        "--confidence", "How sure a floor must be. Default: 0.9; 0 is as measured.", _THRESHOLD, "C"
    ),
]
Strict = Annotated[
    bool,
    _option("--strict/--no-strict", "Hold a doubtful model back (the default), or put it live."),
]
IncludeSeen = Annotated[
    bool, _option("--include-seen", "Count the rows that a model learnt from, which flatter it.")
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
