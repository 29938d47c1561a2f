"""The `data` section of the configuration."""

import codecs
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from clickwise.data.limits import MAX_WIDTH
from clickwise.data.presets import PRESETS
from clickwise.errors import did_you_mean
from clickwise.settings import Settings

Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
]


def fold(name: str) -> str:
    """The form in which column names are compared."""
    return name.strip().casefold()


class ListConfig(Settings):
    """How to read one list column. What is left out is inferred."""

    separator: str | None = Field(
        default=None, min_length=1, max_length=1, description="Between items, in text."
    )
    limit: int | None = Field(default=None, ge=1, le=MAX_WIDTH, description="Overrides `data.list_limit`.")
    shares: str | Literal[False] | None = Field(
        default=None, description="The column whose ids the items are."
    )
    times: str | Literal[False] | None = Field(
        default=None, description="The list column with each item's time."
    )


class DataConfig(Settings):
    """How a log is read and encoded. Nothing here depends on the model or on the training seed."""

    label: str | None = Field(
        default=None, description="The click column. Inferred from its name if left out."
    )
    weight: str | None = Field(default=None, description="The column with each row's weight.")
    negative_rate: float = Field(
        default=1.0, gt=0, le=1, description="The share of non-clicks that the log kept."
    )
    time: str | None = Field(
        default=None, description="The column that orders rows; the latest ones validate."
    )
    valid_fraction: float | None = Field(
        default=None,
        gt=0,
        lt=1,
        description="The share of rows held out. By default a tenth, up to a million.",
    )

    categorical: Names = Field(default=(), description="Columns of ids.")
    numeric: Names = Field(default=(), description="Columns of quantities.")
    timestamps: Names = Field(default=(), description="Columns that give an hour and a weekday.")
    lists: dict[str, ListConfig] = Field(default={}, description="Tag sets and histories.")
    vectors: Names = Field(default=(), description="Lists of floats of one length, such as text embeddings.")
    ignore: Names = Field(default=(), description="Columns to leave out.")
    crosses: tuple[Annotated[tuple[str, ...], Field(min_length=2)], ...] = Field(
        default=(), description="Groups of columns whose combination is one more field."
    )

    min_count: int | None = Field(
        default=None, ge=1, description="Ids seen less often in training are unknown."
    )
    max_ids: int | None = Field(
        default=None, ge=1, description="Ids in all, the most frequent. 4 million unless `min_count` is set."
    )
    hash: dict[str, Annotated[int, Field(ge=2, le=1 << 30)]] = Field(
        default={}, description="Buckets, for each column that is hashed and has no vocabulary."
    )
    numbers: Literal["bins", "value"] = Field(default="bins", description="Quantile bins, or value x vector.")
    bins: int | None = Field(
        default=None, ge=2, le=1024, description="By default 8 to 100, by the number of rows."
    )
    list_limit: int = Field(default=50, ge=1, le=MAX_WIDTH, description="The latest items that a list keeps.")

    preset: str | None = Field(default=None, description="The settings of a published log: criteo or avazu.")
    columns: Names = Field(default=(), description="The column names of a file that has no header.")
    separator: str | None = Field(
        default=None, min_length=1, max_length=1, description="Between a line's cells."
    )
    encoding: str = Field(
        default="utf-8", description="The encoding of text files, such as cp1252 or utf-16."
    )
    decimal: Literal[".", ","] | None = Field(default=None, description="Settles a number such as 1,234.")
    time_format: str | None = Field(default=None, description="A strptime pattern, such as '%d/%m/%Y %H:%M'.")

    @field_validator("lists", mode="before")
    @classmethod
    def _accept_bare_names(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            return {name: {} if options is None else options for name, options in given.items()}
        if isinstance(given, str):
            return {given: {}}
        return {str(name): {} for name in given} if isinstance(given, list | tuple) else given

    @field_validator("separator", mode="before")
    @classmethod
    def _accept_tab_by_name(cls, given: Any) -> Any:
        if isinstance(given, str) and (not given.isascii() or given in ('"', "\r", "\n")):
            raise ValueError("the separator must be an ASCII character other than a quote or a line end.")
        return "\t" if given in ("tab", "\\t") else given

    @field_validator("encoding")
    @classmethod
    def _know_encoding(cls, name: str) -> str:
        try:
            "".encode(name)
            canonical = codecs.lookup(name).name
        except LookupError:
            raise ValueError(f"unknown encoding '{name}'. Common ones are cp1252 and utf-16.") from None
        return "utf-8" if canonical == "utf-8-sig" else canonical

    @field_validator("preset")
    @classmethod
    def _know_preset(cls, name: str | None) -> str | None:
        if name is not None and name not in PRESETS:
            hint = did_you_mean(name, PRESETS) or f" The presets are: {', '.join(PRESETS)}."
            raise ValueError(f"unknown preset '{name}'.{hint}")
        return name

    @model_validator(mode="after")
    def _give_each_column_one_role(self) -> Self:
        self.roles()
        return self

    def roles(self) -> dict[str, str]:
        """The setting that names each column, by the column's name as it was typed."""
        named: dict[str, Iterable[str | None]] = {
            "label": [self.label],
            "weight": [self.weight],
            "categorical": [*self.categorical, *self.hash],
            "numeric": self.numeric,
            "timestamps": self.timestamps,
            "lists": self.lists,
            "vectors": self.vectors,
            "ignore": self.ignore,
        }
        roles: dict[str, str] = {}
        folded: dict[str, str] = {}
        for role, names in named.items():
            for name in filter(None, names):
                if folded.setdefault(fold(name), role) != role:
                    raise ValueError(f"column '{name}' is in both '{folded[fold(name)]}' and '{role}'.")
                roles[name] = role
        return roles

    def over(self, below: Mapping[str, Any]) -> "DataConfig":
        """These settings, with those that are at their defaults taken from `below`."""
        return DataConfig.parse({**below, **self.model_dump(exclude_defaults=True)}, "data")

    def with_preset(self) -> "DataConfig":
        """The preset spelled out. A column that the user named keeps the user's role."""
        if self.preset is None:
            return self
        mine = {fold(name) for name in self.roles()}
        preset = dict(PRESETS[self.preset])
        for role in ("numeric", "ignore"):
            theirs = [name for name in preset.pop(role, ()) if fold(name) not in mine]
            preset[role] = [*theirs, *getattr(self, role)]
        given = self.model_dump(exclude_defaults=True, exclude={"numeric", "ignore"})
        return DataConfig.parse(preset | given, "data")
