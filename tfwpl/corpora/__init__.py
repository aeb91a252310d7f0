"""The built-in corpora."""

from collections.abc import Callable
from functools import partial

from tfwpl.corpora.demo import read_demo
from tfwpl.corpora.newsgroups import read_newsgroups
from tfwpl.corpora.reuters import read_reuters
from tfwpl.files import StrPath
from tfwpl.readers.corpus import Corpus

# Each is called with the folder to look in first.
CORPORA: dict[str, Callable[[StrPath | None], Corpus]] = {
    "demo": lambda _: read_demo(),
    "20newsgroups": read_newsgroups,
    "20newsgroups-stripped": partial(read_newsgroups, strip=True),
    "reuters": read_reuters,
    "reuters-paper": partial(read_reuters, first_topic_only=True),
}
