import contextlib
import csv
import json
import re
import shlex
import subprocess
import warnings
from pathlib import Path

import pandas as pd
from typer.testing import CliRunner

import tfwpl
from tests.local_server import serving
from tests.support import ROOT, snapshot
from tfwpl.training.settings import Settings
from tfwpl_cli.app import app


def fenced(text):
    return re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL)


def blocks(page):
    """A page's code. Its `text` blocks are output, and are left out."""
    return [block for block in fenced((ROOT / page).read_text()) if block[0] != "text"]


def run_command(line):
    if not line.startswith("tfwpl "):
        subprocess.run(line, shell=True, check=True)
        return
    line, _, status = line.partition("# exit status ")
    command, _, output = line.partition(" > ")
    result = CliRunner().invoke(app, shlex.split(command)[1:])
    assert result.exit_code == int(status or 0), result.stderr
    if output:
        Path(output).write_text(result.stdout)


def run_block(language, code):
    if language == "python":
        exec(code, {})
    else:
        for line in code.splitlines():
            run_command(line)


def run_guide(page):
    """Run a page's code, with its server on a free port. Returns the reply to its `curl` call."""
    with contextlib.ExitStack() as stack:
        for language, code in blocks(page):
            for line in code.splitlines() if language == "sh" else ():
                if line.startswith("tfwpl serve "):
                    port = stack.enter_context(serving(*shlex.split(line)[2:-1])).port
                elif line.startswith("curl "):
                    call = [*shlex.split(line.replace(":8501", f":{port}")), "--noproxy", "*"]
                    reply = json.loads(subprocess.run(call, check=True, capture_output=True).stdout)
                else:
                    run_command(line)
            if language == "python":
                run_block(language, code)
    return reply["predictions"][0]


def test_from_an_unlabelled_file_to_a_served_model():
    assert run_guide("docs/finding.md")["decision"] == [True]
    pile, found = pd.read_csv("pile.csv").drop_duplicates("text"), pd.read_csv("found.csv")
    assert found["label"].sum() >= 0.95 * (pile["package"] == "email").sum()
    figures = tfwpl.Classifier("saved_models/found").card["metrics"]["test"]["labels"]["1"]
    assert abs(figures["base_rate"] - (pile["package"] == "email").mean()) < 0.03


def test_the_tutorial():
    assert run_guide("docs/tutorial.md")["top_label"] == "email"
    rows = csv.DictReader(Path("predictions.csv").read_text().splitlines())
    assert [row["top_label"] for row in rows] == ["email", "asyncio"]
    base = Path("saved_models/docstrings")
    first, second = (tfwpl.Classifier(base / n).card["metrics"]["test"]["macro"] for n in "12")
    assert second["average_precision"] > first["average_precision"]
    assert snapshot(base / "4") == snapshot(base / "2") != snapshot(base / "3")


def test_the_opening_examples_of_the_guides(capsys):
    """That of reproducing.md is run by tests/paper/test_reproducing.py."""
    train_demo = "tfwpl train demo --preset fast\n"
    run_block("sh", train_demo)  # Three guides begin with this, and here they share its model.
    for guide in ("data", "method", "retraining", "training", "serving", "upkeep"):
        page = (ROOT / f"docs/{guide}.md").read_text()
        example = fenced(page.split("\n## An example\n")[1].split("\n## ")[0])
        capsys.readouterr()
        for language, code in example:
            if language != "text":
                run_block(language, code.removeprefix(train_demo))
        assert example[-1][0] == "text", guide
        if guide in ("data", "method"):  # The others' figures vary with Python and the processor.
            assert capsys.readouterr().out == example[-1][1]


def test_the_example_of_a_model_in_service():
    for language, code in blocks("docs/service.md"):
        run_block(language, code)
    found = tfwpl.evaluate("saved_models/tickets", "new.csv", base_rate="none", verbose=False)
    assert 0.01 < found["labels"]["fraud"]["flag_share"] < 0.03


def test_the_examples_of_columns(capsys):
    for language, code in blocks("docs/columns.md"):
        if not code.startswith("curl"):
            run_block(language, code)
    assert capsys.readouterr().out == "['fraud' 'fine']\n"
    table, mixed = (tfwpl.Classifier(f"saved_models/{n}").card for n in ("payments", "messages"))
    assert [each["name"] for each in table["inputs"]] == ["amount", "channel", "new_customer"]
    assert {each["name"] for each in mixed["inputs"]} == {"message", "amount", "channel"}
    assert table["periods"] and table["metrics"]["test"]["macro"]["average_precision"] > 0.5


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
    page = "".join(
        (ROOT / f"docs/{name}.md").read_text() for name in ("training", "encoder", "columns")
    )
    listed = dict(re.findall(r"^\| `(\w+)` \| (\S+) \|", page, re.MULTILINE))
    defaults = Settings(branches="table,forest").as_json() | Settings().as_json()
    for name, value in defaults.items():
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
