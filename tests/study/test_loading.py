import csv
import random

import pytest

from clickwise.errors import UserError
from clickwise.study.loading import load_results
from clickwise.study.sheets import csv_text, read_sheet

CLEAN = "dataset,model,seed,auc\n" + "".join(
    f"{dataset},{model},{seed},0.{701 + 100 * i + 10 * j + seed}\n"
    for i, dataset in enumerate("ab")
    for j, model in enumerate(["None", "dcn"])
    for seed in (0, 1)
)
LINES = CLEAN.splitlines()


@pytest.fixture
def load(tmp_path):
    def load(text, *arguments):
        (tmp_path / "results.csv").write_bytes(text.encode())
        return load_results(tmp_path / "results.csv", *arguments)

    return load


def means(results):
    return {tuple(cell.settings.values()): round(cell.mean, 6) for cell in results.cells()}


def with_column(title, value):
    return "\n".join([f"{LINES[0]},{title}", *(f"{line},{value(i)}" for i, line in enumerate(LINES[1:]))])


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " \t "),
        "My results\n\n" + CLEAN.replace("\nb,None,0", "\n,,,\nb,None,0"),
        CLEAN.replace("dataset,model,seed,auc", "Data Set,Model,Seed,Test AUC"),
        CLEAN.replace("b,dcn,1", "b,DCN,1"),
        CLEAN.replace("0.811", "81.1%"),
        CLEAN + LINES[-1],
        CLEAN + "Average,dcn,,0.76",
        CLEAN.replace("b,dcn,1", "b,dcn.,1"),
        with_column("log", lambda i: f"run-{i}.txt"),
        with_column("train_minutes", lambda i: 1.5 * i),
        with_column("epochs", lambda i: i % 3),
        with_column("authors", lambda i: ["Ours", "Theirs"][i // 2 % 2]),
    ],
)
def test_a_table_as_people_save_it_gives_the_same_cells(load, text):
    assert means(load(text)) == {
        ("a", "None"): 0.7015,
        ("a", "dcn"): 0.7115,
        ("b", "None"): 0.8015,
        ("b", "dcn"): 0.8115,
    }


def test_a_level_that_looks_misspelt_is_pointed_out(load):
    (caution,) = load(CLEAN.replace("b,dcn,1", "b,dnc,1")).cautions
    assert "model = dnc" in caution


def test_a_numeric_setting_is_a_factor(load):
    rows = [
        f"{model},{lr},0.7{i}{j}" for i, model in enumerate("xy") for j, lr in enumerate([0.1, 0.01, 0.001])
    ]
    assert load("\n".join(["model,lr,auc", *rows])).factors == ["model", "lr"]


@pytest.mark.parametrize("score", ["", "nan", "diverged", "-", "0.5"])
def test_a_run_without_a_score_is_a_failure_with_a_reason(load, score):
    (failure,) = load(CLEAN.replace("0.811", score)).failures
    assert failure.settings == {"dataset": "b", "model": "dcn"} and failure.error


def test_a_failed_status_outweighs_a_score(load):
    results = load(with_column("status", lambda i: "ok" if i else "FAILED"))
    assert [run.error for run in results.failures] == ["FAILED"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("0.811", "0.811 ± 0.002"), "row 7.*not a single number"),
        (CLEAN.replace("0.811", "81.1"), "one scale"),
        (CLEAN.replace("b,dcn,0", ",dcn,0"), "row 7 names no data set"),
        ("dataset,dnn,dcn\na,0.71,0.72\n", "--metric"),
        ("auc\n0.7\n", "what each run was"),
        ("model,auc\nx,failed\n", "No run"),
    ],
)
def test_an_ambiguous_table_names_the_cause(load, text, message):
    with pytest.raises(UserError, match=message):
        load(text)


def test_written_cells_are_no_formulas_and_read_back_as_they_were(tmp_path):
    generator = random.Random(0)
    cells = ["".join(generator.choices('=+-@",;<a1é', k=generator.randint(1, 5))) for _ in range(300)]
    text = csv_text(["name", "auc"], [(cell, -0.5) for cell in cells])
    assert not any(name.startswith(("=", "@")) for name, _ in csv.reader(text.splitlines()))
    (tmp_path / "t.csv").write_bytes(text.encode())
    sheet = read_sheet(tmp_path / "t.csv", ["auc"])
    assert sheet.columns["name"] == cells and set(sheet.numbers("auc")) == {-0.5}
