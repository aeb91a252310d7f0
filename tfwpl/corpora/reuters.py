"""Reuters-21578, labelled by Reuters Ltd. and Carnegie Group and prepared by David Lewis."""

import html
import re
from dataclasses import replace
from pathlib import Path

from tfwpl.corpora.archives import Document, archive_texts, published_corpus
from tfwpl.downloads import download
from tfwpl.files import StrPath
from tfwpl.readers.corpus import Corpus

PAPER_TOPICS = (
    *("acq", "crude", "earn", "grain", "interest"),
    *("money-fx", "money-supply", "ship", "sugar", "trade"),
)


def _elements(tag: str, sgml: str) -> list[str]:
    return re.findall(rf"<{tag}(?: [^>]*)?>(.*?)</{tag}>", sgml, re.DOTALL)


def _read_story(attributes: str, sgml: str) -> Document:
    content = "".join(_elements("TEXT", sgml))
    parts = _elements("TITLE", content) + _elements("BODY", content) or [content]
    topics = _elements("D", "".join(_elements("TOPICS", sgml)))
    number = "".join(re.findall(r'NEWID="(\d+)"', attributes))
    return Document(f"story {number}", html.unescape("\n".join(parts)).strip(), topics)


def _mod_apte(path: Path) -> list[list[Document]]:
    halves: dict[str, list[Document]] = {"TRAIN": [], "TEST": []}
    for name, sgml in sorted(archive_texts(path)):
        if name.suffix == ".sgm":
            stories = re.findall(r"<REUTERS ([^>]*)>(.*?)</REUTERS>", sgml, re.DOTALL)
            for attributes, story in stories:
                half = re.search(r'LEWISSPLIT="(TRAIN|TEST)"', attributes)
                if half and 'TOPICS="YES"' in attributes:
                    halves[half[1]].append(_read_story(attributes, story))
    return list(halves.values())


def read_reuters(data_dir: StrPath | None, *, first_topic_only: bool = False) -> Corpus:
    """The ModApte stories with a topic seen in both halves, or the split nearest the paper's."""
    path = download("reuters", data_dir=data_dir)
    halves = _mod_apte(path)
    if first_topic_only:
        name, sizes, kept = "reuters-paper", (6_588, 2_553), set(PAPER_TOPICS)
        halves = [[story._replace(labels=story.labels[:1]) for story in half] for half in halves]
    else:
        name, sizes = "reuters", (7_770, 3_019)
        kept = set.intersection(*({t for story in half for t in story.labels} for half in halves))

    halves = [[story for story in half if kept.intersection(story.labels)] for half in halves]
    corpus = published_corpus(name, path, halves, sorted(kept), sizes)
    return replace(corpus, default_labels=[topic for topic in PAPER_TOPICS if topic in kept])
