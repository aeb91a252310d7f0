import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.quick_graphs import XLA_FLAGS, graph_optimisations
from tests.support import ROOT, THREE_WIDTHS, ticket_rows, write_csv

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=20)
settings.load_profile("seeded")

_DATA = os.environ.get("TFWPL_DATA")
_DATA = _DATA and Path(_DATA).resolve()

os.environ.setdefault("XLA_FLAGS", XLA_FLAGS)
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Idle threads spin on the other worker's core.
gc.set_threshold(50_000, 20, 20)


@pytest.fixture(scope="module", autouse=True)
def _graph_optimisations(request):
    def is_in(*names):
        return any(request.path.is_relative_to(ROOT / "tests" / name) for name in names)

    if is_in("readers", "decisions"):  # They need not wait for TensorFlow.
        yield
        return
    with graph_optimisations(is_in("cli", "serving", "test_docs.py", "training/test_resuming.py")):
        yield


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ.pop("TFWPL_DATA", None)  # Only the tests that ask for real data see it.
    os.environ["TFWPL_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def _private_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def real_data():
    """`real_data(name)` is the folder that holds that download; it skips the test otherwise."""
    from tfwpl.downloads import find

    return lambda name: (
        _DATA if _DATA and find(name, _DATA) else pytest.skip(f"no {name} in TFWPL_DATA")
    )


@pytest.fixture(scope="session")
def tickets(tmp_path_factory):
    return write_csv(tmp_path_factory.mktemp("tickets") / "tickets.csv", ticket_rows())


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    from tests.tiny_encoder import write_encoder

    return write_encoder(tmp_path_factory.mktemp("tiny-bert"))


@pytest.fixture(scope="session")
def classifier(tickets, tmp_path_factory):
    """A small model of three exclusive classes."""
    import tfwpl

    with graph_optimisations(True):  # Whichever test asks first.
        return tfwpl.train(
            tickets, out=tmp_path_factory.mktemp("model") / "tickets", **THREE_WIDTHS
        )
