"""A study from its file to its report, in one call."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from clickwise.errors import UserError
from clickwise.report.write import Location, write_report
from clickwise.study.config import StudySource
from clickwise.study.runner import run_grid


def run_study(
    study: StudySource,
    out: Location,
    *,
    scheduler: str | None = None,
    workers: int | None = None,
    retry_failed: bool = False,
    progress: Callable[[str], None] | None = None,
) -> dict[str, Any]:
    """Carry out the runs that the folder `out` lacks, and write `results.csv` and `report.html` there.

    `study` is a YAML file or the same as a mapping. Runs go to `workers` local processes, or to the Dask
    `scheduler`. `progress` is given a line of text for each step. Returns what `write_report` does.
    """
    outcome = run_grid(study, Path(out), scheduler, workers, retry_failed, progress or (lambda line: None))
    if len(outcome.errors) == outcome.runs:
        raise UserError(f"Every run failed, as {outcome.results} records. The first: {outcome.errors[0]}")
    return {"runs": outcome.runs, "trained": outcome.trained, **write_report(out, Path(out) / "report.html")}
