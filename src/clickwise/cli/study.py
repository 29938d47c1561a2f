"""`clickwise study`."""

from pathlib import Path
from typing import Annotated

import typer

from clickwise.cli.options import Json
from clickwise.cli.output import note, print_json
from clickwise.cli.report import print_findings


def study(
    file: Annotated[Path, typer.Argument(metavar="STUDY.yaml", help="Data sets, a grid and seeds.")],
    out: Annotated[Path, typer.Option(help="The study's folder. Runs that it already has are kept.")],
    scheduler: Annotated[str | None, typer.Option(help="A Dask scheduler's address.")] = None,
    workers: Annotated[int | None, typer.Option(help="Local processes. By default one a core.")] = None,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Do failed runs again.")] = False,
    as_json: Json = False,
) -> None:
    """Train a grid of configurations, and report which differences are real."""
    from clickwise.report.run_study import run_study

    result = run_study(
        file, out, scheduler=scheduler, workers=workers, retry_failed=retry_failed, progress=note
    )
    (print_json if as_json else print_findings)(result)
    note(f"Wrote {out / 'results.csv'} and {out / 'report.html'}.")
