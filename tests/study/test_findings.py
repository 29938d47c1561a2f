import pytest
from study.simulated import NOISE, ask, simulate

from clickwise.study.findings import findings

THESIS = {"dataset": "abcd", "model": ["dnn", "deepfm", "dcn"], "attention": ["none", "mean", "max", "bits"]}
ONE_SET = {"dataset": "a", "model": ["dnn", "deepfm", "dcn", "fm"]}


def claims(results):
    return [finding for finding in findings(ask(results)) if finding.claim]


@pytest.mark.parametrize(
    ("studies", "design"),
    [
        (40, {**THESIS, "seeds": 1}),
        (20, {**THESIS, "norm": ["false", "true"], "seeds": 2}),
        (200, ONE_SET),
    ],
    ids=["one seed", "many breakdowns", "seeds alone"],
)
def test_without_a_true_effect_about_one_report_in_twenty_claims_one(studies, design):
    false_reports = sum(bool(claims(simulate(seed, **design))) for seed in range(studies))
    assert false_reports <= 0.05 * studies + (0.05 * studies) ** 0.5


def test_a_planted_effect_is_found_and_no_other():
    found = [
        [
            one.headline
            for one in claims(simulate(seed, lambda s: 2 * NOISE * (s["attention"] == "max"), **THESIS))
        ]
        for seed in range(10)
    ]
    expected = [
        "For attention, max is better than none.",
        "The levels of attention differ, and max ranks first.",
    ]
    assert all(set(expected) <= set(headlines) for headlines in found)
    assert sum(headlines == expected for headlines in found) >= 8


def test_an_effect_on_one_data_set_is_found_there():
    def effect(settings):
        return 20 * NOISE * (settings["norm"] == "true") * {"a": 1, "b": -1}.get(settings["dataset"], 0)

    headlines = [one.headline for one in claims(simulate(0, effect, **THESIS, norm=["false", "true"]))]
    assert headlines == ["Turning norm on helps on a.", "Turning norm on hurts on b."]


def test_with_few_pairs_only_seeds_can_decide_and_the_report_says_so():
    def texts(seeds):
        results = simulate(0, lambda s: 20 * NOISE * (s["model"] == "fm"), seeds, **ONE_SET)
        return [finding.text for finding in findings(ask(results))]

    better, noise, few = texts(seeds=3)
    assert better.startswith("fm is better than dnn on these data") and "beyond seed noise" in better
    assert noise.startswith("deepfm and dcn cannot be told from dnn")
    assert "too few pairs" in few and "these data and splits only" in few
    (only,) = texts(seeds=1)
    assert "too few pairs" in only and "several seeds" in only


def test_luck_that_both_sides_share_does_not_hide_an_effect():
    design = {"dataset": "ab", "attention": ["none", "mean"], "luck_of": ["dataset"], "seeds": 5}
    results = simulate(0, lambda s: 3 * NOISE * (s["attention"] == "mean"), **design)
    assert [one.headline for one in claims(results)] == [
        "For attention, mean is better than none on these data."
    ]


def test_pairs_that_share_their_seeds_luck_do_not_pass_for_evidence():
    design = {"dataset": "a", "model": "xy", "lr": "12345678", "luck_of": ["model"]}
    rows = [ask(simulate(seed, **design), "model").answers[0].paired[0] for seed in range(40)]
    assert sum(row.wilcoxon_p < 0.05 for row in rows) > 30
    assert sum(row.verdict != "cannot tell" for row in rows) <= 3
