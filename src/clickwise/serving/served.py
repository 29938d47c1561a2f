"""The model that answers requests, and its replacement by a newly saved one."""

import ctypes
import gc
import hashlib
import logging
import platform
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa

from clickwise.data.cells import BadCell
from clickwise.data.encoder import Chunk
from clickwise.errors import UserError
from clickwise.pipeline import folder
from clickwise.pipeline.model import load
from clickwise.serving.limits import Limits
from clickwise.serving.probes import probe_records
from clickwise.serving.requests import Question, Reader, Refusal

log = logging.getLogger("clickwise.serving")
POLL_SECONDS = 0.25


class Served:
    """One saved model, checked and warmed up, and what it has seen."""

    def __init__(self, path: Path, limits: Limits, precision: str) -> None:
        self.version = version_of(path)
        self.model = model = load(path, precision=precision)
        self.reader = Reader([column.name for column in model.encoder.columns], limits)
        model.warm_up()
        scores = model.score(model.encoder.encode_records(probe_records(model.encoder, 64)).rows)
        sums = [float(tensor.sum()) for tensor in model.scorer.state_dict().values()]
        if not np.isfinite([*scores, *sums]).all():
            raise UserError(f"The model in {path} is damaged: its weights or scores are not all finite.")
        self.rows = 0
        self.unknown: Counter[str] = Counter()
        self.stray: Counter[str] = Counter()

    def encode(self, question: Question) -> Chunk:
        try:
            return self.model.encoder.encode_records(question.records)
        except BadCell as error:
            raise question.bad_cell(error.row, error.column, error.problem) from None
        except UserError as error:
            raise Refusal(422, str(error)) from None

    def count(self, chunk: Chunk) -> None:
        self.rows += len(chunk.rows)
        for total, counts in ((self.unknown, chunk.unknown), (self.stray, chunk.stray)):
            for name, count in counts.items():
                total[name] += count


def version_of(path: Path) -> str:
    """The manifest names every other file by its checksum, so its own checksum identifies the model."""
    folder.read_manifest(path)
    return hashlib.sha256((path / folder.MANIFEST).read_bytes()).hexdigest()[:12]


def _release_memory() -> None:
    """Give the system what loading left over, which the allocators would keep."""
    gc.collect()
    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


class Watcher:
    """Holds the current model. A request reads `current` once, so it never sees two models."""

    def __init__(self, path: Path, limits: Limits, precision: str = "fp32") -> None:
        self.path, self.limits, self.precision = path, limits, precision
        self._stamp, self._untidy = self._files(), True
        self.current = Served(path, limits, precision)
        self.switches = self.rejections = 0
        self.stale = False
        """Whether the folder holds something other than the current model."""

    def check(self) -> None:
        """Switch to the folder's model if it is new and works. A broken one is retried once it changes."""
        stamp = self._files()
        if stamp == self._stamp:
            if self._untidy:  # By now, the requests that held the old model have been answered.
                self._untidy = False
                _release_memory()
            return
        self._stamp = stamp
        try:
            if version_of(self.path) != self.current.version:
                self.current = Served(self.path, self.limits, self.precision)
                self.switches += 1
                log.info("Switched to model %s", self.current.version)
            self.stale = False
        except Exception as error:  # Whatever is wrong with the new model, the old one goes on.
            self.rejections, self.stale = self.rejections + 1, True
            log.error("Still serving model %s. %s", self.current.version, error)
        self._untidy = True

    def _files(self) -> set[tuple] | None:
        try:
            found = ((file.name, file.stat()) for file in folder.files_of(self.path))
            return {(name, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in found}
        except OSError:
            return None

    @contextmanager
    def watching(self) -> Iterator[None]:
        stop = threading.Event()

        def watch() -> None:
            while not stop.wait(POLL_SECONDS):
                self.check()

        thread = threading.Thread(target=watch, name="model watcher")
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
