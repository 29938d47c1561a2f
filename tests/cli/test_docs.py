"""What the manual names exists in the product."""

import re

import pytest
import typer
from manual import PAGES, blocks, commands

from clickwise.cli.app import app
from clickwise.data.config import DataConfig
from clickwise.data.counts_config import CountConfig
from clickwise.pipeline.config import Config
from clickwise.settings import SECTIONS
from clickwise.training.config import TrainConfig
from clickwise.yaml_text import parse_yaml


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
