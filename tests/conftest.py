import functools
import gc
import os
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import ROOT, TINY, graph_optimisations, ticket_rows, write_csv

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=20)
settings.load_profile("seeded")

_DATA = os.environ.get("TFWPL_DATA")
_DATA = _DATA and Path(_DATA).resolve()

# The tests' models are tiny, so building a graph costs far more than running it.
_XLA_FLAGS = "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true"
if version("tensorflow").startswith("2.21."):  # XLA aborts on a flag that it does not know.
    _XLA_FLAGS += " --xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1"
os.environ.setdefault("XLA_FLAGS", _XLA_FLAGS)
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Idle threads spin on the other worker's core.
gc.set_threshold(50_000, 20, 20)

# These run their graphs as a user's process does.
_OPTIMISED = [
    ROOT / "tests" / name
    for name in ("cli", "serving", "test_docs.py", "training/test_resuming.py")
]


def pytest_collection_finish():
    gc.freeze()  # Or every full collection, and every export, walks all that was imported.
    if ops := sys.modules.get("tensorflow.python.framework.ops"):
        # Each op would record its Python stack, which only adorns error messages.
        ops._create_c_op = functools.partial(ops._create_c_op, extract_traceback=False)


@pytest.fixture(scope="module", autouse=True)
def _graph_optimisations(request):
    with graph_optimisations(any(map(request.path.is_relative_to, _OPTIMISED))):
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
        return tfwpl.train(tickets, out=tmp_path_factory.mktemp("model") / "tickets", **TINY)
