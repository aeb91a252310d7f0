"""Files as other programs write them."""

import bz2
import json
import lzma
import re
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl.chart import BarChart

import tfwpl
from tests.readers.test_user_files import CSV, HEADER, JSONL, ROWS, TABLE, read
from tests.support import csv_text, invoke, write_csv
from tfwpl.data import load_corpus, split_corpus

FRAME = pd.DataFrame(ROWS, columns=HEADER)
DOCUMENTS = {
    **{o: FRAME.to_json(orient=o) for o in ("columns", "index", "records", "split", "values")},
    "table": FRAME.to_json(orient="table", indent=1),
    "indented": FRAME.to_json(orient="records", indent=2),
    "indented columns": FRAME.to_json(indent=2),
    "lists": json.dumps(FRAME.to_dict("list")),
    "wrapped": json.dumps({"version": "1", "data": FRAME.to_dict("records")}, indent=1),
    "lines": JSONL,
}


@pytest.mark.parametrize("suffix", [".json", ".jsonl"])
@pytest.mark.parametrize("kind", DOCUMENTS)
def test_json_documents(kind, suffix):
    assert read(f"a{suffix}", DOCUMENTS[kind])[0] == ROWS


def test_one_json_row_and_broken_documents():
    assert read("a.json", '{"text": "one", "label": ["a"], "spans": [{}]}')[0] == [("one", "a")]
    for content, message in (
        ('[\n{"text": "a"},\n{"text": ', "Line 3 .* not valid JSON"),
        ('{"text": ["a", "b"], "label": [1]}', "different lengths"),
        ('[{"text": "a"}, 5]', "Item 2 .* not a JSON object"),
    ):
        with pytest.raises(tfwpl.InputError, match=message):
            read("a.json", content)


def zipped(name, files):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, content in files.items():
            archive.writestr(member, content)
    return name


def test_archives():
    extras = {"__MACOSX/._a.csv": b"\0", "README.md": "Read me", "data/": ""}
    assert read(zipped("a.csv.zip", {**extras, "data/a.csv": CSV}))[0] == ROWS
    assert load_corpus("a.csv.zip").name == "a"
    assert read(zipped("b.zip", {"b.parquet": FRAME.to_parquet()}))[0] == ROWS
    assert read("a.csv.bz2", bz2.compress(CSV.encode()))[0] == ROWS
    assert read("a.csv.xz", lzma.compress(CSV.encode()))[0] == ROWS
    both = load_corpus(zipped("c.zip", {"x/train.csv": CSV, "x/test.csv": csv_text(TABLE[:3])}))
    assert (len(both.train), len(both.test)) == (9, 2)
    with pytest.raises(tfwpl.InputError, match=r"one table.*'a.csv', 'b.csv'"):
        read(zipped("d.zip", {"a.csv": CSV, "b.csv": CSV}))
    with pytest.raises(tfwpl.InputError, match="truncated"):
        read("e.zip", Path("a.csv.zip").read_bytes()[:-30])


def test_a_folder_of_train_and_test_files():
    Path("set/data").mkdir(parents=True)
    for name, rows in (
        ("train-0-of-2", FRAME[:2]),
        ("train-1-of-2", FRAME[2:]),
        ("test", FRAME[:3]),
    ):
        rows.to_parquet(f"set/data/{name}.parquet")
    assert read("set")[0] == ROWS
    assert load_corpus("set").test.texts == FRAME["text"][:3].tolist()

    write_csv("set/my_train.csv", TABLE)
    write_csv("set/test.csv", [("id", "text"), (1, "no label here")])
    rows, notes = read("set")
    assert (rows, load_corpus("set").test) == (ROWS, None)
    assert "test.csv is not used" in notes
    Path("set/train.jsonl").write_text(JSONL)
    with pytest.raises(tfwpl.InputError, match="Cannot tell which"):
        read("set")


@pytest.mark.parametrize(
    "cells",
    [
        ("('a', 'b')", "('b',)", "()"),
        ("{'b', 'a'}", "{'b'}", "set()"),
        ("frozenset({'a', 'b'})", "frozenset({'b'})", "frozenset()"),
        ("[np.str_('a'), np.str_('b')]", "[np.str_('b')]", "[]"),
        ("array(['a', 'b'], dtype=object)", "array(['b'], dtype='<U1')", "array([], dtype=object)"),
        ("['a'\n 'b']", "[b'b']", "[]"),
        ('c("a", "b")', "b", "character(0)"),
        ('c("a", "b")', 'c("b")', "NA"),
        ("{'a': 1.0, 'b': 0.9}", '{"a": false, "b": true}', "{'a': 0, 'b': 0}"),
        ("__label__a __label__b", "__label__b", ""),
    ],
)
def test_several_labels_as_programs_print_them(cells):
    rows, _ = read("a.csv", csv_text([HEADER, *(("a text", cell) for cell in cells)]))
    assert [label for _, label in rows] == ["a+b", "b", ""]


