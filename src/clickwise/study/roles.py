"""Which columns of anybody's table of results are the score, the seed and the factors."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from clickwise.errors import UserError, did_you_mean
from clickwise.study.results import find_name, short_names
from clickwise.study.sheets import Sheet

SCORES = (
    "auc",
    "test_auc",
    "auc_test",
    "roc_auc",
    "auroc",
    "score",
    "accuracy",
    "logloss",
    "test_logloss",
    "log_loss",
)
DATASETS = ("dataset", "data_set")
_SEEDS = (
    "seed",
    "train_seed",
    "random_seed",
    "random_state",
    "repeat",
    "repetition",
    "replicate",
    "rep",
    "fold",
    "run",
    "trial",
)
_MEASURE = re.compile(
    r"(\w+_)?(g?auc|logloss|log_loss|accuracy|seconds|flops|std|stderr)(_\w+)?"
    r"|parameters|params|time|duration|date|timestamp|status|error|notes?|comments?|id|run_id"
)


@dataclass(frozen=True)
class Roles:
    score: str
    factors: list[str]
    seed: str | None
    validation: str | None
    selected_over: list[str]
    inferred: bool
    """Whether the factors are a guess, as they are for a table that no study wrote."""


def assign_roles(sheet: Sheet, metric: str | None, named: Sequence[str]) -> Roles:
    """`named` are the columns that the user asked about, which are factors whatever they look like."""
    names, score = list(sheet.columns), _score_column(sheet, metric)
    kind = re.sub("^test_|_test$", "", _plain(score))
    validation = find_column(sheet, [f"valid_{kind}", f"val_{kind}", f"validation_{kind}", f"{kind}_valid"])
    seed = find_column(sheet, _SEEDS)
    if seed == "seed" and {"selected", "selected_over"} <= set(names):
        chosen = [name for name in sheet.columns["selected_over"][0].split() if name in names]
        factors = [name for name in names[: names.index(seed)] if name and name not in chosen]
        return Roles(score, factors, seed, validation, chosen, inferred=False)
    short = short_names(names)
    asked = [name for name in names if find_name(name, named) or find_name(short[name], named)]
    others = [name for name in names if name not in (score, seed, validation)]
    candidates = [name for name in others if name in asked or not _MEASURE.fullmatch(_plain(name))]
    dataset = find_column(sheet, DATASETS)
    return Roles(
        score, _factors(sheet, candidates, [*asked, dataset], seed), seed, validation, [], inferred=True
    )


def find_column(sheet: Sheet, options: Sequence[str]) -> str | None:
    """The first of `options` that the sheet has, however it spaces or capitalises it."""
    by_plain = {_plain(name): name for name in sheet.columns}
    return next((by_plain[_plain(option)] for option in options if _plain(option) in by_plain), None)


def _score_column(sheet: Sheet, metric: str | None) -> str:
    names = list(sheet.columns)
    if metric is not None:
        if found := find_name(metric, names) or find_column(sheet, [metric]):
            return found
        raise UserError(f"{sheet.name} has no column '{metric}'.{did_you_mean(metric, names)}")
    if found := find_column(sheet, SCORES):
        return found
    with_auc = [name for name in names if "auc" in _plain(name).split("_")]
    fractional = with_auc or [
        name for name in names if any(value and value % 1 for value in sheet.numbers(name))
    ]
    if len(fractional) == 1:
        return fractional[0]
    raise UserError(
        f"Cannot tell which column of {sheet.name} holds the score. Name it with --metric. A table needs one "
        f"row for each run, as in: dataset,model,seed,auc. Its columns are: {', '.join(names[:30])}."
    )


def _factors(sheet: Sheet, candidates: list[str], kept: Sequence[str | None], seed: str | None) -> list[str]:
    """Drop what describes a run without being part of the design: it would keep runs from pairing up."""

    def distinct(*names: str) -> int:
        return len(set(zip(*(sheet.columns[name] for name in names), strict=True)))

    factors = list(candidates)
    for name in sorted(candidates, key=distinct)[::-1]:
        rest = [other for other in factors if other != name]
        if name in kept or all(distinct(other) == 1 for other in rest):
            continue
        numeric = None not in sheet.numbers(name) and distinct(name) > 2
        differs_by_run = distinct(name) > len(sheet) * (0.5 if numeric else 0.99)
        # With seeds that repeat, a number that they and the rest determine is a measurement, such as epochs.
        by_seed = [seed] if seed and numeric and 2 * distinct(seed) <= distinct(*rest, seed) else []
        if differs_by_run or distinct(*rest, *by_seed) == distinct(*factors, *by_seed):
            factors = rest
    return factors


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")
