"""What a report is asked."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from clickwise.errors import UserError
from clickwise.settings import Settings
from clickwise.study.results import DATASET, MODEL, Results, find_name

MAX_LEVELS = 100
ABSENT = ("none", "baseline", "base", "control", "false", "off", "no")
"""Levels that mean that the thing under study is left out."""


def level_name(value: Any) -> str:
    """A setting's value as `results.csv` writes it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


Level = Annotated[str, BeforeValidator(level_name)]


class Question(Settings):
    """Does `factor` matter?"""

    factor: str
    baseline: Level | None = None
    """The level that the others are compared with. By default `none` or `false`, else the first."""
    where: dict[str, Level] = Field(default_factory=dict)
    """Use only the runs with these settings, and those to which the settings do not apply."""
    by: tuple[str | tuple[str, ...], ...] | None = None
    """The factors, or combinations of factors, to break the comparison down by."""
    title: str = ""


@dataclass(frozen=True)
class Request:
    """What the caller of a report asked for, which may be nothing."""

    factor: str | None = None
    baseline: Any = None
    where: Mapping[str, Any] = field(default_factory=dict)

    def questions(self, results: Results, saved: Sequence[Question] = ()) -> list[Question]:
        """A study's `saved` questions, or one for every factor that varies, narrowed by this request."""
        held = {results.find_factor(name): level for name, level in self.where.items()}
        if self.factor is not None:
            factor = results.find_factor(self.factor)
            own = [resolve(one, results) for one in saved if results.find_factor(one.factor) == factor]
            questions = own[:1] or [Question(factor=factor)]
        else:
            varied = [name for name in results.factors if name != DATASET and len(results.levels(name)) > 1]
            varied.sort(key=lambda name: (name == MODEL, -len(results.levels(name))))
            questions = [resolve(one, results) for one in saved] or [Question(factor=name) for name in varied]
            questions = [one for one in questions if one.factor not in held]
        changes = {}
        if self.baseline is not None:
            changes["baseline"] = name = level_name(self.baseline)
            questions = [one for one in questions if find_name(name, results.levels(one.factor))] or questions
        return [Question.parse(one.model_dump() | changes | {"where": one.where | held}) for one in questions]


def can_answer(question: Question, results: Results) -> bool:
    try:
        resolve(question, results)
    except UserError:
        return False
    return True


def resolve(question: Question, results: Results) -> Question:
    """The question with its baseline filled in, and every name spelt as the results spell it."""
    factor = results.find_factor(question.factor)
    levels = results.levels(factor)
    if len(levels) < 2:
        raise UserError(f"'{factor}' has only one level, so there is nothing to compare.")
    if len(levels) > MAX_LEVELS:
        raise UserError(
            f"'{factor}' has {len(levels)} levels, and a report compares at most {MAX_LEVELS}. "
            "Name the column to compare with --factor."
        )
    if question.baseline is None:
        baseline = next((level for level in levels if level.casefold() in ABSENT), levels[0])
    else:
        baseline = results.find_level(factor, question.baseline)
    held = {results.find_factor(name): level for name, level in question.where.items()}
    where = {name: results.find_level(name, level) for name, level in held.items()}
    by = question.by and tuple(
        tuple(map(results.find_factor, [names] if isinstance(names, str) else names)) for names in question.by
    )
    return Question(factor=factor, baseline=baseline, where=where, by=by, title=question.title)
