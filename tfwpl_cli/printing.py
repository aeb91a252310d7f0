"""Results as tables for a terminal, or as JSON."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_NAMES = {"auc": "ROC AUC", "average_precision": "AP", "f1": "F1"}
_TITLES = {**_NAMES, "flag_share": "flagged"}
_CHANGES_SHOWN, _COLUMNS_SHOWN = 10, 8
_CHANGES = {  # By the truth, and the new decision.
    (True, True): "now found",
    (True, False): "now missed",
    (False, True): "new false alarm",
    (False, False): "false alarm gone",
}


def print_json(result: dict[str, Any]) -> None:
    print(json.dumps(result, allow_nan=False))


def _figure(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"


def plain(text: str) -> str:
    """The text, with spaces for the control characters that a terminal would obey."""
    return "".join(each if each.isprintable() else " " for each in text)


def _print_table(header: Sequence[str], rows: Sequence[Sequence[str]], texts: int = 1) -> None:
    """The first `texts` columns are words, and the others figures."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for name in header[:texts]:
        table.add_column(Text(name), overflow="fold")
    for name in header[texts:]:
        table.add_column(name, justify="right", no_wrap=True)
    for row in rows:  # As Text, a label such as "[red]" is not read as markup.
        table.add_row(*(Text(plain(cell)) for cell in row))
    console = Console()
    console.width = console.width if console.is_terminal else 200
    console.print(table)


def _interval(ends: Sequence[float] | None, form: str = ".2f") -> str:
    return f"{ends[0]:{form}}..{ends[1]:{form}}" if ends else ""


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def _figure_rows(result: dict[str, Any], keys: list[str]) -> list[list[str]]:
    rows, intervals = [], result.get("intervals")
    for label, row in result["labels"].items():
        rows.append([label, *(_figure(row.get(key)) for key in keys), f"{row['positives']:,}"])
        if intervals:
            own = intervals["labels"][label]
            forms = (".3f" if key == "flag_share" else ".2f" for key in keys)
            rows.append(["", *map(_interval, map(own.get, keys), forms)])
    if len(result["labels"]) > 1:
        rows.append(["(mean)", *(_figure(result["macro"][key]) for key in _NAMES)])
        if intervals:
            rows.append(["", *(_interval(intervals["macro"][key]) for key in _NAMES)])
    return rows


def _print_figures(result: dict[str, Any], keys: list[str], base_rates: dict[str, float]) -> None:
    _print_table(
        ["label", *(_TITLES.get(k, k) for k in keys), "positives"], _figure_rows(result, keys)
    )
    own = [row["base_rate"] for row in result["labels"].values() if row.get("base_rate")]
    if own and base_rates:
        rates = [f"{label} {_percent(rate)}" for label, rate in base_rates.items()]
        told = f"At the base rate: {', '.join(rates[:5])}{' and more' * (len(rates) > 5)}."
        print(plain(told + " The other labels have none." * (len(rates) < len(own))))
    elif own:
        share = f"{_percent(own[0])} positives" if len(own) == 1 else "these rows' shares of labels"
        print(f"At {share}. If that differs in service, give --base-rate.")


def print_evaluation(result: dict[str, Any]) -> None:
    keys = [*_NAMES, "precision", "recall", "flag_share"]
    _print_figures(result, [*keys, "threshold"], result["base_rates"])
    if segments := result.get("segments"):
        rows = [
            [f"{name} ({figures['rows']:,} rows)" * (not place), *row]
            for name, figures in segments.items()
            for place, row in enumerate(_figure_rows(figures, keys))
        ]
        print()
        header = [plain(result["by"]), "label", *(_TITLES.get(k, k) for k in keys), "positives"]
        _print_table(header, rows, texts=2)
    if result["intervals"]:
        print("Under each figure is its 95% interval.")


def _print_version(classifier: Any, as_json: bool) -> None:
    card, path = classifier.card, str(classifier.path)
    *_, (part, figures) = card["metrics"].items()
    is_unmeasured = part in card["data"].get("picked", {}).get("held_out", ())
    if as_json:
        names = ("against_live", "held_back", "unproven", "unshown", "column_effects", "periods")
        more = {name: card[name] for name in names if card.get(name)}
        more |= {"unmeasured": True} if is_unmeasured else {}
        more |= {"base_rates": rates} if (rates := card["job"]["base_rates"]) else {}
        print_json({"model": path, **figures, **more})
        return
    unit = "rows" if card["job"]["features"] else "texts"
    if is_unmeasured:
        print("No figures, since no random sample is labelled:")
    elif part in card.get("cross_validated", ()):
        which = "the random" if "picked" in card["data"] else "all the"
        print(f"Cross-validated on {'the later' if card['job']['time'] else which} {unit}:")
    else:
        rows = f"test {unit}" if part == "test" else "rows that chose the thresholds"
        print(f"On the {rows}:")
    budget = ["flag_share"] * ("flag_share" in card["operating_point"])
    keys = [*_NAMES, "precision", "recall", *budget, "threshold"]
    _print_figures(figures, keys, card["job"]["base_rates"])
    if effects := list(card.get("column_effects", {}).items())[:_COLUMNS_SHOWN]:
        shares = ", ".join(f"{name} {share:.0%}" for name, share in effects if share >= 0.005)
        print(f"What mattered: {plain(shares)}")
    print(f"Model:  {plain(path)}\nReport: {plain(str(classifier.report))}")


