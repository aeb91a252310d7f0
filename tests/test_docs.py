import csv
import re
import shlex
import subprocess
import warnings
from pathlib import Path

from typer.testing import CliRunner

import tfwpl
from tests.support import ROOT, snapshot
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
    base = Path("saved_models/docstrings")
    first, second = (tfwpl.Classifier(base / n).card["metrics"]["test"]["macro"] for n in "12")
    assert second["average_precision"] > first["average_precision"]
    assert snapshot(base / "4") == snapshot(base / "2") != snapshot(base / "3")


def test_the_example_of_the_losses(capsys):
    names = {}
    with warnings.catch_warnings(action="error", category=UserWarning):
        for language, code in blocks("docs/losses.md"):
            if language == "python":
                exec(code, names)
            else:
                assert capsys.readouterr().out == code
    truth = names["y_val"]
    for found in (names["probabilities"].ravel(), names["calibrated"].ravel()):
        assert ((found - truth) ** 2).mean() < truth.var() / 2  # The base rate scores the variance.


def test_the_table_of_settings_has_the_real_defaults():
    page = (ROOT / "docs/training.md").read_text()
    listed = dict(re.findall(r"^\| `(\w+)` \| (\S+) \|", page, re.MULTILINE))
    for name, value in Settings().as_json().items():
        assert listed[name] == (
            ",".join(map(str, value)) if isinstance(value, list) else str(value).lower()
        )


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w-]", "", t.replace(" ", "-")) for t in titles], (
                    anchor
                )
