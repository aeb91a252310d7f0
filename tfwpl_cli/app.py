"""The commands. Their parameters are named after the library's, and are passed on by name."""

import io
import sys
from typing import Annotated

import typer
from typer import Argument, Context, Option

from tfwpl_cli import options as o
from tfwpl_cli import upkeep
from tfwpl_cli.printing import plain, print_comparison, print_figures, print_json, print_outcome
from tfwpl_cli.runtime import library

app = typer.Typer(
    help="Text classifiers for rare classes, trained with WPLoss and ready for TF Serving.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("tfwpl"))
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")


@app.command()
def train(
    context: Context,
    source: o.Source,
    positive: o.Positive = None,
    test: o.Test = None,
    out: Annotated[
        str | None,
        Option(metavar="DIR", help="The TF Serving base path. Default: one in saved_models."),
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Continue an interrupted run.")] = False,
    fresh: Annotated[
        bool, Option("--fresh", help="Keep no column, label, floor or setting of the live version.")
    ] = False,
    data_dir: o.DataDir = None,
    json: o.Json = False,
    text_column: o.TextColumn = None,
    label_column: o.LabelColumn = None,
    label_separator: o.LabelSeparator = None,
    minus_one: o.MinusOne = None,
    header: o.Header = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    weight_column: o.WeightColumn = None,
    group_column: o.GroupColumn = None,
    method: o.Method = None,
    sampler: o.Sampler = None,
    preset: o.Preset = None,
    encoder: o.Encoder = None,
    time_limit: o.TimeLimit = None,
    embeddings: o.Embeddings = None,
    epochs: o.Epochs = None,
    seed: o.Seed = None,
    batch_size: o.BatchSize = None,
    max_tokens: o.MaxTokens = None,
    precision: o.Precision = None,
    strategy: o.Strategy = None,
    set: o.Set = None,
    beta: o.Beta = None,
    min_precision: o.MinPrecision = None,
    min_recall: o.MinRecall = None,
    confidence: o.Confidence = None,
    strict: o.Strict = True,
    only_if_better: Annotated[
        bool,
        Option("--only-if-better", help="Keep the model aside unless it is ahead of the live one."),
    ] = False,
) -> None:
    """Train a classifier, test it, and export it with a report."""
    arguments = o.given(context)
    with library(
        "To continue from the last finished epoch, run the same command with --resume."
    ) as tfwpl:
        print_outcome(tfwpl, lambda: tfwpl.train(**arguments), json)


@app.command()
def evaluate(
    context: Context,
    model: o.Model,
    source: o.Source,
    include_seen: o.IncludeSeen = False,
    data_dir: o.DataDir = None,
    json: o.Json = False,
    text_column: o.TextColumn = None,
    label_column: o.LabelColumn = None,
    label_separator: o.LabelSeparator = None,
    minus_one: o.MinusOne = None,
    header: o.Header = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    group_column: o.GroupColumn = None,
) -> None:
    """Measure a model on the rows of a file that it has not learnt, or on a corpus's test texts."""
    with library() as tfwpl:
        (print_json if json else print_figures)(tfwpl.evaluate(**o.given(context)))


@app.command()
def predict(
    context: Context,
    model: o.Model,
    file: o.File = "-",
    format: o.Format = None,
    output: o.Output = None,
    top: Annotated[
        int | None, Option(metavar="K", help="Write only each row's K likeliest labels.")
    ] = None,
    text_column: o.TextColumn = None,
    header: o.Header = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
) -> None:
    """Print each row of a file with the model's predictions beside it."""
    with library() as tfwpl:
        tfwpl.predict_file(**o.given(context))


@app.command()
def compare(
    context: Context,
    source: o.Source,
    positive: o.Positive = None,
    test: o.Test = None,
    methods: Annotated[
        list[str] | None,
        Option("--method", metavar="NAME", help="Only this method, svm or svm-chars. Repeatable."),
    ] = None,
    seeds: Annotated[int, Option(metavar="N", help="How many times to train each method.")] = 3,
    data_dir: o.DataDir = None,
    json: o.Json = False,
    text_column: o.TextColumn = None,
    label_column: o.LabelColumn = None,
    label_separator: o.LabelSeparator = None,
    minus_one: o.MinusOne = None,
    header: o.Header = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    weight_column: o.WeightColumn = None,
    group_column: o.GroupColumn = None,
    sampler: o.Sampler = None,
    preset: o.Preset = None,
    embeddings: o.Embeddings = None,
    epochs: o.Epochs = None,
    seed: o.Seed = None,
    batch_size: o.BatchSize = None,
    max_tokens: o.MaxTokens = None,
    precision: o.Precision = None,
    set: o.Set = None,
) -> None:
    """Compare every method and two TF-IDF linear SVMs on one data set."""
    arguments = o.given(context)
    with library() as tfwpl:
        (print_json if json else print_comparison)(tfwpl.compare(**arguments))


@app.command()
def reproduce(
    context: Context,
    results: Annotated[
        str, Option(metavar="FILE", help="Where finished cells are kept.")
    ] = "results/paper.jsonl",
    corpus: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only reuters-paper, or 20newsgroups.")
    ] = None,
    topic: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this topic. Repeatable.")
    ] = None,
    method: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Only this method, or wploss-loss, wploss-as-printed or ce-balanced.",
        ),
    ] = None,
    seed: Annotated[
        list[int] | None, Option(metavar="N", help="Only this seed. Repeatable.")
    ] = None,
    report_only: Annotated[
        bool, Option("--report-only", help="Write the tables; train nothing.")
    ] = False,
    data_dir: o.DataDir = None,
    embeddings: o.Embeddings = None,
    epochs: o.Epochs = None,
) -> None:
    """Run the paper's grid, skipping finished cells, and write its tables."""
    with library("Finished cells are saved. Run the same command to go on.") as tfwpl:
        print(tfwpl.reproduce(**o.given(context)).read_text(encoding="utf-8"))


@app.command()
def download(
    name: Annotated[
        str,
        Argument(metavar="NAME", help="20newsgroups, reuters, google-news or google-news-sample."),
    ],
    data_dir: o.DataDir = None,
) -> None:
    """Download a corpus or word vectors, and print where the file is."""
    with library() as tfwpl:
        print(plain(str(tfwpl.download(name, data_dir=data_dir))))


for command in upkeep.COMMANDS:
    app.command(rich_help_panel="After training")(command)


def main() -> None:
    app(prog_name="tfwpl")
