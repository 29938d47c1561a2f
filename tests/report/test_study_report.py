import csv
import json
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest

import clickwise
from clickwise.report.latex import escape
from clickwise.report.study_figures import indistinct_groups
from clickwise.study.ranking import Ranking

THESIS = Path(__file__).with_name("thesis_auc.csv")
PUBLISHED = {
    "bitwise": (7, 4, 1, 0.0505, 0.5488, 0.1719),
    "max": (7, 3, 2, -0.1067, 0.3438, 0.4453),
    "mean": (9, 3, 0, -0.1123, 0.1460, 0.3779),
    "mean_max_concat": (4, 8, 0, -0.9937, 0.3877, 0.0249),
    "mean_max_sum": (2, 9, 1, -0.5052, 0.0654, 0.0049),
}
HOSTILE = [
    "</svg><script>alert(1)</script>",
    r"$\frac{$ & 50%",
    "=cmd|'/c calc'!A0",
    "_under\x07../../x",
    "日本語",
]


@pytest.fixture(scope="module")
def thesis(tmp_path_factory):
    out = tmp_path_factory.mktemp("thesis") / "report.html"
    return clickwise.write_report(THESIS, out, factor="attention", baseline="none"), out


def test_the_thesis_paired_tests_are_reproduced(thesis):
    keys = ("wins", "losses", "ties", "median_change_percent", "sign_p", "wilcoxon_p")
    rows = {row["level"]: row for row in thesis[0]["paired"]}
    assert {level: tuple(round(row[key], 4) for key in keys) for level, row in rows.items()} == PUBLISHED
    assert rows["mean_max_sum"]["wilcoxon_p_holm"] == pytest.approx(5 * rows["mean_max_sum"]["wilcoxon_p"])


def test_the_thesis_ranking_is_reproduced(thesis):
    ranking = thesis[0]["rankings"][0]
    ranks = {"mean": 1.917, "bitwise": 2.167, "max": 2.250, "mean_max_sum": 4.292, "mean_max_concat": 4.375}
    assert ranking["mean_ranks"] == pytest.approx(ranks, abs=5e-4)
    assert ranking["chi_square"] == pytest.approx(29.741, abs=5e-4)
    assert ranking["friedman_p"] == pytest.approx(5.525e-06, rel=1e-3)
    assert ranking["conover_p"]["bitwise"]["max"] == pytest.approx(0.8394, abs=5e-5)


def test_the_page_is_self_contained_and_opens_with_its_findings(thesis):
    page = thesis[1].read_text()
    assert page.index("mean_max_sum is worse than none") < page.index("<svg")
    assert not re.search(r'(src|href)="(?!#)|url\((?!#)|@import', page)


def test_figures_and_tables_come_as_files_for_a_paper(thesis):
    folder = thesis[1].with_name("report_files")
    for name in ("sign-plot-overall", "critical-difference-frappe", "radar", "top-three", "differences"):
        assert "bitwise" in (folder / f"attention-{name}.svg").read_text()
    assert r"mean\_max\_sum & 2 / 9 / 1 & " in (folder / "attention-paired-tests.tex").read_text()
    with (folder / "attention-best-variants.csv").open() as file:
        best = {(row["dataset"], row["model"]): row for row in csv.DictReader(file)}["criteo", "deepfm"]
    assert (best["attention"], round(float(best["Uplift"]), 4)) == ("bitwise", 0.0614)


def test_hostile_names_stay_text_everywhere(tmp_path):
    with (tmp_path / "r.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["dataset", "<img src=x>", "auc", "flops"])
        for i, dataset in enumerate(HOSTILE[:2]):
            writer.writerows(
                [dataset, name, 0.7 + i / 10 + j / 100, 10 + j] for j, name in enumerate(HOSTILE)
            )
    clickwise.write_report(tmp_path / "r.csv", tmp_path / "out" / "r.html")
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed((tmp_path / "out" / "r.html").read_text())
    assert not tags & {"script", "img"} and set(HOSTILE) <= set(texts)
    folder = tmp_path / "out" / "r_files"
    drawn = {path.name: set(ElementTree.parse(path).getroot().itertext()) for path in folder.glob("*.svg")}
    assert {HOSTILE[1], "_under ../../x", "日本語"} <= drawn["auc-against-flops.svg"]
    cells = [
        cell
        for path in folder.glob("*.csv")
        for row in csv.reader(path.read_text().splitlines())
        for cell in row
    ]
    assert f"'{HOSTILE[2]}" in cells and not any(cell.startswith("=") for cell in cells)
    assert r"\$\textbackslash{}frac\{\$ \& 50\%" in (folder / "cells.tex").read_text()
    assert escape("[1]*\n") == "{[}1{]}{*} "


def test_a_new_report_removes_only_the_old_ones_files(cli, tmp_path):
    (source := tmp_path / "r.csv").write_text("model,lr,logloss\na,1,0.4\nb,1,0.3\na,2,0.5\nb,2,0.45\n")
    result = cli("report", source, "--out", tmp_path / "r.html", "--baseline", "B", "--json")
    assert [(row["level"], row["losses"]) for row in json.loads(result.out)["paired"]] == [("a", 2)]
    (mine := tmp_path / "r_files" / "mine.svg").touch()
    assert cli("report", source, "--out", tmp_path / "r.html", "--where", "model=a").code == 0
    assert set(mine.parent.glob("*.svg")) == {mine, mine.with_name("lr-differences.svg")}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", THESIS], "must end in .html"),
        (["--factor", "atention"], "Did you mean 'attention'"),
        (["--factor", "attention", "--baseline", "nil"], "no level 'nil'"),
        (["--metric", "acu"], "no column 'acu'"),
        (["--where", "model"], "COL=LEVEL"),
        (["--data", THESIS], "one model"),
    ],
)
def test_a_mistake_exits_with_a_message(cli, options, message):
    result = cli("report", THESIS, *options)
    assert result.code == 2 and message in result.err


def test_bars_join_the_longest_runs_of_levels_that_cannot_be_told_apart():
    levels = dict.fromkeys("abcde", 0.0)
    alike = ("abc", "cd")
    p = {x: {y: 0.5 if any(x in run and y in run for run in alike) else 0.01 for y in levels} for x in levels}
    assert indistinct_groups(Ranking("f", {}, levels, 9, 0, [], conover_p_holm=p)) == [(0, 2), (2, 3)]
