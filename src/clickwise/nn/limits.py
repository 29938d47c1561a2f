"""Limits on layers whose size grows with the square of the number of fields."""

from clickwise.errors import UserError

MAX_ROW_NUMBERS = 200_000
"""The most numbers that one layer may hold for one row: 3 GiB for a batch of 4,096."""
MAX_WEIGHTS = 250_000_000
"""The most weights in one layer: 4 GiB with their gradient and Adam's two moments."""


def check_row_size(what: str, numbers: int, setting: str = "model.embedding_dim") -> None:
    if numbers > MAX_ROW_NUMBERS:
        raise UserError(
            f"{what} would take {numbers:,} numbers for each row, and the limit is {MAX_ROW_NUMBERS:,}. "
            f"Lower {setting}, leave columns out with data.ignore, or choose another model."
        )


def check_weights(what: str, weights: int, remedy: str) -> None:
    if weights > MAX_WEIGHTS:
        raise UserError(f"{what} would have {weights:,} weights, and the limit is {MAX_WEIGHTS:,}. {remedy}")
