import csv
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tests.support import ROOT
from tfwpl.training.settings import Settings
from tfwpl_cli.app import app


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run_command(line):
    if not line.startswith("tfwpl "):
        subprocess.run(line, shell=True, check=True)
        return
    command, _, output = line.partition(" > ")
    result = CliRunner().invoke(app, shlex.split(command)[1:])
    assert result.exit_code == 0, result.stderr
    if output:
        Path(output).write_text(result.stdout)


def test_the_tutorial():
    for language, code in blocks("docs/tutorial.md"):
        if language == "python":
            exec(code, {})
        else:
            for line in code.splitlines():
                run_command(line)
    rows = csv.DictReader(Path("predictions.csv").read_text().splitlines())
    assert [row["top_label"] for row in rows] == ["email", "asyncio"]


def test_the_example_of_the_losses():
    names = {}
    exec(blocks("docs/losses.md")[0][1], names)
    assert names["probabilities"].mean() == pytest.approx(names["y_val"].mean(), abs=0.005)


def test_the_table_of_settings_has_the_real_defaults():
    page = (ROOT / "docs/training.md").read_text()
    listed = dict(re.findall(r"^\| `(\w+)` \| (\S+) \|", page, re.MULTILINE))
    for name, value in Settings().as_json().items():
        assert listed[name] == (
            ",".join(map(str, value)) if name == "widths" else str(value).lower()
        )
