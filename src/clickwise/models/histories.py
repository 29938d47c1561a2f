"""Finding a log's behaviour histories and their targets, for the models that read them."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor

from clickwise.errors import UserError
from clickwise.fields import Field
from clickwise.nn.embedding import Embedded, History


class Behaviour(NamedTuple):
    """Lists that describe the same events, such as items and their categories, as positions of fields."""

    lists: list[int]
    targets: list[int]

    def read(self, x: Embedded) -> tuple[History, Tensor]:
        """Each event's vectors side by side, and the target's in the same order."""
        parts = [x.histories[position] for position in self.lists]
        items = torch.cat([part.items for part in parts], dim=2)
        mask = reduce(torch.logical_or, [part.mask for part in parts])
        ages = next((part.ages for part in parts if part.ages is not None), None)
        return History(items, mask, ages), torch.cat([x.deep[:, target] for target in self.targets], dim=1)


def has_history(fields: Sequence[Field]) -> bool:
    return any(field.kind == "list" and field.shares for field in fields)


def find_histories(fields: Sequence[Field], model: str) -> list[Behaviour]:
    """Histories of one length are read as one, unless they share a target, as clicks and purchases do."""
    if not has_history(fields):
        raise UserError(
            f"The model '{model}' needs a behaviour history, and this log has none: a list column of earlier "
            "values of another column, such as item_history beside item. Name it that way, pair it with its "
            "target in data.lists.COLUMN.shares, or choose another model."
        )
    positions = {field.name: position for position, field in enumerate(fields)}
    found: list[Behaviour] = []
    for position, field in enumerate(fields):
        if field.kind == "list" and field.shares:
            target = positions[field.shares]
            same = [b for b in found if fields[b.lists[0]].width == field.width and target not in b.targets]
            if same:
                same[0].lists.append(position)
                same[0].targets.append(target)
            else:
                found.append(Behaviour([position], [target]))
    return found
