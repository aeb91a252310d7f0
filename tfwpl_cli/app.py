"""The commands. Their parameters are named after the library's, and are passed on by name."""

import io
import sys
from typing import Annotated

import typer
from typer import Option

from tfwpl_cli import printing
from tfwpl_cli.flags import COLUMNS, READING, THRESHOLD, TRAINING, Flag, argument, switch
from tfwpl_cli.parsing import Keywords, taking
from tfwpl_cli.runtime import library

_LABELLED = [*(name for name in READING if name != "weight_column"), "column_type"]
_UNLABELLED = "text_column", "header", "encoding", "sheet", "column_type"
_COMPARED = [n for n in TRAINING if n not in ("method", "encoder", "time_limit", "strategy")]
_AFTER_TRAINING = "After training"

app = typer.Typer(
    help="Rare-class models of texts and tables, trained with WPLoss and ready for TF Serving.",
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
@taking(
    *_UNLABELLED[:-1],
    pool=argument("POOL", "The texts to search: any file or folder that predict takes."),
    output=Flag("The file of answers. The same command resumes from it.", "FILE", default=...),
    about=Flag("A description, in the words that such texts would use.", "TEXT"),
    example=Flag("A text of the class. Repeatable.", "TEXT", list[str]),
    labelled=Flag("Texts that have labels already.", "SOURCE"),
    positive=Flag("The class's label in --labelled, unless that has 1 and 0.", "LABEL", list[str]),
    encoder=Flag("Also use a frozen encoder: auto, a Hugging Face name or a folder.", "NAME"),
    recall=Flag("The share of the class to find before stopping.", "R", float, default=0.95),
    confidence=Flag("How sure that must be.", "C", float, default=0.95),
    count=Flag("Write N rows to fill in, and ask nothing.", "N", int),
    sample=Flag("Also label a random sample of N texts, for train's figures.", "N", int),
    seed=Flag("Seeds the draws.", "N", int, default=0),
)
def find(given: Keywords) -> None:
    """Find a rare class in texts that have no labels, and know when to stop."""
    with library("The answers are saved. Run the same command to go on.") as tfwpl:
        tfwpl.find(**given)


@app.command()
@taking(
    *("source", "positive", "test", "data_dir", "json", "strict", *READING, *COLUMNS),
    *(*TRAINING, *THRESHOLD),
    out=Flag("The TF Serving base path. Default: one in saved_models.", "DIR"),
    resume=switch("Continue an interrupted run."),
    fresh=switch("Keep no column, label, floor or setting of the live version."),
    only_if_better=switch("Keep the model aside unless it is ahead of the live one."),
)
def train(given: Keywords) -> None:
    """Train a classifier, test it, and export it with a report."""
    as_json = given.pop("json")
    advice = "To continue from the last finished epoch, run the same command with --resume."
    with library(advice) as tfwpl:
        printing.print_outcome(tfwpl, lambda: tfwpl.train(**given), as_json)


@app.command()
@taking(
    *("model", "source", "include_seen", "base_rate", "data_dir", "json", *_LABELLED),
    by=Flag("Also give the figures for each value of this column.", "C"),
)
def evaluate(given: Keywords) -> None:
    """Measure a model on the rows of a file that it has not learnt, or on a corpus's test texts."""
    show = printing.print_json if given.pop("json") else printing.print_evaluation
    with library() as tfwpl:
        show(tfwpl.evaluate(**given))


@app.command()
@taking(
    *("model", "format", "output", *_UNLABELLED),
    file=argument("FILE", "A table, or a text on each line. - is standard input.", "-"),
    top=Flag("Write only each row's K likeliest labels.", "K", int),
    best=Flag("Write only the N likeliest rows, in order.", "N", int),
    positive=Flag("The label that --best ranks by. Default: any.", "LABEL", list[str]),
    explain=switch("Add the phrases or columns behind each flag."),
)
def predict(given: Keywords) -> None:
    """Print each row of a file with the model's predictions beside it."""
    with library() as tfwpl:
        tfwpl.predict_file(**given)


@app.command()
@taking(
    bases=Flag(
        "Each model is named after its folder.", "BASE...", list[str], ..., is_positional=True
    ),
    host=Flag("The address to listen on.", "HOST", default="127.0.0.1"),
    port=Flag("The port. 0 takes a free one.", "N", int, default=8501),
)
def serve(given: Keywords) -> None:
    """Answer TF Serving's REST requests without Docker, and take up new versions as they come."""
    with library() as tfwpl:
        tfwpl.serve(given.pop("bases"), **given)


@app.command()
@taking(
    *("source", "positive", "test", "data_dir", "json", *READING, *COLUMNS, *_COMPARED),
    methods=Flag(
        "Only this method, svm or svm-chars. Repeatable.", "NAME", list[str], spelling="--method"
    ),
    seeds=Flag("How many times to train each method.", "N", int, default=3),
)
def compare(given: Keywords) -> None:
    """Compare every method and two TF-IDF linear SVMs on one data set."""
    show = printing.print_json if given.pop("json") else printing.print_comparison
    with library() as tfwpl:
        show(tfwpl.compare(**given))


@app.command()
@taking(
    "data_dir",
    "embeddings",
    "epochs",
    results=Flag("Where finished cells are kept.", "FILE", default="results/paper.jsonl"),
    corpus=Flag("Only reuters-paper, or 20newsgroups.", "NAME", list[str]),
    topic=Flag("Only this topic. Repeatable.", "NAME", list[str]),
    method=Flag(
        "Only this method, or wploss-loss, wploss-as-printed or ce-balanced.", "NAME", list[str]
    ),
    seed=Flag("Only this seed. Repeatable.", "N", list[int]),
    report_only=switch("Write the tables; train nothing."),
)
def reproduce(given: Keywords) -> None:
    """Run the paper's grid, skipping finished cells, and write its tables."""
    with library("Finished cells are saved. Run the same command to go on.") as tfwpl:
        print(tfwpl.reproduce(**given).read_text(encoding="utf-8"))


@app.command()
@taking(
    "data_dir", name=argument("NAME", "20newsgroups, reuters, google-news or google-news-sample.")
)
def download(given: Keywords) -> None:
    """Download a corpus or word vectors, and print where the file is."""
    with library() as tfwpl:
        print(printing.plain(str(tfwpl.download(**given))))


@app.command(rich_help_panel=_AFTER_TRAINING)
@taking(
    *("model", *THRESHOLD, "strict", "data_dir", "json", *_LABELLED),
    data=Flag("Choose on these labelled rows, not on the stored scores.", "SOURCE"),
    out=Flag("The base path. Default: the model's own.", "DIR"),
)
def threshold(given: Keywords) -> None:
    """Publish the next version with another operating point or base rate, without training."""
    as_json = given.pop("json")
    with library() as tfwpl:
        printing.print_outcome(tfwpl, lambda: tfwpl.threshold(**given), as_json)


@app.command(rich_help_panel=_AFTER_TRAINING)
@taking("a", "b", "source", "include_seen", "data_dir", "json", *_LABELLED)
def diff(given: Keywords) -> None:
    """Compare two versions on the rows that neither learnt from."""
    show = printing.print_json if given.pop("json") else printing.print_diff
    with library() as tfwpl:
        show(tfwpl.diff(**given))


@app.command(rich_help_panel=_AFTER_TRAINING)
@taking(
    base=argument("BASE", "A TF Serving base path."),
    to=Flag("A version, or a held-back folder. Default: the one before.", "N"),
)
def rollback(given: Keywords) -> None:
    """Make an earlier version live again, as the next version."""
    with library() as tfwpl:
        print(printing.plain(str(tfwpl.rollback(**given).path)))


@app.command(rich_help_panel=_AFTER_TRAINING)
@taking(
    *("source", "format", "output", "data_dir", *_LABELLED),
    *("feature_column", "all_features", "ignore_column", "time_column"),
    count=Flag("The N most doubtful rows. Default: all that are doubted.", "N", int),
    seed=Flag("Seeds the folds.", "N", int, default=0),
)
def audit(given: Keywords) -> None:
    """List the rows whose labels are probably wrong."""
    with library() as tfwpl:
        tfwpl.audit(**{"output": "-", **given})


@app.command(rich_help_panel=_AFTER_TRAINING)
@taking(
    *("model", "file", "format", "output", *_UNLABELLED),
    count=Flag("How many rows.", "N", int, default=100),
    labelled=Flag("Also leave out the texts of this labelled file.", "SOURCE"),
)
def suggest(given: Keywords) -> None:
    """List the unlabelled texts that are most worth labelling."""
    with library() as tfwpl:
        tfwpl.suggest(**{"output": "-", **given})


@app.command(rich_help_panel=_AFTER_TRAINING)
@taking(
    *("model", "file", "json", *_UNLABELLED),
    reference=Flag("Compare with this labelled file, not the held-out texts.", "SOURCE"),
)
def drift(given: Keywords) -> None:
    """Say whether new rows differ from those that the model was tested on, and their base rate."""
    show = printing.print_json if given.pop("json") else printing.print_drift
    with library() as tfwpl:
        show(tfwpl.drift(**given))


def main() -> None:
    app(prog_name="tfwpl")
