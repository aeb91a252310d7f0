import gzip
import json
from itertools import compress
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

import tfwpl
from tests.support import csv_text, write_csv
from tfwpl.data import load_corpus, split_corpus

HEADER = ("text", "label")
ROWS = [
    ("the café took my money, twice", "None"),
    ('he said "no"; then he left', "NA"),
    ("first line here\nsecond line there", "spam"),
    ("NA", "spam"),
    ("=SUM(1) costs €5 now", "None"),
    ("one more plain text", "NA"),
    ("and yet another one", "spam"),
    ("this one has commas, many, many", "spam"),
    ("the last of them all", "spam"),
]
TABLE = [HEADER, *ROWS]
CSV = csv_text(TABLE)
JSONL = "".join(json.dumps(dict(zip(HEADER, row, strict=True))) + "\n" for row in ROWS)


def read(name, content=None, **options):
    if content is not None:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    corpus = load_corpus(name, **options)
    labels = ["+".join(compress(corpus.labels, row)) for row in corpus.train.targets]
    texts = [text.replace("\r\n", "\n") for text in corpus.train.texts]
    return list(zip(texts, labels, strict=True)), " ".join(corpus.notes)


SAVED = {
    "clean.csv": CSV,
    "bom.csv": CSV.encode("utf-8-sig"),
    "utf16.csv": CSV.encode("utf-16"),
    "utf16be.csv": CSV.encode("utf-16-be"),
    "windows.csv": CSV.replace("\n", "\r\n").encode("cp1252"),
    "semicolons.csv": csv_text(TABLE, delimiter=";"),
    "hint.csv": "sep=;\n" + csv_text(TABLE, delimiter=";"),
    "tabs.tsv": csv_text(TABLE, delimiter="\t"),
    "excel.txt": csv_text(TABLE, delimiter="\t").encode("utf-16"),
    "zipped.csv.gz": gzip.compress(CSV.encode()),
    "no_header.csv": csv_text(ROWS),
    "no_header_label_first.csv": csv_text(row[::-1] for row in ROWS),
    "title.csv": "Tickets, March 2026\nExported today\n\n" + CSV,
    "title_and_own_names.csv": csv_text([("Tickets", ""), ("What they wrote", "Queue"), *ROWS]),
    "blank_rows.csv": csv_text([(), HEADER, *ROWS[:3], (), ("", ""), *ROWS[3:], (), ()]),
    "trailing_columns.csv": csv_text((*row, "", "") for row in TABLE),
    "index.csv": csv_text([("", *HEADER), *((n, *row) for n, row in enumerate(ROWS))]),
    "joined.csv": csv_text([*TABLE[:4], HEADER, *TABLE[4:]]),
    "spelling.csv": csv_text([(" Text", "LABEL "), *ROWS[:-1], (ROWS[-1][0], " SPＡM. ")]),
    "lines.jsonl": JSONL,
    "lines.jsonl.gz": gzip.compress(("\ufeff" + JSONL + "\n").encode()),
}


@pytest.mark.parametrize("name", SAVED)
def test_as_people_save_it(name):
    assert read(name, SAVED[name])[0] == ROWS


def test_xlsx_and_parquet():
    book = openpyxl.Workbook()
    book.active.append(["A cover sheet"])
    sheet = book.create_sheet("data")
    for row in [["Tickets"], [], *TABLE]:
        sheet.append(row)
    book.save("a.xlsx")
    pyarrow.parquet.write_table(
        pyarrow.table(list(zip(*ROWS, strict=True)), names=HEADER), "a.parquet"
    )
    assert read("a.xlsx")[0] == read("a.parquet")[0] == ROWS
    for name in ("a.xlsx", "a.parquet"):
        with pytest.raises(tfwpl.InputError, match=f"Cannot read {name}.*truncated"):
            read(name, Path(name).read_bytes()[:-40])


