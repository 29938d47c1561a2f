"""Encoded rows on disk: one flat file per array, appended to in chunks and read as memory maps."""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np

from clickwise.rows import Rows


class RowFiles:
    """Collects the rows of each split in a folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._layouts: dict[str, dict[str, tuple[str, list[int]]]] = defaultdict(dict)

    def append(self, split: str, rows: Rows) -> None:
        for name, array in vars(rows).items():
            if array is not None:
                _, shape = self._layouts[split].setdefault(name, (array.dtype.str, [0, *array.shape[1:]]))
                shape[0] += len(array)
                with (self.folder / f"{split}.{name}").open("ab") as file:
                    file.write(np.ascontiguousarray(array).reshape(-1).data)

    def finish(self) -> dict[str, Rows]:
        (self.folder / "rows.json").write_text(json.dumps(self._layouts), encoding="utf-8")
        return map_rows(self.folder)


class RowLists:
    """The same, in memory."""

    def __init__(self) -> None:
        self._parts: dict[str, list[Rows]] = defaultdict(list)

    def append(self, split: str, rows: Rows) -> None:
        self._parts[split].append(rows)

    def finish(self) -> dict[str, Rows]:
        return {split: Rows.concatenate(parts) for split, parts in self._parts.items()}


def map_rows(folder: Path) -> dict[str, Rows]:
    """Read-only maps. A file that is too short raises ValueError."""

    def mapped(path: Path, dtype: str, shape: list[int]) -> np.ndarray:
        return (
            np.empty(shape, dtype)
            if 0 in shape
            else np.asarray(np.memmap(path, dtype, "r", shape=tuple(shape)))
        )

    layouts = json.loads((folder / "rows.json").read_text(encoding="utf-8"))
    return {
        split: Rows(**{name: mapped(folder / f"{split}.{name}", *layout) for name, layout in arrays.items()})
        for split, arrays in layouts.items()
    }
