"""Commands load only the large libraries that they use."""

import re
import subprocess
import sys

import pytest

import clickwise
from clickwise.data.synthetic import synthetic_log


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("start")
    synthetic_log(500).to_pandas().to_csv(folder / "log.csv", index=False)
    clickwise.train(folder / "log.csv", model="lr", out=folder / "model")
    return folder


@pytest.mark.parametrize(
    ("command", "unused"),
    [
        ("--help", {"torch", "numpy"}),
        ("inspect log.csv --set data.min_count=2", {"torch", "pandas"}),
        ("report model --out report.html", {"torch", "scipy.stats", "statsmodels"}),
        ("compare model model log.csv", {"pandas", "scipy.stats", "statsmodels"}),
    ],
)
def test_libraries_that_a_command_leaves_alone(folder, command, unused):
    arguments = [sys.executable, "-X", "importtime", "-m", "clickwise", *command.split()]
    done = subprocess.run(arguments, cwd=folder, capture_output=True, text=True, check=True)
    imported = set(re.findall(r"\| +([\w.]+)$", done.stderr, re.MULTILINE))
    assert "typer" in imported
    assert not imported & unused
