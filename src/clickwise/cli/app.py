"""The `clickwise` command."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from clickwise import __version__
from clickwise.cli import (
    compare,
    datasets,
    demo,
    export,
    inspect,
    models,
    report,
    score,
    serve,
    study,
    train,
    tune,
)
from clickwise.cli.output import note
from clickwise.errors import UserError

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)
app.command()(demo.demo)
app.command()(train.train)
app.command()(score.predict)
app.command()(score.evaluate)
app.command()(compare.compare)
app.command()(study.study)
app.command()(report.report)
app.command()(inspect.inspect)
app.command()(tune.tune)
app.command()(export.export)
app.command()(serve.serve)
app.command()(models.models)
app.command()(datasets.datasets)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"clickwise {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Click-through-rate prediction: from a raw click log to a calibrated model."""


def _repeat_options(arguments: list[str]) -> list[str]:
    """After a command's own arguments, `--keep a b` means `--keep a --keep b`. So does `--set`."""
    needed = 3 if arguments[:1] == ["predict"] else 2
    if any(argument.startswith("-") for argument in arguments[:needed]):
        return arguments
    result: list[str] = []
    for argument in arguments:
        if result[-2:-1] in (["--keep"], ["--set"]) and not argument.startswith("-"):
            result.append(result[-2])
        result.append(argument)
    return result


def main() -> None:
    """Run a command. What the user can put right ends with one message and exit status 2."""
    gc.set_threshold(100_000)  # Collecting during the import of PyTorch finds nothing, slowly.
    atexit.register(gc.freeze)  # Nor is it worth taking PyTorch apart, object by object, on the way out.
    try:
        app(_repeat_options(sys.argv[1:]), prog_name="clickwise")
    except (UserError, OSError) as error:
        note(f"Error: {error}")
        sys.exit(2)
