"""Arrow reads the body of a CSV just as the row-by-row reader does, or leaves it to that."""

import gzip
import io
from pathlib import Path

import numpy as np
import pytest

import tfwpl
from tests.support import csv_text
from tfwpl.data.sources import read_source
from tfwpl.readers.containers.decoding import Lines
from tfwpl.readers.formats import arrow_csv
from tfwpl.readers.options import ReadingOptions

HEADER = "id", "subject", "text", "label"
TEXTS = [
    *("a plain text here", "with, commas; and\ttabs", 'he said "no"', '"', "", " \u3000", "é😀"),
    *("two\nlines", "two\r\nlines", "many\n\n\n \nlines", "a,b\nc,d,e,f\ng,h,i,j\n\nk,l,m", "NA"),
]
ODD_LINES = {
    "none": "",
    "blank": "\n",
    "blank cells": ", ,,\n",
    "header": ",".join(HEADER) + "\n",
    "joined file": "\ufeff" + ",".join(HEADER) + "\n",
    "mark": "\ufeff7,re,a text,a\n",
    "short": "7,re,a text\n",
    "long": "7,re,a text,a,more\n",
    "trailing": "7,re,a text,a,,\n",
    "inch": '7,re,a 5" screen,a\n',
    "two inches": '7,re,a 5" screen,a\n8,re,a 7" screen,b\n',
    "stray": '7,re,"Hi" he said,a\n',
    "unclosed": '7,re,"never closed,a\n',
    "paired": '7,re,"opens,a\n' + "8,re,plain,b\n" * 400 + '9,re,closes",a\n',
    "carriage return": "7,re,a text,a\r8,re,another,b\n",
    "quoted carriage return": '7,re,"a\rtext",a\n',
    "nul": "7,re,a\0text,a\n",
}


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr("tfwpl.readers.tables.SAMPLE_ROWS", 30)
    monkeypatch.setattr("tfwpl.readers.stored_rows._ROWS_A_CHUNK", 40)
    monkeypatch.setattr("tfwpl.readers.stored_rows._BYTES_IN_MEMORY", 12_000)
    monkeypatch.setattr(arrow_csv, "_BYTES_A_BLOCK", 2_000)


def outcome(**options):
    try:
        corpus = read_source("a.csv", ReadingOptions(keep_rows=True, **options))
    except tfwpl.InputError as error:
        return str(error)
    rows = corpus.train
    cells = rows.texts, rows.places, rows.targets.tolist(), str((rows.weights, rows.groups))
    return corpus.labels, corpus.notes, corpus.columns, corpus.records, cells


def same_both_ways(monkeypatch, content, **options):
    """The outcome, and how many rows Arrow read."""
    Path("a.csv").write_bytes(content)
    counts, make = [], arrow_csv.ArrowRows
    monkeypatch.setattr(arrow_csv, "ArrowRows", lambda n, b: counts.append(len(n)) or make(n, b))
    fast = outcome(**options)
    monkeypatch.setattr(arrow_csv, "_next_rows", lambda *_: None)
    assert fast == outcome(**options)
    return fast, sum(counts)


def random_rows(seed, texts=TEXTS):
    rng = np.random.default_rng(seed)
    choices = rng.choice(["re", ""], 900), rng.choice(texts, 900), rng.choice([*"abA", ""], 900)
    return list(zip(range(900), *choices, strict=True))


@pytest.mark.parametrize("delimiter", ",\t")
@pytest.mark.parametrize("odd", ODD_LINES)
def test_odd_lines(monkeypatch, odd, delimiter):
    rows = random_rows(len(odd))
    above, below = (csv_text(own, delimiter=delimiter) for own in ([HEADER, *rows], rows))
    content = above + ODD_LINES[odd].replace(",", delimiter) + below
    options = {"text_column": ["subject", "text"]}
    assert same_both_ways(monkeypatch, content.encode(), **options)[1] > 400


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_rows_place_is_its_first_line(monkeypatch, encoding, ending):
    rows = [(n % 7, f"re {n % 5}", f"café {n}" + "\nmore" * (n % 3), n % 2) for n in range(900)]
    content = "A title\n\n" + csv_text([HEADER, *rows]).rstrip()
    options = {"weight_column": "id", "group_column": "subject"}
    saved = content.replace("\n", ending).encode(encoding)
    (*_, (texts, places, _, _)), count = same_both_ways(monkeypatch, saved, **options)
    assert count > 800
    lines = content.splitlines()
    assert len(texts) == 900
    assert all(f"café {n}" in lines[place - 1] for n, place in enumerate(places))


@pytest.mark.parametrize("last", ["0", "-1", "NA", "maybe"])
def test_columns_of_flags(monkeypatch, last):
    rows = [(f"text {n}", n % 2, "yes" * (n % 3 == 0)) for n in range(900)]
    content = csv_text([("text", "a", "b"), *rows, ("odd", last, 0), *rows]).encode()
    assert same_both_ways(monkeypatch, content, label_column=["a", "b"])[1] > 1700


@pytest.mark.parametrize(("last", "labels"), [("NA", ["a"]), ('"NA"', ["NA", "a"])])
def test_a_late_quoted_na_shows_that_na_is_a_label(monkeypatch, last, labels):
    content = (
        '"text","label"\n'
        + '"one","a"\n"two",NA\n' * 400
        + f'"three",{last}\n'
        + '"one","a"\n' * 99
    )
    assert same_both_ways(monkeypatch, content.encode())[0][0] == labels


def test_bytes_that_stop_fitting_are_named(monkeypatch):
    content = b"text,label\n" + b"one,a\n" * 2000 + b"caf\xe9,b\n"
    message, _ = same_both_ways(monkeypatch, content, encoding="utf-8")
    assert message.startswith("Line 2,002 of a.csv is not utf-8")


def test_a_compressed_file_that_is_cut_off_late(monkeypatch):
    monkeypatch.setattr("tfwpl.readers.table_files.SAMPLE_BYTES", 100)
    rows = "".join(f"text {n},{n % 2}\n" for n in range(9000))
    message, count = same_both_ways(monkeypatch, gzip.compress(f"text,label\n{rows}".encode())[:-9])
    assert count and "truncated" in message


def test_a_block_with_carriage_returns_is_offered_to_arrow_once(monkeypatch):
    monkeypatch.setattr(arrow_csv, "_BYTES_A_BLOCK", 20_000)
    blocks = []
    monkeypatch.setattr(arrow_csv, "_next_rows", lambda *given: blocks.append(given[2]))
    Path("a.csv").write_bytes(b"text,label\r" + b"one,a\rtwo,b\r" * 3000)
    *_, (_, places, _, _) = outcome()
    assert list(places) == list(range(2, 6002))
    assert len(blocks) == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_the_line_of_a_bad_byte_is_exact(encoding, ending):
    lines = ["text,label", *["上 one,a"] * 2000, "\ud800,b", "two,b"]  # 上 has a line feed's byte.
    Path("a.csv").write_bytes(ending.join(lines).encode(encoding, "surrogatepass"))
    assert outcome(encoding=encoding).startswith(f"Line 2,002 of a.csv is not {encoding}")


@pytest.mark.parametrize("padding", range(3))
def test_a_long_line_that_is_cut_inside_a_character(padding):
    stream = io.BytesIO(("x" * padding + "€" * 9000).encode())
    with pytest.raises(tfwpl.InputError, match=r"Line 1 of a\.csv is over the limit"):
        next(Lines(stream, "a.csv", "utf_8", longest=100))
