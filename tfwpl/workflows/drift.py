"""Testing whether new texts differ from a model's held-out texts."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tfwpl.console import note, verbosity
from tfwpl.errors import InputError, listing
from tfwpl.files import StrPath
from tfwpl.readers.options import ReadingOptions
from tfwpl.readers.table_files import open_table
from tfwpl.readers.unlabelled import announced_text_columns, text_batches
from tfwpl.release.evaluation_rows import read_evaluation_rows
from tfwpl.release.learnt_rows import LearntRows
from tfwpl.rows.fingerprints import Roles, places_among, text_keys
from tfwpl.serving.classifier import Classifier, load_text_model, reading_options_for
from tfwpl.store.record import WordProfile, read_record

_SAMPLE, _FEW = 20_000, 50


def _sample(file: Any, options: ReadingOptions, learnt: np.ndarray) -> tuple[list[str], int]:
    """A random sample of the texts that the model has not learnt, and a count of the others."""
    rng, seen, texts, draws = np.random.default_rng(0), 0, list[str](), np.zeros(0)
    with open_table(file, options) as table:
        for _, batch in text_batches(table, announced_text_columns(table, options)):
            is_new = places_among(text_keys(batch), learnt) < 0
            seen += int((~is_new).sum())
            texts += [text for text, new in zip(batch, is_new, strict=True) if new and text.strip()]
            draws = np.append(draws, rng.random(len(texts) - len(draws)))
            kept = np.argsort(draws, kind="stable")[:_SAMPLE]
            texts, draws = [texts[n] for n in kept], draws[kept]
    if not (texts or seen):
        raise InputError(f"{table.name} has no texts.")
    return texts, seen


def _reasons(found: dict[str, Any]) -> Iterator[str]:
    for key, subject in (("scores_moved", "scores"), ("flagged_moved", "share flagged")):
        if moved := [label for label, signs in found["labels"].items() if signs[key]]:
            yield f"The {subject} changed for {listing(moved, 5)}."
    if found["unknown_words"]["grew"]:
        yield "More of the words are unknown to the model."
    if grown := [each["word"] for each in found["grown_words"] if each["grew"]]:
        yield f"These words are much commoner: {listing(grown, 5)}."


class _Reference(NamedTuple):
    scores: np.ndarray
    words: WordProfile
    roles: Roles | None
    folded: bool  # Whether those are out-of-fold scores.


def _reference(model: Classifier, source: Any, reading: dict[str, Any]) -> _Reference:
    record = read_record(model.path, model.typed_card)
    if source is not None:
        evaluation = read_evaluation_rows(model, source, None, reading)
        if not (texts := evaluation.unseen.texts):
            raise InputError("The model learnt from every row of --reference. Give others.")
        from tfwpl.text.word_profile import profile_of

        words = profile_of(texts, record.words.known if record and record.words else None)
        learnt = LearntRows.of(model.path, evaluation.corpus)
        roles = learnt.roles if learnt else None
        return _Reference(model.predict(texts)["score"], words, roles, False)
    if not (record and record.words):
        raise InputError(
            f"{model.path} has no record of its held-out texts. Give --reference a labelled file "
            "from the time it was trained, with rows that it has not learnt."
        )
    folded = "test" in model.card.get("cross_validated", ())
    return _Reference(record.reported.scores, record.words, record.roles, folded)


def drift(
    model: StrPath | Classifier,
    file: Any,
    *,
    reference: Any = None,
    verbose: bool = True,
    **reading: Any,
) -> dict[str, Any]:
    """Compare the texts of a file, a DataFrame or a list with the model's held-out texts.

    "drifted" says whether they differ, and "reasons" how. Texts that the model learnt from are left
    out, and "seen" counts them. `reference`, a labelled source, replaces the held-out texts.
    """
    model = load_text_model(model)
    of_both = {name: reading[name] for name in reading.keys() & {"encoding", "sheet"}}
    with verbosity(verbose):
        before, words, roles, folded = _reference(model, reference, of_both)
        learnt = np.sort(roles.learnt) if roles else np.zeros(0, np.uint64)
        options = reading_options_for(model, {**reading, "texts_only": True})
        texts, seen = _sample(file, options, learnt)
        if min(len(texts), len(before)) < _FEW:
            note(
                f"Warning: with {len(texts):,} new and {len(before):,} held-out texts, only a "
                "large change can show."
            )
    found: dict[str, Any] = {"labels": {}, "unknown_words": None, "grown_words": []}
    if texts:
        from tfwpl.text.drift_signs import grown_words, score_drift, unknown_words

        scores = model.predict(texts)["score"]
        found["labels"] = score_drift(model.typed_card.decisions, before, scores, folded)
        found["unknown_words"] = unknown_words(words, texts)
        found["grown_words"] = grown_words(words, texts)
    reasons = list(_reasons(found)) if texts else []
    sizes = {"rows": len(texts), "held_out_rows": len(before), "seen": seen}
    verdict = {"drifted": bool(reasons), "reasons": reasons}
    return {"model": str(model.path), **verdict, **sizes, **found}