@pytest.mark.parametrize(
    "cells", [("[1. 1. 0.]", "[0. 1. 0.]"), ("[ True True False]", "tensor([0, 1, 0])")]
)
def test_printed_rows_of_flags(cells):
    rows, _ = read("a.csv", csv_text([HEADER, *(("a text", cell) for cell in cells)]))
    assert [label for _, label in rows] == ["0+1", "1"]


@pytest.mark.parametrize("joiner", [" ", "#", "##", "+", "/", " & ", " and ", "~", "_"])
def test_joined_labels_are_refused_with_advice_that_works(joiner):
    content = csv_text([HEADER, ("one", f"a{joiner}b"), ("two", "b"), ("three", "a")])
    advised = joiner if "and" in joiner else joiner.strip() or " "
    with pytest.raises(tfwpl.InputError, match=re.escape(f"--label-separator {advised!r}")):
        read("a.csv", content)
    assert read("a.csv", label_separator="")[0][0] == ("one", f"a{joiner}b")
    assert read("a.csv", label_separator=advised)[0][0] == ("one", "a+b")


def test_names_of_several_words_get_no_warning_and_brackets_are_no_part_of_a_label():
    names = ["card lost", "card declined", "LOC:city", "LOC:other", "top-up", "a/b test"]
    assert "Warning" not in read("a.csv", csv_text([HEADER, *zip(names, names, strict=True)]))[1]
    with pytest.raises(tfwpl.InputError, match="--label-separator ','"):
        read("a.csv", csv_text([HEADER, ("one", "{a,b}"), ("two", "{b}")]))
    assert read("a.csv", label_separator=",")[0] == [("one", "a+b"), ("two", "b")]


def test_spacy_and_doccano():
    def lines(*records):
        return "".join(json.dumps({"text": "one", **each}) + "\n" for each in records)

    cats = {"cats": {"a": 1.0, "b": 0.0}, "meta": {"source": "web"}}, {"cats": {"a": 1, "b": 1}}
    assert read("a.jsonl", lines(*cats))[0] == [("one", "a"), ("one", "a+b")]
    older = "".join(json.dumps({"data": t, "label": [n], "Comments": []}) + "\n" for t, n in ROWS)
    assert read("a.jsonl", older)[0] == ROWS
    with pytest.raises(tfwpl.InputError, match=r"Row 1 .* not spans"):
        read("a.jsonl", lines({"label": [[0, 3, "PERSON"]]}))


@pytest.mark.parametrize("name", ["a.txt", "a.train", "a.csv"])
@pytest.mark.parametrize("layout", ["{} {}", "{}\t{}", "{1} {0}"])
def test_fasttext(name, layout):
    rows = [(f"a text of some length {n}", ("a", "a+b", "b")[n % 3]) for n in range(12)]
    marks = (" ".join(f"__label__{each}" for each in label.split("+")) for _, label in rows)
    content = "".join(
        layout.format(m, text) + "\n" for m, (text, _) in zip(marks, rows, strict=True)
    )
    assert read(name, content)[0] == rows


def test_r_writes_a_gap_as_a_bare_na():
    top = '"","text","label"\n"1","one","a"\n"2","two","b"\n'
    assert read("a.csv", top + '"3","three",NA\n')[0] == [("one", "a"), ("two", "b")]
    assert read("a.csv", top + '"3","three","NA"\n')[0][2] == ("three", "NA")
    assert read("a.csv", "text,label\none,1\ntwo,NA\nthree,0\n")[0] == [
        ("one", "1"),
        ("three", "0"),
    ]


