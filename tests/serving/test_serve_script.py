import os
import shutil
import subprocess
from pathlib import Path

import pytest
from google.protobuf import text_format
from tensorflow_serving.config import model_server_config_pb2

from tests.support import ROOT


@pytest.mark.parametrize(
    ("field", "folder"),
    [
        ("base_path: '{}'", "plain"),
        ("base_path :\t'{}'", 'a "b" $c'),
        ('base_path: "{}"', "ann's café"),
        ("base_path:\n      '{}'", "wrapped"),
    ],
)
def test_a_base_path_is_found_however_it_is_written(field, folder):
    shutil.copy(ROOT / "saved_models/serve.sh", ".")
    blocks = [
        f"  config {{\n    name: '{name}'\n    {field.format(Path.cwd() / folder / name)}\n  }}\n"
        for name in ("before", "trained", "after")
    ]
    Path("models.config").write_text(f"model_config_list {{\n{''.join(blocks)}}}\n", "utf-8")
    Path(folder, "trained/3").mkdir(parents=True)
    Path(folder, "trained/3/saved_model.pb").touch()
    server = Path("tensorflow_model_server")
    server.write_text('#!/bin/sh\ncp "${1#*=}" given\n')
    server.chmod(0o755)
    path = f"{Path.cwd()}:{os.environ['PATH']}"
    subprocess.run(["sh", "serve.sh"], env={"PATH": path, "TMPDIR": "."}, check=True)
    given = model_server_config_pb2.ModelServerConfig()
    text_format.Parse(Path("given").read_text("utf-8"), given)
    assert [each.name for each in given.model_config_list.config] == ["trained"]
