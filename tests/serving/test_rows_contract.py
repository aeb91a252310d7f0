"""A table's and a mixed model's exports, loaded as TF Serving loads them."""

import json

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.serving.test_contract import CORE_OPS, LINKED_TEXT_OPS
from tests.support import PROGRAMS, SMALL_TABLE, TINY, payments, run_python
from tfwpl.data import load_corpus, split_corpus
from tfwpl.decisions.deciding import decide
from tfwpl.decisions.operating_point import OperatingPoint
from tfwpl.release.publishing import publish
from tfwpl.training.fit import fit
from tfwpl.training.settings import make_settings


def requests_and_model(kind, base):
    """The folder, the scores of the model in memory, and the raw columns of the same rows."""
    known, new = (payments(n, seed, with_text=kind == "mixed") for n, seed in ((900, 0), (40, 1)))
    new.loc[0, ["amount", "age"]] = np.nan
    new.loc[1, ["channel", "abroad", "created", *["subject"] * (kind == "mixed")]] = ""
    new.loc[2, "channel"], new.loc[3, "channel"] = "never seen", " WEB"
    known, new = (each.rename(columns={"age": "Age (years)"}) for each in (known, new))
    corpus = load_corpus(known, test=new, all_features=True)
    options = {**(TINY if kind == "mixed" else {}), **SMALL_TABLE}
    settings = make_settings(
        "default", corpus.columns, **{n: options[n] for n in options.keys() - {"verbose"}}
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tfwpl.models.blend._LATER_SHARES", (0.3,))  # So that every branch is served.
        fitted = fit(split_corpus(corpus), settings)
    assert all(fitted.trained.blend.weights.values())
    folder = publish(fitted, decide(fitted.validation, OperatingPoint()), base)
    raw = new.drop(columns=["id", "label"]).rename(columns={"Age (years)": "Age_years"})
    return folder, fitted.trained.test.scores, raw.to_dict("list")


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    out = tmp_path_factory.mktemp("rows")
    kinds = {kind: requests_and_model(kind, out / kind) for kind in ("table", "mixed")}
    requests = {
        str(folder): [{name: cells[:size] for name, cells in raw.items()} for size in (40, 1, 0)]
        for folder, _, raw in kinds.values()
    }
    found = json.loads(
        run_python(PROGRAMS / "like_tf_serving.py", input=json.dumps(requests)).stdout
    )
    return {kind: (*own, found[str(own[0])]) for kind, own in kinds.items()}


@pytest.mark.parametrize("kind", ["table", "mixed"])
def test_raw_columns_get_the_scores_of_the_model_in_memory(served, kind):
    folder, scores, raw, found = served[kind]
    assert set(found["ops"]) - CORE_OPS <= (LINKED_TEXT_OPS if kind == "mixed" else set())
    assert (found["jit"], found["warmups"]) == (False, 2)
    for reply, size in zip(found["replies"], (40, 1, 0), strict=True):
        assert {shape[0] for shape, _ in reply.values()} == {size}
        np.testing.assert_allclose(np.ravel(reply["score"][1]), scores[:size, 0], atol=1e-4)
    layers = keras.models.load_model(folder / "model.keras")
    np.testing.assert_allclose(layers({n: tf.constant(raw[n]) for n in raw}), scores, atol=1e-4)
