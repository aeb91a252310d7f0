""".eml, mbox and RIS."""

import gzip
import mailbox
from email.message import EmailMessage
from pathlib import Path

import pandas as pd
import pytest

import tfwpl
from tests.readers.test_other_tools import zipped
from tests.readers.test_user_files import read
from tfwpl.data import load_corpus
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.table_files import open_table
from tfwpl.readers.unlabelled import RowStream

SUBJECT, BODY = "Café order", "My café bill is wrong.\nFrom now on, refund it."
TEXT = f"{SUBJECT}\n{BODY}"


def mail(body=BODY, labels=None, **content):
    message = EmailMessage()
    message["From"], message["Subject"] = "Ann <ann@example.org>", SUBJECT
    if labels:
        message["X-Gmail-Labels"] = labels
    message.set_content(body, **content)
    return message


def write_mbox(path, *messages):
    box = mailbox.mbox(path)
    for message in messages:
        box.add(message)
    box.close()
    return Path(path).read_bytes()


def texts(name, content):
    Path(name).write_bytes(content)
    with open_table(name, options := ReadingOptions(texts_only=True)) as table:
        batches = RowStream(table, options)
        return [text for _, rows in batches for text in rows.texts]


@pytest.mark.parametrize("name", ["a.eml", "1700000000.M1P2.host"])
@pytest.mark.parametrize("charset", ["utf-8", "iso-8859-15"])
@pytest.mark.parametrize("cte", ["base64", "quoted-printable", "8bit"])
def test_mime_encodings(name, charset, cte):
    content = bytes(mail(cte=cte, charset=charset))
    assert texts(name, content) == texts(name, content.replace(b"\n", b"\r\n")) == [TEXT]


def test_html_attachments_and_forwarded_mail():
    html = "<style>p {top: 0}</style><![x]><p>My <b>re</b>fund&nbsp;is</p><p>late &amp; small</p>"
    assert texts("a.eml", bytes(mail(html, subtype="html"))) == [
        f"{SUBJECT}\nMy refund is late & small"
    ]
    message = mail()
    message.add_alternative(html, subtype="html")
    message.add_attachment("a log", filename="log.txt")
    message.add_attachment(b"%PDF", "application", "pdf")
    message.add_attachment(mail("Forwarded."))
    assert texts("a.eml", bytes(message)) == [f"{TEXT}\nForwarded."]


