"""Writes the report that suits a source: a model, a study or a table of results."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clickwise.errors import UserError
from clickwise.pipeline import folder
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


def _on_model(source: Any, path: Path | None, data: Any) -> "Page":
    from clickwise.report.model_page import model_page

    if path and (path / RESULTS).is_file():
        raise UserError(f"{path} is neither a model nor a study. Did you mean {path / RESULTS}?")
    if data is not None:
        summary = _measured(source, path, data)
    else:
        summary = folder.read(path, lambda manifest, files: manifest["summary"]) if path else source.summary
    return model_page(summary, path.resolve().name if path else summary["model"])


def _measured(source: Any, path: Path | None, data: Any) -> dict[str, Any]:
    """The model's summary, with its scores on `data` and its diagnostics measured there."""
    from clickwise.pipeline.diagnostics import diagnose_on
    from clickwise.pipeline.model import load

    model = load(path) if path else source
    scores = {**model.summary["metrics"], "data": model.evaluate(data)}
    return model.summary | {"metrics": scores, "diagnostics": diagnose_on(model, data)}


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
