import csv
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tfwpl
from tests.support import ROOT, csv_text, invoke, ticket_rows, write_csv
from tfwpl.decisions.texts_to_label import pick

HEADER, *ROWS = ticket_rows(500, seed=4)
CLEAN = [row for row in ROWS if int(row[0]) % 25]
OTHER = {"billing": "login", "login": "outage", "outage": "billing"}


def test_audit_puts_flipped_labels_first_with_their_rows():
    rows = [(n, t, OTHER[label] if n.endswith("77") else label) for n, t, label in CLEAN]
    rows += [("typo", "refund the invoice", "biling"), ("=1+1", CLEAN[0][1].upper(), "outage")]
    source = write_csv("tickets.csv", [HEADER, *rows])
    found = list(csv.DictReader(io.StringIO(invoke("audit", source).stdout)))
    assert list(found[0]) == [
        *(*HEADER, "row", "given_label", "suggested_label", "doubt", "conflicts_with")
    ]
    *wrong, twin = found
    assert {row["id"] for row in wrong} == {"77", "177", "277", "377", "477", "typo", "'=1+1"}
    for row in wrong:
        assert rows[int(row["row"]) - 2][1:] == (row["text"], row["given_label"])
        if row["id"].isdigit():
            assert OTHER[row["suggested_label"]] == row["label"]
    assert (twin["row"], twin["conflicts_with"]) == ("2", f"[{len(rows) + 1}]")
    assert len(tfwpl.audit(source, count=30)) == 30


def test_audit_of_two_classes_and_of_several_labels():
    texts = [text for _, text, _ in CLEAN]
    binary = ["down" if label == "outage" else "up" for *_, label in CLEAN]
    binary[flipped := binary.index("down")] = "up"
    (row,) = tfwpl.audit(texts, binary).itertuples()
    assert (row.row, row.given_label, row.suggested_label) == (flipped + 1, "up", "down")

    sets = [[label, *["team"] * ("team" in text)] for _, text, label in CLEAN]
    sets[3] = [*sets[3][1:], "once"]
    tfwpl.audit(pd.DataFrame({"text": texts, "tags": sets}), output="found.jsonl")
    first = json.loads(Path("found.jsonl").read_text().splitlines()[0])
    assert (first["row"], first["tags"]) == (4, sets[3])
    assert first["suggested_label"] == sorted([CLEAN[3][2], *sets[3]])


def test_a_list_never_replaces_its_source(classifier):
    source = write_csv("tickets.csv", [HEADER, *ROWS])
    for command in (["audit", source], ["suggest", classifier.path, source]):
        assert "would replace" in invoke(*command, "--output", "./tickets.csv", status=2).stderr


def test_suggestions_are_new_distinct_and_doubtful(classifier, tickets):
    unsure = "the password on the invoice for our team today after we need help"
    copies = [unsure, unsure.upper(), f"{unsure}!", f"{unsure} please"]
    known = [text for _, text, _ in ticket_rows()[1:]]
    texts = [*known, *(text for _, text, _ in CLEAN), *copies, ""]
    rows = [(n, text, "login" if n == 400 else "") for n, text in enumerate(texts)]
    found = tfwpl.suggest(classifier, write_csv("pool.csv", [HEADER, *rows]), count=5000)
    assert list(found.columns) == [*HEADER, "row", "tfwpl_pick"]
    assert [texts[row - 2] for row in found["row"]] == found["text"].tolist()
    assert not found["text"].isin([*known, texts[400], ""]).any()
    assert found["text"].isin(copies).sum() == 1
    p = classifier.predict(found)["probability"]
    assert (p * (1 - p))[:20].mean() > 2 * (p * (1 - p))[-200:].mean()


@pytest.mark.parametrize("layout", ["{1}", "T-{0}\t{1}"])
@pytest.mark.parametrize("output", ["next.csv", "next.jsonl"])
def test_suggestions_once_labelled_train_as_they_are(classifier, layout, output):
    Path("pool.txt").write_text("".join(layout.format(*row) + "\n" for row in CLEAN))
    invoke("suggest", classifier.path, "pool.txt", "--output", output)
    is_csv = output.endswith("csv")
    table = pd.read_csv(output) if is_csv else pd.read_json(output, lines=True)
    assert table["label"].isna().all()
    table["label"] = [CLEAN[row - 1][2] for row in table["row"]]
    table.to_csv(output, index=False) if is_csv else table.to_json(
        output, orient="records", lines=True
    )
    corpus = tfwpl.data.load_corpus(output)
    assert (corpus.labels, corpus.train.texts) == (classifier.labels, table["text"].tolist())


