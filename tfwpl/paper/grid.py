"""The cells of the paper's experiment."""

from collections.abc import Sequence
from typing import Any

from tfwpl.corpora.newsgroups import GROUPS
from tfwpl.corpora.reuters import PAPER_TOPICS
from tfwpl.errors import check_integer, unknown
from tfwpl.paper.results import Cell

TOPICS = {"reuters-paper": PAPER_TOPICS, "20newsgroups": GROUPS}
RAREST_TOPICS = ("money-supply", "ship", "sugar")
METHODS = ("ce", "recombination", "biased", "focal", "auc", "wploss")
VARIANTS: dict[str, dict[str, Any]] = {
    "wploss-loss": {"method": "wploss", "weighting": "loss"},
    "wploss-as-printed": {"method": "wploss", "weighting": "as_printed"},
    "ce-balanced": {"method": "ce", "sampler": "balanced"},
}


def plan_grid(
    corpora: Sequence[str] = (),
    topics: Sequence[str] = (),
    methods: Sequence[str] = (),
    seeds: Sequence[int] = (),
) -> list[Cell]:
    """Every topic by the six methods; the rarest three also by the variants, with three seeds.

    Each argument that is given narrows or replaces that part of the plan.
    """
    for kind, names, known in (
        ("corpus", corpora, list(TOPICS)),
        ("topic", topics, [t for corpus in corpora or TOPICS for t in TOPICS.get(corpus, ())]),
        ("method", methods, [*METHODS, *VARIANTS]),
    ):
        for name in names:
            if name not in known:
                raise unknown(kind, name, known)
    for seed in seeds:
        check_integer("seed", seed, 0)
    cells = [
        Cell(corpus, topic, method, seed)
        for corpus in corpora or TOPICS
        for topic in TOPICS[corpus]
        if not topics or topic in topics
        for seed in seeds or range(3 if topic in RAREST_TOPICS else 1)
        for method in methods or [*METHODS, *(VARIANTS if topic in RAREST_TOPICS else ())]
    ]
    return list(dict.fromkeys(cells))
