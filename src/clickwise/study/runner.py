"""Carries out the runs of a study that its folder does not have yet."""

import hashlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, as_completed
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from clickwise.data.public import benchmark
from clickwise.errors import UserError
from clickwise.settings import merge
from clickwise.study import worker
from clickwise.study.config import Study, StudySource, read_study
from clickwise.study.folder import RESULTS, StudyFolder
from clickwise.study.ledger import Entry, results_csv
from clickwise.study.pools import open_pool
from clickwise.study.results import DATASET, describe, short_names
from clickwise.study.worker import Job, Record, Source

if TYPE_CHECKING:
    from clickwise.study.grid import Grid

Say = Callable[[str], None]

_ALL_TRAINING_CHANGED = "0.1.0"
_TRAINING_CHANGED = dict.fromkeys(
    ["adaensemble", "afm", "auto", "autoint", "ecanfm", "fibinet", "finalmlp", "hofm", "nfm"], "0.2.0"
)
"""The latest release in which the same settings came to train another model. Earlier runs are done again."""


@dataclass(frozen=True)
class Outcome:
    results: Path
    runs: int
    trained: int
    """Runs done by this call. The folder already had the others."""
    errors: list[str]
    """The reason of each failed run."""


def run_grid(
    source: StudySource, out: Path, scheduler: str | None, workers: int | None, retry_failed: bool, say: Say
) -> Outcome:
    study, home = read_study(source)
    files = {name: dataset.files(home) for name, dataset in study.datasets.items()}
    folder = StudyFolder(out)
    folder.check_usable()
    with open_pool(scheduler, workers, study.threads) as pool:
        from clickwise.study.grid import expand  # Imports torch, as the pool's workers are doing now.

        grid = expand(study)
        if public := [dataset.public for dataset in study.datasets.values() if dataset.public]:
            say(f"Downloading {', '.join(public)}, unless the cache has them.")
            grid = expand(study, cache(lambda name, model: benchmark(name, model).settings))
        entries, jobs = _plan(study, grid, files, say)
        questions = [question.model_dump(mode="json") for question in study.questions]
        with folder.writing({"title": study.title, "runs": len(entries), "questions": questions}):
            records = dict(_kept_records(folder, jobs, retry_failed))
            missing = _interleaved([entry for entry in entries if entry.run not in records])
            skipped = f", after skipping {grid.duplicates * len(study.seeds)} duplicates" * bool(
                grid.duplicates
            )
            say(f"{len(jobs)} runs{skipped}: {len(records)} already done, {len(missing)} to do.")
            progress = _Progress(len(missing), say)
            folder.write(RESULTS, results_csv(entries, records, list(study.select)))
            for run, record in _execute(pool, {run: jobs[run] for run in missing}):
                records[run] = record
                folder.save_record(run, record)
                if progress.advance(missing[run], record):
                    folder.write(RESULTS, results_csv(entries, records, list(study.select)))
    errors = [record["error"] for record in records.values() if record["status"] != "ok"]
    return Outcome(out / RESULTS, len(jobs), len(missing), errors)


def _plan(
    study: Study, grid: "Grid", files: Mapping[str, tuple[str | None, ...]], say: Say
) -> tuple[list[Entry], dict[str, Job]]:
    """Encode each data set once, and name each run by what determines its result."""
    from clickwise.models.registry import plugin_sources
    from clickwise.study.grid import identity

    plugins = plugin_sources({point.config.model.name for point in grid.points} - {"auto"})
    data_keys: dict[Source, str] = {}
    entries, jobs = [], {}
    for point in grid.points:
        name, config = point.levels[DATASET], point.config
        source = Source(files[name], config.data.model_dump_json(exclude_unset=True))
        if source not in data_keys:
            data_keys[source] = _encode(name, source, say)
        release = _TRAINING_CHANGED.get(config.model.name, _ALL_TRAINING_CHANGED)
        for seed in dict.fromkeys(study.seeds):
            what = f"{release} {data_keys[source]} {identity(config)} {seed}"
            run = hashlib.sha256(what.encode()).hexdigest()[:20]
            entries.append(Entry(run, point.levels, seed))
            settings = merge(config.given(), {"train.seed": seed})
            jobs[run] = Job(source, data_keys[source], settings, study.threads, plugins)
    return entries, jobs


def _encode(name: str, source: Source, say: Say) -> str:
    try:
        prepared = source.prepare()
    except UserError as error:
        raise UserError(f"In the data set '{name}': {error}") from None
    unseen = (
        "" if prepared.test is not None else " With no test file, half of the validation rows serve as one."
    )
    say(f"{name}: {len(prepared.train):,} training rows.{unseen}")
    for notice in prepared.notices:
        say(f"{name}: {notice}")
    return worker.digest(prepared)


def _kept_records(
    folder: StudyFolder, jobs: Mapping[str, Job], retry_failed: bool
) -> Iterator[tuple[str, Record]]:
    for run in jobs:
        record = folder.record(run)
        if record and (record["status"] == "ok" or not (retry_failed or record["retry"])):
            yield run, record


def _interleaved(entries: Sequence[Entry]) -> dict[str, Entry]:
    """Seed by seed, and otherwise in the order of their hashes: the runs so far are then a fair sample."""
    return {entry.run: entry for entry in sorted(entries, key=lambda entry: (entry.seed, entry.run))}


def _execute(pool: Executor, jobs: Mapping[str, Job]) -> Iterator[tuple[str, Record]]:
    runs = {pool.submit(worker.run, job): run for run, job in jobs.items()}
    for future in as_completed(runs):
        if future.cancelled():
            raise UserError("The cluster dropped the study. Start it again to go on: finished runs are kept.")
        error = future.exception()
        yield runs[future], worker.failure(error, retry=True) if error else future.result()


class _Progress:
    """Says a line for each finished run, with the time left."""

    def __init__(self, total: int, say: Say) -> None:
        self.total, self.say, self.done = total, say, 0
        self.started = self.published = time.monotonic()

    def advance(self, entry: Entry, record: Record) -> bool:
        """Returns whether the table is due to be rewritten, which a large study does less often."""
        self.done += 1
        now = time.monotonic()
        minutes, seconds = divmod(round((now - self.started) / self.done * (self.total - self.done)), 60)
        left = f"{minutes // 60}:{minutes % 60:02}:{seconds:02} left"
        levels = describe(
            dict(zip(short_names(list(entry.levels)).values(), entry.levels.values(), strict=True))
        )
        result = f"AUC {record['auc']:.4f}" if record["status"] == "ok" else f"FAILED. {record['error']}"
        self.say(f"[{self.done}/{self.total}, {left}] {levels}, seed = {entry.seed}: {result}")
        due = self.done == self.total or now - self.published > self.total / 1000
        self.published = now if due else self.published
        return due
