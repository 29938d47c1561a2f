"""`clickwise inspect`"""

from pathlib import Path
from typing import Annotated

import typer


def inspect(
    data: Annotated[str, typer.Argument(help="A file, a folder or a glob.")],
    label: Annotated[str | None, typer.Option(help="The click column.")] = None,
    config: Annotated[Path | None, typer.Option(help="A YAML file of settings.")] = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting, such as data.time=ts.")
    ] = None,
) -> None:
    """Show each column's inferred role and why, as YAML that --config accepts."""
    from clickwise.data.describe import describe
    from clickwise.data.prepare import prepare
    from clickwise.pipeline.config import build_config, parse_assignments

    settings = build_config(config, parse_assignments(assignments or ()), label=label)
    print(describe(prepare(data, settings.data)))
