from html.parser import HTMLParser

import tfwpl
from tests.support import ticket_rows, write_csv

QUICK = {"preset": "fast", "folds": 0}


class Page(HTMLParser):
    def __init__(self, model):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(model.report.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def test_the_report_has_every_part_and_needs_no_other_file(classifier):
    page = Page(classifier)
    assert page.tags.count("svg") == 3 * 3 + 2
    for figures in classifier.card["metrics"]["test"]["labels"].values():
        assert f"{figures['f1']:.3f}" in page.text
    assert ("class", "mistake") in page.attributes
    assert ("class", "for") in page.attributes
    assert all(value.startswith("#") for name, value in page.attributes if name in ("href", "src"))


def test_markup_in_texts_labels_and_file_names_stays_text():
    header, *rows = ticket_rows()
    rows = [
        (n, f"<script>alert(1)</script> {text}", f'"><img src={label}>') for n, text, label in rows
    ]
    page = Page(tfwpl.train(write_csv("<iframe>.csv", [header, *rows]), **QUICK))
    assert not {"img", "iframe"} & set(page.tags)
    assert page.tags.count("script") == 1  # The slider.
    for shown in ("<script>alert(1)</script>", "<img src=login>", "<iframe>"):
        assert shown in page.text


def test_a_repeated_mistake_is_shown_once(tickets):
    header, *rows = ticket_rows(60, seed=1)
    test = write_csv("test.csv", [header, *rows, *[(0, "zebra refund invoice", "login")] * 4])
    page = Page(tfwpl.train(tickets, test=test, positive="billing", **QUICK))
    assert page.text.count("zebra refund invoice\n") == 1
    assert "row 65, probability" in page.text  # The last of its four lines.
