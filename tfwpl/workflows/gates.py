"""What stands between a new model and going live."""

from pathlib import Path
from typing import Any

import numpy as np

from tfwpl.console import note
from tfwpl.data.partitions import group_numbers
from tfwpl.data.splits import Splits
from tfwpl.decisions.deciding import Decisions
from tfwpl.decisions.pairing import paired_comparison
from tfwpl.errors import HeldBack, InputError
from tfwpl.serving.classifier import Classifier, load_text_model
from tfwpl.serving.memory import roles_of
from tfwpl.serving.record import read_record
from tfwpl.serving.versions import versions
from tfwpl.text.profile import places_among

HELD_BACK = "held-back"  # TF Serving looks only at the numbered folders beside it.
_ROUNDING = 1e-6
_VERDICTS = {"better": "better", "worse": "worse", "same": "the same, within noise"}


def check_floors(decisions: Decisions, strict: bool, advice: str = "") -> None:
    for message in (*decisions.assurances, *(f"Warning: {each}" for each in decisions.complaints)):
        note(message)
    if strict and decisions.complaints:
        raise HeldBack(f"Nothing was published (--strict). {decisions.complaints[0]} {advice}")


def _check_same_columns(live: Classifier, splits: Splits) -> None:
    before, now = (each or {} for each in (live.card["data"].get("columns"), splits.corpus.columns))
    own = before.get("text_columns", [])
    if own and own != now.get("text_columns") and set(own) <= set(now.get("all_columns", ())):
        raise InputError(f"{live.path} reads other text columns. `tfwpl diff` can compare the two.")


class Rival:
    """The live version, and its scores on those of a run's test rows that neither learnt.

    If it was cross-validated it learnt them all, and its stored out-of-fold scores stand in.
    """

    def __init__(self, live: Path, splits: Splits) -> None:
        self.path, self._labels, model = live, splits.labels, load_text_model(live)
        self._rows = rows = splits.test or splits.train
        _check_same_columns(model, splits)
        roles = roles_of(live, splits.corpus)
        if not roles and splits.corpus.test is None:
            raise InputError(
                f"{live} does not record which rows it learnt from. Give --test a file that it "
                "has not seen."
            )
        learnt = np.isin(rows.keys, roles.learnt if roles else [])
        self._scores = np.full(rows.targets.shape, np.nan, np.float32)
        self._scores[~learnt] = model.predict(rows.take(np.flatnonzero(~learnt)).texts)["score"]
        if learnt.any() and (record := read_record(live, model.card)) and record.folded:
            places = places_among(rows.keys, record.folded.keys)
            self._scores[places >= 0] = record.folded.scores[places[places >= 0]]
        if splits.test:
            self._scores[np.isin(rows.keys, splits.seen.keys)] = np.nan
        self._fair = np.flatnonzero(~np.isnan(self._scores[:, 0]))
        if not rows.targets[self._fair].any():
            raise InputError("One of the two learnt every positive test row. Give --test others.")

    def compare(self, scores: np.ndarray) -> dict[str, Any]:
        """`scores` are the new model's, on the run's test rows."""
        rows, both = self._rows.take(self._fair), (self._scores[self._fair], scores[self._fair])
        found = paired_comparison(self._labels, rows.targets, *both, group_numbers(rows))
        macro, (low, high) = found["macro"], found["macro"]["interval"]
        summary = (
            f"Against the live version {self.path.name}, on {len(rows):,} held-out rows: AP "
            f"{macro['b']:.3f} against {macro['a']:.3f}, a change of {macro['difference']:+.3f} "
            f"({low:+.3f} to {high:+.3f}). That is {_VERDICTS[found['verdict']]}."
        )
        ahead = macro["difference"] > _ROUNDING
        return {**found, "version": int(self.path.name), "ahead": ahead, "summary": summary}


def find_rival(base: Path, splits: Splits, required: bool) -> Rival | None:
    """None if nothing is live, or if no fair comparison can be made and none is required."""
    if not (found := versions(base)):
        return None
    try:
        return Rival(found[-1], splits)
    except InputError as error:
        if required:
            raise InputError(f"--only-if-better has nothing to go by. {error}") from error
        note(f"The new model is not compared with the live one. {error}")
        return None
