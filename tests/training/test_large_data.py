import keras
import numpy as np
import pytest
from scipy import sparse

import tfwpl
from tests.support import TINY, ticket_rows, write_csv
from tfwpl.models.linear.sample import Sample
from tfwpl.rows import Rows


def test_a_mapped_run_gives_the_same_model(monkeypatch):
    header, *rows = ticket_rows()
    rows = [(n, f"{text} é😀" * (n != "77"), label, int(n) // 2) for n, text, label in rows]
    source, options = write_csv("a.csv", [(*header, "who"), *rows]), {**TINY, "group_column": "who"}
    expected = tfwpl.train(source, out="a", **options).card
    monkeypatch.setattr("tfwpl.readers.tables.SAMPLE_ROWS", 32)
    monkeypatch.setattr("tfwpl.readers.stored_rows._ROWS_A_CHUNK", 32)
    monkeypatch.setattr("tfwpl.readers.stored_rows._BYTES_IN_MEMORY", 1)
    monkeypatch.setattr("tfwpl.rows.texts._BYTES_IN_MEMORY", 1)
    monkeypatch.setattr("tfwpl.text.tokenizer._BYTES_IN_MEMORY", 100)
    assert isinstance(tfwpl.data.load_corpus(source).train.texts, list)
    found = tfwpl.train(source, out="b", **options).card
    for key in ("data", "history", "metrics", "notes"):
        assert found[key] == expected[key]


def test_the_training_rows_labels_stay_sparse(tickets, monkeypatch):
    asked, dense = [], Rows.targets.func
    watched = property(lambda rows: asked.append(len(rows)) or dense(rows))
    monkeypatch.setattr(Rows, "targets", watched)
    monkeypatch.setattr("tfwpl.models.linear.sample._MOST_ROWS", 100)
    trained = tfwpl.train(tickets, **TINY)
    assert 0 < max(asked) < 130
    assert "linear_sample=false" in " ".join(trained.card["notes"])
    assert trained.card["metrics"]["test"]["macro"]["auc"] > 0.9


def test_a_sample_keeps_rare_labels_and_weighs_the_rest(monkeypatch):
    monkeypatch.setattr("tfwpl.models.linear.sample._MOST_ROWS", 2000)
    flags = np.arange(20_000)[:, None] % [500, 4] == 0
    rows = Rows.of([f"text {n}" for n in range(20_000)], sparse.csr_array(flags))
    sample = Sample(rows, 512)
    kept = sample.of(rows)
    assert (kept.positives[0], len(kept)) == (40, pytest.approx(1900, abs=200))
    assert kept.weights @ kept.targets / kept.weights.sum() == pytest.approx(flags.mean(0), rel=0.1)
    assert (
        sample.of(rows.take(np.arange(5000))).texts
        == kept.texts[: sum(p <= 5000 for p in kept.places)]
    )


def test_many_labels_make_a_small_version_that_scores_the_same(tickets, monkeypatch):
    plain = tfwpl.train(tickets, out="a", **TINY)
    monkeypatch.setattr("tfwpl.models.linear.branch._MOST_IN_FLOAT32", 0)
    monkeypatch.setattr("tfwpl.models.cnn.branch._MOST_LABELS_IN_FLOAT32", 0)
    monkeypatch.setattr("tfwpl.store.record._MOST_LABELS_IN_FLOAT32", 0)
    monkeypatch.setattr("tfwpl.reports.worst_mistakes._MOST_IN_DETAIL", 2)
    monkeypatch.setattr("tfwpl.reports.worst_mistakes._IN_DETAIL_OF_MORE", 1)
    small = tfwpl.train(tickets, out="b", **TINY)
    texts = [text for _, text, _ in ticket_rows(50, seed=1)]
    np.testing.assert_allclose(
        small.predict(texts)["score"], plain.predict(texts)["score"], atol=0.02
    )
    assert tfwpl.threshold(small).card["thresholds"] == pytest.approx(
        plain.card["thresholds"], abs=0.1
    )
    for name in ("model.keras", "assets.extra/held_out.npz", "assets.extra/report.html"):
        assert (small.path / name).stat().st_size < (plain.path / name).stat().st_size
    stored = keras.models.load_model(small.path / "model.keras")
    assert [each.dtype for each in stored.weights].count("float16") == 2
    page = (small.path / "assets.extra/report.html").read_text()
    figures = page.partition("<h2>The figures")[2]
    assert (figures.count("<details"), figures.count("<tr><td>"), page.count("<form")) == (1, 3, 1)
