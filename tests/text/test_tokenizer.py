import re
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfwpl.text import Tokenizer
from tfwpl.text.limits import in_chunks
from tfwpl.text.marks import MOST_MARKS, with_bounded_marks
from tfwpl.text.words import as_tensor, split_words, text_ops


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Hello, WORLD_wide 42!", "hello world wide 42 !"),
        ("Straße ＦＵＬＬ ﬁne cafe\u0301", "strasse full fine café"),
        ("Привет, ΚΌΣΜΕ مرحبا हिन्दी 한국어", "привет κοσμε مرحبا हिन्दी 한국어"),
        ("退款abcを、ｶﾞード", "退 款 abc を ガ ー ド"),
        ("win $5 😀😀", "win $ 5 😀 😀"),
        ("before\0after", "before after"),
        (b"bad\xffbyte", "bad byte"),
        ("lone\ud800half", "lone half"),
        ("a\u00a0b\u2028c\r\nd\u3000e", "a b c d e"),
        ("it\u2019s\u2014\u201cso\u201d\u2022a\r\nb\x1fc", "it s so a b c"),
        (b"cut\xe2\x80" + "\u2019short".encode(), "cut short"),
        (" ... ", ""),
    ],
)
def test_words(text, words):
    assert [
        word.decode() for word in split_words(as_tensor([text])).values.numpy()
    ] == words.split()


@pytest.mark.parametrize(
    "spellings",
    [
        ("iade ışık", "İADE IŞIK", "I\u0307ade Işık"),
        ("καλημέρα κόσμος", "ΚΑΛΗΜΕΡΑ ΚΟΣΜΟΣ"),
        ("ещё замок", "ЕЩЕ за\u0301мок"),
        ("مرحبا احمد علي ٤٢", "مَرْحَبًا أَحْـــمَد علی 42"),
        ("שלום", "שָׁלוֹם"),
        ("şi ţara", "ȘI ȚARA"),
        ("ज़रूर", "जरूर"),
        ("refund ❤", "re\u00adf\u200bund ❤\ufe0f", "𝐑𝐄𝐅𝐔𝐍𝐃 ❤"),
        ("a" * 64, "a" * 100_000),
    ],
)
def test_spellings_of_one_word(spellings):
    first, *others = split_words(as_tensor(spellings)).to_list()
    assert others == [first] * len(others)


def test_marks_that_make_another_word_are_kept():
    words = "ma má mà мой мои кий кіт ї і कम काम か が año ano"
    assert len(set(split_words(as_tensor([words])).values.numpy())) == len(words.split())


def test_width_and_case_fold_as_in_icu():
    ranges = (
        (0x80, 0x131),
        (0x2000, 0x2060),
        (0x2100, 0x2126),
        (0x3000, 0x3400),
        (0xFB00, 0xFB07),
        (0xFF00, 0xFFA0),
    )
    codes = [code for span in ranges for code in range(*span) if code not in (0x130, 0x3164)]
    texts = as_tensor(
        [
            f"a{chr(code)}b"
            for code in codes
            if "\u03bc" not in unicodedata.normalize("NFKC", chr(code))
        ]
    )
    assert split_words(texts).to_list() == split_words(texts, 1).to_list()


def test_a_stored_tokenizer_keeps_its_folding():
    config = Tokenizer(["κόσμε"]).get_config()
    assert Tokenizer.from_config(config)(["ΚΌΣΜΕ"]).numpy().tolist() == [[1]]
    del config["folding"]
    stored = Tokenizer.from_config(Tokenizer.from_config(config).get_config())
    assert stored(["ΚΌΣΜΕ"]).numpy().tolist() == [[2]]
    assert not stored.supports_jit


def test_vocabulary_ranks_words_by_the_texts_that_hold_them():
    texts = ["a a a b", "b c", "c b d cut"]
    assert Tokenizer.from_texts(texts, max_tokens=3, min_texts=1).vocabulary == ["b", "c", "a", "d"]
    assert Tokenizer.from_texts([*texts, "A a, a b"]).vocabulary == ["b", "c"]
    assert Tokenizer.from_texts(texts, max_words=1).vocabulary == ["b"]


