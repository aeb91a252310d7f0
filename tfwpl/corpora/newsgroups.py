"""20 Newsgroups, collected by Ken Lang, in Jason Rennie's "bydate" split."""

import re

from tfwpl.corpora.archives import BuiltIn, archive_texts, check_sizes
from tfwpl.downloads import download
from tfwpl.files import StrPath
from tfwpl.readers.rows import LabelledRows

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


def read_newsgroups(data_dir: StrPath | None, *, strip: bool = False) -> BuiltIn:
    path = download("20newsgroups", data_dir=data_dir)
    halves: dict[str, list[tuple[str, str, str]]] = {
        "20news-bydate-train": [],
        "20news-bydate-test": [],
    }
    for name, post in archive_texts(path):
        if len(name.parts) >= 3 and name.parts[-3] in halves and not name.name.startswith("."):
            text = _stripped(post) if strip else post
            halves[name.parts[-3]].append((name.parts[-2], name.name, text))

    train, test = (
        LabelledRows(
            "20newsgroups" + "-stripped" * strip,
            [text for _, _, text in posts],
            [(group,) for group, _, _ in posts],
            [f"{group}/{number}" for group, number, _ in posts],
            sorted({group for half in halves.values() for group, _, _ in half}),
        )
        for posts in map(sorted, halves.values())
    )
    notes = check_sizes(path, (len(train.texts), len(test.texts)), (11_314, 7_532))
    return BuiltIn(train._replace(notes=notes), test)