def test_a_folder_a_class():
    files = {
        "a/1.txt": b"caf\xe9",
        "a/.DS_Store": b"\0",
        "b/2": "two".encode("utf-16"),
        "b/3.txt": b"",
        "b/4.pdf": b"%PDF",
    }
    for name, content in files.items():
        Path("data", name).parent.mkdir(parents=True, exist_ok=True)
        Path("data", name).write_bytes(content)
    rows, notes = read("data")
    assert rows == [("café", "a"), ("two", "b")]
    assert "Skipped 2 file(s)" in notes


def test_stray_quotes_in_a_tsv_swallow_nothing():
    rows = [
        ('"never closed here', "a"),
        ("a plain one", "b"),
        ('a screen of 5"', "a"),
        ('"Hi" he said', "b"),
    ]
    assert read("a.tsv", "".join(f"{a}\t{b}\n" for a, b in [HEADER, *rows]))[0] == rows


def test_numbers_are_one_label_however_written():
    rows, _ = read("a.csv", "text,label\na,1\nb,1.0\nc,0\nd,0.0\n")
    assert [label for _, label in rows] == ["1", "1", "0", "0"]


def test_skipped_rows_are_counted():
    rows, notes = read(
        "a.csv", csv_text([*TABLE, ("no label", ""), ("nor here", " "), ("", "spam"), ()])
    )
    assert rows == ROWS
    for part in (
        "2 rows of a.csv: no label (the first is row 12)",
        "1 row of a.csv: no text",
        "1 row of a.csv: blank",
    ):
        assert part in notes


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.csv", "text,tags\none,a| b\ntwo,\nthree,b\n", {"label_separator": "|"}),
        ("a.csv", "text,tags\none,\"['a', 'b']\"\ntwo,[]\nthree,['b']\n", {}),
        ("a.csv", "text,a,b\none,1,TRUE\ntwo,,0\nthree,0.0,yes\n", {}),
        ("a.jsonl", '{"text":"one","y":["a","b"]}\n{"text":"two"}\n{"text":"three","y":["b"]}', {}),
    ],
)
def test_multi_label(name, content, options):
    assert read(name, content, **options)[0] == [("one", "a+b"), ("two", ""), ("three", "b")]


def test_subject_and_body_are_joined():
    table = [
        ("id", "Subject", "Body", "queue"),
        *((n, f"re {n}", *row) for n, row in enumerate(ROWS)),
    ]
    rows, notes = read("a.csv", csv_text(table))
    assert rows[1] == (f"re 1\n{ROWS[1][0]}", "NA")
    assert "text from 'Subject', 'Body'; labels from 'queue'" in notes
    assert read("a.csv", text_column="3", label_column="Queue")[0] == ROWS


def test_a_test_file_is_read_like_the_training_file():
    write_csv("train.csv", TABLE)
    write_csv("test.csv", [("label", "note", "text"), ("SPAM", "x", "one"), ("new", "y", "two")])
    corpus = load_corpus("train.csv", test="test.csv")
    assert corpus.test.texts == ["one", "two"]
    assert corpus.test.targets.tolist() == [[False, False, True], [False] * 3]
    assert "'new'" in corpus.notes[-1]


def test_another_encoding_is_asked_for():
    content = csv_text([HEADER, *[("верните мои деньги", "a")] * 9]).encode("cp1251")
    with pytest.raises(tfwpl.InputError, match="--encoding"):
        read("a.csv", content)
    assert read("a.csv", encoding="cp1251")[0][0] == ("верните мои деньги", "a")


