"""Users' own models."""

import json
import os
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
from pyarrow import parquet

import clickwise
from clickwise import testing
from clickwise.errors import UserError
from clickwise.models import Architecture, model_names, register, registry

EXAMPLE = Path(__file__).parents[2] / "examples" / "custom_model.py"


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    model_names()
    monkeypatch.setattr(registry, "_ARCHITECTURES", dict(registry._ARCHITECTURES))
    monkeypatch.delenv("CLICKWISE_PLUGINS", raising=False)
    yield
    registry._installed_plugins.cache_clear()


@pytest.fixture
def plugin(tmp_path):
    return shutil.copy(EXAMPLE, tmp_path / "mine.py")


def test_the_example_keeps_the_contract(monkeypatch, plugin):
    monkeypatch.setenv("CLICKWISE_PLUGINS", str(plugin))
    testing.check_model("gated_mlp")
    assert registry.plugin_sources(["dnn", "gated_mlp"]) == str(plugin)


def test_a_plugin_reaches_a_new_process_and_a_saved_model_imports_nothing(monkeypatch, tmp_path, plugin):
    log = testing.planted_log(300, seed=0)
    parquet.write_table(log, tmp_path / "log.parquet")
    arguments = [
        "train",
        "log.parquet",
        "--model",
        "gated_mlp",
        "--set",
        "model.rank=4",
        "--out",
        "m",
        "--json",
    ]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "clickwise", *arguments],
        cwd=tmp_path,
        env=os.environ | {"CLICKWISE_PLUGINS": "mine.py"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert json.loads(done.stdout)["flops"] > 0
    assert "torch._dynamo" not in done.stderr
    with pytest.raises(UserError, match=r"no model named 'gated_mlp'.*CLICKWISE_PLUGINS"):
        clickwise.load(tmp_path / "m")
    monkeypatch.setenv("CLICKWISE_PLUGINS", str(plugin))
    assert len(clickwise.load(tmp_path / "m").predict(log)) == 300


def test_a_models_name_is_never_imported(monkeypatch, plugin):
    monkeypatch.syspath_prepend(plugin.parent)
    for name in ("mine", str(plugin), "registry", "..cli", ""):
        with pytest.raises(UserError, match="no model named"):
            registry.architecture_of(name)
    assert "gated_mlp" not in model_names()


def test_an_installed_package_registers_through_its_entry_point(monkeypatch, plugin):
    info = plugin.parent / "mine-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[clickwise.models]\ngated_mlp = mine\n")
    monkeypatch.syspath_prepend(plugin.parent)
    assert metadata.version("mine") == "1.0"
    registry._installed_plugins.cache_clear()
    assert "gated_mlp" in model_names()
    del sys.modules["mine"]


@pytest.mark.parametrize("source", ["no_such_module", "no/such/file.py"])
def test_a_plugin_that_fails_is_named(monkeypatch, source):
    monkeypatch.setenv("CLICKWISE_PLUGINS", source)
    with pytest.raises(UserError, match=f"plug-in '{source}' failed to load"):
        model_names()


@pytest.mark.parametrize("name", ["dnn", "auto"])
def test_a_built_in_name_cannot_be_taken(name):
    with pytest.raises(UserError, match="already a model"):
        register(name)(type("DNN", (Architecture,), {}))


def test_a_class_may_be_defined_again_but_not_displaced():
    for _ in range(2):
        latest = register("mine")(type("Mine", (Architecture,), {}))
    assert registry.architecture_of("mine") is latest
    with pytest.raises(UserError, match="already a model"):
        register("mine")(type("Other", (Architecture,), {}))
    with pytest.raises(UserError, match="needs a name"):
        register(latest)
