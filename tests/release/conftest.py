import shutil
from pathlib import Path

import pytest

import tfwpl
from tests.support import complaints


@pytest.fixture(scope="session")
def first_version(tmp_path_factory):
    base = tmp_path_factory.mktemp("first") / "base"
    return tfwpl.train(complaints(1_500), preset="fast", out=base, verbose=False)


@pytest.fixture
def base(first_version):
    """Trained on `complaints(1_500)`, which are the first rows of any longer `complaints`."""
    shutil.copytree(first_version.path.parent.parent, ".", dirs_exist_ok=True)
    return Path("base")