REFUSED = {
    "no file or folder": ("missing.csv", None, {}),
    "is empty": ("a.csv", "\n", {}),
    "has no rows": ("a.csv", "text,label\n", {}),
    "Did you mean 'text'": ("a.csv", CSV, {"text_column": "txet"}),
    "both text and label": ("a.csv", CSV, {"text_column": "text", "label_column": "text"}),
    "--label-column.*'team', 'queue'": (
        "a.csv",
        csv_text([("text", "team", "queue"), *((*r, r[1]) for r in ROWS)]),
        {},
    ),
    "--text-column": (
        "a.csv",
        csv_text([("asked", "answered", "label"), *((r[0], *r) for r in ROWS)]),
        {},
    ),
    "--label-separator ';'": ("a.csv", "text,label\none,a;b\ntwo,b\n", {}),
    "Row 12 of a.csv has 3 cells": ("a.csv", CSV + "not, quoted,spam\n", {}),
    "Line 12 .* quote": ("a.csv", CSV + '"cut off in the mid', {}),
    "Line 10 .* not a JSON object": ("a.jsonl", JSONL + '{"text": "cut', {}),
    "truncated": ("a.csv.gz", gzip.compress(CSV.encode())[:-9], {}),
    "not a text file": ("a.csv", bytes(range(256)), {}),
    "old or encrypted": ("a.xls", b"\xd0\xcf\x11\xe0", {}),
    "'maybe' in 'b'": ("a.csv", "text,a,b\none,1,maybe\n", {"label_column": ["a", "b"]}),
    "limit of 16 MiB": ("a.csv", CSV + "x" * 2**24 + ",spam\n", {}),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals_name_the_cause(message):
    name, content, options = REFUSED[message]
    with pytest.raises(tfwpl.InputError, match=message):
        read(name, content, **options)


def test_a_quoted_line_break_in_a_middle_column_of_a_tsv():
    table = [("id", *HEADER), *((n, *row) for n, row in enumerate(ROWS))]
    assert read("a.tsv", csv_text(table, delimiter="\t"))[0] == ROWS


def test_stray_quotes_that_pair_up_in_a_csv_are_pointed_out():
    lines = ["text,label", '"opens here,a', *["a plain row,b"] * 4, 'a screen of 27",a', "last,b"]
    assert "lines 2 to 7 of a.csv are one quoted cell" in read("a.csv", "\n".join(lines))[1]


def test_a_file_of_long_texts_is_not_suspected_for_a_chance_likeness():
    rows = [(f"letter {n}\nof\nseveral\nlines", "ab"[n % 2]) for n in range(9)]
    rows.append(("one, two\nthree, four\nfive, six\nseven, eight\nnine, ten", "a"))
    found, notes = read("a.csv", csv_text([HEADER, *rows]))
    assert found == rows
    assert "Warning" not in notes


@pytest.mark.parametrize("top", ["Exported by:,Ann\nTicket,Team\n", "text,spam\n"])
def test_unusual_headers(top):
    rows = [(f"a text of some length {n}", "spam" if n % 3 else "ham") for n in range(30)]
    assert read("a.csv", top + csv_text(rows))[0] == rows


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["['a' 'b']", "['b']"], ["a+b", "b"]),
        (["[0, 7]", "[7]"], ["0+7", "7"]),
        (["[0, 1, 1]", "[1, 0, 0]"], ["1+2", "0"]),
        (["1", "TRUE", "0", "false"], ["1", "1", "0", "0"]),
        (["[urgent]", "other"], ["[urgent]", "other"]),
    ],
)
def test_labels_as_programs_write_them(cells, labels):
    rows, _ = read("a.csv", csv_text([HEADER, *(("a text", cell) for cell in cells)]))
    assert [label for _, label in rows] == labels


def test_a_matrix_as_lists_and_missing_labels_in_python():
    assert load_corpus((["a", "b"], [[0, 1, 0], [1, 0, 0]])).train.targets.tolist() == [
        [0, 1, 0],
        [1, 0, 0],
    ]
    assert load_corpus((["a", "b", "c"], np.float32([1, np.nan, 0]))).train.texts == ["a", "c"]
    with pytest.raises(tfwpl.InputError, match="received a table"):
        load_corpus(({"text": ["a"]}, [1]))


def test_an_error_cell_is_no_label():
    book = openpyxl.Workbook()
    for row in [*TABLE, ("a failed look-up", "#N/A")]:
        book.active.append(row)
    book.save("a.xlsx")
    assert read("a.xlsx")[0] == ROWS


