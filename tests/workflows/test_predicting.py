import csv
import gc
import io
import json
import sys
from functools import partial
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest

import tfwpl
from tests.support import csv_text


def predicted(classifier, name, content, **options):
    Path(name).write_bytes(content.encode())
    count = tfwpl.predict_file(classifier, name, output="out", **options)
    with Path("out").open(encoding="utf-8-sig", newline="") as file:
        rows = list(
            map(json.loads, file) if options.get("format") == "jsonl" else csv.DictReader(file)
        )
    assert len(rows) == count
    return rows


def test_rows_keep_their_order_and_their_columns(classifier):
    texts = ["refund invoice", "", "password\nreset", "NA"] * 600
    table = [
        ("id", "Text", "top_label"),
        *((f"{n:05}", text, "mine") for n, text in enumerate(texts)),
    ]
    rows = predicted(classifier, "a.csv", csv_text(table))
    assert [(row["id"], row["Text"], row["top_label"]) for row in rows] == table[1:]
    expected = classifier.predict(texts)
    assert [row["top_label (2)"] for row in rows] == expected["top_label"].tolist()
    assert [float(row["login_probability"]) for row in rows] == pytest.approx(
        expected["probability"][:, 1], abs=1e-5
    )


@pytest.mark.parametrize(
    ("name", "header"), [("a.txt", ""), ("a.csv", "text\n"), ("a.csv", ""), ("a.txt", "text\n")]
)
def test_one_text_a_line(classifier, name, header):
    texts = ["please refund this, and that too", "", "my password", "crash"]
    rows = predicted(classifier, name, header + "\n".join(texts) + "\n")
    assert [next(iter(row.values())) for row in rows] == texts


def test_formulas_stay_text_in_csv_and_untouched_in_json(classifier):
    cells = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=1", " =1", "-3.5"]
    content = csv_text([("text", "=header"), *zip(cells, cells, strict=True)])
    rows = predicted(classifier, "a.csv", content)
    assert [row["'=header"] for row in rows] == [f"'{cell}" for cell in cells[:-1]] + ["-3.5"]
    assert [row["text"] for row in predicted(classifier, "a.csv", content, format="jsonl")] == cells


def test_json_values_keep_their_types(classifier):
    (row,) = predicted(
        classifier, "a.jsonl", '{"text": null, "n": 1, "more": {"a": [NaN]}}', format="jsonl"
    )
    assert (row["text"], row["n"], row["more"]) == (None, 1, {"a": [None]})
    assert isinstance(row["outage_decision"], bool)


def test_a_failure_keeps_the_old_output(classifier):
    Path("out").write_text("old")
    with pytest.raises(tfwpl.InputError, match=r"new fields \('late'\)"):
        predicted(classifier, "a.jsonl", '{"text": "a"}\n' * 600 + '{"text": "a", "late": 1}')
    assert Path("out").read_text() == "old"


@pytest.mark.parametrize(
    ("name", "top", "layout"),
    [
        ("piped", "Tickets\nid,text\n", "T-{},{}"),
        ("piped", "sep=;\nid;text\n", "T-{};{}"),
        ("a.csv", "", "T-{},{}"),
    ],
)
def test_no_row_is_lost_or_invented(classifier, name, top, layout):
    lines = [layout.format(n, f"refund invoice number {n}") for n in range(3)]
    rows = predicted(classifier, name, top + "\n".join(lines))
    assert [next(iter(row.values())) for row in rows] == ["T-0", "T-1", "T-2"]


def test_a_formula_after_a_semicolon_stays_text(classifier):
    (row,) = predicted(classifier, "a.txt", "hello;=1+1 ;-)")
    assert row["text"] == "hello;'=1+1 ;-)"


def test_ids_are_not_scored_in_place_of_a_missing_text_column(classifier):
    with pytest.raises(tfwpl.InputError, match="--text-column"):
        predicted(classifier, "a.csv", "id,label\n1,login\n2,billing\n")


def test_standard_input_stays_open(classifier, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"Hi!\n")))
    assert tfwpl.predict_file(classifier, "-", output="out", format="jsonl") == 1
    gc.collect()
    assert not sys.stdin.closed
    assert json.loads(Path("out").read_text())["text"] == "Hi!"


@pytest.mark.parametrize("header", ["", "text\n"])
@pytest.mark.parametrize("layout", ["refund number {}, sorry", "pay {},000 now; or, else"])
@pytest.mark.parametrize("plain", [0, 2])
def test_one_column_with_unquoted_commas(classifier, header, layout, plain):
    texts = ["my password"] * plain + [layout.format(n) for n in range(10)]
    rows = predicted(classifier, "a.csv", header + "\n".join(texts))
    assert [next(iter(row.values())) for row in rows] == texts


