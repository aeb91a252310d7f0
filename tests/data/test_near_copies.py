import hashlib
import itertools
import unicodedata

import numpy as np
import pytest

from tests.support import complaints
from tfwpl.data.near_copies import Sketches
from tfwpl.rows import Rows
from tfwpl.rows.fingerprints import folded

TEXTS = list(complaints(300)["text"])
FOOTER = " This message is confidential and meant only for the person to whom it is addressed." * 3


@pytest.mark.parametrize(
    ("first", "second", "are_copies"),
    [
        ("Thanks!", "thanks…", True),
        ("error 404", "error 500", False),
        ("👍", "👎", False),
        (f"Order 17 of 2024-01-02: {TEXTS[0]}", f"Order 93 of 2025-11-30: {TEXTS[0]}", True),
        (TEXTS[0], f"Fwd: {TEXTS[0]}", True),
        (TEXTS[0], " ".join(reversed(TEXTS[0].split())), False),
        (
            "我的信用卡昨天在机场被盗刷了三次请尽快处理",
            "我的信用卡昨天在机场被盗刷了三次，请处理。",
            True,
        ),
    ],
)
def test_what_counts_as_a_copy(first, second, are_copies):
    families = Sketches.of(Rows.of([first, second, *TEXTS[1:]])).families()
    assert (families[0] == families[1]) == are_copies
    known = Sketches.of(Rows.of([first, *TEXTS[1:]]))
    assert known.has_copy_of(Rows.of([second])).tolist() == [are_copies]


def test_a_footer_that_many_texts_share_makes_no_copies():
    short = [" ".join(text.split()[:4]) + FOOTER for text in TEXTS]
    assert len(set(Sketches.of(Rows.of(short)).families())) == len(short)


def test_the_sketches_find_what_comparing_all_pairs_finds():
    rng = np.random.default_rng(0)
    texts = [" ".join(TEXTS[n : n + 3]) for n in range(0, 300, 3)]
    edited = [
        " ".join(f"new{rng.integers(1e9)}" if rng.random() < n / 250 else w for w in text.split())
        for n, text in enumerate(texts)
    ]

    def features(text):
        words = text.split()
        return {*words, *itertools.pairwise(words)}

    pairs = zip(map(features, texts), map(features, edited), strict=True)
    shared = np.array([len(a & b) / len(a | b) for a, b in pairs])
    found = Sketches.of(Rows.of(texts), np.zeros(0, np.uint32)).has_copy_of(Rows.of(edited))
    assert min((shared > 0.75).sum(), (shared < 0.45).sum()) > 10
    assert found[shared > 0.75].all()
    assert not found[shared < 0.45].any()


def test_sketches_stay_as_stored_models_have_them():
    sketches = Sketches.of(Rows.of(["One two three four five, six 7.", "Größe 東京"]))
    assert hashlib.sha256(sketches.rows.tobytes()).hexdigest()[:16] == "f14e621998b3a849"


def test_folding_a_long_run_of_symbols_changes_nothing():
    text = "Ｅ\u0301 " + "─" * 1_000 + " ﬁn"
    assert folded(text) == unicodedata.normalize("NFKC", text).casefold()
