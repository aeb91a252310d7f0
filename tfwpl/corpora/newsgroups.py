"""20 Newsgroups, collected by Ken Lang, in Jason Rennie's "bydate" split."""

import re

from tfwpl.corpora.archives import Document, archive_texts, published_corpus
from tfwpl.downloads import download
from tfwpl.files import StrPath
from tfwpl.readers.corpus import Corpus

GROUPS = (
    *("alt.atheism", "comp.graphics", "comp.os.ms-windows.misc", "comp.sys.ibm.pc.hardware"),
    *("comp.sys.mac.hardware", "comp.windows.x", "misc.forsale", "rec.autos", "rec.motorcycles"),
    *("rec.sport.baseball", "rec.sport.hockey", "sci.crypt", "sci.electronics", "sci.med"),
    *("sci.space", "soc.religion.christian", "talk.politics.guns", "talk.politics.mideast"),
    *("talk.politics.misc", "talk.religion.misc"),
)
_QUOTING = re.compile(r"^([>|]|In article|Quoted from)|(writes|wrote|says|said):|writes in")


def _stripped(post: str) -> str:
    """The post without its header, signature and quotes, by scikit-learn's rules."""
    body = post.partition("\n\n")[2]
    lines = body.strip().split("\n")
    rules = [place for place, line in enumerate(lines) if not line.strip().strip("-")]
    lines = lines[: rules[-1]] if any(rules) else body.split("\n")
    return "\n".join(line for line in lines if not _QUOTING.search(line))


def read_newsgroups(data_dir: StrPath | None, *, strip: bool = False) -> Corpus:
    path = download("20newsgroups", data_dir=data_dir)
    halves: dict[str, list[Document]] = {"20news-bydate-train": [], "20news-bydate-test": []}
    for name, post in sorted(archive_texts(path), key=lambda file: file[0].parts[-2:]):
        if len(name.parts) >= 3 and name.parts[-3] in halves and not name.name.startswith("."):
            half, group, number = name.parts[-3:]
            text = _stripped(post) if strip else post
            halves[half].append(Document(f"{group}/{number}", text, [group]))
    labels = sorted({post.labels[0] for half in halves.values() for post in half})
    corpus_name = "20newsgroups" + "-stripped" * strip
    return published_corpus(corpus_name, path, list(halves.values()), labels, (11_314, 7_532))
