"""Numeric columns that a branch reads."""

import os
from pathlib import Path

import pandas as pd
import pytest

import tfwpl
from tests.support import write_csv
from tfwpl.data import load_corpus
from tfwpl.readers.containers.unpacking import source_name
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.unlabelled import read_rows

HEADER = "note", "Paid", "queue"
ROWS = [(f"a text of some length {n}", n % 2, "abc"[n % 3]) for n in range(12)]
FRAME = pd.DataFrame(ROWS, columns=HEADER)
PAID = {"feature_columns": ["paid"]}


def test_a_feature_is_never_taken_for_the_labels():
    write_csv("a.csv", [HEADER, *ROWS, ("no label, so no number is needed", "", "")])
    for source in ("a.csv", FRAME, (FRAME[["note", "Paid"]], FRAME["queue"])):
        corpus = load_corpus(source, test=FRAME, **PAID)
        assert corpus.labels == ["a", "b", "c"]
        assert corpus.train.features["paid"].tolist() == [0, 1] * 6
        assert corpus.test.features["paid"].tolist() == [0, 1] * 6


@pytest.mark.parametrize("kind", ["text", "label"])
def test_a_column_has_one_role(kind):
    with pytest.raises(tfwpl.InputError, match="cannot be both"):
        load_corpus(FRAME, **PAID, **{f"{kind}_column": "Paid"})


@pytest.mark.parametrize("cell", ["", "soon", "nan", "1e39", "1,234"])
def test_a_cell_that_is_no_number(cell):
    frame = pd.DataFrame([*ROWS, ("the last text", cell, "a")], columns=HEADER)
    with pytest.raises(tfwpl.InputError, match="'Paid' in row 13 of the DataFrame is"):
        load_corpus(frame, **PAID)
    with pytest.raises(tfwpl.InputError, match="'Paid' in row 13 of the DataFrame is"):
        read_rows(frame, ReadingOptions(**PAID))


def test_a_decimal_comma():
    rows, _ = read_rows(FRAME.assign(Paid="-2,5"), ReadingOptions(**PAID))
    assert rows.features["paid"].tolist() == [-2.5] * 12


def test_sources_without_the_column():
    Path("data/a").mkdir(parents=True)
    Path("data/a/1").write_text("a text")
    for source in (FRAME.drop(columns="Paid"), "data", "demo", (["one"], ["a"])):
        with pytest.raises(tfwpl.InputError, match="'paid'"):
            load_corpus(source, **PAID)


def test_any_path_like_object_is_a_source():
    write_csv("Cases.CSV", [HEADER, *ROWS])
    (entry,) = os.scandir()
    assert load_corpus(entry, **PAID).name == "Cases"
    assert source_name(entry) == source_name("some/Cases.csv.gz") == ("Cases", ".csv")
    assert source_name(FRAME) == ("texts", "")


def test_a_table_with_no_rows_has_no_inputs():
    rows, _ = read_rows(FRAME[:0].rename(columns={"note": "text"}), ReadingOptions(**PAID))
    assert (rows.texts, rows.features["paid"].tolist()) == ([], [])
