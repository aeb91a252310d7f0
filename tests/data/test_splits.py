import numpy as np
import pytest

import tfwpl
from tfwpl.data import load_corpus, split_corpus


def split(counts, **options):
    labels = [label for label, count in counts.items() for _ in range(count)]
    return split_corpus(load_corpus(([f"text {n}" for n in range(len(labels))], labels)), **options)


def test_seeded_and_stratified():
    counts = {"b": 100, "a": 800, "c": 5}
    splits = split(counts)
    assert (splits.labels, splits.exclusive) == (["a", "b", "c"], True)
    parts = splits.train, splits.validation, splits.test
    assert [part.targets.sum(axis=0).tolist() for part in parts] == [
        [544, 68, 3],
        [96, 12, 1],
        [160, 20, 1],
    ]
    assert (
        split(counts).fingerprint() == splits.fingerprint() != split(counts, seed=1).fingerprint()
    )


def test_identical_texts_stay_together():
    texts = [form.format(n) for n in range(60) for form in ("text {}", "TEXT  {}", "text {}")]
    splits = split_corpus(load_corpus((texts, [n % 4 == 0 for n in range(180)])))
    numbers = [
        {t.split()[1] for t in part.texts}
        for part in (splits.train, splits.validation, splits.test)
    ]
    assert sum(map(len, numbers)) == 60


def test_multi_label_data_has_every_label_in_every_part():
    targets = np.random.default_rng(0).random((600, 30)) < np.linspace(0.02, 0.3, 30)
    splits = split_corpus(load_corpus(([f"text {n}" for n in range(600)], targets)))
    assert splits.labels == [str(n) for n in range(30)]
    assert all(
        part.targets.any(axis=0).all() for part in (splits.train, splits.validation, splits.test)
    )


def test_choice_of_outputs():
    binary = split({"ham": 10, "spam": 50})
    assert (binary.labels, binary.other_label) == (["ham"], "spam")
    assert split({0: 50, 1: 10}, positive=0).labels == ["0"]
    chosen = split({"a": 9, "b": 9, "c": 9}, positive=["C ", "a"])
    assert (chosen.labels, chosen.exclusive) == (["c", "a"], False)


def test_one_rare_label_among_many_is_left_out():
    splits = split({"a": 20, "b": 20, "c": 20, "odd": 2})
    assert splits.labels == ["a", "b", "c"]
    assert "odd (2)" in splits.notes[-1]


@pytest.mark.parametrize(
    ("counts", "positive", "message"),
    [
        ({"a": 50}, None, "only one class"),
        ({"a": 50, "b": 2}, None, "'b' has too few.*2 distinct"),
        ({"a": 50, "b": 9, "c": 2}, ["b", "c"], "'c' has too few"),
        ({"billing": 9, "b": 9}, ["biling"], "Did you mean 'billing'"),
        ({"a": 9, "b": 9}, ["a", "A"], "twice"),
        (dict.fromkeys(range(2001), 1), None, "limit is 2,000"),
    ],
)
def test_bad_labels(counts, positive, message):
    with pytest.raises(tfwpl.InputError, match=message):
        split(counts, positive=positive)
