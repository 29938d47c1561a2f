"""`clickwise report`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from clickwise.cli.options import Json
from clickwise.cli.output import note, print_json
from clickwise.errors import UserError


def report(
    source: Annotated[Path, typer.Argument(help="A model's folder, a study's folder or a CSV of results.")],
    out: Annotated[Path | None, typer.Option(help="The HTML page to write.")] = None,
    factor: Annotated[
        str | None, typer.Option(help="The column to compare. By default each in turn.")
    ] = None,
    baseline: Annotated[str | None, typer.Option(help="The level to compare the others with.")] = None,
    where: Annotated[list[str] | None, typer.Option(metavar="COL=LEVEL", help="Hold a factor fixed.")] = None,
    metric: Annotated[str | None, typer.Option(help="The column of scores. By default the AUC.")] = None,
    data: Annotated[Path | None, typer.Option(help="Labelled rows to measure a model on.")] = None,
    as_json: Json = False,
) -> None:
    """Write an HTML report on a model, a study or any table of results."""
    from clickwise.report.write import write_report

    if any("=" not in condition for condition in where or ()):
        raise UserError("--where takes COL=LEVEL, such as layer_norm=false.")
    held = dict(condition.split("=", 1) for condition in where or ())
    result = write_report(source, out, factor=factor, baseline=baseline, where=held, metric=metric, data=data)
    (print_json if as_json else print_findings)(result)
    if out:
        note(f"Wrote {out}, and its figures and tables in the folder beside it.")


def print_findings(result: dict[str, Any]) -> None:
    for finding in result["findings"]:
        print("-", "".join(character if character.isprintable() else " " for character in finding["text"]))
