"""A study file."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from clickwise.data.public import files_of, require_data_set
from clickwise.errors import UserError
from clickwise.settings import SECTIONS, Settings
from clickwise.study.question import Question
from clickwise.yaml_text import parse_yaml

StudySource = Mapping[str, Any] | str | os.PathLike[str]


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple | range) else [value]


def _as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


Options = Annotated[list[Any], BeforeValidator(_as_list), Field(min_length=1)]
Location = Annotated[str, BeforeValidator(_as_text)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]


class Override(Settings):
    """Settings for the cells that have one of the listed values for each key of `when`."""

    when: dict[str, Options]
    set: dict[str, Any]


class _WithSettings(Settings):
    base: dict[str, Any] = Field(default_factory=dict)
    overrides: tuple[Override, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _gather_settings(cls, given: Any) -> Any:
        """Sections and dotted keys may stand beside the other keys, as if they were under `base`."""
        if not isinstance(given, Mapping) or not isinstance(given.get("base", {}), Mapping):
            return given
        loose = {
            k: v for k, v in given.items() if k not in cls.model_fields and str(k).split(".")[0] in SECTIONS
        }
        return {k: v for k, v in given.items() if k not in loose} | {
            "base": {**given.get("base", {}), **loose}
        }


class Dataset(_WithSettings):
    train: Location | None = None
    valid: Location | None = None
    test: Location | None = None
    public: str | None = None
    """In place of files: a set that `clickwise datasets` lists. It brings each model's published recipe."""
    label: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_one_path(cls, given: Any) -> Any:
        return {"train": given} if isinstance(given, str | os.PathLike) else given

    @model_validator(mode="after")
    def _have_one_origin(self) -> Self:
        if (self.train is None) == (self.public is None) or (self.public and (self.valid or self.test)):
            raise ValueError("name either its files, as train, valid and test, or a public set, as public.")
        return self

    def files(self, folder: Path) -> tuple[str | None, ...]:
        """The train, valid and test paths: variables filled in, and relative ones taken from `folder`."""
        if self.public:
            found = files_of(require_data_set(self.public))
            return tuple(
                str(found[split]) if split in found else None for split in ("train", "valid", "test")
            )
        return tuple(path and _locate(path, folder) for path in (self.train, self.valid, self.test))


class Study(_WithSettings):
    title: str = ""
    datasets: Annotated[dict[str, Dataset], Field(min_length=1)]
    grid: Annotated[list[dict[str, Options]], BeforeValidator(_as_list), Field(min_length=1)] = Field(
        default_factory=lambda: [dict[str, Any]()]
    )
    """One product of values, or several."""
    variants: dict[str, dict[str, Any] | None] = Field(default_factory=dict)
    """Named settings, each of which is run on the whole grid."""
    select: dict[str, Options] = Field(default_factory=dict)
    seeds: Annotated[tuple[Seed, ...], Field(min_length=1)] = (0, 1, 2)
    threads: PositiveInt = 1
    """For each run. It is fixed here because a run's rounding depends on it."""
    questions: tuple[Question, ...] = ()


def read_study(source: StudySource) -> tuple[Study, Path]:
    """The study, and the folder that its relative paths start from."""
    if isinstance(source, Mapping):
        return Study.parse(source), Path.cwd()
    path = Path(source)
    given = parse_yaml(path.read_bytes(), str(path))
    if not isinstance(given, Mapping):
        raise UserError(f"{path} must hold a study: 'datasets:', 'grid:' and 'seeds:'.")
    return Study.parse({"title": path.stem, **given}), path.absolute().parent


def _locate(path: str, folder: Path) -> str:
    expanded = os.path.expandvars(path)
    if unset := re.search(r"\$\{?([A-Za-z_]\w*)", expanded):
        raise UserError(f"The path '{path}' uses the environment variable {unset[1]}, which is not set.")
    return str(folder / Path(expanded).expanduser())
