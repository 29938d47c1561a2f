"""One run of a study, as any worker process carries it out."""

import hashlib
import os
import threading
import time
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from clickwise.errors import UserError

if TYPE_CHECKING:
    from clickwise.data.prepare import Prepared

Record = dict[str, Any]
"""A run's outcome: `status`, and its measurements or its `error`."""

_ONE_AT_A_TIME = threading.Lock()
"""Training seeds the process's random generator, which two runs at once would share."""


@dataclass(frozen=True)
class Source:
    """A data set under one choice of data settings."""

    files: tuple[str | None, ...]
    """Train, valid and test."""
    settings: str
    """The `data` section, as JSON."""

    def prepare(self) -> "Prepared":
        """Encode the data, or find them in the cache."""
        from clickwise.data.config import DataConfig
        from clickwise.data.prepare import prepare

        train, valid, test = self.files
        return prepare(train, DataConfig.model_validate_json(self.settings), valid, test)


@dataclass(frozen=True)
class Job:
    source: Source
    data_key: str
    settings: dict[str, Any]
    threads: int
    plugins: str
    """Where users' own models come from."""


def run(job: Job) -> Record:
    """Train and score one model. What goes wrong becomes part of the record."""
    with _ONE_AT_A_TIME:
        try:
            prepared = _prepared(job.source, job.data_key)
        except Exception as error:
            return failure(error, retry=True)
        try:
            return _train(job, prepared)
        except Exception as error:
            return failure(error, retry=not isinstance(error, UserError))


def failure(error: BaseException, *, retry: bool) -> Record:
    """`retry` marks a fault of the machine, not of the settings: the study's next start tries again."""
    reason = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
    return {"status": "failed", "error": " ".join(reason.split())[:500], "retry": retry}


def digest(prepared: "Prepared") -> str:
    """A hash of the encoded rows, so that a file which is only moved or saved again keeps its runs."""
    found = hashlib.sha256(repr(prepared.encoder.fields).encode())
    for rows in filter(None, (prepared.train, prepared.valid, prepared.test)):
        found.update(f"{len(rows)} rows".encode())
        for chunk in rows.chunks(1 << 18):
            for array in vars(chunk).values():
                found.update(b"-" if array is None else array.tobytes())
    return found.hexdigest()


def warm_up() -> None:
    """Import what a run needs, while the study is still being checked and its data encoded."""
    import clickwise.pipeline.fit  # noqa: F401


def _train(job: Job, prepared: "Prepared") -> Record:
    from clickwise.models.registry import PLUGINS_VARIABLE
    from clickwise.pipeline.config import Config
    from clickwise.pipeline.fit import fit

    if job.plugins:
        os.environ[PLUGINS_VARIABLE] = job.plugins
    _use_threads(job.threads)
    started = time.monotonic()
    summary = fit(prepared, Config.parse(job.settings)).summary
    test, valid = summary["metrics"]["test"], summary["metrics"]["valid"]
    if not 0 <= test["auc"] <= 1:
        raise UserError("The test rows have no AUC: they need both clicks and non-clicks.")
    return {
        "status": "ok",
        **{name: test[name] for name in ("auc", "logloss")},
        **{f"valid_{name}": valid[name] for name in ("auc", "logloss")},
        **{name: summary[name] for name in ("parameters", "flops", "epochs", "config", "history")},
        "seconds": round(time.monotonic() - started, 3),
    }


@lru_cache(maxsize=1)
def _use_threads(count: int) -> None:
    import threadpoolctl
    import torch

    threadpoolctl.threadpool_limits(count)
    torch.set_num_threads(count)


@lru_cache(maxsize=8)
def _prepared(source: Source, key: str) -> "Prepared":
    """The rows. Without a test file, half of the validation rows are set aside, unseen by any choice."""
    import numpy as np

    prepared = source.prepare()
    if digest(prepared) != key:
        raise UserError(f"{source.files[0]} has changed since the study started, or differs on this worker.")
    if prepared.test is not None:
        return prepared
    order = np.random.default_rng(0).permutation(len(prepared.valid))
    order = order[np.argsort(prepared.valid.clicks[order], kind="stable")]  # Both halves get their clicks.
    return replace(
        prepared, valid=prepared.valid[np.sort(order[::2])], test=prepared.valid[np.sort(order[1::2])]
    )
