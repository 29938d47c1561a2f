"""One pass over a log, kept in a compact form until the encoder is fitted."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from clickwise.data import scratch
from clickwise.data.columns import Cells, Column
from clickwise.data.config import DataConfig
from clickwise.data.encoder import Encoder, count_strays, with_companions
from clickwise.data.outcomes import Outcomes, corrected
from clickwise.data.source import Source
from clickwise.data.vocabulary import TextTable
from clickwise.errors import UserError
from clickwise.rows import Rows


class StagedLog:
    """Every row, read but not encoded. Its ids are provisional: places in `tables`."""

    def __init__(
        self, source: Source, columns: Sequence[Column], config: DataConfig, time_format: str
    ) -> None:
        self.tables: dict[str, TextTable] = defaultdict(TextTable)
        self.strays: Counter[str] = Counter()
        self._columns, self._spool = columns, scratch.Spool()
        self.rows = 0
        outcomes = Outcomes(config, time_format)
        whole: dict[str, np.ndarray] = {}
        names = [outcomes.label, *(column.name for column in with_companions(columns))]
        for batch in source.batches([*names, *filter(None, (config.weight, config.time))]):
            parts = {
                "labels": outcomes.labels(batch),
                "weights": outcomes.weights(batch),
                "times": outcomes.times(batch),
            }
            for key, part in parts.items():
                if part is not None:
                    whole[key] = scratch.extended(whole.get(key, part[:0]), self.rows + len(batch))
                    whole[key][self.rows : self.rows + len(batch)] = part
            cells = {
                column.name: column.read(
                    batch, lambda name, array: self.tables[name].add(array), config.decimal
                )
                for column in columns
            }
            self.strays.update(count_strays(batch, cells))
            arrays = {(name, side): part[side] for name, part in cells.items() for side in (0, 1)}
            self._spool.append({key: array for key, array in arrays.items() if array is not None})
            self.rows += len(batch)
        if not self.rows:
            raise UserError(f"There are no rows in {source.name}.")
        self.labels = whole["labels"][: self.rows]
        self.weights, self.times = (
            whole[key][: self.rows] if key in whole else None for key in ("weights", "times")
        )

    def chunks(self) -> Iterator[tuple[slice, dict[str, Cells]]]:
        start = 0
        for arrays in self._spool:
            end = start + len(next(iter(arrays.values())))
            names = (column.name for column in self._columns)
            yield (
                slice(start, end),
                {name: Cells(arrays.get((name, 0)), arrays.get((name, 1))) for name in names},
            )
            start = end

    def encode(self, encoder: Encoder, final_ids: dict[str, np.ndarray]) -> Iterator[tuple[slice, Rows]]:
        """`final_ids` translates each table's provisional ids."""
        for span, cells in self.chunks():
            for column in encoder.inputs:
                part = cells[column.name]
                if column.vocabulary is not None and part.ids is not None:
                    cells[column.name] = part._replace(ids=final_ids[column.vocabulary].take(part.ids))
            labels = self.labels[span]
            weights = corrected(
                None if self.weights is None else self.weights[span], labels, encoder.config.negative_rate
            )
            times = None if self.times is None else self.times[span]
            rows = encoder.assemble(cells, len(labels))
            yield span, replace(rows, labels=labels.astype(np.float32), weights=weights, times=times)

    def close(self) -> None:
        self._spool.close()
