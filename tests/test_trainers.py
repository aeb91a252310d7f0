import runpy
import sys

import pytest

import tfwpl
from tests.support import ROOT, write_small_corpora


@pytest.mark.parametrize("script", ["newsgroups", "reuters", "tabular"])
def test_trainer_exports_a_model_that_has_learnt(script, tmp_path, monkeypatch):
    monkeypatch.setenv("TFWPL_DATA", str(write_small_corpora(tmp_path)))
    monkeypatch.setattr(sys, "argv", [script])
    version = runpy.run_path(ROOT / "trainers" / f"{script}.py")["version"]
    assert tfwpl.load(version).card["metrics"]["validation"]["macro"]["auc"] > 0.9