def print_outcome(tfwpl: Any, publish: Callable[[], Any], as_json: bool) -> None:
    """The new version's figures, whether it went live or was held back."""
    try:
        classifier = publish()
    except tfwpl.HeldBack as held:
        _print_version(held.classifier, as_json)
        raise
    if classifier:  # A worker other than the chief has none.
        _print_version(classifier, as_json)


def _print_changes(changed: list[dict[str, Any]]) -> None:
    broken = sum(each["b"] != each["truth"] for each in changed)
    print(f"\nChanged decisions: {len(changed) - broken:,} mended, {broken:,} broken.")
    rows = [
        [str(each["row"]), each["label"], _CHANGES[each["truth"], each["b"]], each["text"][:100]]
        for each in changed[:_CHANGES_SHOWN]
    ]
    if rows:
        _print_table(["row", "label", "in B", "text"], rows, texts=4)
    if len(changed) > len(rows):
        print("--json lists them all.")


def print_diff(result: dict[str, Any]) -> None:
    def row(name: str, gap: dict[str, Any], f1: list[float | None]) -> list[str]:
        change = "n/a" if gap["difference"] is None else f"{gap['difference']:+.3f}"
        figures = [_figure(gap["a"]), _figure(gap["b"]), change, _interval(gap["interval"], "+.3f")]
        return [name, *figures, gap["verdict"], *map(_figure, f1)]

    models = result["a"], result["b"]
    rows = [
        row(label, gap, [each["labels"][label]["f1"] for each in models])
        for label, gap in result["labels"].items()
    ]
    if len(rows) > 1:
        rows.append(row("(mean)", result["macro"], [each["macro"]["f1"] for each in models]))
    print(f"A: {plain(models[0]['model'])}\nB: {plain(models[1]['model'])}")
    fate = "are among them" if result["include_seen"] else "are left out"
    print(f"On {result['rows']:,} rows; {result['seen']:,} that a model learnt from {fate}.")
    _print_table(["label", "AP A", "AP B", "change", "95% interval", "B is", "F1 A", "F1 B"], rows)
    if any(each["base_rates"] for each in models):
        print("AP is at these rows' own share of positives, and F1 at each model's base rate.")
    _print_changes(result["changed"])
    print(f"\nVerdict on B against A, in AP: {result['verdict']}.")


def print_drift(result: dict[str, Any]) -> None:
    def pair(values: dict[str, float], form: str, moved: bool) -> str:
        return f"{values['held_out']:{form}} -> {values['new']:{form}} {'*' if moved else ' '}"

    print(
        f"{result['rows']:,} new rows against {result['held_out_rows']:,} held-out ones; "
        f"{result['seen']:,} that the model learnt from are left out."
    )
    if result["labels"]:
        rows = []
        for label, own in result["labels"].items():
            scores = pair(own["median_score"], ".2f", own["scores_moved"])
            rows.append([label, scores, pair(own["flagged"], ".1%", own["flagged_moved"])])
        _print_table(["label", "median score", "share flagged"], rows)
    if columns := result["columns"]:
        rows = []
        for name in sorted(columns, key=lambda name: -columns[name]["distance"])[:_CHANGES_SHOWN]:
            own = columns[name]
            median = pair(own["median"], ".4g", False) if own["median"] else ""
            moved = f"{own['distance']:.0%} {'*' if own['moved'] else ' '}"
            rows.append([name, median, pair(own["missing"], ".1%", False), moved])
        print()
        _print_table(["column", "median", "share missing", "rows that moved"], rows)
    if unknown := result["unknown_words"]:
        print(f"\nUnknown words in a text: {pair(unknown, '.1%', unknown['grew'])}\n")
    if words := result["grown_words"]:
        rows = [[each["word"], pair(each, ".1%", each["grew"])] for each in words]
        _print_table(["grew most", "share of texts"], rows)
    if rates := result["base_rate"]:
        rows = [
            [label, _percent(own["estimate"]), "..".join(map(_percent, own["interval"]))]
            for label, own in rates.items()
        ]
        print()
        _print_table(["label", "base rate", "95% interval"], rows)
    if command := result["base_rate_command"]:
        print(f"To apply it: {plain(command)}")
    print("\nDrift (*):" if result["drifted"] else "\nNo drift.", *map(plain, result["reasons"]))


def print_comparison(result: dict[str, Any]) -> None:
    def spread(figure: dict[str, Any]) -> str:
        deviation = " " * 8 if figure["sd"] is None else f" ± {figure['sd']:.3f}"
        return _figure(figure["mean"]) + deviation

    rows = [
        [method, *(spread(row[key]) for key in _NAMES), row["verdict"]]
        for method, row in result["methods"].items()
    ]
    _print_table(["method", *_NAMES.values(), "AP against best"], rows)
    print(
        "Test figures: mean ± standard deviation over the seeds. The SVMs have no seed.\n"
        '"Within noise": another seed or test set could close the gap (95% level).'
    )
