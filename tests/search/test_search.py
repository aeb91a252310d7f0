import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

import tfwpl
from tests.support import complaints
from tfwpl.search import pile_terms

PILE = complaints(1_500, share=0.04, cues=())
TRUTH = (PILE["label"] == "fraud").to_numpy()
CUES = np.random.default_rng(0).choice(["stolen card", "card theft", "theft reported"], len(PILE))
TEXTS = np.where(TRUTH, PILE["text"] + " " + CUES, PILE["text"]).tolist()


def test_a_description_leads_to_texts_without_its_words_and_to_a_stop():
    search, read = tfwpl.Search(TEXTS, about="Stolen cards"), []
    assert search.progress().to_go > 1_400
    while not search.can_stop(recall=0.9, confidence=0.9):
        rows = search.next(max(10, len(read) // 4))
        assert set(rows).isdisjoint(read)
        search.record(rows, TRUTH[rows])
        read += rows.tolist()
    assert TRUTH[read[: 2 * TRUTH.sum()]].sum() == TRUTH.sum()
    assert len(read) < 0.65 * len(TEXTS)
    progress = search.progress(0.9, 0.9)
    assert (
        progress[:3] == (len(read), TRUTH.sum(), len(TEXTS) - len(read)) and progress.remaining < 1
    )
    assert not search.can_stop(recall=1, confidence=0.99)

    again = tfwpl.Search(TEXTS, about="Stolen cards")
    again.record(read, TRUTH[read])
    assert not again.can_stop(0.9, 0.9)  # It did not propose them.
    again.replay(read)
    assert again.can_stop(0.9, 0.9) and again.next(5).tolist() == search.next(5).tolist()


def test_the_order_of_the_answers_cannot_hasten_a_stop():
    searches = [tfwpl.Search(TEXTS), tfwpl.Search(TEXTS)]
    for search, positives_first in zip(searches, (False, True), strict=True):
        rows = search.next(1_200)
        rows = rows[np.argsort(~TRUTH[rows], kind="stable")] if positives_first else rows
        search.record(rows, TRUTH[rows])
    assert searches[0].progress() == searches[1].progress() and not searches[1].can_stop()


def test_rows_that_are_passed_over_or_filtered_out_do_not_hasten_a_stop():
    search = tfwpl.Search(TEXTS, "stolen card")
    rows = search.next(1_450)
    search.record(rows[3:], TRUTH[rows[3:]])
    assert search.progress()[-3:] == (0, 3, False)
    search.record(rows[:3], TRUTH[rows[:3]])
    assert search.can_stop()

    search.forget(range(len(TEXTS)))
    search.record(np.flatnonzero(TRUTH)[:20], [True] * 20)
    search.replay(negatives := np.flatnonzero(~TRUTH)[:300])
    search.record(negatives, [False] * 300)
    search.record(others := np.flatnonzero(~TRUTH)[300:], [False] * len(others))
    assert not search.can_stop()


def test_answers_change_and_rows_are_skipped_and_forgotten():
    search = tfwpl.Search(TEXTS, examples=["they stole my card, stolen"])
    first = search.next(3)
    assert TRUTH[first].all() and search.phrases(first[0])[0] == "stolen card"
    search.record(first, [True, True, False])
    search.record(first[2], True)
    assert search.answers == dict.fromkeys(first.tolist(), True)
    search.forget(first)
    search.skip(first[:1])
    order = search.next(10_000)
    assert order[:2].tolist() == first[1:].tolist() and order[-1] == first[0]
    search.record(order, TRUTH[order])
    assert not len(search.next()) and search.can_stop(1, 0.999)


def test_bad_input_is_refused_and_changes_nothing():
    search = tfwpl.Search(TEXTS[:20], "card")
    for call, message in (
        (lambda: search.record([0, 1], [True]), "one answer"),
        (lambda: search.record([0, 1], ["no", "yes"]), "one answer"),
        (lambda: search.record([0, 1], [1, 0.5]), "one answer"),
        (lambda: search.record([0, -1], [1, 0]), "positions"),
        (lambda: search.record([True, False], [1, 0]), "positions"),
        (lambda: search.next(0), "at least 1"),
        (lambda: search.can_stop(95), "at most 1"),
        (lambda: tfwpl.Search([], "card"), "no texts"),
        (lambda: tfwpl.Search("a text", "card"), "one string"),
        (lambda: tfwpl.Search(["a", None], "card"), "not a string"),
        (lambda: tfwpl.Search(["...", "--"]), "no words"),
        (lambda: tfwpl.Search(TEXTS, " "), "description"),
    ):
        with pytest.raises(tfwpl.InputError, match=message):
            call()
    assert search.answers == {}


def test_terms_built_in_parts_are_those_built_at_once(monkeypatch):
    at_once = pile_terms.PileTerms(TEXTS[:200]).features
    monkeypatch.setattr(pile_terms, "_TEXTS_A_PART", 70)
    terms = pile_terms.PileTerms(TEXTS[:200])
    rows, grams = np.array([5, 150, 199]), []
    for features in (terms.features, terms.features.take(rows), at_once):
        matrix = (features.whole + features.words @ features.grams).toarray()
        matrix = matrix[rows] if len(matrix) > 3 else matrix
        grams.append(matrix @ matrix.T)
    np.testing.assert_allclose(grams[0], grams[1], atol=1e-6)
    # Each part estimates how many of its texts have a run of characters.
    np.testing.assert_allclose(grams[0], grams[2], rtol=0.02, atol=0.01)


def test_words_and_pairs_are_as_alike_as_by_scikit_learn():
    texts = [f"{text} only{n}" for n, text in enumerate(TEXTS[:60])]
    plain = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, token_pattern=r"\S+")
    both = pile_terms.PileTerms(texts).features.whole, plain.fit_transform(texts)
    found, expected = (np.triu((each @ each.T).toarray(), 1) for each in both)
    assert expected.max() > 0.1
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("texts", [["card"], ["card", "cards"], ["a card", "a card", "..."]])
def test_a_pile_may_be_tiny(texts):
    assert sorted(tfwpl.Search(texts, about="card").next()) == list(range(len(texts)))


def test_an_encoders_vectors_count_and_are_computed_once(encoder, monkeypatch):
    from tfwpl.search import vectors

    plain = tfwpl.Search(TEXTS[:200], "stolen card").next(50)
    first = tfwpl.Search(TEXTS[:200], "stolen card", encoder=encoder).next(50)
    monkeypatch.setattr(vectors, "load_bert", None)
    again = tfwpl.Search(TEXTS[:200], "stolen card", encoder=encoder).next(50)
    assert first.tolist() == again.tolist() != plain.tolist()
