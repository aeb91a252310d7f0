import json
import os
import pty
import re
import select
import subprocess
import sys
import termios
from pathlib import Path

import filelock
import numpy as np
import pandas as pd
import pytest

import tfwpl
from tests.local_server import wait_for
from tests.support import ROOT, complaints, invoke
from tfwpl.data import load_corpus
from tfwpl.search.answers_file import AnswersFile
from tfwpl.search.pile import Pile
from tfwpl.search.random_sample import write_needed_sample
from tfwpl.search.session import Session


def write_pile(count=600, share=0.08):
    frame = complaints(count, share=share, cues=())
    is_fraud = frame.pop("label") == "fraud"
    frame["text"] += np.where(is_fraud, " stolen card", "")
    frame = frame.assign(id=range(100, 100 + count), category=["a", "b"] * (count // 2))
    frame.to_csv("pile.csv", index=False)
    return frame


def fill_in(path, **saving):
    frame = pd.read_csv(path)
    frame["label"] = frame["label"].fillna(frame["text"].str.contains("stolen") * 1).astype(int)
    frame.to_csv(path, index=False, **saving)
    return frame


def find(**options):
    return tfwpl.find(
        "pile.csv", **{"output": "found.csv", "about": "stolen", "verbose": False, **options}
    )


class Terminal:
    def __init__(self):
        self.keyboard, self.screen = pty.openpty()
        command = [sys.executable, "-m", "tfwpl_cli", "find", "pile.csv", "--about", "stolen"]
        self.process = subprocess.Popen(
            [*command, "--output", "found.csv"],
            env={
                **os.environ,
                "PYTHONPATH": str(ROOT),
                "TERM": "xterm",
                "COLUMNS": "200",
                "NO_COLOR": "",
            },
            **dict.fromkeys(("stdin", "stdout", "stderr"), self.screen),
        )

    def press(self, keys="", until="[q]uit"):
        os.write(self.keyboard, keys.encode())
        shown = b""
        while until.encode() not in shown:
            assert select.select([self.keyboard], [], [], 120)[0], shown
            shown += os.read(self.keyboard, 2**16)
        return shown.decode()

    def row_after(self, keys=""):
        self.shown = self.press(keys)
        return int(re.search(r"Row (\d+)", self.shown)[1])


def test_in_a_terminal_through_a_kill():
    frame = write_pile()
    frame["text"] = "=1+1 [red]\x1b]0;title\x07 " + frame["text"]
    pd.concat([frame, frame]).to_csv("pile.csv", index=False)

    def saved():
        found = pd.read_csv("found.csv")
        return list(zip(found["row"], found["label"].fillna(-1), strict=True))

    terminal = Terminal()
    try:
        first = terminal.row_after()
        assert "\x1b[1;7mstolen" in terminal.shown and "[red] ]0;title" in terminal.shown
        assert "Read 0 of 600" in terminal.shown
        second = terminal.row_after("y")
        third = terminal.row_after("N")
        assert saved() == [(first, 1), (second, 0)]
        assert terminal.row_after("u") == second and saved() == [(first, 1)]
        for no_answer in (b"x", b"\x1bOS", b"pasted nonsense"):
            os.write(terminal.keyboard, no_answer)
            wait_for(lambda: not select.select([terminal.screen], [], [], 0.1)[0])
        third = terminal.row_after("y")
        fourth = terminal.row_after("s")
        terminal.process.kill()
        terminal.process.wait()
        assert saved() == [(first, 1), (second, 1), (third, -1)]

        terminal = Terminal()
        assert terminal.row_after() == fourth and "Read 2 of 600, and found 2" in terminal.shown
        assert terminal.row_after("u") == second
        terminal.row_after("n")
        assert "1 skipped row(s)" in terminal.press("q", until="to go on")
        assert terminal.process.wait(60) == 0
        assert termios.tcgetattr(terminal.screen)[3] & termios.ECHO
    finally:
        terminal.process.kill()
    assert saved() == [(first, 1), (second, 0), (third, -1)]
    found = pd.read_csv("found.csv")
    assert found["text"].str.startswith("'=1+1").all()
    assert (found["tfwpl_copies"] == found["row"] + 600).all()


def test_through_files_to_a_stop_and_to_a_model_whose_figures_hold():
    pile = write_pile(1_500, 0.05)
    positives = pile["text"].str.contains("stolen").sum()
    assert (
        "Fill in the 20 blank"
        in invoke("find", "pile.csv", "--about", "stolen", "--output", "found.csv").stderr
    )
    assert find().read == 0 and len(pd.read_csv("found.csv")) == 20
    progress = find(count=100)
    while not progress.can_stop:
        frame = fill_in("found.csv").assign(note="mine")
        # A spreadsheet may sort the rows, and save them in its own way.
        frame.sort_values("label").to_csv("found.csv", index=False, sep=";", encoding="utf-16")
        progress = find(count=250, recall=0.8)
    found = pd.read_csv("found.csv")
    assert progress.found == positives and len(found) == progress.read < 700
    assert found["id"].is_unique and (found["note"] == "mine").all()

    printed = invoke("train", "found.csv", "--preset", "fast", "--set", "folds=0", "--json")
    assert json.loads(printed.stdout)["labels"]["1"]["precision"] is None
    size = int(re.search(r"needs a random sample of (\d+) rows", printed.stderr)[1])
    assert size == pytest.approx(20 * 1_500 / positives, abs=1)
    assert pd.read_csv("found.csv").equals(found)
    # While the sample has gaps, its answered rows are mostly those that the search chose.
    gappy = load_corpus("found-with-sample.csv")
    assert (~gappy.train.picked).sum() < 5 and "Fill in every blank" in gappy.notes[-1]
    fill_in("found-with-sample.csv")
    model = tfwpl.train("found-with-sample.csv", out="saved_models/found", verbose=False)
    figures = model.card["metrics"]["test"]["labels"]["1"]
    assert figures["base_rate"] == pytest.approx(0.05, abs=0.03) and figures["f1"] > 0.9


@pytest.mark.parametrize("output", ["found.jsonl", "found.xlsx", "found.parquet", "found.tsv.gz"])
def test_each_format_is_read_back_with_given_labels_and_a_sample(output):
    pile = write_pile(100, 0.2).rename(columns={"category": "Label", "id": "row"})
    pile.to_csv("pile.csv", index=False)
    known = pile[["text"]][:30].assign(
        label=np.where(pile["text"][:30].str.contains("stolen"), "fraud", "fine")
    )
    first = find(output=output, about=None, labelled=known, positive="fraud", sample=10, count=25)
    assert find(output=output, about=None) == first and first.read == 30
    corpus = load_corpus(output)
    assert len(corpus.train) == 30 and corpus.labels == ["0", "1"]
    assert {"pool Label", "pool row"} <= set(corpus.columns.all_columns)


@pytest.mark.parametrize("name", ["pile.ris", "pile.txt", "pile"])
def test_references_lines_and_folders(name):
    texts = write_pile(60, 0.2)["text"]
    if name == "pile":
        Path(name).mkdir()
        for n, text in enumerate(texts):
            Path(name, f"{n}.txt").write_text(text)
    else:
        form = (
            "TY  - JOUR\nTI  - Study {}\nAU  - A\nAU  - B\nAB  - {}\nER  - \n"
            if "ris" in name
            else "{1}"
        )
        Path(name).write_text("\n".join(form.format(n, text) for n, text in enumerate(texts)))
    options = {"output": "found.csv", "example": "a stolen card", "count": 30, "verbose": False}
    tfwpl.find(name, **options)
    frame = pd.read_csv("found.csv")
    is_found = frame.astype(str).apply(lambda row: row.str.contains("stolen").any(), axis=1)
    frame.assign(label=np.where(is_found, "Yes", "n")).to_csv("found.csv", index=False)
    assert tfwpl.find(name, **options)[:2] == (30, texts.str.contains("stolen").sum())
    assert sum("stolen" in text for text in load_corpus("found.csv").train.texts) == is_found.sum()


def test_a_pile_that_grows_begins_the_way_to_a_stop_anew():
    pile = write_pile(400, 0.2).rename(columns={"id": "@id"})
    pile.to_csv("pile.csv", index=False)
    find(count=390)
    columns = fill_in("found.csv").columns
    # Excel's plain CSV loses characters, and a row is known all the same.
    pd.read_csv("found.csv").assign(text="???").to_csv("found.csv", index=False)
    assert find().can_stop
    found = pd.read_csv("found.csv")
    assert found.columns.equals(columns) and found["text"].isin(pile["text"]).all()
    pd.concat([pile, complaints(9, seed=5)[["text"]]]).to_csv("pile.csv", index=False)
    assert find()[::6] == (390, False)


def test_a_pile_that_grows_gets_a_new_sample():
    pile = write_pile(300, 0.3)
    find(sample=200, count=1)
    fill_in("found.csv")
    more = pd.DataFrame({"text": [f"all is well {n}" for n in range(2_700)]})
    pd.concat([pile, more]).to_csv("pile.csv", index=False)
    find(count=1)
    fill_in("found.csv")
    rows = load_corpus("found.csv").train
    assert (~rows.picked).sum() == 200 and rows.targets[~rows.picked, 1].mean() < 0.08


def test_the_answers_and_the_copy_with_a_sample_lose_nothing_to_each_other(capsys):
    write_pile(900, 0.1)
    find(count=30)
    fill_in("found.csv")
    write_needed_sample("found.csv", Path("base"))
    sample = fill_in("found-with-sample.csv")
    assert find(count=80).read == len(sample)
    fill_in("found.csv")
    assert "a whole random sample" in write_needed_sample("found.csv", Path("base"))
    assert (~load_corpus("found-with-sample.csv").train.picked).sum() == 600
    sample = pd.read_csv("found-with-sample.csv")
    sample.loc[0, "label"] = 0
    sample.to_csv("found-with-sample.csv", index=False)
    assert f"is {sample['row'][0]}. Make them agree" in write_needed_sample(
        "found.csv", Path("base")
    )
    assert pd.read_csv("found-with-sample.csv").equals(sample)
    find(count=1, verbose=True)
    assert f"row(s) {sample['row'][0]}." in capsys.readouterr().err
    Path("found.csv").unlink()
    with pytest.raises(tfwpl.InputError, match="from an earlier search"):
        find()


def test_what_is_typed_in_an_empty_column_of_the_pile_stays():
    write_pile(100).assign(notes=None).to_csv("pile.csv", index=False)
    find(count=5)
    pd.read_csv("found.csv").assign(notes="ask Legal").to_csv("found.csv", index=False)
    find(count=5)
    assert (pd.read_csv("found.csv")["notes"] == "ask Legal").all()


def test_a_resumed_session_has_the_same_progress_and_the_same_last_answer():
    write_pile(300)
    pile = Pile("pile.csv", {})

    def resumed(sample=0):
        file = AnswersFile(Path("found.csv"), pile)
        if sample:
            file.draw_sample(sample)
        return Session(pile, file, {}, (0.9, 0.95), about="stolen")

    def answer(session, rows):
        for row in rows:
            session.answer(row, "stolen" in pile.texts[row])

    session = resumed(sample=80)
    answer(session, session.unanswered(skipped=False))
    for _ in range(30):
        answer(session, last := session.new_rows(1))
    assert resumed().progress() == session.progress()
    assert [resumed().undo()] == last
    session = resumed(sample=90)
    answer(session, waiting := session.unanswered(skipped=False))
    assert resumed().undo() == waiting[-1] != last[0]


def test_a_sample_counts_each_copy():
    pile = write_pile(300, 0.2)
    pd.concat([pile, *[pile[:1].assign(text="out of office")] * 900]).to_csv(
        "pile.csv", index=False
    )
    find(sample=400, count=1)
    assert fill_in("found.csv")["text"].is_unique
    rows = load_corpus("found.csv").train
    assert (~rows.picked).sum() == 400 and 270 < rows.texts.count("out of office") < 330
    with pytest.raises(tfwpl.InputError, match="repeats over"):
        load_corpus(pd.read_csv("found.csv").assign(tfwpl_pick="random 1 times 999999999"))


def test_nothing_of_the_users_is_overwritten():
    write_pile(100)
    find()
    Path("other.csv").write_text("text,label\nmine,1\n")
    frame = pd.read_csv("found.csv")
    frame.assign(label="maybe").to_csv("unsure.csv", index=False)
    frame.assign(text="another pile", tfwpl_key="k0").to_csv("foreign.csv", index=False)
    pd.concat([frame.assign(label=1), frame.assign(label=0)]).to_csv("twice.csv", index=False)
    with pd.ExcelWriter("book.xlsx") as book:
        frame.to_excel(book, sheet_name="answers")
        frame.to_excel(book, sheet_name="criteria")
    before = {path: path.read_bytes() for path in Path().glob("*.csv")}
    for options, message in (
        ({"output": "pile.csv"}, "would replace"),
        ({"output": "other.csv"}, "is there already"),
        ({"output": "unsure.csv"}, r"unsure.csv, where 'row' is \d+, is 'maybe'"),
        ({"output": "foreign.csv"}, "none of the texts"),
        ({"output": "twice.csv"}, "twice, with different labels"),
        ({"output": "book.xlsx"}, "further sheets"),
        ({"output": "-"}, "Give --output a file"),
        ({"about": None}, "Say what to look for"),
        ({"labelled": complaints(30)}, "Name yours with --positive"),
        ({"labelled": complaints(30).assign(label="exclude")}, "Name yours with --positive"),
        ({"about": None, "example": " "}, "Say what to look for"),
        ({"positive": "fraud"}, "names a label of --labelled"),
        ({"recall": 95}, "at most 1"),
    ):
        with pytest.raises(tfwpl.InputError, match=message):
            find(**options)
    with filelock.FileLock(".found.csv.lock"), pytest.raises(tfwpl.InputError, match="Another"):
        find()
    file = AnswersFile(Path("found.csv"), Pile("pile.csv", {}))
    os.utime("found.csv", (0, 0))
    with pytest.raises(tfwpl.InputError, match="Another program has changed"):
        file.save()
    assert {path: path.read_bytes() for path in Path().glob("*.csv")} == before
