"""The manual against the product."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from clickwise.cli.app import app
from clickwise.data.config import DataConfig
from clickwise.data.counts_config import CountConfig
from clickwise.data.synthetic import synthetic_log
from clickwise.pipeline.config import Config
from clickwise.settings import SECTIONS
from clickwise.training.config import TrainConfig
from clickwise.yaml_text import parse_yaml

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def blocks(page, language):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [code for kind, code in found if kind == language]


def commands(page):
    lines = "\n".join(blocks(page, "")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("clickwise ")]


def test_the_readme_runs(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["clicks.csv", "next_day.csv"]):
        synthetic_log(500, seed).to_pandas().to_csv(name, index=False)
    for command in commands(ROOT / "README.md"):
        if command[0] != "serve":
            assert (result := cli(*command)).code == 0, result.err
    names = {}
    exec(*blocks(ROOT / "README.md", "python"), names)
    assert len(names["probabilities"]) == 500
    assert all(map(Path.exists, map(Path, ["scores.csv", "report.html", "model.onnx", "saved"])))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_settings_and_links_exist(page):
    known = typer.main.get_command(app).commands
    for name, *arguments in commands(page):
        options = {option for parameter in known[name].params for option in parameter.opts}
        assert {argument for argument in arguments if argument.startswith("--")} <= options
    for settings in (parse_yaml(code, page.name) for code in blocks(page, "yaml")):
        if set(settings) <= set(SECTIONS):
            Config.parse(settings)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", line).lower().replace(" ", "-") for line in headings]
            assert anchor in slugs


@pytest.mark.parametrize("section", [DataConfig, TrainConfig, CountConfig])
def test_every_setting_is_documented(section):
    manual = "".join(page.read_text() for page in PAGES)
    assert [key for key in section.model_fields if not re.search(rf"[`.]{key}\b", manual)] == []
