"""-1, gaps and amounts never pass for an answer."""

import json
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tfwpl
from tests.readers.test_user_files import read
from tests.support import csv_text, write_csv
from tfwpl.data import load_corpus


def table(header, *rows):
    return csv_text([("text", *header), *((f"t{n}", *row) for n, row in enumerate(rows))])


def column(name, cells):
    return table([name], *zip(cells))


def labels_of(corpus, part="train"):
    own = getattr(corpus, part)
    names = ("+".join(compress(corpus.labels, row)) for row in own.targets)
    return dict(zip(own.texts, names, strict=True))


def in_python(labels, **options):
    return labels_of(load_corpus(([f"t{n}" for n in range(len(labels))], labels), **options))


@pytest.mark.parametrize("minus", ["-1", "-1.0", " −1"])
@pytest.mark.parametrize("others", [("0", "1"), ("0", "0"), ("1", "2")])
def test_minus_one_among_numbers_is_asked_about(minus, others):
    content = column("label", [minus, *others])
    with pytest.raises(tfwpl.InputError, match=r"'label' of a.csv has -1 .* --minus-one"):
        read("a.csv", content)
    rows, notes = read("a.csv", minus_one="unlabelled")
    assert rows == [("t1", others[0]), ("t2", others[1])]
    assert "Skipped 1 row of a.csv: -1" in notes
    assert len(read("a.csv", minus_one="class")[0]) == 3


@pytest.mark.parametrize(
    ("name", "cells", "labels"),
    [
        ("label", ["-1", "1", "-1"], ["-1", "1", "-1"]),
        ("sentiment", ["-1", "0", "1"], ["-1", "0", "1"]),
        ("label", ["-2", "-1", "0", "1"], ["-2", "-1", "0", "1"]),
        ("label_included", ["-1", "0", "1"], ["0", "1"]),
        ("label", ["-1", "yes", "no"], ["yes", "no"]),
        ("label", ["-1", "spam", "ham"], ["spam", "ham"]),
        ("label", ["[1, -1]", "[0, 1]", "[1.0, 0.0]"], ["1", "0"]),
        ("label", ["[1, None]", "[0, 1]", "[1, 0]"], ["1", "0"]),
        ("label", ["[1, -1]", "[-1, -1]"], ["0", ""]),
        ("label", ['{"a": -1, "b": 1}', '{"a": 0, "b": 1}', '{"a": 1, "b": 0}'], ["b", "a"]),
        ("label", ['{"a": -1, "b": 1}', '{"a": 1, "b": -1}'], ["b", "a"]),
        ("label", ["['a']", "", "[]"], ["a", ""]),
    ],
)
def test_where_the_file_leaves_no_doubt(name, cells, labels):
    assert [label for _, label in read("a.csv", column(name, cells))[0]] == labels


def test_columns_of_flags():
    rows = (1, 0), (-1, -1), (0, 1), (1, -1), (0, 0), (0, "")
    found, notes = read("a.csv", table("ab", *rows))
    assert found == [("t0", "a"), ("t2", "b"), ("t4", ""), ("t5", "")]
    assert "Skipped 2 rows of a.csv: -1" in notes
    assert read("a.csv", table("ab", ("1.0e+00", 0), ("NA", 1), (0, 1)))[0] == [
        ("t0", "a"),
        ("t2", "b"),
    ]
    with pytest.raises(tfwpl.InputError, match="'a' has '#REF!' among its 0/1"):
        read("a.csv", table("ab", *[(1, 0), (0, 1)] * 9, ("#REF!", 0)))
    assert read("a.csv", table("ab", (1, -1), (-1, -1)))[0] == [("t0", "a"), ("t1", "")]
    with pytest.raises(tfwpl.InputError, match="-1 and no 0 for 'a'"):
        read("a.csv", table("ab", (1, 0), (-1, 1)))
    with pytest.raises(tfwpl.InputError, match=r"no labelled texts.*-1"):
        read("a.csv", table("ab", (-1, -1), (-1, -1)), label_column=["a", "b"])


