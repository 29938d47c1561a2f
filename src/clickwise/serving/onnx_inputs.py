"""What the caller of an exported file supplies for each column."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from clickwise.data.columns import Categorical, Numeric, Timestamp
from clickwise.data.encoder import Encoder
from clickwise.data.lists import ItemList, Vector
from clickwise.errors import UserError


class Input(NamedTuple):
    name: str
    type: str
    """`string`, `float` or `double`, as ONNX calls them."""
    width: int | None
    """None for the shape [N]."""
    meaning: str

    @property
    def dtype(self) -> np.dtype:
        return np.dtype({"string": object, "float": np.float32, "double": np.float64}[self.type])

    @property
    def shape(self) -> list[str | int]:
        return ["N"] if self.width is None else ["N", self.width]


def inputs_of(encoder: Encoder) -> list[Input]:
    """In the order of the file's inputs."""
    inputs: list[Input] = []
    time_widths: dict[str, int] = {}
    for column in encoder.inputs:
        name = column.name
        match column:
            case Categorical():
                inputs.append(Input(name, "string", None, 'The id as text; "" if missing.'))
            case Numeric():
                inputs.append(Input(name, "float", None, "The number; NaN if missing."))
            case Timestamp():
                meaning = (
                    "Seconds since 1970-01-01 00:00 UTC; NaN if missing. Read a time without a zone as UTC."
                )
                inputs.append(Input(name, "double", None, meaning))
            case ItemList(width=width):
                meaning = (
                    f'The latest {width} items that are not empty, oldest first, padded with "" on the left.'
                )
                inputs.append(Input(name, "string", width, meaning))
                if column.times:
                    time_widths[column.times] = max(width, time_widths.get(column.times, 0))
            case Vector(width=width):
                inputs.append(
                    Input(name, "float", width, f"The vector's {width} numbers; NaN where missing.")
                )
            case _:
                raise UserError(f"Column '{name}' is of a kind that cannot be exported: {column.kind}.")
    meaning = "The time of each item of its history, in seconds, oldest first, padded with NaN on the left."
    return inputs + [Input(name, "double", width, meaning) for name, width in time_widths.items()]


def feeds(inputs: Sequence[Input], records: Sequence[Mapping[str, Any]]) -> dict[str, np.ndarray]:
    """Records whose cells are text, numbers, lists of those or None, as the arrays that the file takes."""
    arrays = {}
    for one in inputs:
        blank, width = "" if one.type == "string" else np.nan, one.width
        cells = [record[one.name] for record in records]
        if width is None:
            cells = [blank if cell is None else cell for cell in cells]
        else:
            cells = [([blank] * width + (cell or []))[-width:] for cell in cells]
        arrays[one.name] = np.array(cells, one.dtype)
    return arrays