def test_json_rows_without_the_text_are_named(classifier, capsys):
    lines = '{"text": "refund"}\n{"body": "refund"}\n{"text": "reset"}'
    assert len(predicted(classifier, "a.jsonl", lines, format="jsonl")) == 3
    assert "no text in 1 row of a.jsonl (the first is row 2)" in capsys.readouterr().err


def test_the_likeliest_labels(classifier):
    (every,), (row,) = (predicted(classifier, "a.txt", "refund reset", top=k) for k in (None, 2))
    likeliest = sorted(classifier.labels, key=lambda name: -float(every[f"{name}_probability"]))
    assert [row["label_1"], row["label_2"], len(row)] == [*likeliest[:2], 8]
    assert row["probability_2"] == every[f"{likeliest[1]}_probability"]


READ_BACK = {
    "out.parquet": pd.read_parquet,
    "out.xlsx": pd.read_excel,
    "out.json": pd.read_json,
    "out.jsonl": partial(pd.read_json, lines=True),
    "out.ndjson.xz": partial(pd.read_json, lines=True),
    "out.tsv": partial(pd.read_csv, sep="\t"),
    "OUT.CSV.gz": pd.read_csv,
}


@pytest.mark.parametrize("output", READ_BACK)
def test_a_file_is_what_its_name_says(classifier, output):
    frame = pd.DataFrame({"text": ["refund invoice", "password reset"], "n": [7, 9]}, index=[4, 2])
    frame.to_parquet("a.parquet", index=True)
    tfwpl.predict_file(classifier, "a.parquet", output=output)
    found = READ_BACK[output](output)
    assert list(found)[:3] == ["text", "n", "top_label"]
    assert found[["text", "n"]].to_dict("list") == frame.to_dict("list")
    assert found["login_score"].tolist() == pytest.approx(
        classifier.predict(frame)["score"][:, 1], abs=1e-5
    )


def test_parquet_columns_whose_type_shows_late(classifier):
    records = [{"text": "refund", "late": None, "wider": 1, "mixed": 1}] * 1100
    records.append({"text": "reset", "late": [2], "wider": 0.5, "mixed": "a", "new": {"a": {}}})
    Path("a.jsonl").write_text("\n".join(map(json.dumps, records)))
    tfwpl.predict_file(classifier, "a.jsonl", output="out.parquet")
    first, *_, last = pq.read_table("out.parquet").to_pylist()
    assert [first[name] for name in records[-1]] == ["refund", None, 1.0, "1", None]
    assert [last[name] for name in records[-1]] == ["reset", [2], 0.5, "a", '{"a": {}}']


def test_texts_in_a_workbook_stay_text(classifier):
    texts = ["=1+1", "a bell \x07", "_x0041_", "007"]
    Path("a.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in texts))
    tfwpl.predict_file(classifier, "a.jsonl", output="out.xlsx")
    assert {cell.data_type for cell in openpyxl.load_workbook("out.xlsx").active["A"]} == {"s"}
    tfwpl.predict_file(classifier, "out.xlsx", output="back.jsonl")
    assert [
        json.loads(line)["text"] for line in Path("back.jsonl").read_text().splitlines()
    ] == texts


@pytest.mark.parametrize(
    "options", [{"output": "a.xls"}, {"output": "a.csv.zip"}, {"format": "parquet"}]
)
def test_what_cannot_be_written_is_refused_first(options):
    with pytest.raises(tfwpl.InputError, match=r"Cannot write a file such as|needs a file"):
        tfwpl.predict_file("no model", "no file", **options)


@pytest.mark.parametrize("command", [tfwpl.predict_file, tfwpl.suggest])
def test_a_terminal_is_shown_control_characters_and_a_pipe_gets_them(classifier, command, capsys):
    Path("a.csv").write_bytes(
        csv_text([("text", "\x1b[2J"), ("a\x07 \x9b \u202e\nb", "")]).encode()
    )
    command(classifier, "a.csv", output="-")
    assert "a\x07 \x9b \u202e\nb" in capsys.readouterr().out
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys.stdout, "isatty", lambda: True)
        command(classifier, "a.csv", output="-")
    shown = capsys.readouterr().out
    assert "text,\\x1b[2J," in shown
    assert "a\\x07 \\x9b \\u202e\nb" in shown
