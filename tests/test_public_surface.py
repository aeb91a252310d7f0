"""The names of docs/reference.md, and the command line, against `public_surface.json`.

A released entry may gain optional parameters, and may not otherwise change. After adding to the
surface, add the new entries with `python -m tests.test_public_surface`.
"""

import inspect
import json
import pkgutil
import re

import pytest
import typer

from tests.support import ROOT
from tfwpl_cli.app import app

SNAPSHOT = ROOT / "tests/public_surface.json"
NAMES = re.findall(r"^\| `(tfwpl\.[\w.]+)`", (ROOT / "docs/reference.md").read_text(), re.MULTILINE)


def parameters(name):
    """Each parameter in order, as "kind name" or "kind name=default"."""
    value = pkgutil.resolve_name(name)
    if not callable(value) or name == "tfwpl.InputError":
        return []
    return [
        f"{each.kind.name.lower()} {each.name}"
        + f"={each.default!r}" * (each.default is not each.empty)
        for each in inspect.signature(value).parameters.values()
    ]


def surface():
    found = {name: parameters(name) for name in NAMES}
    for name, command in typer.main.get_command(app).commands.items():
        found[f"tfwpl {name}"] = [
            f"{'flag' if each.opts[0][0] == '-' else 'positional'} "
            + "/".join([*each.opts, *each.secondary_opts])
            + f"={each.default!r}" * (not each.required)
            for each in command.params
        ]
    return found


def test_the_surface_is_the_snapshot():
    assert surface() == json.loads(SNAPSHOT.read_text())


def test_everything_declared_is_on_the_reference_page():
    for module in ("", ".callbacks", ".data", ".losses", ".metrics", ".models", ".text"):
        package = pkgutil.resolve_name(f"tfwpl{module}")
        for name in package.__all__:
            value = getattr(package, name)
            listed = (value is pkgutil.resolve_name(each) for each in NAMES)
            assert inspect.ismodule(value) or any(listed), name


@pytest.mark.parametrize("pattern", ["README.md", "docs/*.md", "trainers/*.py"])
def test_the_docs_and_the_trainers_use_only_public_names(pattern):
    used = {
        name
        for path in ROOT.glob(pattern)
        if path.name != "architecture.md"
        for name in re.findall(r"\btfwpl(?:\.\w+)+", path.read_text())
    }
    assert used
    assert {
        name for name in used if not any(f"{n}.".startswith(f"{name}.") for n in NAMES)
    } == set()


if __name__ == "__main__":
    now = surface()
    for entry, released in json.loads(SNAPSHOT.read_text()).items():
        kept = [each for each in now.get(entry, ()) if each in released]
        by_place = [[p for p in each if p.startswith("positional")] for each in (released, kept)]
        if entry not in now or set(kept) != set(released) or by_place[0] != by_place[1]:
            raise SystemExit(f"{entry} is released as {released}.")
    SNAPSHOT.write_text(json.dumps(now, indent=1) + "\n")