def test_training_and_serving_cut_at_the_same_token():
    tokenizer, texts = Tokenizer(["a", "b"], max_tokens=3), ["b a new b a", "", "a"]
    tokens = tokenizer.encode(texts)
    expected = [[3, 2, 1], [0, 0, 0], [2, 0, 0]]
    assert tokens.padded(np.arange(3)).tolist() == tokenizer(texts).numpy().tolist() == expected
    assert tokens.cut == 1


def test_texts_without_words():
    assert Tokenizer.from_texts(["", "..."])(["", "new"]).numpy().tolist() == [[0], [1]]


def test_unknown_words_do_not_betray_a_texts_place_in_the_file():
    texts = [f"common rare{n}" for n in range(400)]
    tokenizer = Tokenizer.from_texts(texts, max_words=201, min_texts=1)
    unknown = tokenizer(texts).numpy()[:, 1] == 1
    assert unknown.sum() == 200
    assert 80 < unknown[:200].sum() < 120
    assert set(Tokenizer.from_texts(texts[::-1], max_words=201, min_texts=1).vocabulary) == set(
        tokenizer.vocabulary
    )


def test_without_a_limit_ragged_ids_have_every_token():
    config = Tokenizer(["a", "b"], max_tokens=None, ragged=True).get_config()
    tokenizer, texts = Tokenizer.from_config(config), ["a " * 600 + "b", "", "b"]
    tokens = tokenizer.encode(texts)
    assert tokenizer(texts).to_list() == tokens.ragged().to_list() == [[2] * 600 + [3], [], [3]]
    assert tokens.cut == 0


def test_chunks_are_limited_in_texts_and_in_characters(monkeypatch):
    monkeypatch.setattr("tfwpl.text.limits._CHARACTERS_A_CALL", 4)
    chunks = [["a", "b", "c"], ["too long"], ["dd", "ee"], ["f"]]
    assert list(in_chunks([text for chunk in chunks for text in chunk], 3)) == chunks
    assert list(in_chunks([], 3)) == [[]]


@given(st.lists(st.lists(st.sampled_from([0, 1, 29, 30, 31, 70]), max_size=3), max_size=4))
def test_a_run_of_marks_is_bounded_in_each_text(runs):
    texts = ["é".join(("\u0301\u0323" * size)[:size] for size in sizes) for sizes in runs]
    expected = [re.sub(f"([^é]{{{MOST_MARKS}}})[^é]+", r"\1", text) for text in texts]
    assert [text.decode() for text in with_bounded_marks(as_tensor(texts)).numpy()] == expected


@pytest.mark.parametrize("folding", [1, 2])
@pytest.mark.parametrize(
    "between", ["", "\u200d", "\u034f", "\uff9e", "\u0f73", "\u0640", "\u3164"]
)
def test_no_normaliser_is_given_a_long_run_to_sort(between, folding, monkeypatch):
    """What is dropped between two runs joins them, and sorting a run takes its length squared."""
    runs = []

    def watched(normalise):
        def call(texts, *form):
            done = normalise(texts, *form)
            marks = "".join("-m"[unicodedata.combining(c) > 0] for c in done.numpy()[0].decode())
            runs.append(max(map(len, marks.split("-"))))
            return done

        return call

    for name in ("normalize_utf8", "case_fold_utf8"):
        monkeypatch.setattr(text_ops(), name, watched(getattr(text_ops(), name)))
    words = split_words.__wrapped__(  # Eagerly, so that each step can be watched.
        as_tensor(["a" + f"\u0301\u0323{between}" * 500 + " refund"]), folding
    )
    assert max(runs) <= 2 * MOST_MARKS  # A mark may decompose into two.
    assert words.values[-1] == b"refund"
