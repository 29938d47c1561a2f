"""From a study to its distinct, validated configurations."""

import itertools
import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from clickwise.data.bars_recipes import bars_settings
from clickwise.data.public import require_data_set
from clickwise.errors import UserError, did_you_mean
from clickwise.pipeline.config import Config, build_config
from clickwise.study.config import Override, Study
from clickwise.study.question import level_name, resolve
from clickwise.study.results import DATASET, VARIANT, Results, Run, describe, group_by, short_names

MAX_RUNS = 100_000
Recipe = Callable[[str, str], Mapping[str, Any]]
"""The published settings for a public data set and a model."""


@dataclass(frozen=True)
class Point:
    """One configuration on one data set. It is run once for each seed."""

    levels: dict[str, str]
    """Its value for each of the grid's keys. Empty where a key has no effect on it."""
    config: Config


@dataclass(frozen=True)
class Grid:
    keys: list[str]
    points: list[Point]
    duplicates: int
    """Combinations that were dropped because they train the same model as another."""


def _offline_recipe(public: str, model: str) -> Mapping[str, Any]:
    """All of a recipe but its columns, which are known only once the data are downloaded."""
    return bars_settings(require_data_set(public).name, model, ())


def expand(study: Study, recipe: Recipe = _offline_recipe) -> Grid:
    """Validate every combination, and merge those that train the same model."""
    named = {DATASET: list(study.datasets)} | ({VARIANT: list(study.variants)} if study.variants else {})
    products = [named | grid | study.select for grid in study.grid]
    _check_axes(study, products)
    combinations = [
        dict(zip(axes, values, strict=True))
        for axes in products
        for values in itertools.product(*axes.values())
    ]
    keys = list(dict.fromkeys([*named, *itertools.chain(*study.grid), *study.select]))
    for override in [
        *study.overrides,
        *(o for dataset in study.datasets.values() for o in dataset.overrides),
    ]:
        _check_override(override, keys, combinations)
    points = [
        Point({k: level_name(v) for k, v in one.items()}, _config(study, one, recipe)) for one in combinations
    ]
    twins = group_by(points, lambda point: (point.levels[DATASET], identity(point.config)))
    options = {key: list(_option_sets(key, products)) for key in keys}
    merged = [
        Point({key: _shared_level(key, same, options[key]) for key in keys}, same[0].config)
        for same in twins.values()
    ]
    _check_questions(study, keys, merged)
    return Grid(keys, merged, len(points) - len(merged))


def identity(config: Config) -> str:
    return json.dumps(config.identity(), sort_keys=True)


def _config(study: Study, combination: Mapping[str, Any], recipe: Recipe) -> Config:
    """Later layers win: a public set's recipe, the study's base, the data set's, overrides, variant, grid."""
    dataset = study.datasets[combination[DATASET]]
    layers = [study.base, dataset.base, {"data.label": dataset.label} if dataset.label else {}]
    layers += [one.set for one in (*study.overrides, *dataset.overrides) if _matches(one, combination)]
    layers.append(study.variants.get(combination.get(VARIANT, "")) or {})
    layers.append({key: value for key, value in combination.items() if key not in (DATASET, VARIANT)})
    try:
        config = build_config(None, *map(_with_model_name, layers))
        if dataset.public:
            config = build_config(recipe(dataset.public, config.model.name), config.given())
    except UserError as error:
        place = describe({key: level_name(value) for key, value in combination.items()})
        raise UserError(f"For {place}: {error}") from None
    if "seed" in config.train.model_fields_set:
        raise UserError("A study takes its seeds from 'seeds:', such as seeds: [0, 1, 2]. Remove train.seed.")
    return config


def _with_model_name(layer: Mapping[str, Any]) -> dict[str, Any]:
    """`model: dcn` names the model, and leaves the model settings of earlier layers in place."""
    return {"model.name" if k == "model" and isinstance(v, str) else k: v for k, v in layer.items()}


def _matches(override: Override, combination: Mapping[str, Any]) -> bool:
    return all(key in combination and combination[key] in values for key, values in override.when.items())


def _shared_level(key: str, twins: list[Point], option_sets: list[set[str]]) -> str:
    """The twins' value for `key`, or nothing if they train the same model whatever its value."""
    levels = [twin.levels[key] for twin in twins if key in twin.levels]
    if not levels or (key != VARIANT and any(options <= set(levels) for options in option_sets)):
        return ""
    return levels[0]


def _option_sets(key: str, products: list[dict[str, list]]) -> Iterator[set[str]]:
    each = [set(map(level_name, axes.get(key, ()))) for axes in products]
    return (options for options in (*each, set().union(*each)) if len(options) > 1)


def _check_axes(study: Study, products: list[dict[str, list]]) -> None:
    runs = len(study.seeds) * sum(math.prod(map(len, axes.values())) for axes in products)
    if runs > MAX_RUNS:
        raise UserError(f"The grid has {runs:,} runs, and a study takes at most {MAX_RUNS:,}. Split it up.")
    for key in itertools.chain(*study.grid):
        if key in study.select:
            raise UserError(f"'{key}' is in both 'grid' and 'select'. Keep it in one of them.")
    if {DATASET, VARIANT} & {*itertools.chain(*study.grid), *study.select}:
        raise UserError(
            "Data sets and variants are not grid keys: list them under 'datasets' and 'variants'."
        )


def _check_override(override: Override, keys: list[str], combinations: list[dict[str, Any]]) -> None:
    """Catch a misspelt condition. A valid value that the grid happens to lack is allowed."""
    for key, values in override.when.items():
        if key not in keys:
            raise UserError(
                f"An override tests '{key}', which is not a key of the grid.{did_you_mean(key, keys)}"
            )
        used = [combination[key] for combination in combinations if key in combination]
        for value in (value for value in values if value not in used):
            if key in (DATASET, VARIANT):
                raise UserError(f"An override tests for the {key} '{value}', which the study does not have.")
            build_config(None, {key: value})


def _check_questions(study: Study, keys: list[str], points: list[Point]) -> None:
    names = short_names(keys)
    runs = [Run({names[key]: level for key, level in point.levels.items()}, None) for point in points]
    for question in study.questions:
        resolve(question, Results(runs, list(names.values())))
