"""Carrying a network's weights over to larger vocabularies."""

import torch

from clickwise.fields import UNKNOWN
from clickwise.models import Network


@torch.no_grad()
def grow(base: Network, grown: Network) -> None:
    """Give `grown` the weights of `base`. A new id starts as its field's unknown row, so no score changes."""
    table = grown.embedding.table
    for old, new in zip(base.fields, grown.fields, strict=True):
        if old.size:
            source = base.embedding.table[base.embedding.first_row[old.name] :][: old.size]
            target = table[grown.embedding.first_row[new.name] :][: new.size]
            target[: old.size], target[old.size :] = source, source[UNKNOWN]
    grown.load_state_dict(base.state_dict() | {"embedding.table": table})
