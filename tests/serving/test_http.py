import json
import os
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest
import shipped
from prometheus_client.parser import text_string_to_metric_families

from clickwise.errors import UserError
from clickwise.serving.server import listen

JSON = {"Content-Type": "application/json"}
ROWS = shipped.awkward_rows(400)


def samples(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_predict_agrees_with_python_however_the_rows_are_sent(serve):
    client, expected = serve(shipped.deepfm()), shipped.deepfm().predict(ROWS)
    for count in (0, 1, 100, 400):
        answer = client.post("/predict", json={"rows": ROWS[:count]}).json()
        assert list(answer) == ["ctr"]
        np.testing.assert_allclose(answer["ctr"], expected[:count], atol=1e-6)
    shouted = [{key.upper(): cell for key, cell in reversed(row.items())} | {"x": {}} for row in ROWS[:9]]
    body = json.dumps({"rows": shouted}).encode("utf-8-sig")
    answer = client.post(
        "/predict", content=body, headers={"Content-Type": "Application/JSON; charset=utf-8"}
    )
    np.testing.assert_allclose(answer.json()["ctr"], expected[:9], atol=1e-6)


def test_concurrent_requests_each_get_their_own_scores(serve):
    client, expected = serve(shipped.deepfm()), shipped.deepfm().predict(ROWS)
    parts = [slice(start, start + 1 + start % 3) for start in range(150)]
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda part: client.post("/predict", json={"rows": ROWS[part]}), parts))
    for part, answer in zip(parts, answers, strict=True):
        np.testing.assert_allclose(answer.json()["ctr"], expected[part], atol=1e-6)


def test_rank_joins_the_context_to_each_candidate_and_sorts(serve):
    client, own = serve(shipped.deepfm()), ("ad_id", "category", "price")
    context = {key: cell for key, cell in ROWS[20].items() if key not in own}
    candidates = [{key: row[key] for key in own} for row in ROWS[:30]]
    candidates[4]["position"] = 5
    expected = shipped.deepfm().predict([context | candidate for candidate in candidates])
    candidates[4]["POSITION"] = candidates[4].pop("position")
    ranking = client.post("/rank", json={"context": context, "candidates": candidates}).json()["ranking"]
    assert [one["index"] for one in ranking] == np.argsort(-expected, kind="stable").tolist()
    np.testing.assert_allclose([one["ctr"] for one in ranking], np.sort(expected)[::-1], atol=1e-6)
    best = client.post("/rank", json={"context": context, "candidates": candidates, "top": 3}).json()
    assert best["ranking"] == ranking[:3]


def test_bad_requests_are_told_the_row_and_the_column(serve):
    client, good = serve(shipped.deepfm()), ROWS[10]
    misspelled = {key.replace("price", "prize"): cell for key, cell in good.items()}
    cases = [
        ("/predict", {"rows": [good, good | {"site": ["a"]}]}, 1, "site", "rows[1], column 'site'"),
        ("/predict", {"rows": [good, good, good | {"age": {}}]}, 2, "age", "single value"),
        ("/predict", {"rows": [good, misspelled]}, 1, "price", "'prize'"),
        ("/predict", {"rows": [good | {"site": "x" * 20_000}]}, 0, "site", "limit"),
        ("/predict", {"rows": [good] * 399 + [good | {"user_id": 1e17}]}, 399, "user_id", "float"),
        ("/predict", {"rows": [good, 7]}, 1, None, "object"),
        ("/predict", {"rows": good}, None, None, "list"),
        ("/predict", [good], None, None, '{"rows"'),
        ("/rank", {"context": good | {"age": []}, "candidates": [{}]}, None, "age", "context, column"),
        ("/rank", {"context": good, "candidates": [{}, {"age": []}]}, 1, "age", "candidates[1]"),
        ("/rank", {"context": misspelled, "candidates": [{"price": 1}, {}]}, 1, "price", "no column"),
        ("/rank", {"contxt": good, "candidates": []}, None, None, "Did you mean 'context'"),
        ("/rank", {"context": good, "candidates": [], "top": 0}, None, None, "'top'"),
    ]
    for path, body, row, column, words in cases:
        answer = client.post(path, json=body)
        assert (answer.status_code, answer.json()["row"], answer.json()["column"]) == (422, row, column)
        assert words in answer.json()["detail"]
    for body in (b"", b'{"rows": [', b"\xff\xfe", b"[" * 100_000, b'{"rows": [{"age": %s}]}' % (b"9" * 9000)):
        assert client.post("/predict", content=body, headers=JSON).status_code == 422
    assert client.get("/predict").status_code == 405


