"""Results from a table with one row for each run: a study's `results.csv`, or anybody's."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from clickwise.errors import UserError
from clickwise.study.results import DATASET, MODEL, Results, Run, find_name, short_names
from clickwise.study.roles import DATASETS, SCORES, Roles, assign_roles, find_column
from clickwise.study.sheets import Sheet, read_sheet

_SUMMARY = re.compile(r"(grand )?(total|average|avg|mean|median|sum):?", re.I)
_FAILED = re.compile("fail|diverg|crash|error|kill|time.?out|oom", re.I)


def load_results(data: Any, metric: str | None = None, named: Sequence[str] = ()) -> Results:
    """`metric` is the column of scores, by default the AUC. `named` are columns known to be factors."""
    sheet = read_sheet(data, [*filter(None, [metric]), *SCORES, DATASET, *named])
    sheet, cautions = (sheet, []) if "selected_over" in sheet.columns else _without_summaries(sheet)
    roles = assign_roles(sheet, metric, named)
    if not roles.factors:
        raise UserError(f"{sheet.name} has no column that says what each run was, such as 'model'.")
    names = short_names([*roles.factors, *roles.selected_over])
    if model := find_name(MODEL, roles.factors):
        names[model] = MODEL
    if dataset := find_column(sheet, DATASETS):
        names[dataset] = DATASET
        if "" in sheet.columns[dataset]:
            raise UserError(f"{sheet.name}, row {sheet.columns[dataset].index('') + 1} names no data set.")
    levels = {short: _levels(sheet.columns[name], roles.inferred) for name, short in names.items()}
    scores, errors = _scores(sheet, roles)
    seeds = sheet.columns[roles.seed] if roles.seed else [""] * len(sheet)
    validation, flops = (
        sheet.numbers(name) if name else [None] * len(sheet)
        for name in (roles.validation, find_column(sheet, ["flops"]))
    )
    selected = sheet.columns["selected"] if roles.selected_over else ["true"] * len(sheet)
    runs = [
        Run(
            {name: column[row] for name, column in levels.items()},
            *(scores[row], seeds[row], validation[row], flops[row]),
            selected=selected[row].casefold() == "true",
            error=errors[row],
        )
        for row in range(len(sheet))
    ]
    if all(run.score is None for run in runs):
        raise UserError(f"No run in {sheet.name} has a score in '{roles.score}'. The first: {runs[0].error}")
    runs, repeats = _without_repeats(runs) if roles.seed else (runs, [])
    factors = [names[name] for name in roles.factors]
    cautions += [*repeats, *(_lone_levels(levels) if roles.inferred else ())]
    reading = _how_it_was_read(sheet, roles) if roles.inferred else ""
    return Results(
        runs, factors, roles.score, [names[name] for name in roles.selected_over], cautions, reading
    )


def _levels(cells: list[str], typed_by_hand: bool) -> list[str]:
    """`DeepFM` and `deepfm.` are one level, spelt as it first stands."""
    if not typed_by_hand:
        return cells
    spellings: dict[str, str] = {}
    folded = ("".join(unicodedata.normalize("NFKC", cell).casefold().split()).rstrip(".") for cell in cells)
    return [spellings.setdefault(key, cell) for key, cell in zip(folded, cells, strict=True)]


def _without_summaries(sheet: Sheet) -> tuple[Sheet, list[str]]:
    """A row of averages under a table is not one more data set."""
    names = sheet.columns.get(find_column(sheet, DATASETS) or "", [])
    dropped = {row for row, name in enumerate(names) if _SUMMARY.fullmatch(name)}
    if not dropped or len(dropped) == len(sheet):
        return sheet, []
    kept = {
        title: [c for row, c in enumerate(cells) if row not in dropped]
        for title, cells in sheet.columns.items()
    }
    return Sheet(sheet.name, kept), [f"Rows left out because they hold totals or averages: {len(dropped)}."]


def _lone_levels(levels: dict[str, list[str]]) -> Iterator[str]:
    for name, cells in levels.items():
        counts = Counter(filter(None, cells))
        lone = [level for level, count in counts.items() if count == 1]
        if lone and 2 * len(lone) < len(counts) and max(counts.values()) >= 4:
            yield f"Only one run has {name} = {lone[0]}. If that is misspelt, its cell lacks a run."


def _scores(sheet: Sheet, roles: Roles) -> tuple[list[float | None], list[str]]:
    """Each run's score, or None and the reason why it has none."""
    scores, errors = sheet.numbers(roles.score), [""] * len(sheet)
    statuses, reasons = (sheet.columns.get(find_column(sheet, [name]) or "") for name in ("status", "error"))
    is_auc = "auc" in roles.score.casefold()
    for row, (text, score) in enumerate(zip(sheet.columns[roles.score], scores, strict=True)):
        status = statuses[row] if statuses and _FAILED.search(statuses[row]) else ""
        if score is None and not status and re.search(r"^\W*\d|\d[.,]\d", text):
            raise UserError(f"{sheet.name}, row {row + 1}: the score '{text}' is not a single number.")
        if status or score is None:
            errors[row] = (
                (reasons and reasons[row]) or status or f"The score is {repr(text) if text else 'empty'}."
            )
        elif is_auc and score == 0.5:
            errors[row] = "An AUC of exactly 0.5 means constant predictions: the run diverged."
    scores = [None if error else score for score, error in zip(scores, errors, strict=True)]
    if is_auc and len({score > 1 for score in scores if score is not None}) > 1:
        raise UserError(
            f"In {sheet.name}, '{roles.score}' has values on both sides of 1. Use one scale for all."
        )
    return scores, errors


def _without_repeats(runs: list[Run]) -> tuple[list[Run], list[str]]:
    """A row that was pasted twice is one run, and would make the seeds look steadier than they are."""
    kept = list({(*run.settings.values(), run.seed, run.score): run for run in runs}.values())
    repeats = len(runs) - len(kept)
    return kept, [f"Rows left out because they repeat another's settings, seed and score: {repeats}."] * bool(
        repeats
    )


def _how_it_was_read(sheet: Sheet, roles: Roles) -> str:
    text = f"The score is the column {roles.score}. The factors are: {', '.join(roles.factors)}."
    if rest := [name for name in sheet.columns if name not in (roles.score, roles.seed, *roles.factors)]:
        text += f" Not used to pair runs: {', '.join(rest)}."
    return text
