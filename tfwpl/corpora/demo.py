"""A corpus that needs no download: the standard library's docstrings, labelled by package."""

import ast
import sysconfig
import warnings
from collections.abc import Iterator
from pathlib import Path

from tfwpl.corpora.archives import BuiltIn
from tfwpl.readers.rows import LabelledRows

_TEST_FOLDERS = {"test", "tests", "idle_test"}
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def _docstrings(node: ast.AST) -> Iterator[str]:
    if isinstance(node, _DOCUMENTED) and (docstring := ast.get_docstring(node)):
        yield docstring
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _docstrings(child)


def read_demo() -> BuiltIn:
    library = Path(sysconfig.get_path("stdlib"))
    packages = sorted(init.parent for init in library.glob("*/__init__.py"))
    texts, label_sets, places = [], [], []
    for package in packages:
        for path in sorted(package.rglob("*.py")):
            if _TEST_FOLDERS.isdisjoint(path.relative_to(library).parts):
                with warnings.catch_warnings(action="ignore"):
                    docstrings = list(_docstrings(ast.parse(path.read_bytes())))
                texts += docstrings
                label_sets += [(package.name,)] * len(docstrings)
                places += [path.relative_to(library).as_posix()] * len(docstrings)
    labels = sorted({name for (name,) in label_sets})
    return BuiltIn(LabelledRows("demo", texts, label_sets, places, labels), None, ["email"])
