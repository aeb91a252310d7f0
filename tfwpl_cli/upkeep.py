"""The commands for a model's life after training."""

from typing import Annotated

from typer import Argument, Context, Option

from tfwpl_cli import options as o
from tfwpl_cli.printing import plain, print_diff, print_drift, print_json, print_outcome
from tfwpl_cli.runtime import library


def threshold(
    context: Context,
    model: o.Model,
    beta: o.Beta = None,
    min_precision: o.MinPrecision = None,
    min_recall: o.MinRecall = None,
    confidence: o.Confidence = None,
    strict: o.Strict = True,
    data: Annotated[
        str | None,
        Option(metavar="SOURCE", help="Choose on these labelled rows, not on the stored scores."),
    ] = None,
    out: Annotated[
        str | None, Option(metavar="DIR", help="The base path. Default: the model's own.")
    ] = None,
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
    """Publish the next version with another operating point, without training."""
    arguments = o.given(context)
    with library() as tfwpl:
        print_outcome(tfwpl, lambda: tfwpl.threshold(**arguments), json)


def diff(
    context: Context,
    a: Annotated[str, Argument(metavar="A", help="A version folder, usually the older.")],
    b: Annotated[str, Argument(metavar="B", help="The version to judge against it.")],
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
    """Compare two versions on the rows that neither learnt from."""
    with library() as tfwpl:
        (print_json if json else print_diff)(tfwpl.diff(**o.given(context)))


def rollback(
    context: Context,
    base: Annotated[str, Argument(metavar="BASE", help="A TF Serving base path.")],
    to: Annotated[
        str | None,
        Option(metavar="N", help="A version, or a held-back folder. Default: the one before."),
    ] = None,
) -> None:
    """Make an earlier version live again, as the next version."""
    with library() as tfwpl:
        print(plain(str(tfwpl.rollback(**o.given(context)).path)))


def audit(
    context: Context,
    source: o.Source,
    count: Annotated[
        int | None,
        Option(metavar="N", help="The N most doubtful rows. Default: all that are doubted."),
    ] = None,
    format: o.Format = None,
    output: o.Output = None,
    data_dir: o.DataDir = None,
    text_column: o.TextColumn = None,
    label_column: o.LabelColumn = None,
    label_separator: o.LabelSeparator = None,
    minus_one: o.MinusOne = None,
    header: o.Header = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    group_column: o.GroupColumn = None,
    seed: Annotated[int, Option(metavar="N", help="Seeds the folds.")] = 0,
) -> None:
    """List the rows whose labels are probably wrong."""
    with library() as tfwpl:
        tfwpl.audit(**{"output": "-", **o.given(context)})


def suggest(
    context: Context,
    model: o.Model,
    file: o.File,
    count: Annotated[int, Option(metavar="N", help="How many rows.")] = 100,
    labelled: Annotated[
        str | None, Option(metavar="SOURCE", help="Also leave out the texts of this labelled file.")
    ] = None,
    format: o.Format = None,
    output: o.Output = None,
    text_column: o.TextColumn = None,
    header: o.Header = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
) -> None:
    """List the unlabelled texts that are most worth labelling."""
    with library() as tfwpl:
        tfwpl.suggest(**{"output": "-", **o.given(context)})


def drift(
    context: Context,
    model: o.Model,
    file: o.File,
    reference: Annotated[
        str | None,
        Option(metavar="SOURCE", help="Compare with this labelled file, not the held-out texts."),
    ] = None,
    json: o.Json = False,
    text_column: o.TextColumn = None,
    header: o.Header = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
) -> None:
    """Say whether new texts differ from those that the model was tested on, and how."""
    with library() as tfwpl:
        (print_json if json else print_drift)(tfwpl.drift(**o.given(context)))


COMMANDS = (threshold, diff, rollback, audit, suggest, drift)
