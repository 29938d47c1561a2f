from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from study.simulated import ask, simulate

from clickwise.errors import UserError
from clickwise.study.findings import findings
from clickwise.study.paired import wilcoxon_p
from clickwise.study.results import Results, Run


def table(*rows, factors=("dataset", "attention", "norm"), **options):
    runs = [Run(dict(zip(factors, row, strict=False)), *row[len(factors) :]) for row in rows]
    return Results(runs, factors, **options)


def test_seeds_are_averaged_before_pairing():
    (row,) = ask(simulate(0, seeds=10, dataset="abc", model="xy")).answers[0].paired
    assert row.pairs == row.wins + row.losses == 3


def test_a_baseline_cell_is_in_one_pair_however_many_variants_it_faces():
    results = table(("a", "none", "", 0.5), ("a", "mean", "false", 0.6), ("a", "mean", "true", 0.8))
    assert ask(results, "attention").answers[0].paired[0].differences == [pytest.approx(0.2)]
    assert ask(results, "attention", norm="false").answers[0].paired[0].differences == [pytest.approx(0.1)]
    assert ask(results, "norm").answers[0].paired[0].differences == [pytest.approx(0.2)]


def test_a_failed_run_is_shown_and_is_never_a_score():
    results = table(
        *[(name, "none", "", 0.7) for name in "ab"], ("a", "mean", "", 0.8), ("b", "mean", "", None)
    )
    analysis = ask(results, "attention")
    (row,) = analysis.answers[0].paired
    assert (row.wins, row.losses, row.unpaired) == (1, 0, 1)
    assert findings(analysis)[-1].text.startswith("1 of 4 runs failed. It has dataset = b, attention = mean.")


def test_a_lower_loss_wins():
    results = simulate(0, lambda s: -0.01 * (s["model"] == "y"), dataset="abcdefghij", model="xyz")
    answer = ask(replace(results, metric="logloss")).answers[0]
    assert (answer.paired[0].wins, answer.paired[0].verdict, answer.ranking.levels[0]) == (10, "better", "y")


def test_the_best_variant_is_chosen_on_validation_scores():
    rows = [
        ("a", "none", "", 0.7, "0", 0.7),
        ("a", "mean", "", 0.71, "0", 0.9),
        ("a", "max", "", 0.8, "0", 0.6),
    ]
    assert ask(table(*rows), "attention").answers[0].best[0].variant.settings["attention"] == "mean"


@pytest.mark.parametrize("shared_seeds", [True, False])
def test_the_seed_test_of_one_pair_is_a_t_test(shared_seeds):
    ours, theirs = [0.71, 0.73, 0.76], [0.70, 0.71, 0.745]
    rows = [("a", "none", "", score, str(seed)) for seed, score in enumerate(theirs)]
    rows += [("a", "mean", "", score, str(seed + 9 * (not shared_seeds))) for seed, score in enumerate(ours)]
    (row,) = ask(table(*rows)).answers[0].paired
    expected = (
        stats.ttest_rel(ours, theirs) if shared_seeds else stats.ttest_ind(ours, theirs, equal_var=False)
    )
    interval = expected.confidence_interval(0.975 if shared_seeds else 0.95)
    assert row.seed_p == pytest.approx(expected.pvalue * (1 + shared_seeds))
    assert row.seed_margin == pytest.approx(np.ptp(interval) / 2)


def test_wilcoxon_with_tied_sizes_is_scipys():
    for gains in np.random.default_rng(0).choice([-2.0, -1, 1, 2, 3], (10, 7)):
        assert wilcoxon_p(gains) == pytest.approx(stats.wilcoxon(gains).pvalue)


def test_scores_that_all_tie_claim_nothing():
    results = simulate(0, dataset="abcdefghi", model="xyz")
    answer = ask(replace(results, runs=[replace(run, score=0.7) for run in results.runs])).answers[0]
    assert [(row.ties, row.wilcoxon_p, row.verdict) for row in answer.paired] == [(9, 1, "cannot tell")] * 2
    assert answer.ranking.friedman_p == 1


def test_a_level_that_mostly_failed_does_not_empty_the_ranking():
    results = simulate(0, seeds=1, dataset="abcdef", model="wxyz")
    lost = [run for run in results.runs if run.settings["model"] == "z"][1:]
    runs = [replace(run, score=None) if run in lost else run for run in results.runs]
    ranking = ask(replace(results, runs=runs)).answers[0].ranking
    assert (ranking.blocks, ranking.left_out) == (6, ["z"])


@pytest.mark.parametrize(
    ("question", "message"),
    [(("modle",), "Did you mean 'model'"), (("model", "q"), "levels are: x, y"), (("dataset",), "one level")],
)
def test_a_question_that_cannot_be_answered_says_why(question, message):
    with pytest.raises(UserError, match=message):
        ask(simulate(0, dataset="a", model="xy"), *question)
