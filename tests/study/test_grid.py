from pathlib import Path

import pytest

from clickwise.errors import UserError
from clickwise.study.config import Study, read_study
from clickwise.study.grid import expand
from clickwise.study.ledger import Entry, results_csv

STUDIES = Path(__file__).parents[2] / "benchmarks" / "studies"
KIND, NORM, FEED = (f"model.attention.{key}" for key in ("kind", "layer_norm", "feed_interaction"))


def points(**study):
    return expand(Study.parse({"datasets": {"d": "log.csv"}, "base": {"model": "deepfm"}, **study})).points


def test_duplicates_are_merged_and_keys_without_effect_are_left_empty():
    found = points(grid={"model.name": ["dnn", "dcn"], KIND: ["none", "max"], FEED: [True, False]})
    assert [list(point.levels.values())[1:] for point in found] == [
        ["dnn", "none", ""],
        ["dnn", "max", ""],
        ["dcn", "none", ""],
        ["dcn", "max", "true"],
        ["dcn", "max", "false"],
    ]


def test_several_grids_and_variants():
    grids = [{"model.name": "lr"}, {"model.name": "dcn", "model.cross_layers": [1, 2]}]
    found = points(grid=grids, variants={"plain": None, "slow": {"train.lr": 1e-4}})
    assert len(found) == 6
    assert found[1].levels == {
        "dataset": "d",
        "variant": "slow",
        "model.name": "lr",
        "model.cross_layers": "",
    }
    assert found[1].config.train.lr == 1e-4


def test_later_layers_win():
    found = points(
        base={"train": {"lr": 1, "epochs": 1, "patience": 1, "batch_size": 1}},
        datasets={"d": {"train": "log.csv", "label": "y", "train.epochs": 2, "train.patience": 2}},
        overrides=[{"when": {"model.name": "dcn"}, "set": {"train.patience": 3, "train.batch_size": 3}}],
        grid={"model.name": ["dnn", "dcn"], "train.batch_size": [4]},
    )
    trains = [point.config.train for point in found]
    assert [(one.lr, one.epochs, one.patience, one.batch_size) for one in trains] == [
        (1, 2, 2, 4),
        (1, 2, 3, 4),
    ]
    assert found[0].config.data.label == "y"


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ({"grid": {"model.dropot": [0.1]}}, "Did you mean 'dropout'"),
        ({"grid": {"model.name": ["dcn", "dnn"], "model.cross_layers": [2]}}, "For .*model.name = dnn"),
        ({"grid": {KIND: []}}, "at least 1 item"),
        ({"grid": {"train.seed": [0, 1]}}, "seeds:"),
        ({"grid": {KIND: ["max"]}, "select": {KIND: ["mean"]}}, "both"),
        ({"grid": {"train.epochs": list(range(1, 400)), "train.patience": list(range(1, 400))}}, "at most"),
        ({"grid": {KIND: ["none", "max"]}, "questions": [{"factor": KIND, "baseline": "mean"}]}, "no level"),
        ({"grid": {KIND: ["max"]}, "overrides": [{"when": {KIND: "mx"}, "set": {}}]}, "mx"),
        ({"overrides": [{"when": {"dataset": "e"}, "set": {}}]}, "does not have"),
        ({"datasets": {"d": {"test": "log.csv"}}}, "either its files"),
        ({"datasets": {"d": {"public": "Frape_x1"}}}, "Frappe_x1"),
        ({"sedes": [0]}, "Did you mean 'seeds'"),
    ],
)
def test_a_mistake_is_named(study, message):
    with pytest.raises(UserError, match=message):
        points(**study)


def test_paths_start_from_the_study_file_and_may_use_variables(tmp_path, monkeypatch):
    (tmp_path / "s.yaml").write_text("datasets: {d: {train: a/t.csv, test: $LOGS/u.csv}}")
    study, home = read_study(tmp_path / "s.yaml")
    monkeypatch.delenv("LOGS", raising=False)
    with pytest.raises(UserError, match="LOGS, which is not set"):
        study.datasets["d"].files(home)
    monkeypatch.setenv("LOGS", "/logs")
    assert study.datasets["d"].files(home) == (str(tmp_path / "a/t.csv"), None, "/logs/u.csv")


def test_selection_looks_at_validation_alone_and_avoids_a_candidate_that_fails():
    scores = {"1": [(0.9, 0.6), (0.9, 0.6)], "3": [(0.1, 0.5), (0.1, 0.8)], "5": [(0.9, 0.99), None]}
    entries, records = [], {}
    for ratio, runs in scores.items():
        for seed, run in enumerate(runs):
            entries.append(Entry(f"{ratio}-{seed}", {"dataset": "d", "ratio": ratio}, seed))
            done = run and {"status": "ok", "auc": run[0], "valid_auc": run[1]}
            records[entries[-1].run] = done or {"status": "failed"}
    lines = results_csv(entries, records, ["ratio"]).splitlines()
    assert [line.split(",")[1] for line in lines if ",true," in line] == ["3", "3"]


RUNS = {
    "thesis": 852,
    "attention": 876,
    "attention_gate": 87,
    "attention_gate_bars": 10,
    "adaensemble": 126,
    "adaensemble_ablation": 45,
}


@pytest.mark.parametrize("path", sorted(STUDIES.glob("*.yaml")), ids=lambda path: path.stem)
def test_a_shipped_study_is_valid_and_has_the_planned_runs(path):
    study, _ = read_study(path)
    runs = len(expand(study).points) * len(study.seeds)
    assert runs == RUNS.get(path.stem, runs) > 0


def test_a_public_set_brings_each_models_published_recipe():
    found = expand(read_study(STUDIES / "thesis.yaml")[0]).points
    (point,) = (p for p in found if list(p.levels.values())[:3] == ["avazu", "deepfm", "none"])
    assert (point.config.train.embedding_l2, point.config.model.dropout) == (0.1, 0.3)
    assert point.config.train.schedule == "plateau"
