"""Generated raw rows that exercise a model's encoder: known, unknown, missing and extreme values."""

import math
import random
from typing import Any

from clickwise.data.columns import Binned, Categorical, Column, Scaled, Timestamp
from clickwise.data.encoder import Encoder
from clickwise.data.lists import ItemList, Vector
from clickwise.data.vocabulary import Vocabulary

_ODD_IDS = ["never seen", "NA", "null", "True", "7.0", "007", "1.50", "größe"]
_ODD_NUMBERS = [0.0, -1.0, 1e30, -math.inf, math.inf]


def probe_records(encoder: Encoder, rows: int) -> list[dict[str, Any]]:
    """Cells are text, numbers, lists of those, or None. Times are seconds. The first row is all missing."""
    rng = random.Random(0)
    records = [dict.fromkeys(column.name for column in encoder.columns) for _ in range(rows)]
    for record in records[1:]:
        reach = rng.random()  # Histories that share their times must be of one length.
        for column in encoder.inputs:
            if isinstance(column, ItemList):
                widths = (own.width for own in encoder.inputs if isinstance(own, ItemList))
                length = int(reach**2 * (max(widths) + 3))
                record[column.name] = [_known_id(encoder, column.vocabulary, rng) for _ in range(length)]
                if column.times:
                    record[column.times] = sorted(1.7e9 + rng.randrange(3600 * length) for _ in range(length))
            elif rng.random() > 0.05:
                record[column.name] = _cell(encoder, column, rng)
    return records


def _known_id(encoder: Encoder, name: str, rng: random.Random) -> str:
    vocabulary = encoder.vocabularies[name]
    if not isinstance(vocabulary, Vocabulary) or not len(vocabulary.texts):
        return str(rng.randrange(10**6))
    # Mostly early entries, whose combinations have counts.
    return str(vocabulary.texts[int((len(vocabulary.texts) + 1) ** rng.random()) - 1].as_py())


def _cell(encoder: Encoder, column: Column, rng: random.Random) -> Any:
    odd = rng.random() < 0.1
    match column:
        case Categorical():
            known = _known_id(encoder, column.name, rng)
            return rng.choice([*_ODD_IDS, f" {known} "]) if odd else known
        case Binned(edges=edges) if edges and not odd:
            return rng.choice(edges) * rng.choice([1, 1.001])
        case Scaled() if not odd:
            value = rng.uniform(column.low, column.high)
            return math.copysign(math.expm1(abs(value)), value) if column.log else value
        case Timestamp():
            return rng.randrange(10**9, 2 * 10**9)
        case Vector():
            return [rng.gauss(0, column.scale) for _ in range(column.width)]
    return rng.choice(_ODD_NUMBERS)
