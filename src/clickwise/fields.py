"""What an encoded row holds: the contract between encoders and networks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

MISSING = 0
"""The id of an empty cell, and the padding of a list."""
UNKNOWN = 1
"""The id of a value that is not in the vocabulary."""
FIRST_ID = 2
"""The id of a vocabulary's first entry, or of the lowest bin."""


@dataclass(frozen=True)
class Field:
    """One input of a network. A row is a vector of int32 ids and one of float32 values, in field order.

    | kind     | ids     | values             | embedding                                        |
    |----------|---------|--------------------|--------------------------------------------------|
    | `id`     | 1       |                    | the id's row                                     |
    | `value`  | 1       | 1                  | value x the id's row (`MISSING` has the value 1) |
    | `list`   | `width` | `width` if `timed` | the mean of the items' rows                      |
    | `vector` |         | `width`            | a learned projection                             |

    Ids count from 0 within each field. A list runs from oldest to latest, padded on the left with
    `MISSING`. If it is `timed`, its values are each item's seconds before the latest item.
    """

    name: str
    kind: Literal["id", "value", "list", "vector"] = "id"
    size: int = 0
    """Rows of the table that the field owns, `MISSING` and `UNKNOWN` included."""
    width: int = 1
    shares: str | None = None
    """For a history: the `id` field whose rows it uses. Its own `size` is then 0."""
    timed: bool = False
    ordered: bool = False
    """The ids are the bins of a number, in ascending order."""
    crossed: bool = False
    """An `id` field that is a combination of others, named in `data.crosses`."""

    @property
    def id_count(self) -> int:
        return 0 if self.kind == "vector" else self.width

    @property
    def value_count(self) -> int:
        return self.width if self.kind in ("value", "vector") or self.timed else 0


def spans(fields: Sequence[Field]) -> list[tuple[slice, slice]]:
    """For each field, its columns among a row's ids and among its values."""
    result, ids, values = [], 0, 0
    for field in fields:
        result.append((slice(ids, ids + field.id_count), slice(values, values + field.value_count)))
        ids, values = ids + field.id_count, values + field.value_count
    return result


def id_columns(fields: Sequence[Field]) -> dict[str, int]:
    """The `id` fields, and the column of each among a row's ids."""
    return {f.name: ids.start for f, (ids, _) in zip(fields, spans(fields), strict=True) if f.kind == "id"}