def test_hugging_face_class_names():
    def write(ids, feature):
        metadata = {"huggingface": json.dumps({"info": {"features": {"label": feature}}})}
        texts = [f"text {n}" for n in range(len(ids))]
        pq.write_table(pa.table({"text": texts, "label": ids}, metadata=metadata), "a.parquet")

    names = {"names": ["ham", "spam"], "_type": "ClassLabel"}
    write([[0, 1], []], {"feature": names, "_type": "Sequence"})
    assert [label for _, label in read("a.parquet")[0]] == ["ham+spam", ""]
    write([0, 1], {"names": ["1", "2"]})
    assert [label for _, label in read("a.parquet")[0]] == ["1", "2"]
    write([1, -1, 0] * 9, names)
    assert read("a.parquet")[0][:2] == [("text 0", "spam"), ("text 2", "ham")]
    corpus = load_corpus("a.parquet", test=write_csv("ids.csv", [HEADER, ("one", 1), ("two", -1)]))
    assert corpus.test.targets.tolist() == [[False, True]]
    assert split_corpus(corpus, positive=1).labels == ["spam"]
    # What learnt the ids goes on reading them.
    assert load_corpus("ids.csv", test="a.parquet").test.targets[0].tolist() == [False, True]


def test_codes_that_look_like_one_number():
    codes = ["008.45", "250", "250.0", "250.00", "250.1", "250.10"]
    source = write_csv("a.csv", [HEADER, *((f"t{n}", codes[n % 6]) for n in range(60))])
    corpus = load_corpus(source, test=write_csv("b.csv", [HEADER, ("one", "250.00")]))
    assert corpus.labels == codes
    assert corpus.test.targets.tolist() == [[code == "250.00" for code in codes]]
    assert split_corpus(corpus, positive="250.0").labels == ["250.0"]
    assert load_corpus((["a", "b", "c"], ["1.0", "1.00", "0"])).labels == ["0", "1"]


def test_unused_parquet_columns_of_any_type(classifier):
    count = len(ROWS)
    others = {
        "far": pa.array([2**62] * count, pa.timestamp("us")),
        "zone": pa.array([1] * count, pa.timestamp("ns", "Nowhere/Land")),
        "fine": pa.array([1] * count, pa.time64("ns")),
        "vector": pa.array(np.random.default_rng(0).random((count, 3)).tolist()),
        "image": pa.array([{"bytes": b"\xff\0", "path": "a.png"}] * count),
        "map": pa.array([[("a", float("nan"))]] * count, pa.map_(pa.string(), pa.float16())),
    }
    pq.write_table(
        pa.table({"text": FRAME["text"], "queue": FRAME["label"], **others}), "a.parquet"
    )
    assert read("a.parquet")[0] == ROWS
    lines = invoke("predict", classifier.path, "a.parquet", "--format", "jsonl").stdout.splitlines()
    assert [json.loads(line)["text"] for line in lines] == FRAME["text"].tolist()
    assert "NaN" not in lines[0]


def test_merged_cells_charts_and_long_sheets():
    book = openpyxl.Workbook()
    for n in range(1100):
        book.active.append([f"a shorter sheet {n}", "other"])
    book.create_chartsheet("empty chart", 0)
    book.create_chartsheet("chart", 0).add_chart(BarChart())
    sheet, rows = book.create_sheet("data"), [(f"text {n}", "ab"[n >= 700]) for n in range(1200)]
    for row in [["Tickets"], HEADER, *rows]:
        sheet.append(row)
    for cells in ("A1:B1", "B3:B702", "B703:B1202"):
        sheet.merge_cells(cells)
    book.save("a.xlsx")
    assert read("a.xlsx")[0] == rows
    with pytest.raises(tfwpl.InputError, match="no sheet of cells 'chart'"):
        read("a.xlsx", sheet="chart")


@pytest.mark.parametrize("blank", ["0", ""])
def test_wide_files(blank):
    flags = np.random.default_rng(0).random((400, 700)) < 0.004
    flags[np.arange(700) % 400, np.arange(700)] = True
    rows = [[f"a text of length {n}", *np.where(own, "1", blank)] for n, own in enumerate(flags)]
    corpus = load_corpus(write_csv("a.csv", [["text", *(f"c{n:03}" for n in range(700))], *rows]))
    np.testing.assert_array_equal(corpus.train.targets, flags)
    # The broken last line is never reached.
    header = ",".join(["text", *(f"c{n}" for n in range(2200))])
    with pytest.raises(tfwpl.InputError, match="2,201 columns"):
        read("a.csv", header + ("\na text" + ",0" * 2200) * 600 + '\n"broken')


