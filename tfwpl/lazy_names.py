"""Public names that are imported at their first use, since most of them need TensorFlow."""

from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import Any


def lazy_names(package: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """A package's `__getattr__`. `homes` has the module of each name, inside that package."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        is_module = homes[name] == name
        return resolve_name(f"{package}.{homes[name]}:{'' if is_module else name}")

    return find
