"""The results of many runs, and the cells that their seeds are averaged into."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev
from typing import TypeVar

from clickwise.errors import UserError, did_you_mean

ALPHA = 0.05
"""The error rate of every interval, and of a report's findings taken together."""
DATASET, MODEL, VARIANT = "dataset", "model", "variant"
DIGITS = 10
"""Scores that agree to this many decimal places are tied."""

_SHORT_NAMES = {"model.name": MODEL, "model.attention.kind": "attention"}
_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Run:
    """One row of results. An empty setting is one that does not apply to the run."""

    settings: Mapping[str, str]
    score: float | None
    """None if the run failed."""
    seed: str = ""
    validation: float | None = None
    flops: float | None = None
    selected: bool = True
    error: str = ""


@dataclass(frozen=True)
class Cell:
    """The finished runs that differ only in their seed."""

    settings: Mapping[str, str]
    runs: Sequence[Run]

    @cached_property
    def scores(self) -> list[float]:
        return [run.score for run in self.runs if run.score is not None]

    @cached_property
    def mean(self) -> float:
        return fmean(self.scores)

    @property
    def margin(self) -> float:
        """Half the width of the mean's interval over seeds. NaN with one seed."""
        return margin_of(self.scores)

    @property
    def validation(self) -> float | None:
        return _mean_if_known([run.validation for run in self.runs])

    @property
    def flops(self) -> float | None:
        return _mean_if_known([run.flops for run in self.runs])


@dataclass(frozen=True)
class Results:
    """Runs, with the names of the factors that tell them apart."""

    runs: Sequence[Run]
    factors: Sequence[str]
    metric: str = "auc"
    selected_over: Sequence[str] = ()
    """Settings whose best value was chosen on validation data. They are not among `factors`."""
    cautions: Sequence[str] = ()
    """What was odd about the table."""
    reading: str = ""
    """How its columns were understood, if that had to be inferred."""

    @property
    def direction(self) -> int:
        """1 if a higher score is better, -1 if a lower one is."""
        return -1 if re.search("loss|err|rmse|mse|mae|entropy|brier|seconds|flops", self.metric, re.I) else 1

    @property
    def metric_name(self) -> str:
        return {"auc": "AUC", "logloss": "log loss"}.get(self.metric.casefold(), self.metric)

    @property
    def failures(self) -> list[Run]:
        return [run for run in self.runs if run.score is None]

    def cells(self, about: Sequence[str] = ()) -> list[Cell]:
        """The chosen cells; or every candidate, for a question `about` a setting that was selected over."""
        everything = any(name in self.selected_over for name in about)
        factors = [*self.factors, *self.selected_over] if everything else self.factors
        runs = [run for run in self.runs if run.score is not None and (everything or run.selected)]
        groups = group_by(runs, lambda run: tuple(run.settings[factor] for factor in factors))
        return [Cell(dict(zip(factors, key, strict=True)), runs) for key, runs in groups.items()]

    def levels(self, factor: str) -> list[str]:
        """The factor's values in order of appearance, those of failed runs included."""
        return [level for level in dict.fromkeys(run.settings[factor] for run in self.runs) if level]

    def find_factor(self, name: str) -> str:
        known = [*self.factors, *self.selected_over]
        found = find_name(name, known) or find_name(short_names([name])[name], known)
        if found is None:
            raise UserError(
                f"'{name}' is not a factor of these results.{did_you_mean(name, known)} "
                f"The factors are: {', '.join(known)}."
            )
        return found

    def find_level(self, factor: str, name: str) -> str:
        levels = self.levels(factor)
        found = find_name(name, levels)
        if found is None:
            raise UserError(f"'{factor}' has no level '{name}'. Its levels are: {', '.join(levels[:30])}.")
        return found


def group_by(items: Iterable[_Item], key: Callable[[_Item], tuple]) -> dict[tuple, list[_Item]]:
    groups: dict[tuple, list[_Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def split(cells: Iterable[Cell], factors: Sequence[str]) -> dict[tuple, list[Cell]]:
    """The cells, grouped by their levels of `factors`."""
    return group_by(cells, lambda cell: tuple(cell.settings[factor] for factor in factors))


def blocks(cells: Sequence[Cell], factor: str, levels: Sequence[str]) -> list[dict[str, list[Cell]]]:
    """Groups of cells that differ only in `factor`, each as level -> cells. A group may lack some levels.

    A setting that never applies to one of the levels, as layer norm does not to `none`, cannot be
    matched. The other levels' cells are pooled over it, so that no cell is in two blocks.
    """
    cells = [cell for cell in cells if cell.settings[factor] in levels]
    by_level = split(cells, [factor]).values()
    matched = [
        other
        for other in (cells[0].settings if cells else ())
        if other != factor and all(any(cell.settings[other] for cell in same) for same in by_level)
    ]
    return [
        {level: pooled for (level,), pooled in split(block, [factor]).items()}
        for block in split(cells, matched).values()
    ]


def pooled_mean(cells: Sequence[Cell]) -> float:
    return round(fmean(cell.mean for cell in cells), DIGITS)


def margin_of(values: Sequence[float]) -> float:
    """Half the width of the Student's t interval of their mean. NaN for one value."""
    from scipy import stats

    if len(values) < 2:
        return math.nan
    return float(stats.t.isf(ALPHA / 2, len(values) - 1)) * stdev(values) / math.sqrt(len(values))


def describe(settings: Mapping[str, str]) -> str:
    return ", ".join(f"{name} = {level}" for name, level in settings.items() if level)


def find_name(name: str, known: Sequence[str]) -> str | None:
    """The known name that `name` spells, whatever its letter case."""
    if name in known:
        return name
    return next((option for option in known if option.casefold() == name.strip().casefold()), None)


def short_names(keys: Sequence[str]) -> dict[str, str]:
    """What a report calls each key: `layer_norm` for `model.attention.layer_norm`, if that is unambiguous."""
    short = [_SHORT_NAMES.get(key) or re.sub(r"^(data|model|train)\.(\w+\.)*", "", key) for key in keys]
    return {key: name if short.count(name) == 1 else key for key, name in zip(keys, short, strict=True)}


def _mean_if_known(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if len(known) == len(values) else None
