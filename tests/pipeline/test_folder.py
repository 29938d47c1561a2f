import errno
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import small

import clickwise
from clickwise.data.synthetic import synthetic_log
from clickwise.errors import UserError

LOG = synthetic_log(1500)


@pytest.fixture(scope="module")
def models():
    settings = small.TINY | {"counts.enabled": True}
    return [clickwise.train(LOG, model="deepfm", config=settings, seed=seed) for seed in (0, 1)]


@pytest.fixture
def saved(models, tmp_path):
    models[0].save(tmp_path / "model")
    return tmp_path / "model"


def holds(folder, model):
    return np.array_equal(clickwise.load(folder).predict(LOG), model.predict(LOG))


def test_a_model_is_json_safetensors_and_parquet(models, saved):
    assert {file.suffix for file in saved.iterdir()} == {".json", ".safetensors", ".parquet"}
    assert len({file.stat().st_mode for file in saved.iterdir()}) == 1
    assert holds(saved, models[0])


def test_only_overwrite_replaces_a_model_and_it_spares_other_files(models, saved):
    (saved / "notes.txt").write_text("mine")
    with pytest.raises(UserError, match="--overwrite"):
        models[1].save(saved)
    assert holds(saved, models[0])
    models[1].save(saved, overwrite=True)
    assert holds(saved, models[1])
    assert (saved / "notes.txt").read_text() == "mine"
    assert len(list(saved.glob("weights-*"))) == 1


@pytest.mark.parametrize("name", ["thesis.tex", "model.json"])
def test_a_folder_of_other_files_is_never_replaced(models, tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(UserError, match="not a model"):
        models[0].save(tmp_path, overwrite=True)
    assert [file.name for file in tmp_path.iterdir()] == [name]


def test_a_save_that_fails_at_any_rename_leaves_the_earlier_model(models, saved, monkeypatch):
    replace = Path.replace
    for allowed in range(4):
        calls = iter(range(allowed))

        def failing(self, target, calls=calls):
            if next(calls, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")
            return replace(self, target)

        monkeypatch.setattr(Path, "replace", failing)
        with pytest.raises(OSError, match="No space"):
            models[1].save(saved, overwrite=True)
        assert holds(saved, models[0])


def test_any_truncated_or_missing_file_is_reported(saved, tmp_path):
    for file in saved.iterdir():
        copy = shutil.copytree(saved, tmp_path / f"without-{file.stem}")
        (copy / file.name).write_bytes(file.read_bytes()[:-20])
        with pytest.raises(UserError, match="damaged"):
            clickwise.load(copy)
        (copy / file.name).unlink()
        with pytest.raises(UserError, match=file.name):
            clickwise.load(copy)


def test_a_newer_format_asks_for_an_upgrade(saved):
    manifest = json.loads((saved / "model.json").read_text())
    (saved / "model.json").write_text(json.dumps(manifest | {"format_version": 2}))
    with pytest.raises(UserError, match=r"version 2.*upgrade"):
        clickwise.load(saved)
