"""Writes the report that suits a source: a model, a study or a table of results."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clickwise.errors import UserError
from clickwise.study.config import StudySource
from clickwise.study.folder import MANIFEST, RESULTS, StudyFolder
from clickwise.study.question import Question, Request, can_answer

if TYPE_CHECKING:
    from clickwise.report.page import Page

Location = str | os.PathLike[str]


def write_report(
    source: Any,
    out: Location | None = None,
    *,
    factor: str | None = None,
    baseline: Any = None,
    where: Mapping[str, Any] | None = None,
    metric: str | None = None,
    data: Any = None,
) -> dict[str, Any]:
    """Write a self-contained HTML page to `out`, and return its findings and figures as plain data.

    `source` is a model or its folder, a study's folder, or a file or data frame of results. For results,
    `factor`, `baseline`, `where` and `metric` choose the question. For a model, `data` are labelled rows to
    measure it on, in place of the validation rows of its training.
    """
    if out is not None and Path(out).suffix.casefold() not in (".html", ".htm"):
        raise UserError(f"A report is an HTML page, so its name must end in .html, not '{out}'.")
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    is_study = path is not None and (path / MANIFEST).is_file()
    if hasattr(source, "scorer") or (path and path.is_dir() and not is_study):
        if factor or where or metric or baseline is not None:
            raise UserError("--factor, --baseline, --where and --metric are for results, not for one model.")
        page = _on_model(source, path, data)
    elif data is not None:
        raise UserError("--data is for a report on one model, not for results.")
    else:
        page = _on_results(source, path, Request(factor, baseline, where or {}), metric)
    if out is not None:
        page.write(Path(out))
    return page.data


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
    from clickwise.study.runner import run_grid

    outcome = run_grid(study, Path(out), scheduler, workers, retry_failed, progress or (lambda line: None))
    if len(outcome.errors) == outcome.runs:
        raise UserError(f"Every run failed, as {outcome.results} records. The first: {outcome.errors[0]}")
    return {"runs": outcome.runs, "trained": outcome.trained, **write_report(out, Path(out) / "report.html")}


def _on_model(source: Any, path: Path | None, data: Any) -> "Page":
    from clickwise.pipeline.diagnostics import diagnose_on
    from clickwise.pipeline.model import load
    from clickwise.report.model_page import model_page

    if path and (path / RESULTS).is_file():
        raise UserError(f"{path} is neither a model nor a study. Did you mean {path / RESULTS}?")
    model = load(path) if path else source
    summary = dict(model.summary)
    if data is not None:
        summary["metrics"] = {**summary["metrics"], "data": model.evaluate(data)}
        summary["diagnostics"] = diagnose_on(model, data)
    return model_page(summary, path.resolve().name if path else summary["model"])


def _on_results(source: Any, path: Path | None, request: Request, metric: str | None) -> "Page":
    from clickwise.report.study_page import study_page
    from clickwise.study.analysis import analyse
    from clickwise.study.loading import load_results

    manifest: dict[str, Any] = {}
    if path and path.is_dir():
        manifest, source = StudyFolder(path).manifest(), path / RESULTS
    results = load_results(source, metric, [*filter(None, [request.factor]), *request.where])
    saved = [Question.parse(question) for question in manifest.get("questions", ())]
    missing = max(0, manifest.get("runs", 0) - len(results.runs))
    if missing:
        saved = [question for question in saved if can_answer(question, results)]
    title = manifest.get("title") or (path.resolve().stem if path else "Results")
    return study_page(analyse(results, request.questions(results, saved)), title, missing)