def test_limits(serve):
    client = serve(shipped.deepfm(), rows=50, body_bytes=20_000)
    assert client.post("/predict", json={"rows": ROWS[:50]}).status_code == 200
    refused = [
        client.post("/predict", json={"rows": ROWS[:51]}),
        client.post("/rank", json={"context": ROWS[9], "candidates": [{}] * 51}),
        client.post("/predict", content=b" " * 20_001, headers=JSON),
        client.post("/predict", content=iter([b" " * 7000] * 3), headers=JSON),
        client.post("/rank", json={"context": ROWS[9] | {"site": "x" * 9000}, "candidates": [{}] * 50}),
    ]
    for answer, limit in zip(refused, ["50", "50", "20,000", "20,000", "80,000"], strict=True):
        assert answer.status_code == 413 and limit in answer.json()["detail"]


def test_metrics_give_each_columns_unknown_rate_and_strays(serve):
    client, good = serve(shipped.deepfm()), ROWS[10]
    rows = [good | {"device": "fridge"}, good | {"price": "cheap"}, good | {"device": None}, good]
    assert "'price'" in client.post("/predict", json={"rows": rows}).json()["notices"][0]
    client.post("/predict", json={})
    found = samples(client)
    assert found["clickwise_unknown_id_rate", "device"] == 0.25
    assert found["clickwise_unknown_id_rate", "country"] == 0
    assert found["clickwise_stray_cells_total", "price"] == 1 and found["clickwise_rows_total",] == 4
    assert found["clickwise_requests_total", "/predict", "422"] == 1
    assert found["clickwise_request_seconds_count", "/predict"] == 2


def test_without_a_token_web_pages_are_kept_out(serve):
    client, body = serve(shipped.deepfm()), json.dumps({"rows": ROWS[:1]})
    for host in ("localhost:8000", "127.0.0.1", "[::1]:80"):
        assert client.post("/predict", content=body, headers=JSON | {"Host": host}).status_code == 200
    for host in ("site.example", "localhost.site.example:80", "127.0.0.1.site.example"):
        assert client.post("/predict", content=body, headers=JSON | {"Host": host}).status_code == 403
        assert client.get("/openapi.json", headers={"Host": host}).status_code == 403
    for headers in ({}, {"Content-Type": "text/plain; application/json"}):
        assert client.post("/predict", content=body, headers=headers).status_code == 415


def test_a_token_guards_all_but_health(serve):
    client, body = serve(shipped.deepfm(), token="sesame"), {"rows": ROWS[:1]}
    for offered in (b"", b"Bearer", b"Bearer sesam", b"sesame", "Bearer sésame".encode(), b"Basic %"):
        headers = {b"Authorization": offered}
        assert client.post("/predict", json=body, headers=headers).status_code == 401
        for path in ("/metrics", "/docs", "/openapi.json"):
            assert client.get(path, headers=headers).status_code == 401
    headers = {"Authorization": "Bearer sesame", "Host": "ctr.example"}
    assert client.post("/predict", json=body, headers=headers).status_code == 200
    assert client.get("/health").status_code == client.get("/docs", auth=("", "sesame")).status_code == 200
    assert client.post("/predict", json=body, auth=("", "sesame")).status_code == 401


@pytest.mark.parametrize(("host", "token"), [("0.0.0.0", None), ("", None), ("::", None), ("0.0.0.0", " ")])
def test_other_addresses_need_a_token(cli, monkeypatch, tmp_path, host, token):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it tried to bind"))
    monkeypatch.setattr(os, "environ", {} if token is None else {"CLICKWISE_TOKEN": token})
    result = cli("serve", tmp_path, "--host", host)
    assert result.code == 2 and "token" in result.err


def test_the_command_serves_until_it_is_interrupted(tmp_path):
    shipped.deepfm().save(tmp_path / "model")
    (tmp_path / "token").write_text("sesame\r\n", encoding="utf-8-sig")
    command = ["clickwise", "serve", tmp_path / "model", "--port", "0", "--token-file", tmp_path / "token"]
    with subprocess.Popen([sys.executable, "-m", *command], stderr=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", process.stderr.readline())[0]
            with httpx.Client(base_url=url, trust_env=False, timeout=30) as client:
                assert client.post("/predict", json={"rows": ROWS[:3]}).status_code == 401
                client.headers["Authorization"] = "Bearer sesame"
                scores = client.post("/predict", json={"rows": ROWS[:3]}).json()["ctr"]
            np.testing.assert_allclose(scores, shipped.deepfm().predict(ROWS[:3]), atol=1e-6)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 0 and process.stderr.read() == ""
        finally:
            process.kill()


def test_a_port_in_use_is_a_plain_error():
    with listen("127.0.0.1", 0, None) as first, pytest.raises(UserError, match="Cannot serve on"):
        listen("127.0.0.1", first.getsockname()[1], None)
