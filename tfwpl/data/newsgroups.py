"""20 Newsgroups, collected by Ken Lang, in Jason Rennie's "bydate" split."""

from pathlib import Path

from tfwpl.data.archives import archive_texts, check_sizes
from tfwpl.data.corpus import Corpus, label_examples

GROUPS = (
    *("alt.atheism", "comp.graphics", "comp.os.ms-windows.misc", "comp.sys.ibm.pc.hardware"),
    *("comp.sys.mac.hardware", "comp.windows.x", "misc.forsale", "rec.autos", "rec.motorcycles"),
    *("rec.sport.baseball", "rec.sport.hockey", "sci.crypt", "sci.electronics", "sci.med"),
    *("sci.space", "soc.religion.christian", "talk.politics.guns", "talk.politics.mideast"),
    *("talk.politics.misc", "talk.religion.misc"),
)


def _stripped(post: str) -> str:
    """The post as `fetch_20newsgroups(remove=("headers", "footers", "quotes"))` gives it."""
    from sklearn.datasets import _twenty_newsgroups as cleaning

    body = cleaning.strip_newsgroup_footer(cleaning.strip_newsgroup_header(post))
    return cleaning.strip_newsgroup_quoting(body)


def read_newsgroups(path: Path, *, strip: bool = False) -> Corpus:
    halves: dict[str, list[tuple[str, str, str]]] = {
        "20news-bydate-train": [],
        "20news-bydate-test": [],
    }
    for name, post in archive_texts(path):
        if len(name.parts) >= 3 and name.parts[-3] in halves and not name.name.startswith("."):
            text = _stripped(post) if strip else post
            halves[name.parts[-3]].append((name.parts[-2], name.name, text))

    labels = sorted({group for posts in halves.values() for group, _, _ in posts})
    train, test = (
        label_examples([text for _, _, text in posts], [[group] for group, _, _ in posts], labels)
        for posts in map(sorted, halves.values())
    )
    notes = check_sizes(path, (len(train), len(test)), (11_314, 7_532))
    return Corpus("20newsgroups", labels, train, test, notes=notes)
