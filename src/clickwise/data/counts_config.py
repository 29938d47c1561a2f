"""The `counts` section of a configuration."""

from typing import Annotated

from pydantic import Field, PositiveInt

from clickwise.settings import Settings

MAX_ORDER = 6
MAX_COMBINATIONS = 64


class CountConfig(Settings):
    """Count features: the clicks and non-clicks seen with a row's values of some fields."""

    enabled: bool = False
    """`auto` decides for itself unless this is set."""
    combinations: (
        Annotated[
            tuple[Annotated[tuple[str, ...], Field(min_length=1, max_length=MAX_ORDER)], ...],
            Field(min_length=1, max_length=MAX_COMBINATIONS),
        ]
        | None
    ) = None
    """The fields to count over. By default they are chosen from the training rows."""
    max_combinations: Annotated[int, Field(ge=1, le=MAX_COMBINATIONS)] = 16
    folds: Annotated[int, Field(ge=2, le=64)] = 10
    max_keys: PositiveInt = 500_000
    """The most distinct values kept for one combination. The rarest are dropped."""
