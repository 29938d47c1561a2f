"""`clickwise datasets`"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from clickwise.cli.output import note, print_table


def datasets(
    name: Annotated[str | None, typer.Argument(help="The data set to download and verify.")] = None,
) -> None:
    """List the public benchmark sets, or download and verify one."""
    from clickwise.data import public

    if name is None:
        rows = []
        for known in public.DATA_SETS.values():
            sizes = [
                f"{known.rows[split]:,}" if split in known.rows else ""
                for split in ("train", "valid", "test")
            ]
            here = all(path.exists() for path in public.files_of(known).values())
            rows.append([known.name, *sizes, "yes" if here else "no"])
        print_table(["name", "train", "valid", "test", "downloaded"], rows)
        print(
            "\nEach has its owner's terms, which `clickwise datasets NAME` shows. Use them for research only."
        )
        return
    data_set = public.require_data_set(name)
    with downloading(data_set.name) as progress:
        files = public.download(data_set, progress, verify=True)
    for path in files.values():
        print(path)
    note(f"The md5 sums match. Train with: clickwise train {data_set.name} --model deepfm --out model")


@contextmanager
def downloading(name: str) -> Iterator[Callable[[int, int | None], None]]:
    """Show a data set's credit and terms, and yield the callback of a progress bar."""
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TransferSpeedColumn

    from clickwise.data.public import require_data_set

    data_set, console = require_data_set(name), Console(stderr=True)
    note(f"{data_set.name}: {data_set.credit}.\nTerms: {data_set.terms} See {data_set.page}")
    columns = (BarColumn(), DownloadColumn(), TransferSpeedColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(name, visible=False)
        yield lambda done, total: bar.update(task, completed=done, total=total, visible=True)
