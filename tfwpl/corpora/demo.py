"""A corpus that needs no download: the standard library's docstrings, labelled by package."""

import ast
import sysconfig
import warnings
from collections.abc import Iterator
from pathlib import Path

from tfwpl.corpora.archives import Document, as_rows
from tfwpl.readers.corpus import Corpus

_TEST_FOLDERS = {"test", "tests", "idle_test"}
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def _docstrings(node: ast.AST) -> Iterator[str]:
    if isinstance(node, _DOCUMENTED) and (docstring := ast.get_docstring(node)):
        yield docstring
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _docstrings(child)


def read_demo() -> Corpus:
    library = Path(sysconfig.get_path("stdlib"))
    packages = sorted(init.parent for init in library.glob("*/__init__.py"))
    documents: list[Document] = []
    for package in packages:
        for path in sorted(package.rglob("*.py")):
            if _TEST_FOLDERS.isdisjoint((place := path.relative_to(library)).parts):
                with warnings.catch_warnings(action="ignore"):
                    texts = _docstrings(ast.parse(path.read_bytes()))
                documents += [Document(place.as_posix(), text, [package.name]) for text in texts]
    labels = sorted({document.labels[0] for document in documents})
    return Corpus("demo", labels, as_rows(documents, labels), default_labels=["email"])
