import gzip
import zipfile
from pathlib import Path

import numpy as np
import pytest

import tfwpl
from tfwpl.text import Tokenizer, embedding_matrix, vector_files

VECTORS = {"ship": [6, 0, 0], "Ship": [9, 9, 9], "Paris": [0, 2, 0], "unused": [1, 1, 1]}
GLOVE = "".join(f"{word} {a} {b} {c}\n" for word, (a, b, c) in VECTORS.items()).encode()
BINARY = b"4 3\n" + b"".join(f"{w} ".encode() + np.float32(v).tobytes() for w, v in VECTORS.items())
TOKENIZER = Tokenizer(["paris", "missing", "ship"])
EXPECTED = [[0, 0, 0], [0, 0, 0], [0, 0.5, 0], [0, 0, 0], [1.5, 0, 0]]


@pytest.mark.parametrize(
    "content", [GLOVE, b"4 3\n" + GLOVE, BINARY, GLOVE.replace(b"\n", b"\r\n") + b" \n\n"]
)
@pytest.mark.parametrize(
    ("name", "pack"), [("v.txt", bytes), ("v.gz", gzip.compress), ("v.bin", gzip.compress)]
)
def test_every_format_gives_the_same_matrix(content, name, pack):
    Path(name).write_bytes(pack(content))
    assert embedding_matrix(TOKENIZER, name).tolist() == EXPECTED


def test_auto_finds_the_zipped_sample():
    with zipfile.ZipFile("word2vec_sample.zip", "w") as archive:
        archive.writestr("word2vec_sample/README", "Read me")
        archive.writestr("word2vec_sample/pruned.word2vec.txt", b"4 3\n" + GLOVE)
    assert embedding_matrix(TOKENIZER, data_dir=".").tolist() == EXPECTED


def test_auto_without_a_file_says_how_to_get_one(capsys):
    assert embedding_matrix(TOKENIZER) is None
    assert "tfwpl download google-news" in capsys.readouterr().err


def test_a_file_is_parsed_once_until_it_changes(monkeypatch):
    parsed, parse = [], vector_files._parse
    monkeypatch.setattr(vector_files, "_parse", lambda path: parsed.append(path) or parse(path))
    for content in (BINARY, GLOVE):
        Path("v").write_bytes(content)
        for _ in range(2):
            assert embedding_matrix(TOKENIZER, "v").tolist() == EXPECTED
    assert len(parsed) == 2


@pytest.mark.parametrize(
    "content",
    [
        b"",
        BINARY[:-5],
        gzip.compress(BINARY, mtime=0)[:-12],
        b"<html>Not found</html>",
        b"a 1 2\nb 1 2 3\n",
        b"a nan 1\n",
        b"9 3\n" + GLOVE,
        GLOVE.replace(b"\n", b"\r"),
    ],
)
def test_a_corrupt_file_is_refused(content):
    Path("v.bin").write_bytes(content)
    with pytest.raises(tfwpl.InputError, match=r"v\.bin is not a whole"):
        embedding_matrix(TOKENIZER, "v.bin")


def test_words_with_spaces_or_marks_and_fasttexts_archive():
    content = ". . . 1 1 1 \nat\u00a0home 1 1 1 \nışık 0 3 4 \n".encode()
    with zipfile.ZipFile("wiki.zip", "w") as archive:
        archive.writestr("wiki.bin", b"\xba\x16\x4f\x2f" * 99)
        archive.writestr("wiki.vec", b"3 3\n" + content)
    Path("glove.txt").write_bytes(content)
    for name in ("wiki.zip", "glove.txt"):
        found = embedding_matrix(Tokenizer.from_texts(["IŞIK"], min_texts=1), name)
        assert found[2] == pytest.approx([0, 0.6, 0.8])


@pytest.mark.parametrize("suffix", ["npy", "words"])
def test_a_damaged_cache_is_named_and_replaced(suffix, monkeypatch, capsys):
    monkeypatch.setenv("TFWPL_CACHE", "cache")
    Path("v").write_bytes(GLOVE)
    embedding_matrix(TOKENIZER, "v")
    (path,) = Path("cache/vectors").glob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[:-4] + b'xx"]')
    for is_named in (True, False):
        assert embedding_matrix(TOKENIZER, "v").tolist() == EXPECTED
        assert ("damaged" in capsys.readouterr().err) == is_named
