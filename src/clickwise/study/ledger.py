"""A study's `results.csv`: one row for each finished run, with the choices made on validation data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from clickwise.study.results import group_by
from clickwise.study.sheets import csv_text
from clickwise.study.worker import Record

MEASURES = ("auc", "logloss", "valid_auc", "valid_logloss", "parameters", "flops", "epochs", "seconds")


@dataclass(frozen=True)
class Entry:
    """A planned run."""

    run: str
    """A hash of the data's content, the settings and the seed."""
    levels: Mapping[str, str]
    seed: int


def results_csv(entries: Sequence[Entry], records: Mapping[str, Record], select: Sequence[str]) -> str:
    finished = [entry for entry in entries if entry.run in records]
    chosen = _selected(finished, records, select)
    header = [*entries[0].levels, "seed", "status", *MEASURES, "selected", "selected_over", "error", "run"]
    rows = [
        [
            *(*entry.levels.values(), entry.seed, records[entry.run]["status"]),
            *map(records[entry.run].get, MEASURES),
            "true" if _candidate(entry) in chosen else "false",
            *(" ".join(select), records[entry.run].get("error"), entry.run),
        ]
        for entry in finished
    ]
    return csv_text(header, rows)


def _selected(entries: Sequence[Entry], records: Mapping[str, Record], select: Sequence[str]) -> set[tuple]:
    """Each cell's candidate with the best mean validation AUC, of those that finished the most seeds."""

    def merit(candidate: tuple[tuple, list[Entry]]) -> tuple[int, float]:
        scores = [records[e.run]["valid_auc"] for e in candidate[1] if records[e.run]["status"] == "ok"]
        return len(scores), fmean(scores or [0])

    cells = group_by(entries, lambda entry: tuple(v for key, v in entry.levels.items() if key not in select))
    return {max(group_by(cell, _candidate).items(), key=merit)[0] for cell in cells.values()}


def _candidate(entry: Entry) -> tuple:
    return tuple(entry.levels.values())
