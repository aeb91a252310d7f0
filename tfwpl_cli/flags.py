"""Every argument and flag that a command may take, by the name of the library's keyword."""

from typing import Any, NamedTuple


class Flag(NamedTuple):
    """One that is not given is left to the library, unless it has a `default` here."""

    help: str
    metavar: str | None = None
    kind: Any = str  # A list may be repeated.
    default: Any = None
    spelling: str | None = None  # If it is not the keyword's name with hyphens.
    is_positional: bool = False


def argument(metavar: str, help: str, default: Any = ...) -> Flag:
    return Flag(help, metavar, default=default, is_positional=True)


def switch(help: str, default: bool | None = False, spelling: str | None = None) -> Flag:
    return Flag(help, None, bool, default, spelling)


_GENERAL = {
    "source": argument(
        "SOURCE",
        "A CSV, TSV, JSON, xlsx, Parquet or fastText file; a folder with train and test files, or "
        "with a subfolder for each class; or a built-in corpus: demo, 20newsgroups, "
        "20newsgroups-stripped, reuters or reuters-paper.",
    ),
    "model": argument("MODEL", "A version folder, or the folder above it."),
    "a": argument("A", "A version folder, usually the older."),
    "b": argument("B", "The version to judge against it."),
    "file": argument("FILE", "A table, or a text on each line. - is standard input."),
    "output": Flag("Write to this file, not standard output.", "FILE"),
    "format": Flag(
        "csv, tsv, jsonl, json, parquet or xlsx. Default: the one that the output's suffix names.",
        "NAME",
    ),
    "json": switch("Print one JSON object and nothing else."),
    "data_dir": Flag("Look for corpora and word vectors here first.", "DIR"),
    "positive": Flag(
        "A label to train an output for. Repeatable. Default: all.", "LABEL", list[str]
    ),
    "test": Flag("The test file. Default: hold out 20% or cross-validate.", "FILE"),
    "strict": switch(
        "Publish only a model that passes the checks (default).", True, "--strict/--no-strict"
    ),
    "include_seen": switch("Also score rows that a model learnt, which flatter it."),
}
READING = {
    "text_column": Flag("A name, or a number from 1. Several are joined.", "C", list[str]),
    "label_column": Flag("The labels' column. Repeat for 0/1 columns.", "C", list[str]),
    "label_separator": Flag("What separates several labels in a cell.", "S"),
    "minus_one": Flag("What -1 means as a label: unlabelled or class.", "NAME"),
    "header": switch(
        "Whether a row names the columns. Default: inferred.", None, "--header/--no-header"
    ),
    "encoding": Flag("Needed unless it is UTF-8, UTF-16 or Windows-1252.", "NAME"),
    "sheet": Flag("The sheet of an xlsx file. Default: the longest.", "NAME"),
    "weight_column": Flag("How much each row counts in training.", "C"),
    "group_column": Flag("Keep rows with one value here in the same split.", "C"),
}
COLUMNS = {
    "feature_column": Flag("A column to learn from beside any text. Repeatable.", "C", list[str]),
    "all_features": switch(
        "Learn from all other columns but identifiers. Default: only if there is no text.",
        None,
        "--all-features/--no-all-features",
    ),
    "ignore_column": Flag("A column not to learn from. Repeatable.", "C", list[str]),
    "column_type": Flag(
        "Correct a type: number, category, boolean or date. Or settle how it is written: "
        "decimal-point, decimal-comma, day-first, month-first or year-first. Repeatable.",
        "C=TYPE",
        list[str],
    ),
    "time_column": Flag("Validate and test on the rows that are latest in this column.", "C"),
}
TRAINING = {
    "method": Flag(
        "The CNN's loss: wploss (default), calibrated, auc, ce, biased, focal or recombination.",
        "NAME",
    ),
    "sampler": Flag(
        "How batches are drawn: balanced, shuffled or recombination. Default: as the method does.",
        "NAME",
    ),
    "preset": Flag(
        "fast (a linear model), default (adds a CNN), best (adds a pretrained encoder) or paper.",
        "NAME",
    ),
    "encoder": Flag(
        "For --preset best: a Hugging Face name or a folder. Default: by language and time.",
        "NAME",
    ),
    "time_limit": Flag("Time to tune the encoder. Default: 16.", "MINUTES", float),
    "embeddings": Flag(
        "The CNN's word vectors: auto (default), none, google-news, google-news-sample or a file.",
        "NAME",
    ),
    "epochs": Flag("Train for at most this many epochs.", "N", int),
    "seed": Flag("Seeds the splits, weights and batches. Default: 0.", "N", int),
    "batch_size": Flag("Over all devices together. Default: 64.", "N", int),
    "max_tokens": Flag("Read only this much of each text.", "N", int),
    "precision": Flag(
        "The arithmetic: auto (default), float32, mixed_float16 or mixed_bfloat16.", "NAME"
    ),
    "strategy": Flag("Devices: none (default), mirrored or multi-worker.", "NAME"),
    "set": Flag("Any other setting, such as dropout=0.3 or widths=3,4,5.", "NAME=VALUE", list[str]),
}
THRESHOLD = {
    "beta": Flag("Maximise F-beta; above 1 favours recall. Default: 1.", "B", float),
    "min_precision": Flag(
        "Keep at least this precision, with the best recall. Repeat as LABEL=P for single labels.",
        "P",
        list[str],
    ),
    "min_recall": Flag(
        "Keep at least this recall, with the best precision. Repeat as LABEL=R for single labels.",
        "R",
        list[str],
    ),
    "confidence": Flag(
        "How sure a minimum precision or recall must be. Default: 0.9. 0 accepts it as measured.",
        "C",
        float,
    ),
    "flag_share": Flag(
        "A review budget: flag this share of the rows, such as 0.02 or 2%. Repeat as LABEL=S.",
        "S",
        list[str],
    ),
    "miss_cost": Flag("A miss costs as much as K false alarms. Repeat as LABEL=K.", "K", list[str]),
    "base_rate": Flag(
        "The share of positives in service, such as 0.01 or 1%, or none. Repeat as LABEL=R.",
        "R",
        list[str],
    ),
}
# By the panel of --help that shows them.
PANELS = {
    None: _GENERAL,
    "Reading files": READING,
    "Other columns": COLUMNS,
    "Training": TRAINING,
    "Threshold": THRESHOLD,
}
