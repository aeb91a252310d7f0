import csv
import inspect
import json

import pytest
import typer.main
from typer.testing import CliRunner

import tfwpl
from tests.support import run_cli, run_python
from tfwpl.readers.options import READING_OPTIONS
from tfwpl.training.settings import make_settings
from tfwpl_cli.app import app


def test_help_does_not_load_the_library():
    done = run_python("-X", "importtime", "-m", "tfwpl_cli", "train", "--help")
    assert "--positive" in done.stdout
    assert not {"tensorflow", "keras", "numpy"} & {
        line.split()[-1] for line in done.stderr.splitlines()
    }


def test_the_demo_prints_one_object_and_no_noise():
    done = run_cli("train", "demo", "--json")
    result = json.loads(done.stdout)
    assert list(result) == ["model", "labels", "macro"]
    assert result["model"] == "saved_models/demo/1"
    assert result["labels"]["email"]["auc"] >= 0.9
    expected = ("training,", "random word vectors", "were cut", "Epoch")
    assert [
        line for line in done.stderr.splitlines() if not any(part in line for part in expected)
    ] == []
    assert tfwpl.evaluate(result["model"], "demo")["macro"] == pytest.approx(
        result["macro"], abs=1e-4
    )


def test_predict_reads_standard_input(classifier):
    done = run_cli(
        "predict", classifier.path.parent, "-", input="refund invoice\npassword reset, now\n"
    )
    assert [row["top_label"] for row in csv.DictReader(done.stdout.splitlines())] == [
        "billing",
        "login",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "reuter"], "Did you mean 'reuters'"),
        (["train", "demo", "--min-precision", "90"], "min_precision=90"),
        (["train", "demo", "--set", "dropout"], "NAME=VALUE"),
        (["train", "demo", "--set", "widths=3,0"], "widths=0"),
        (["evaluate", "nowhere", "demo"], "no model in nowhere"),
        (["compare", "demo", "--method", "knn"], "'svm'"),
        (["reproduce", "--topic", "shp"], "Did you mean 'ship'"),
        (["download", "glove"], "'google-news'"),
    ],
)
def test_bad_input_exits_with_2(arguments, message):
    result = CliRunner().invoke(app, arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize("command", typer.main.get_command(app).commands)
def test_every_flag_is_a_library_option(command):
    function = getattr(tfwpl, "predict_file" if command == "predict" else command)
    known = {
        *inspect.signature(function).parameters,
        *READING_OPTIONS,
        *make_settings("best").as_json(),
        "json",
        "set",
    }
    assert {flag.name for flag in typer.main.get_command(app).commands[command].params} <= known


def test_a_cross_validated_demo_is_not_evaluated_on_what_it_learnt():
    model = tfwpl.train("demo", positive="json", preset="fast")
    found = tfwpl.evaluate(model, "demo")["macro"]["average_precision"]
    assert found == model.card["metrics"]["test"]["macro"]["average_precision"] < 1
