"""The paper's tables and a plot, from a results file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tfwpl.errors import InputError
from tfwpl.files import replacing
from tfwpl.paper.claims import ALL_TASKS, RAREST_TASKS, Task, gap, judge_claims, runs
from tfwpl.paper.grid import METHODS, TOPICS, VARIANTS, plan_grid
from tfwpl.paper.results import Results, read_results

_FIGURES = {
    "f1": "F1 at the validation threshold",
    "f1_at_zero": "F1 at logit 0",
    "average_precision": "Average precision",
    "auc": "ROC AUC",
}


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _mean(results: Results, task: Task, method: str, figure: str) -> float:
    values = list(runs(results, task, method, figure).values())
    return float(np.mean(values)) if values else np.nan


def _imbalance(results: Results, task: Task) -> float:
    return next(row["imbalance"] for cell, row in results.items() if cell[:2] == task)


def _best_in_bold(values: Sequence[float]) -> list[str]:
    shown = ["" if np.isnan(value) else f"{value:.3f}" for value in values]
    return [f"**{text}**" if text and text == max(shown) else text for text in shown]


def _corpus_table(results: Results, tasks: Sequence[Task], figure: str) -> str:
    means = np.array(
        [[_mean(results, task, method, figure) for method in METHODS] for task in tasks]
    )
    rows = [
        [task[1], f"{_imbalance(results, task):.1f}", *_best_in_bold(row)]
        for task, row in zip(tasks, means, strict=True)
    ]
    whole = means[~np.isnan(means).any(axis=1)]  # A mean over different topics would mislead.
    if len(whole):
        rows.append([f"mean of {len(whole)}", "", *_best_in_bold(whole.mean(axis=0))])
    return markdown_table(["topic", "imbalance", *METHODS], rows)


def _variants_table(results: Results) -> str:
    rows = []
    for method in (*METHODS, *VARIANTS):
        row = [method]
        for task in RAREST_TASKS:
            values = list(runs(results, task, method, "f1").values())
            spread = f" ± {np.std(values, ddof=1):.3f}" if len(values) > 1 else ""
            row.append(f"{np.mean(values):.3f}{spread}" if values else "")
        for figure in ("f1", "f1_at_zero", "average_precision"):
            gain = gap(results, RAREST_TASKS, method, "ce", figure, by_seed=True)
            row.append("" if method == "ce" else str(gain))
        rows.append(row)
    gains = ["F1 gain over ce", "at logit 0", "AP gain over ce"]
    return markdown_table(["method", *(f"{topic} F1" for _, topic in RAREST_TASKS), *gains], rows)


def _plot(results: Results, tasks: Sequence[Task], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.6), layout="constrained")
    panels = figure.subplots(1, 3)
    imbalances = [_imbalance(results, task) for task in tasks]
    for panel, name in zip(panels, ("f1", "f1_at_zero", "average_precision"), strict=True):
        for rival, marker in (("ce", "o"), ("auc", "x")):
            gains = [
                _mean(results, task, "wploss", name) - _mean(results, task, rival, name)
                for task in tasks
            ]
            panel.plot(imbalances, gains, marker, alpha=0.7, label=f"over {rival}")
        panel.axhline(0, color="grey", linewidth=0.8)
        panel.set(title=_FIGURES[name], xlabel="negatives a positive")
    panels[0].set_ylabel("WPLoss's gain")
    panels[0].legend()
    with replacing(path) as file:
        figure.savefig(file, format="png", dpi=100)


def write_paper_report(path: Path) -> Path:
    """Write `NAME.md` and `NAME.png` beside the results file, and return the first."""
    results = read_results(path)
    if not results:
        raise InputError(f"There are no results in {path}.")
    page, plot = (path.with_name(path.name.removesuffix(".jsonl") + end) for end in (".md", ".png"))
    tasks = [task for task in ALL_TASKS if any(cell[:2] == task for cell in results)]
    plan = plan_grid()
    vectors = sorted({row["vectors"] or "random" for row in results.values()})
    tuned, at_zero = judge_claims(results, "f1"), judge_claims(results, "f1_at_zero")
    parts = [
        "# The paper's grid",
        f"Written by `tfwpl reproduce` from `{path.name}`, which holds "
        f"{sum(cell in results for cell in plan)} of the grid's {len(plan)} cells. "
        f"Word vectors: {', '.join(vectors)}. Figures are on test data, and are means over the "
        "seeds where there are several.",
        "## The paper's claims",
        "A difference is a mean over tasks, with its 95% paired t interval. For the three rarest "
        "topics it is over topics and seeds. A stated gain is not held if it lies above the "
        'interval. "Almost every" is read as 80%.',
        markdown_table(
            ["claim", _FIGURES["f1"], _FIGURES["f1_at_zero"]],
            [[claim, tuned[claim], at_zero[claim]] for claim in tuned],
        ),
        "## Gain against imbalance",
        f"![WPLoss's gain against imbalance]({plot.name})",
        "## The three rarest topics",
        "F1 is at the validation threshold, with its standard deviation over the seeds. Gains have "
        "their 95% interval. `ce-balanced` is cross-entropy on WPLoss's batches, so its gain is "
        "the sampler's share.",
        _variants_table(results),
    ]
    for corpus in TOPICS:
        if of_corpus := [task for task in tasks if task[0] == corpus]:
            parts.append(f"## {corpus}")
            for figure, title in _FIGURES.items():
                parts += [f"### {title}", _corpus_table(results, of_corpus, figure)]
    _plot(results, tasks, plot)
    with replacing(page) as file:
        file.write(("\n\n".join(parts) + "\n").encode())
    return page
