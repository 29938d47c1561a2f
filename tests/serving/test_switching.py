import copy
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import shipped

from clickwise.errors import UserError
from clickwise.serving.limits import Limits
from clickwise.serving.served import Watcher, version_of

ROWS = shipped.awkward_rows(20)


def test_no_request_fails_or_mixes_models_during_a_switch(serve, tmp_path):
    old, new = shipped.deepfm(), shipped.deepfm(seed=1)
    client = serve(old)
    first, deadline = client.get("/health").json()["model"], time.monotonic() + 30

    def ask_until_switched():
        answers = []
        while time.monotonic() < deadline and (
            not answers or answers[-1].headers["X-Model-Version"] == first
        ):
            answers.append(client.post("/predict", json={"rows": ROWS}).raise_for_status())
            time.sleep(0.01)
        return answers

    with ThreadPoolExecutor(4) as pool:
        clients = [pool.submit(ask_until_switched) for _ in range(4)]
        new.save(tmp_path / "served", overwrite=True)
        answers = [answer for one in clients for answer in one.result()]
    expected = {first: old.predict(ROWS), version_of(tmp_path / "served"): new.predict(ROWS)}
    assert {answer.headers["X-Model-Version"] for answer in answers} == set(expected)
    for answer in answers:
        np.testing.assert_allclose(
            answer.json()["ctr"], expected[answer.headers["X-Model-Version"]], atol=1e-6
        )
    assert "clickwise_model_switches_total 1.0" in client.get("/metrics").text


def with_a_nan():
    model = copy.deepcopy(shipped.deepfm(seed=1))
    model.members[0].network.embedding.table.data[-1] = np.nan
    return model


def truncate_new_weights(path):
    shipped.deepfm(seed=1).save(path, overwrite=True)
    next(path.glob("weights-*")).write_bytes(b"short")


@pytest.mark.parametrize(
    "damage",
    [
        truncate_new_weights,
        shutil.rmtree,
        lambda path: (path / "model.json").write_text("{"),
        lambda path: with_a_nan().save(path, overwrite=True),
    ],
)
def test_a_broken_model_is_passed_over_once_and_a_good_one_still_taken(tmp_path, caplog, damage):
    path = tmp_path / "model"
    shipped.deepfm().save(path)
    watcher = Watcher(path, Limits())
    before = watcher.current
    damage(path)
    watcher.check()
    watcher.check()
    assert watcher.current is before and watcher.stale and watcher.rejections == 1
    assert "Still serving" in caplog.text
    shipped.deepfm(seed=1).save(path, overwrite=True)
    watcher.check()
    assert watcher.current is not before and not watcher.stale


def test_a_model_whose_manifest_is_copied_first_is_taken_once_complete(tmp_path):
    live, new = tmp_path / "live", tmp_path / "new"
    shipped.deepfm().save(live)
    shipped.deepfm(seed=1).save(new)
    watcher = Watcher(live, Limits())
    shutil.copy(new / "model.json", live)
    watcher.check()
    assert watcher.switches == 0
    shutil.copy(next(new.glob("weights-*")), live)
    watcher.check()
    assert watcher.current.version == version_of(new)


def test_a_broken_model_is_not_served_at_the_start(tmp_path):
    with_a_nan().save(tmp_path / "model")
    with pytest.raises(UserError, match="not all finite"):
        Watcher(tmp_path / "model", Limits())
