"""Where runs go: processes on this machine, or a Dask cluster. Both are `concurrent.futures` executors."""

import os
import queue
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from joblib.externals import loky

from clickwise.errors import UserError, import_extra
from clickwise.study.worker import warm_up

ATTEMPTS = 3
"""How many processes a run may take down with it before it is recorded as failed."""


class LocalPool(Executor):
    """Long-lived worker processes. Each has its own queue, so one that dies disturbs no other run."""

    def __init__(self, workers: int, threads: int) -> None:
        # loky replaces a process that has grown, between two runs, and nothing is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs", module="joblib")
        self._environment = {f"{library}_NUM_THREADS": str(threads) for library in ("OMP", "MKL", "OPENBLAS")}
        self._feeders = ThreadPoolExecutor(workers)
        self._lock, self._closed = threading.Lock(), False
        self._started: list[loky.ProcessPoolExecutor] = []
        self._idle: queue.LifoQueue[loky.ProcessPoolExecutor | None] = queue.LifoQueue()
        early = min(workers, 4)  # The rest start when there is work for them.
        for place in range(workers):
            self._idle.put(self._start() if place >= workers - early else None)

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future:
        return self._feeders.submit(self._call, function, *args, **kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Stop at once, whatever is running."""
        with self._lock:
            self._closed = True
        self._feeders.shutdown(wait=False, cancel_futures=True)
        for process in self._started:
            process.shutdown(kill_workers=True)
        self._feeders.shutdown(wait=wait)

    def _call(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        process = self._idle.get()
        try:
            for _ in range(ATTEMPTS):
                try:
                    process = process or self._start()
                    return process.submit(function, *args, **kwargs).result()
                except BrokenExecutor:
                    process = None
            raise UserError(
                f"The run's process died {ATTEMPTS} times. It may need more memory: try fewer workers."
            )
        finally:
            self._idle.put(process)

    def _start(self) -> loky.ProcessPoolExecutor:
        with self._lock:
            if self._closed:
                raise RuntimeError("The pool is shut down.")
            process = loky.ProcessPoolExecutor(
                1, initializer=_follow_parent, initargs=(os.getpid(),), env=self._environment
            )
            process.submit(warm_up)
            self._started.append(process)
            return process


@contextmanager
def open_pool(scheduler: str | None, workers: int | None, threads: int) -> Iterator[Executor]:
    if scheduler is None:
        if workers is not None and workers < 1:
            raise UserError(f"--workers must be at least 1, not {workers}.")
        with LocalPool(workers or max(1, loky.cpu_count() // threads), threads) as pool:
            yield pool
        return
    if workers is not None:
        raise UserError("--workers is for a local study. With --scheduler, the cluster's workers are used.")
    distributed = import_extra("distributed", "cluster")
    try:
        client = distributed.Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with client:
        yield client.get_executor(pure=False)


def _follow_parent(parent: int) -> None:
    """End this worker when the study's process is gone, as it is after `kill -9`."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
