"""The folder of encoded logs: private to the user, bounded, and safe under crashes and concurrent use."""

import os
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout

from clickwise.errors import UserError
from clickwise.files import flush

T = TypeVar("T")

DEFAULT_GB = 20.0
_ENTRY = re.compile(r"[0-9a-f]{32}(\.draft)?")


def cache_folder(part: str = "encoded") -> Path:
    """A folder that only this user can enter, below `$CLICKWISE_CACHE`."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    folder = Path(os.environ.get("CLICKWISE_CACHE") or user_cache / "clickwise").expanduser() / part
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot create {folder}: {error.strerror}. Set CLICKWISE_CACHE.") from None
    return folder


def _lock(entry: Path) -> FileLock:
    # Entries share 256 lock files, because a lock file cannot be deleted safely.
    return FileLock(entry.with_name(f"{entry.name[:2]}.lock"))


def cached(key: str, write: Callable[[Path], None], read: Callable[[Path], T]) -> T:
    """Read the entry `key`. If it is absent or damaged, one process writes it while the others wait."""
    entry, room = cache_folder() / key, _room()
    draft = entry.with_suffix(".draft")
    with _lock(entry):
        with suppress(OSError, ValueError, KeyError, EOFError):
            os.utime(entry)
            return read(entry)
        for folder in (entry, draft):
            shutil.rmtree(folder, ignore_errors=True)
        try:
            draft.mkdir()
            write(draft)
            for path in draft.iterdir():
                flush(path)
            draft.rename(entry)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        result = read(entry)
    _prune(entry, room)
    return result


def _room() -> float:
    given = os.environ.get("CLICKWISE_CACHE_GB") or DEFAULT_GB
    try:
        return float(given) * 1e9
    except ValueError:
        raise UserError(f"CLICKWISE_CACHE_GB must be a number of gigabytes, not '{given}'.") from None


def _prune(keep: Path, room: float) -> None:
    """Delete abandoned drafts, and the least recently used entries that do not fit. Open maps survive."""
    entries = []
    for entry in keep.parent.iterdir():
        if _ENTRY.fullmatch(entry.name):
            with suppress(OSError):
                size = sum(path.stat().st_size for path in entry.iterdir())
                entries.append((entry.stat().st_mtime, size, entry))
    for _, size, entry in sorted(entries, reverse=True):
        room -= 0 if entry.suffix else size
        if entry != keep and (entry.suffix or room < 0):
            with suppress(Timeout), _lock(entry).acquire(blocking=False):
                shutil.rmtree(entry, ignore_errors=True)