@pytest.mark.parametrize("unknown", [-1, np.nan])
@pytest.mark.parametrize("kind", [list, np.array, pd.DataFrame])
def test_matrices(kind, unknown):
    rows = [[1, 0], [unknown, unknown], [0, 1], [1, unknown], [0, 0]]
    assert in_python(kind(rows)) == {"t0": "0", "t2": "1", "t4": ""}


def test_lists():
    assert in_python([[1, -1], [-1, -1]]) == {"t0": "0", "t1": ""}
    assert in_python([[1, 0], None, [0, 1]]) == {"t0": "0", "t2": "1"}
    assert in_python([["a"], None, []]) == {"t0": "a", "t2": ""}
    assert in_python(np.array([1, -1])) == {"t0": "1", "t1": "-1"}
    assert in_python([1, -1, 0], minus_one="unlabelled") == {"t0": "1", "t2": "0"}
    with pytest.raises(tfwpl.InputError, match="-1 beside 0 and 1"):
        in_python(np.float32([1, -1, 0]))


@pytest.mark.parametrize(
    ("trained", "options", "tested"),
    [
        ("0 1", {}, {"t1": "0", "t2": "1"}),
        ("-1 0 1", {"minus_one": "unlabelled"}, {"t1": "0", "t2": "1"}),
        ("-1 0 1", {"minus_one": "class"}, {"t0": "-1", "t1": "0", "t2": "1"}),
    ],
)
def test_in_a_test_file_it_means_what_it_did_in_training(trained, options, tested):
    Path("a.csv").write_text(column("label", trained.split()))
    Path("b.csv").write_text(column("label", [-1, 0, 1]))
    assert labels_of(load_corpus("a.csv", test="b.csv", **options), "test") == tested


def test_folders_and_parts():
    for name in ("-1", "0", "1"):
        Path("classes", name).mkdir(parents=True)
        Path("classes", name, "a").write_text(f"in {name}")
    assert read("classes", minus_one="unlabelled")[0] == [("in 0", "0"), ("in 1", "1")]
    Path("parts").mkdir()
    Path("parts/train-1.csv").write_text(column("label", [0, 1]))
    Path("parts/train-2.csv").write_text(column("label", [-1, 1]))
    for source in ("classes", "parts"):
        with pytest.raises(tfwpl.InputError, match="-1 beside 0 and 1"):
            read(source)


@pytest.mark.parametrize(
    "cells", [["0", "0.5", "1"], ["0,2", "0,8"], ["3", "3.66667"], ["5%", "0%"]]
)
def test_amounts_are_not_classes(cells):
    with pytest.raises(tfwpl.InputError, match="fractions such as"):
        read("a.csv", column("target", cells))
    assert [label for _, label in read("a.csv", label_separator="")[0]] == cells
    with pytest.raises(tfwpl.InputError, match="fractions such as"):
        in_python(cells)


@pytest.mark.parametrize("name", ["Customer", "customer "])
def test_a_test_file_has_its_groups_read(name):
    write_csv("a.csv", [("text", "label", "Customer"), ("one", "a", "Ann"), ("two", "b", "Bo")])
    write_csv("b.csv", [(name, "text", "label"), ("ANN", "three", "a"), ("", "four", "b")])
    frame = pd.read_csv("b.csv")
    for test in ("b.csv", frame, (frame.drop(columns="label"), frame["label"])):
        corpus = load_corpus("a.csv", test=test, group_column="Customer")
        assert corpus.test.groups.tolist() == ["ann", ""]
    write_csv("c.csv", [("text", "label"), ("three", "a")])
    assert load_corpus("a.csv", test="c.csv", group_column="Customer").test.groups is None


def test_what_goes_into_the_card_quotes_no_text():
    Path("set").mkdir()
    Path("set/train.csv").write_text(table("ab", (1, 0), (0, 1)))
    Path("set/test.csv").write_text(table("ab", (1, "my secret")))
    corpus = load_corpus("set")
    assert "test.csv is not used" in corpus.notes[-1]
    assert "secret" not in json.dumps([corpus.notes, corpus.columns.as_json()])
