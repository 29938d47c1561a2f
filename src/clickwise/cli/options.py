"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

ModelFolder = Annotated[Path, Argument(metavar="DIR", help="A saved model.")]
Log = Annotated[str, Argument(help="A file, folder or glob.")]
Logs = Annotated[list[str], Argument(metavar="DATA...", help="The log: files, folders or globs.")]
Label = Annotated[str | None, Option(help="The click column. Found by its name if left out.")]
Valid = Annotated[str | None, Option(help="The validation log. Without it, rows of DATA are held out.")]
ConfigFile = Annotated[Path | None, Option(help="A YAML file of settings.")]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="One setting. Repeatable.")
]
Seed = Annotated[int | None, Option(help="The same seed gives the same weights.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Precision = Annotated[str, Option(help="fp32, or bf16: faster where the CPU has it, and less exact.")]
Encoding = Annotated[str | None, Option(help="The file's text encoding, if not that of the training log.")]
