from pathlib import Path

import pytest

import tfwpl
from tests.support import reuters_story, write_archive, write_small_corpora
from tfwpl.corpora.newsgroups import GROUPS
from tfwpl.data import load_corpus


def test_reuters_texts_and_splits():
    full = (
        "<TEXT>&#2;<TITLE>A &lt;B></TITLE><AUTHOR>me</AUTHOR><DATELINE>x</DATELINE>"
        "<BODY>C\xfc&#3;</BODY></TEXT>"
    )
    stories = [
        reuters_story("TRAIN", ["tin", "ship"], full),
        reuters_story("TRAIN", ["ship"], '<TEXT TYPE="UNPROC">&#2;bare</TEXT>'),
        reuters_story("TRAIN", ["tin"], "<TEXT>only in training</TEXT>"),
        reuters_story("TRAIN", ["ship"], "<TEXT>not ModApte</TEXT>", marked="NO"),
        reuters_story("TEST", ["ship"], '<TEXT TYPE="BRIEF">***<TITLE>brief</TITLE>Blah</TEXT>'),
    ]
    write_archive("reuters21578.tar.gz", {"reut2-000.sgm": "".join(stories)})
    corpus = load_corpus("reuters", data_dir=".")
    assert (corpus.train.texts, corpus.test.texts) == (["A <B>\nCü", "bare"], ["brief"])
    assert "published corpus has 7,770" in corpus.notes[0]
    assert load_corpus("reuters-paper", data_dir=".").train.texts == ["bare"]


def test_newsgroups_whole_or_stripped():
    post = "From: a\nSubject: b\n\n> quoted\nbody\n--\nsignature"
    write_archive(
        "20news-bydate.tar.gz", {f"20news-bydate-{h}/g/1": post for h in ("train", "test")}
    )
    assert load_corpus("20newsgroups", data_dir=".").train.texts == [post]
    assert load_corpus("20newsgroups-stripped", data_dir=".").train.texts == ["body"]


@pytest.mark.parametrize("kept", [0, 500, -4])
def test_a_truncated_archive_is_refused(tmp_path, kept):
    archive = write_small_corpora(tmp_path) / "reuters21578.tar.gz"
    archive.write_bytes(archive.read_bytes()[:kept])
    with pytest.raises(tfwpl.InputError, match="truncated"):
        load_corpus("reuters", data_dir=".")


def test_another_archive_is_refused(tmp_path):
    (write_small_corpora(tmp_path) / "reuters21578.tar.gz").replace(Path("20news-bydate.tar.gz"))
    with pytest.raises(tfwpl.InputError, match="does not hold the corpus"):
        load_corpus("20newsgroups", data_dir=".")


@pytest.mark.parametrize(
    ("name", "sizes", "label", "positives"),
    [
        ("reuters", (7770, 3019, 90), "ship", (197, 89)),
        ("reuters-paper", (6588, 2553, 10), "sugar", (106, 27)),
        ("20newsgroups", (11314, 7532, 20), GROUPS[1], (584, 389)),
    ],
)
def test_real_corpora(real_data, name, sizes, label, positives):
    corpus = load_corpus(name, data_dir=real_data(name))
    column = corpus.labels.index(label)
    assert (len(corpus.train), len(corpus.test), len(corpus.labels)) == sizes
    assert (
        corpus.train.targets[:, column].sum(),
        corpus.test.targets[:, column].sum(),
    ) == positives
