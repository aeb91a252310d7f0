"""Reuters-21578, labelled by Reuters Ltd. and Carnegie Group and prepared by David Lewis."""

import html
import re
from pathlib import Path

from tfwpl.data.archives import archive_texts, check_sizes
from tfwpl.data.corpus import Corpus, label_examples

PAPER_TOPICS = (
    *("acq", "crude", "earn", "grain", "interest"),
    *("money-fx", "money-supply", "ship", "sugar", "trade"),
)

_Story = tuple[str, list[str]]


def _elements(tag: str, sgml: str) -> list[str]:
    return re.findall(rf"<{tag}(?: [^>]*)?>(.*?)</{tag}>", sgml, re.DOTALL)


def _read_story(sgml: str) -> _Story:
    content = "".join(_elements("TEXT", sgml))
    parts = _elements("TITLE", content) + _elements("BODY", content) or [content]
    topics = _elements("D", "".join(_elements("TOPICS", sgml)))
    return html.unescape("\n".join(parts)).strip(), topics


def _mod_apte(path: Path) -> list[list[_Story]]:
    halves: dict[str, list[_Story]] = {"TRAIN": [], "TEST": []}
    for name, sgml in sorted(archive_texts(path)):
        if name.suffix == ".sgm":
            for attributes, story in re.findall(
                r"<REUTERS ([^>]*)>(.*?)</REUTERS>", sgml, re.DOTALL
            ):
                half = re.search(r'LEWISSPLIT="(TRAIN|TEST)"', attributes)
                if half and 'TOPICS="YES"' in attributes:
                    halves[half[1]].append(_read_story(story))
    return list(halves.values())


def read_reuters(path: Path, *, first_topic_only: bool = False) -> Corpus:
    """The ModApte stories with a topic seen in both halves, or the split nearest the paper's."""
    halves = _mod_apte(path)
    if first_topic_only:
        name, sizes, kept = "reuters-paper", (6_588, 2_553), set(PAPER_TOPICS)
        halves = [[(text, topics[:1]) for text, topics in half] for half in halves]
    else:
        name, sizes = "reuters", (7_770, 3_019)
        kept = set.intersection(*({t for _, topics in half for t in topics} for half in halves))

    labels = sorted(kept)
    halves = [[story for story in half if kept.intersection(story[1])] for half in halves]
    train, test = (
        label_examples([text for text, _ in half], [topics for _, topics in half], labels)
        for half in halves
    )
    notes = check_sizes(path, (len(train), len(test)), sizes)
    defaults = [topic for topic in PAPER_TOPICS if topic in kept]
    return Corpus(name, labels, train, test, defaults, notes)