@pytest.mark.parametrize(
    "header", ["", "Content-Type: text/plain; charset=nonsense\n", "To: <@>\n"]
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_mail_that_breaks_the_rules(header, encoding):
    content = f"From: ann\n{header}Subject: {SUBJECT}\n\n{BODY}\n"
    assert texts("a.eml", content.encode(encoding)) == [TEXT]
    box = f"From ann Mon Jan  5 10:00:00 2026\n{content}\n" * 2
    for ending in ("\n", "\r\n", "\r"):
        assert texts("a.mbox", box.replace("\n", ending).encode(encoding)) == [TEXT] * 2


def test_a_mailbox_with_gmails_labels():
    content = write_mbox(
        "a.mbox", mail(labels='Inbox,"Bills, old"'), mail("Hi", "Inbox"), mail("Yo")
    )
    wanted = [(TEXT, "Bills, old+Inbox"), (f"{SUBJECT}\nHi", "Inbox"), (f"{SUBJECT}\nYo", "")]
    assert read("a.mbox")[0] == read("Inbox", content)[0] == wanted
    assert read("a.mbox.gz", gzip.compress(content))[0] == wanted
    write_mbox("b.mbox", mail())
    with pytest.raises(tfwpl.InputError, match=r"no labels\. Give a folder"):
        read("b.mbox")


def test_a_mailbox_or_a_folder_for_each_class():
    for folder in ("boxes", "files/ham", "files/spam.mbox"):
        Path(folder).mkdir(parents=True)
    write_mbox("boxes/ham.mbox", mail())
    Path("files/ham/1.eml").write_bytes(bytes(mail(cte="base64")))
    for path in ("boxes/spam.mbox", "files/spam.mbox/mbox"):
        write_mbox(path, mail("Buy"), mail("Win"))
    wanted = [(TEXT, "ham"), (f"{SUBJECT}\nBuy", "spam"), (f"{SUBJECT}\nWin", "spam")]
    packed = zipped("a.zip", {path.name: path.read_bytes() for path in Path("boxes").iterdir()})
    assert read("boxes")[0] == read("files")[0] == read(packed)[0] == wanted
    assert load_corpus("boxes").train.places == ["ham.mbox", "spam.mbox, row 1", "spam.mbox, row 2"]


def reference(number, *more):
    lines = ["TY  - JOUR", f"TI  - Title {number}", "AB  - First line", "  and the second", *more]
    return "\n".join([*lines, "AU  - Doe, A.", "ER  - ", "", ""])


def abstract(number):
    return f"Title {number}\nFirst line and the second"


@pytest.mark.parametrize("name", ["a.ris", "a.txt"])
@pytest.mark.parametrize(
    "change",
    [
        lambda ris: ris.encode(),
        lambda ris: ris.replace("\n", "\r\n").encode("utf-16"),
        lambda ris: ris.replace("TI ", "T1 ").replace("AB ", "N2 ").encode("utf-8-sig"),
        lambda ris: ris.replace("  - ", " - ").strip().encode(),
        lambda ris: ris.replace("TI  - ", "TI\xa0\xa0– ").encode(),
        lambda ris: ris.replace("  and the", "AB  - and the").encode(),
        lambda ris: f"Provider: a database\n\n{ris}".encode(),
    ],
)
def test_references(name, change):
    assert texts(name, change(reference(0) + reference(1))) == [abstract(0), abstract(1)]


@pytest.mark.parametrize(
    "marks",
    [
        [f"N1  - ASReview_{each}" for each in ("relevant", "not_seen", "irrelevant")],
        [
            f'N1  - RAYYAN-INCLUSION: {{"Ann"=>"{ann}", "Bo"=>"{bo}"}}'
            for ann, bo in (["Included"] * 2, ["Included", "Maybe"], ["Excluded"] * 2)
        ],
        ["LB  - 1", "N1  - To be read", "LB  - 0"],
    ],
)
def test_screening_decisions(marks):
    content = "".join(reference(n, mark) for n, mark in enumerate(marks))
    assert read("a.ris", content)[0] == [(abstract(0), "1"), (abstract(2), "0")]


def test_a_ris_file_for_each_class_and_broken_ones():
    Path("pile").mkdir()
    Path("pile/included.ris").write_text(reference(0))
    Path("pile/excluded.ris").write_text(reference(1))
    assert read("pile")[0] == [(abstract(1), "excluded"), (abstract(0), "included")]
    for content in (reference(0) + reference(1)[:30], reference(0) + "TY  - JOUR\n" + reference(1)):
        with pytest.raises(tfwpl.InputError, match=r"reference at line 8 .* does not end"):
            texts("a.ris", content.encode())


def test_predictions_and_figures(classifier):
    write_mbox("a.mbox", mail("refund invoice", "billing"), mail("password reset", "login"))
    Path("a.ris").write_text(reference(0) + reference(1))
    wanted = {
        "a.mbox": [f"{SUBJECT}\nrefund invoice", f"{SUBJECT}\npassword reset"],
        "a.ris": [abstract(0), abstract(1)],
    }
    for name, own in wanted.items():
        tfwpl.predict_file(classifier, name, output="out.csv")
        scores = classifier.predict(own)["score"][:, 0]
        assert pd.read_csv("out.csv")["billing_score"].tolist() == pytest.approx(scores, abs=1e-5)
    assert tfwpl.evaluate(classifier, "a.mbox")["labels"]["login"]["positives"] == 1


def test_an_empty_message_keeps_its_number():
    separator = "From ann@example.org Mon Jan  1 10:00:00 2024\n"
    messages = ["Subject: one\nX-Label: a\n\nHi\n", "", "Subject: three\nX-Label: b\n\nHo\n"]
    Path("a.mbox").write_text("".join(separator + message for message in messages))
    corpus = load_corpus("a.mbox")
    assert list(corpus.train.places) == [1, 3]
    assert "Skipped 1 row of a.mbox: no text (the first is row 2)." in corpus.notes
