"""Every entry of every table that the package can be extended by."""

import shutil
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from keras import ops
from typer.testing import CliRunner

from tests import reference
from tests.support import ROOT
from tfwpl.batches.samplers import SAMPLERS
from tfwpl.models.gradient_descent.methods import METHODS, ScoredBatch
from tfwpl.models.registry import BRANCHES
from tfwpl.pairwise.surrogates import SURROGATES, Surrogate
from tfwpl.training.checkpoints import Checkpoints, _changes
from tfwpl.training.settings import Settings, make_settings
from tfwpl_cli.app import app

RNG = np.random.default_rng(0)
Y, SCORES = np.float32(RNG.random((30, 2)) < 0.3), np.float32(RNG.normal(size=(30, 2)))


def cubic(d):
    return ops.relu(1 - d) ** 3


@pytest.mark.parametrize("name", [*SURROGATES, "a new one"])
def test_a_surrogate_is_summed_by_its_own_formula(name, monkeypatch):
    new = Surrogate(
        cubic, lambda d: -3 * ops.relu(1 - d) ** 2, lambda d, g: cubic(d) - cubic(d + g)
    )
    monkeypatch.setitem(SURROGATES, "a new one", new)
    monkeypatch.setitem(reference.SURROGATES, name, SURROGATES[name].value)
    for weighting in ("uniform", "margin", "loss", "as_printed"):
        found = reference.value_and_gradient(reference.make_loss(name, weighting), Y, SCORES / 3)
        reference.assert_same(found, reference.all_pairs(Y, SCORES / 3, 1, name, weighting))


def test_each_method_is_its_own_and_is_documented():
    help_text = CliRunner().invoke(app, ["train", "--help"]).stdout
    page, seen = (ROOT / "docs/method.md").read_text(), set()
    for name, method in METHODS.items():
        settings = make_settings(method=name)
        value, gradient = reference.value_and_gradient(
            lambda y, z, _, s=settings: s.loss(ScoredBatch(y, z, None, tf.constant([2.0, 3.0]))),
            Y,
            SCORES / 100,
        )
        assert gradient.numpy()[Y > 0].max() < 0 < gradient.numpy()[Y == 0].min()
        assert method.sampler in SAMPLERS
        assert name in help_text
        assert f"`{name}`" in page
        seen.add((float(value), float(gradient[0, 0]), method.sampler))
    assert len(seen) == len(METHODS)


@pytest.mark.parametrize("name", SAMPLERS)
def test_each_sampler_draws_both_classes(name):
    targets = (np.arange(200) < 5)[:, None]
    rows = np.concatenate(make_settings(sampler=name).plan_epoch(targets, 0, 1))
    assert set(range(5)) < set(rows)
    assert len(set(rows)) > 150


def test_a_name_that_branches_share_means_the_same_to_each():
    defaults = {each.name: each.default for each in fields(Settings)}
    for branch in BRANCHES.values():
        for each in fields(branch.options):
            assert each.name not in {own.name for own in fields(Settings)}
            assert defaults.setdefault(each.name, each.default) == each.default


@pytest.mark.parametrize(
    "folder", sorted(ROOT.glob("tests/fixtures/**/checkpoints")), ids=lambda path: path.parent.name
)
def test_every_stored_checkpoint_has_a_value_for_each_setting(folder):
    """If not, say in store/migrations/checkpoints.py what older runs had in effect."""
    shutil.copytree(folder, ".checkpoints")
    (header,) = Checkpoints(Path(), resume=True).waiting().values()
    no_settings = {"data", "word vectors", "encoder's weights", "encoder's other files", "folding"}
    stored = header["identity"].keys() - no_settings
    assert stored == set(make_settings(branches=header["identity"]["branches"]).as_json())


@pytest.mark.parametrize("name", Settings().as_json())
def test_resuming_notices_each_setting(name):
    before = Settings().as_json()
    assert _changes(before, dict(before)) == []
    (change,) = _changes(before, {**before, name: "other"})
    assert change.startswith(f"{name} (was")
    assert _changes(before, {**before, "novel": 1}) == ["novel (is new)"]