def test_one_label_does_not_take_every_pick():
    probabilities = np.repeat([[0.5, 0.0], [0.0, 0.4]], 20, axis=0)
    picked = pick(
        [f"a{n} b{n}" for n in range(40)], probabilities, np.array([2, 2]), 10, np.zeros(40), 0
    )
    assert sum(row < 20 for row in picked) == 5


def test_labels_too_rare_to_learn_get_their_share():
    rows = [*CLEAN, *((0, f"odd {name}", name) for name in ("a", "b", "c"))]
    model = tfwpl.train(write_csv("a.csv", [HEADER, *rows]), preset="fast", folds=0)
    texts = [text for _, text, _ in ticket_rows(300, seed=9)[1:]]
    picked = tfwpl.suggest(model, texts, count=2)["text"].tolist()
    others = [text for text in texts if text != picked[0]]
    assert picked[1] == others[model.predict(others)["probability"].max(axis=1).argmin()]


def test_format_1_is_told_what_is_labelled(capsys):
    stored = ROOT / "tests/fixtures/format-1"
    texts = pd.read_csv(stored / "tickets.csv")["text"]
    assert len(tfwpl.suggest(stored / "model", texts, count=7)) == 7
    assert "--labelled" in capsys.readouterr().err
    assert tfwpl.suggest(stored / "model", texts, labelled=stored / "tickets.csv").empty


def test_a_folder_of_texts(classifier):
    Path("inbox/old").mkdir(parents=True)
    for name, (_, text, _) in zip(("a.txt", "old/b"), CLEAN, strict=False):
        Path("inbox", name).write_text(text)
    assert sorted(tfwpl.suggest(classifier, "inbox")["file"]) == ["a.txt", "old/b"]
    assert tfwpl.drift(classifier, "inbox")["rows"] == 2


@pytest.mark.parametrize(
    ("names", "no", "unknown", "offered"),
    [(["label"], 0, -1, 10), (["outage", "login"], 0, -1, 10), (["label"], -1, -1, 0)],
)
def test_minus_one_in_a_pool_and_in_figures(names, no, unknown, offered):
    def flags(label):
        return [1 if label == name else no for name in ("outage", "login")[: len(names)]]

    header, known = ("text", *names), [(text, *flags(label)) for _, text, label in CLEAN]
    model = tfwpl.train(write_csv("a.csv", [header, *known[:300]]), preset="fast", folds=0)
    marked = [(text, *[unknown] * len(names)) for text, *_ in known[400:]]
    pool = write_csv("pool.csv", [header, *known[300:400], *marked])
    found = tfwpl.suggest(model, pool, count=10)
    assert len(found) == offered
    assert (found["row"] > 101).all()
    if offered:
        scored = write_csv("scored.csv", [header, *known[300:400]])
        assert tfwpl.evaluate(model, pool)["macro"] == tfwpl.evaluate(model, scored)["macro"]
        audited = tfwpl.audit(pool, count=500, minus_one="unlabelled")
        assert sorted(audited["row"]) == list(range(2, 102))


def test_the_labelled_file_is_read_with_the_same_options(classifier):
    texts = ["верните мои деньги за заказ", "не могу войти в свой кабинет"]
    rows = [("text", "label"), (texts[0], "billing")]
    Path("pool.csv").write_bytes("\n".join(["text", *texts]).encode("cp1251"))
    Path("done.csv").write_bytes(csv_text(rows).encode("cp1251"))
    found = tfwpl.suggest(classifier, "pool.csv", labelled="done.csv", encoding="cp1251")
    assert found["text"].tolist() == texts[1:]
    with pd.ExcelWriter("done.xlsx") as book:
        for name, own in (("longer", ROWS), ("new", [(0, *rows[1])])):
            pd.DataFrame(own, columns=HEADER).to_excel(book, sheet_name=name, index=False)
    found = tfwpl.suggest(classifier, texts, labelled="done.xlsx", sheet="new")
    assert found["text"].tolist() == texts[1:]


def test_retraining_keeps_what_minus_one_means():
    rows = [(text, int(label == "login") if int(n) % 9 else -1) for n, text, label in CLEAN]
    source = write_csv("a.csv", [("text", "label"), *rows])
    invoke("train", source, "--out", "m", "--preset", "fast", "--minus-one", "unlabelled")
    data = tfwpl.train(source, out="m", strict=False).card["data"]
    assert data["labels"] == ["0", "1"]
    assert sum(data["sizes"].values()) == sum(label != -1 for _, label in rows)
