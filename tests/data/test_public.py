"""Downloads, against a server on loopback."""

import hashlib
import io
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from clickwise.data import public
from clickwise.data.bars_recipes import RECIPES, bars_settings
from clickwise.pipeline.config import Config

FILES = {
    split: f"label,user,item\n1,{row},2\n".encode() for row, split in enumerate(("train", "valid", "test"))
}


def zipped(files):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as file:
        for split, content in files.items():
            file.writestr(f"Frappe_x1/{split}.csv", content)
    return archive.getvalue()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    state = SimpleNamespace(body=zipped(FILES), cut=None, starts=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path != "/datasets/reczoo/Frappe_x1/resolve/main/Frappe_x1.zip":
                return self.send_error(404)
            state.starts.append(start := int(self.headers.get("Range", "bytes=0-")[6:-1]))
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(len(state.body) - start))
            self.end_headers()
            return self.wfile.write(state.body[start : state.cut])

        def log_message(self, *arguments):
            pass

    sums = {split: hashlib.md5(content).hexdigest() for split, content in FILES.items()}
    monkeypatch.setitem(public.DATA_SETS, "Frappe_x1", replace(public.DATA_SETS["Frappe_x1"], md5=sums))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("CLICKWISE_CACHE", str(tmp_path))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield state
        server.shutdown()


def test_download_verify_and_reuse(hub, cli):
    assert "yes" not in cli("datasets").out
    result = cli("datasets", "frappe_x1")
    paths = [Path(line) for line in result.out.splitlines()]
    assert [path.read_bytes() for path in paths] == list(FILES.values())
    assert "Terms:" in result.err
    assert "yes" in cli("datasets").out
    found = public.benchmark("Frappe_x1", "deepfm")
    assert ([found.train, found.valid, found.test], hub.starts) == (paths, [0])
    assert found.settings["data"]["categorical"] == ["user", "item"]
    paths[1].write_text("edited")
    assert cli("datasets", "Frappe_x1").code == 0
    assert paths[1].read_bytes() == FILES["valid"]


def test_an_interrupted_download_continues(hub, cli):
    hub.cut = 100
    assert cli("datasets", "Frappe_x1").code == 2
    hub.cut = None
    assert (cli("datasets", "Frappe_x1").code, hub.starts) == (0, [0, 100])


@pytest.mark.parametrize(
    ("body", "message"),
    [(zipped(FILES | {"train": b"other"}), "md5 sum"), (b"<html>", "not a zip file")],
    ids=["md5", "zip"],
)
def test_a_wrong_download_is_deleted(hub, cli, tmp_path, body, message):
    hub.body = body
    result = cli("datasets", "Frappe_x1")
    assert (result.code, message in result.err) == (2, True)
    assert not list((tmp_path / "datasets/Frappe_x1").iterdir())


@pytest.mark.parametrize(("name", "message"), [("Avazu_x1", "404"), ("frape_x1", "Did you mean 'Frappe_x1'")])
def test_unavailable_data_set(hub, cli, name, message):
    result = cli("datasets", name)
    assert (result.code, message in result.err) == (2, True)


def test_every_recipe_is_a_valid_configuration():
    for data_set, recipes in RECIPES.items():
        for model in recipes:
            settings = bars_settings(data_set, model, ["label", "I1", "C1"])
            config = Config.parse(settings | {"model": settings["model"] | {"name": model}})
            assert config.data.numeric == (("I1",) if data_set == "Criteo_x1" else ())
