"""Choosing features, and reading their values as people save them."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tfwpl
from tests.support import payments, write_csv
from tfwpl.data import load_corpus
from tfwpl.readers.containers.unpacking import source_name
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.unlabelled import read_rows
from tfwpl.rows.features import as_cells
from tfwpl.rows.inputs import served_inputs

HEADER = "note", "Paid", "queue"
ROWS = [(f"a text of some length {n}", n % 2, "abc"[n % 3]) for n in range(12)]
FRAME = pd.DataFrame(ROWS, columns=HEADER)
PAID = {"feature_column": "paid"}
NAN = float("nan")


def kinds(source, **reading):
    return {each.name: each.kind for each in load_corpus(source, **reading).columns.features}


def read(cells, **reading):
    """The kind and the values of a column, which must be the same from a file and a DataFrame."""
    frame = pd.DataFrame({"it": cells, "label": np.arange(len(cells)) % 2}, dtype=object)
    frame.to_csv("a.csv", index=False)
    found = []
    for source in ("a.csv", frame):
        corpus = load_corpus(source, feature_column="it", **reading)
        found.append((corpus.columns.features[0].kind, as_cells(corpus.train.feature_arrays["it"])))
    assert found[0] == found[1]
    return found[0]


def test_a_feature_is_never_taken_for_the_labels():
    write_csv("a.csv", [HEADER, *ROWS, ("no label, so no number is needed", "soon", "")])
    for source in ("a.csv", FRAME, (FRAME[["note", "Paid"]], FRAME["queue"])):
        corpus = load_corpus(source, test=FRAME, **PAID, column_type={"paid": "number"})
        assert corpus.labels == ["a", "b", "c"]
        assert corpus.train.features["Paid"].tolist() == [0, 1] * 6
        assert corpus.test.features["Paid"].tolist() == [0, 1] * 6


@pytest.mark.parametrize("kind", ["text", "label", "ignore"])
def test_a_column_has_one_role(kind):
    with pytest.raises(tfwpl.InputError, match="cannot be both"):
        load_corpus(FRAME, **PAID, **{f"{kind}_column": "Paid"})


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.5", " 2 ", "", "-3e2", "NA", "n/a", "-"], [1.5, 2, NAN, -300, NAN, NAN, NAN]),
        (["1,234.50", "12,34,567", "1,200"], [1234.5, 1_234_567, 1200]),
        (["1.234,50", "2,5", "1.200", "1 200,5"], [1234.5, 2.5, 1200, 1200.5]),
        (["950", "1,200", "12,000"], [950, 1200, 12_000]),
        (["950", "1.200", "12.000"], [950, 1200, 12_000]),
        (["12", "1.234", "unknown"], [12, 1.234, NAN]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["$1,200", "($30)", "-$5", "US$ 7.50"], [1200, -30, -5, 7.5]),
        (["12,50 €", "3 EUR", "−4", "5-", "'-6"], [12.5, 3, -4, -5, -6]),
        (["1'234.5", "1\u202f234.5", "+.5"], [1234.5, 1234.5, 0.5]),
        (["１２．５", "#DIV/0!"], [12.5, NAN]),
        (["63,49 kr", "$ -", "--"], [63.49, 0, NAN]),
        (["12%", "7.5 %"], [0.12, 0.075]),
        ([1.234, "2,5", None], None),
    ],
)
def test_numbers(cells, values):
    if values is None:  # In a sheet, a stored number is no text, whatever its neighbours' style.
        frame = pd.DataFrame({"it": cells, "label": [0, 1, 0]})
        found, values = load_corpus(frame).train.features["it"], [1.234, 2.5, NAN]
    else:
        kind, texts = read(cells)
        assert kind == "number"
        found = [float(text or "nan") for text in texts]
    np.testing.assert_allclose(found, values, rtol=1e-6)


MARCH = ["2021-03-04", "2021-03-25 14:05:00", ""]


@pytest.mark.parametrize(
    "cells",
    [
        ["2021-03-04", "2021-03-25T14:05:00.123Z", "NaT"],
        ["2021/3/4", "2021-03-25 16:35+02:30", ""],
        ["2021-03-03T20:30:00-03:30", "Thu, 25 Mar 2021 14:05:00 +0000", ""],
        ["04/03/2021", "25/03/2021 14:05", ""],
        ["3/4/21 12:00 AM", "3/25/21 2:05 PM", ""],
        ["04/Mar/21", "25-MAR-2021 2:05 p.m.", ""],
        ["March 4th, 2021", "25 March 2021 at 14:05", "n/a"],
        [pd.Timestamp("2021-03-04").date(), pd.Timestamp("2021-03-25 09:05", tz="EST"), None],
    ],
)
def test_dates(cells):
    assert read(cells) == ("date", MARCH)


def test_dates_agree_with_numpy():
    seconds = np.random.default_rng(0).integers(-4e9, 6e9, 500).astype("M8[s]")
    cells = [str(each).replace("T", " ").removesuffix(" 00:00:00") for each in seconds]
    assert read(cells) == ("date", cells)


def test_dates_that_look_like_something_else():
    days = pd.date_range("2024-01-01", periods=50)
    for form in ("%y-%m-%d", "%Y%m%d"):
        assert read(list(days.strftime(form))) == ("date", list(days.strftime("%Y-%m-%d")))
    frame = pd.DataFrame({"a": [0.5, 1.5], "when": ["11.2022", "02.2023"], "label": [0, 1]})
    assert np.diff(load_corpus(frame, time_column="when").train.times) == 92 * 86_400
    with pytest.raises(tfwpl.InputError, match="not a date"):
        load_corpus(frame.assign(when=["29012024", "1022024"]), time_column="when")


def test_a_later_file_keeps_each_columns_style_unless_it_clearly_has_another():
    dates = {"a": ["25/03/2024"] * 4, "b": ["03/25/2024"] * 4, "label": [0, 1] * 2}
    frame = pd.DataFrame(dates)

    def later(**cells):
        test = load_corpus(frame, test=frame.assign(**cells)).test
        return [as_cells(test.feature_arrays[name])[0] for name in "ab"]

    assert later(b="03/04/2024") == ["2024-03-25", "2024-03-04"]
    assert later(a=["03/04/2024", *["04/13/2024"] * 3]) == ["2024-03-04", "2024-03-25"]
    with pytest.raises(tfwpl.InputError, match=r"row 4 .* not a date that is day-first"):
        later(a=[*["03/04/2024"] * 3, "04/13/2024"])


def test_booleans_and_categories():
    assert read(["Yes", "no ", "", "TRUE", "f"]) == (
        "boolean",
        ["true", "false", "", "true", "false"],
    )
    spellings = [" Web  Shop", "web shop", "Cafe\u0301", "café", "007", "7.0", "NA", "None"]
    expected = ["web shop", "web shop", "café", "café", "7", "7", "", "none"]
    assert read(spellings) == ("category", expected)


@pytest.mark.parametrize(
    ("cells", "styles"),
    [
        (["1,234", "2,500"], {"decimal-point": "1234", "decimal-comma": "1.234"}),
        (["03/04/2021", "05/06/2021"], {"day-first": "2021-04-03", "month-first": "2021-03-04"}),
    ],
)
def test_an_ambiguous_column_needs_its_style(cells, styles):
    with pytest.raises(tfwpl.InputError, match=rf"row 2 of a.csv .*--column-type.*{min(styles)}"):
        read(cells)
    for style, first in styles.items():
        assert read(cells, column_type={"it": style})[1][0] == first


def test_other_columns_and_the_training_file_settle_a_style():
    frame = pd.DataFrame({"a": ["1,234"] * 2, "b": ["2,5", "3"], "label": [0, 1]})
    corpus = load_corpus(frame, test=frame.assign(b="3"))
    assert corpus.train.features["a"][0] == corpus.test.features["a"][0] == np.float32(1.234)
    assert load_corpus(frame, test=frame.assign(b="2.5")).test.features["a"][0] == 1234


@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        ("{}.5", "soon"),
        ("{}.5", "1e39"),
        ("20{:02}-02-01", "2021-02-30"),
        ("25/01/20{:02}", "1/25/21"),
    ],
)
def test_a_value_that_does_not_fit_names_its_row(usual, odd):
    with pytest.raises(tfwpl.InputError, match=rf"'it' in row 42 of a.csv is '{odd}'"):
        read([*map(usual.format, range(40)), odd])


def test_a_table_needs_no_flag_and_leaves_out_what_is_no_feature():
    frame, rng = payments(200), np.random.default_rng(0)
    frame = frame.assign(
        key=[f"TX-{n:x}" for n in rng.permutation(5000)[:200] + 4096],
        shuffled=rng.permutation(200),
        OrderNumber=rng.permutation(10**6)[:200],
        cents=rng.permutation(10**6)[:200],
        score=np.sort(rng.random(200)),
        shop_id=rng.integers(100, 110, 200),
        grade=pd.Categorical(rng.integers(1, 4, 200)),
        blank=None,
        who=rng.integers(0, 50, 200),
        share=1.5,
    )
    extras = {"group_column": "who", "weight_column": "share", "time_column": "created"}
    assert kinds(frame, **extras) == {
        **dict.fromkeys(["amount", "age", "cents", "score"], "number"),
        **dict.fromkeys(["channel", "shop_id", "grade"], "category"),
        "abroad": "boolean",
    }
    corrected = kinds(frame, column_type={"AGE": "category"}, ignore_column="amount", **extras)
    assert (corrected["age"], "amount" in corrected) == ("category", False)
    assert kinds(frame, feature_column=["id", "key"]) == {"id": "number", "key": "category"}


def test_a_category_of_many_values_is_no_identifier(monkeypatch):
    monkeypatch.setattr("tfwpl.readers.columns._INFERENCE_ROWS", 50)
    shops = np.random.default_rng(0).integers(1000, 2000, 4_000)
    frame = payments(4_000).assign(shop=[f"S{n}" for n in shops], shop_id=shops)
    found = kinds(frame)
    assert (found["shop"], found["shop_id"], "id" in found) == ("category", "category", False)


def test_short_texts_stay_texts_and_names_in_a_table_do_not():
    names = [f"{a}{b}son" for a in "bdfgklmnpr" for b in ("a", "e", "i", "o", "u", "an")]
    frame = payments(60).assign(surname=names, label=[0, 1] * 30)
    assert load_corpus(frame[["id", "surname", "label"]]).columns.text_columns == ["surname"]
    assert load_corpus(frame).columns.text_columns == []
    links = frame.assign(url=[f"http://{name}.example/{n}" for n, name in enumerate(names)])
    for others in (["channel"], ["created", "amount"]):
        assert load_corpus(links[["url", *others, "label"]]).columns.text_columns == ["url"]
    coded = frame.assign(customer=[f"cust_{7 * n}" for n in range(60)])
    assert kinds(coded[["customer", "amount", "label"]]) == {"amount": "number"}
    spelt = frame.assign(created=pd.to_datetime(frame["created"]).dt.strftime("%b %d, %Y %I:%M %p"))
    assert kinds(spelt)["created"] == "date"
    assert load_corpus(payments(60, with_text=True), text_column="").columns.is_table


def test_odd_notes_and_measures_are_not_taken_for_the_text():
    frame = payments(400)
    notes = [f"The customer called us {n} times" if n % 20 == 0 else "" for n in range(400)]
    with pytest.raises(tfwpl.InputError, match="'notes' is blank in most rows"):
        load_corpus(frame.assign(notes=notes))
    assert len(load_corpus(frame.assign(notes=notes), all_features=True).train) == 400
    weights = frame[["amount", "label"]].assign(load=[f"{n}.5 kg" for n in range(400)])
    assert kinds(weights) == {"amount": "number"}


def test_a_tables_labels_are_not_guessed_among_its_features():
    frame = payments(100).rename(columns={"channel": "category", "label": "is_fraud"})
    with pytest.raises(tfwpl.InputError, match="--label-column"):
        load_corpus(frame)
    assert load_corpus(frame.rename(columns={"is_fraud": "class"})).labels == ["fine", "fraud"]


def test_unused_columns_are_named_once():
    frame = payments(100, with_text=True)
    (said,) = [each for each in load_corpus(frame, test=frame).notes if "Not used" in each]
    assert "'amount', 'channel', 'abroad', 'age', 'created'." in said
    assert not any("Not used" in each for each in load_corpus(frame[["id", "body", "label"]]).notes)


def test_every_format_and_order_gives_the_same_rows():
    frame = payments(1_500).astype({"created": "M8[s]"})
    frame["abroad"] = frame["abroad"] == "yes"
    frame.to_csv("a.csv", index=False)
    frame.to_csv("b.csv", index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M")
    frame[frame.columns[::-1]].to_parquet("a.parquet")
    frame.to_json("a.jsonl", orient="records", lines=True, date_format="iso")
    frame[:200].to_excel("a.xlsx", index=False)
    expected = load_corpus(frame).train
    for name in ("a.csv", "b.csv", "a.parquet", "a.jsonl", "a.xlsx"):
        found = load_corpus(name).train
        assert found.fingerprint() == expected.take(range(len(found))).fingerprint(), name
        np.testing.assert_array_equal(found.keys, expected.keys[: len(found)])


def test_rows_are_told_apart_only_if_they_are_alike_by_chance():
    frame = payments(600)
    coarse, twice = frame[["channel", "abroad", "label"]], pd.concat([frame, frame[:100]])
    assert len(set(load_corpus(twice).train.keys)) == 600
    oversampled = pd.concat([frame, *[frame.query("label == 'fraud'")] * 5])
    assert not load_corpus(oversampled[["amount", "channel", "label"]]).columns.rows_repeat
    keys = load_corpus(coarse).train.keys
    assert len(set(keys)) == 600
    np.testing.assert_array_equal(load_corpus(coarse[100:500]).train.keys[24:], keys[124:500])


def test_served_names():
    names = ["Review Text", "Review_Text", "Größe", "金额", "2020", "self", "a", "A"]
    frame = pd.DataFrame({name: [0.5, 1.5] for name in names}).assign(label=[0, 1])
    found = [each.name for each in served_inputs(load_corpus(frame).columns)]
    assert found == [
        *("Review_Text_2", "Review_Text", "Gro_e", "column", "column_2020", "self_2", "a", "A_2")
    ]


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
    assert (rows.texts, rows.features["Paid"].tolist()) == ([], [])
