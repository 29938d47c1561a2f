"""What each released format version wrote must still open. Never regenerate the files in `saved/`.

Each model is a blend of every architecture, on a synthetic log with every kind of column.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from pyarrow import parquet

import clickwise

VERSIONS = sorted((Path(__file__).parent / "saved").iterdir())


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_released_model_scores_as_it_did(folder):
    rows = parquet.read_table(folder / "rows.parquet")
    np.testing.assert_allclose(clickwise.load(folder / "model").predict(rows), rows["expected"], atol=1e-5)


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_released_study_gets_a_report(cli, folder, tmp_path):
    study = shutil.copytree(folder / "study", tmp_path / "study")
    result = cli("report", study, "--out", tmp_path / "report.html", "--json")
    assert [pair["level"] for pair in json.loads(result.out)["paired"]] == ["fm"]


def test_a_released_finalmlp_with_contexts_scores_as_it_did():
    saved = json.loads((VERSIONS[0] / "context_gates.json").read_text())
    scores = clickwise.load(VERSIONS[0] / "context_gates").predict(saved["rows"])
    np.testing.assert_allclose(scores, saved["ctr"], atol=1e-6)