def test_a_files_name_cannot_steer_the_terminal():
    name = write_csv("\x1b[2J\x07\n\x9b.csv", TABLE)
    said = invoke("train", name, "--positive", "NA", status=2).stderr
    assert all(line.isprintable() for line in said.split("\n"))
    assert len(said.splitlines()) == 2


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["[1, 0, 0]", "", "[0, 1, 1]"], ["0", "1+2"]),
        (['c("a", NA)', "['b', None]", "[nan]", "{'a': 1, 'b': None}"], ["a", "b", "", "a"]),
        (["c(1, 3)", "1:2", "3"], ["1+3", "1+2", "3"]),
        (['["a\\/b"]', '["\\ud83d\\ude00"]'], ["a/b", "😀"]),
        (["250", "250.0", "401.1"], ["250", "250.0", "401.1"]),
        (["4", "4.0", "4.5"], ["4", "4", "4.5"]),
    ],
)
def test_gaps_ranges_escapes_and_codes(cells, labels):
    rows, _ = read("a.csv", csv_text([HEADER, *(("a text", cell) for cell in cells)]))
    assert [label for _, label in rows] == labels


def test_a_test_files_lists_are_ids_if_the_training_files_are():
    write_csv("a.csv", [HEADER, ("one", "[0, 2]"), ("two", "[1]")])
    corpus = load_corpus("a.csv", test=write_csv("b.csv", [HEADER, ("one", "[0, 1]")]))
    assert corpus.test.targets.tolist() == [[True, True, False]]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "__label__a\t__label__b one\n__label__b\ttwo\n"),
        ("a.txt", "__label__a\t__label__b\tone\n__label__b\ttwo\n"),
        (
            "a.json",
            '[["text", "label"], ["one", {"cats": {"a": 1, "b": 1}}], ["two", {"cats": {"b": 1}}]]',
        ),
        ("a.json", '{"source": "web", "text": ["one", "two"], "label": [["a", "b"], ["b"]]}'),
        ("a.csv", '"text","label"\n"1","one","c(\'a\', \'b\')"\n"2","two","b"\n'),
        (
            "a.jsonl",
            '{"text":"one","label":["a","b"],"Comments":[]}\n{"text":"two","label":["b"],"Comments":[]}',
        ),
    ],
)
def test_other_layouts(name, content):
    assert read(name, content)[0] == [("one", "a+b"), ("two", "b")]


def test_what_is_doubtful_is_said():
    assert "look like lists" in read("a.csv", "text,label\none,a|b\ntwo,c|d\n")[1]
    assert "a list or an object" in read("a.jsonl", '{"text": ["a", "b"], "label": 1}\n' * 2)[1]


def test_tables_in_train_and_test_folders_and_a_stray_one_beside_classes():
    for part in ("set/train", "set/test", "texts/a", "texts/b"):
        Path(part).mkdir(parents=True)
        write_csv(f"{part}/data.csv", TABLE) if "set" in part else Path(part, "1").write_text("Hi")
    write_csv("texts/train_log.csv", [("epoch",), (1,)])
    assert (read("set")[0], len(load_corpus("set").test)) == (ROWS, len(ROWS))
    assert load_corpus("texts").labels == ["a", "b"]
    assert read(zipped("a.zip", {"./license_requests.csv": CSV, "LICENSE": "Free"}))[0] == ROWS


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.tsv"])
@pytest.mark.parametrize("row_name", ['"{}" ', '"row {}" ', ""])
def test_the_table_that_r_writes_with_spaces(name, row_name):
    quoted = [" ".join('"{}"'.format(cell.replace('"', '\\"')) for cell in row) for row in ROWS]
    lines = [row_name.format(n) + line for n, line in enumerate([*quoted, '"unknown" NA'], 1)]
    assert read(name, "\n".join(['"text" "label"', *lines]))[0] == ROWS


@pytest.mark.parametrize(
    ("title", "text"),
    [("Article Title", "Abstract"), ("Document Title", "Abstract"), ("Title", "Abstract Note")],
)
def test_a_papers_title_is_joined_and_its_journals_is_not(title, text):
    rows = [(f"Paper {n}", f"Journal {n}", f"We show that {n} holds", n % 2) for n in range(9)]
    found, _ = read("a.csv", csv_text([(title, "Source Title", text, "included"), *rows]))
    assert found[1] == ("Paper 1\nWe show that 1 holds", "1")


def test_a_test_file_without_the_training_files_header_or_marks():
    Path("a.txt").write_text("__label__a the first text\n__label__b the second text\n")
    rows = [("ab"[n % 2], f"a later text {n}") for n in range(6)]
    Path("b.txt").write_text(csv_text(rows, delimiter="\t"))
    test = load_corpus("a.txt", test="b.txt").test
    assert (test.texts, test.positives.tolist()) == ([text for _, text in rows], [3, 3])
    Path("b.txt").write_text("".join(f"{label} {text}\n" for label, text in rows))
    with pytest.raises(tfwpl.InputError, match="__label__"):
        load_corpus("a.txt", test="b.txt")
