"""`clickwise predict` and `clickwise evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from clickwise.cli import options
from clickwise.cli.output import note, print_json, print_metrics
from clickwise.errors import UserError


def predict(
    folder: options.ModelFolder,
    data: options.Logs,
    out: Annotated[Path, Option(help="The CSV file to write, with the column 'ctr'.")],
    keep: Annotated[list[str] | None, Option(metavar="COL", help="A column to copy. Repeatable.")] = None,
    encoding: options.Encoding = None,
    precision: options.Precision = "fp32",
) -> None:
    """Score a log: one probability for each row, in order."""
    from clickwise.cli.progress import print_notices
    from clickwise.data.scores import write_scores
    from clickwise.data.source import paths_of
    from clickwise.pipeline.folder import files_of
    from clickwise.pipeline.model import load

    model, kept = load(folder, encoding=encoding, precision=precision), list(dict.fromkeys(keep or ()))
    if out.is_dir():
        raise UserError(f"{out} is a folder. --out names the CSV file to write.")
    if out.exists() and any(out.samefile(path) for path in [*paths_of(data), *files_of(folder)]):
        raise UserError(f"The scores would replace {out}, which this command reads. Choose another --out.")
    chunks = model.stream(data, keep=kept, callback=print_notices)
    rows = write_scores(out, ((scores, chunk.kept) for scores, chunk in chunks), kept)
    note(f"Wrote {rows:,} scores to {out}")


def evaluate(
    folder: options.ModelFolder,
    data: options.Logs,
    group: Annotated[str | None, Option(metavar="COL", help="Also give the AUC within this column.")] = None,
    json: options.Json = False,
    encoding: options.Encoding = None,
    precision: options.Precision = "fp32",
) -> None:
    """Measure a model on a labelled log."""
    from clickwise.cli.progress import print_notices
    from clickwise.pipeline.model import load

    results = load(folder, encoding=encoding, precision=precision).evaluate(
        data, group, callback=print_notices
    )
    print_json(results) if json else print_metrics({"value": results})