def test_folders_of_splits_are_not_classes():
    for name in ("train/a/1", "train/b/2", "val/a/3", "test/b/4"):
        Path("data", name).parent.mkdir(parents=True)
        Path("data", name).write_text(name)
    corpus = load_corpus("data")
    assert (corpus.labels, corpus.test.texts) == (["a", "b"], ["test/b/4"])
    assert "not 'val'" in corpus.notes[-1]


def test_columns_chosen_by_place_carry_over_to_a_test_file():
    write_csv("a.csv", [(n, "re", *row) for n, row in enumerate(ROWS)])
    corpus = load_corpus("a.csv", test="a.csv", text_column=[2, 3], label_column=4)
    assert corpus.test.texts == [f"re\n{text}" for text, _ in ROWS]


def test_rows_keep_their_place_through_the_splits():
    rows = [(f"text {n}" + "\nof two lines" * (n == 3), "ab"[n % 2]) for n in range(40)]
    content = "A title\n\n" + csv_text([HEADER, *rows[:9], ("no label", ""), *rows[9:]])
    Path("a.csv").write_text(content)
    splits, lines = split_corpus(load_corpus("a.csv")), content.splitlines()
    parts = splits.train, splits.validation, splits.test
    assert sum(len(part.places) for part in parts) == 40
    for part in parts:
        for text, place in zip(part.texts, part.places, strict=True):
            assert lines[place - 1].strip('"').split(",")[0] == text.splitlines()[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("size", range(300, 304))
def test_a_file_longer_than_the_sample_that_names_its_encoding(encoding, size, monkeypatch):
    monkeypatch.setattr("tfwpl.readers.table_files.SAMPLE_BYTES", size)
    assert read("a.csv", csv_text([HEADER, *ROWS * 5]).encode(encoding))[0] == ROWS * 5


def test_bytes_that_stop_fitting_are_named(monkeypatch):
    monkeypatch.setattr("tfwpl.readers.table_files.SAMPLE_BYTES", 100)
    with pytest.raises(tfwpl.InputError, match=r"Line 12 of a.csv is not utf_8.*--encoding"):
        read("a.csv", CSV.encode() + b"caf\xe9,spam\n")


def test_a_nul_in_a_file_without_a_header():
    rows = [("a padded text here\0\0", "spam"), *ROWS]
    assert read("a.csv", csv_text(rows, delimiter=";"))[0] == rows


@pytest.mark.parametrize("missing", ["body", "urgent"])
def test_a_test_file_that_lacks_a_training_column_is_refused(missing):
    header = "body", "urgent"
    write_csv("train.csv", [header, *ROWS])
    write_csv("test.csv", [["other" if name == missing else name for name in header], *ROWS])
    with pytest.raises(tfwpl.InputError, match=f"no column '{missing}'"):
        load_corpus("train.csv", test="test.csv")


def test_short_texts_and_other_kinds_of_file_in_a_folder(capsys):
    texts = ["Hi!\n", "~~~^^^~~~|||", "Hi.\n"]
    Path("data/a").mkdir(parents=True)
    for number, text in enumerate(texts):
        Path(f"data/a/{number}").write_text(text)
    Path("data/a/clip.mp3").write_bytes(np.random.default_rng(0).bytes(4001))
    rows, notes = read("data")
    assert [text for text, _ in rows] == texts
    assert "Skipped 1 file" in notes
    assert "clip.mp3" not in notes  # They go into the card, and a name may be private.
    assert "clip.mp3" in capsys.readouterr().err


def test_spaces_before_some_quotes():
    rows, _ = read("a.csv", 'label,text\na,"one, two"\nb, "three, four"\n')
    assert rows == [("one, two", "a"), ("three, four", "b")]


def test_half_of_a_surrogate_pair_is_kept():
    assert read("a.jsonl", '{"text": "\\ud83d", "label": "a"}\n' * 2)[0] == [("\ud83d", "a")] * 2


def test_no_texts_in_python():
    with pytest.raises(tfwpl.InputError, match="no labelled texts"):
        load_corpus(([], []))
