"""Help, and mistakes in flags and column names, are answered before TensorFlow or Keras loads."""

import json

from tests.support import ROOT, run_python

PROGRAM = """
import json, sys
from typer.testing import CliRunner
from tfwpl_cli.app import app

for arguments in json.loads(sys.argv[1]):
    result = CliRunner().invoke(app, arguments)
    loaded = sorted({"keras", "tensorflow"} & sys.modules.keys())
    print(json.dumps([result.exit_code, result.output, loaded]))
"""


def test_none_of_these_loads_tensorflow(tickets):
    model, file = str(ROOT / "tests/fixtures/format-3/model"), str(tickets)
    typo = ["--text-column", "txet"]
    cases = [
        (["--help"], 0, "train"),
        (["train", "--help"], 0, "--preset"),
        (["train", file, "--epoch", "3"], 2, "--epochs"),
        (["train", file, "--preset", "quick"], 2, "'fast'"),
        (["train", file, "--method", "wp"], 2, "'wploss'"),
        (["train", file, "--set", "filter=3"], 2, "'filters'"),
        (["train", file, "--set", "filters=0"], 2, "filters=0"),
        (["train", file, "--min-precision", "2"], 2, "min_precision"),
        (["train", file, "--positive", "biling"], 2, "'billing'"),
        (["train", file, "--embeddings", "absent.bin"], 2, "absent.bin"),
        (["reproduce", "--method", "wp"], 2, "'wploss'"),
        (["rollback", model, "--to", "7"], 2, "no version 7"),
        *(([name, file, *typo], 2, "'txet'") for name in ("train", "compare", "audit")),
        *(
            ([name, model, file, *typo], 2, "'txet'")
            for name in ("evaluate", "predict", "suggest", "drift")
        ),
        (["diff", model, model, file, *typo], 2, "'txet'"),
        (["threshold", model, "--out", "out", "--data", file, *typo], 2, "'txet'"),
    ]
    lines = run_python("-c", PROGRAM, json.dumps([case[0] for case in cases])).stdout.splitlines()
    for (arguments, status, words), line in zip(cases, lines, strict=True):
        found_status, output, loaded = json.loads(line)
        assert (found_status, loaded) == (status, []), (arguments, output)
        assert words in output, arguments
