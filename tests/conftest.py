import os
import sys
from pathlib import Path
from typing import NamedTuple

import pytest


class Result(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CLICKWISE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("CLICKWISE_DATA"):
        pytest.skip("CLICKWISE_DATA does not name a folder of real data sets")
    return Path(os.environ["CLICKWISE_DATA"])


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs a command in this process, through the same entry point as the installed script."""
    from clickwise.cli.app import main

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["clickwise", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Result(stop.value.code or 0, *capsys.readouterr())

    return run
