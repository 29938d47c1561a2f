"""Writes that either finish or leave the destination as it was."""

import hashlib
import json
import math
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


def beside(destination: Path) -> Path:
    """An unused hidden name in the destination's folder, with the same suffix."""
    return destination.with_name(f".{uuid.uuid4().hex[:12]}.{destination.name}")


def flush(path: Path) -> None:
    """Wait until the file is on disk, so that a rename cannot overtake its contents."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def atomic_file(destination: Path) -> Iterator[Path]:
    """Yield a path to write to, and rename it over `destination` if the block succeeds."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    draft = beside(destination)
    try:
        yield draft
        flush(draft)
        draft.replace(destination)
    finally:
        draft.unlink(missing_ok=True)


def fingerprint(value: Any) -> str:
    """A name for plain data, in hexadecimal. The order of its keys does not matter."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def strict_json(value: Any) -> str:
    """JSON that any parser reads: a number that is not finite becomes null."""
    return json.dumps(_finite(value), indent=2)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
