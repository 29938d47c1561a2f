"""Results go to standard output; progress and notices to standard error."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from clickwise.files import strict_json

_METRICS = {
    "auc": "AUC",
    "group_auc": "group AUC",
    "logloss": "log loss",
    "normalized_entropy": "normalised entropy",
    "predicted_over_observed": "predicted / observed",
    "click_rate": "click rate",
    "rows": "rows",
}


def note(text: str) -> None:
    print(text, file=sys.stderr)


def print_json(result: Any) -> None:
    print(strict_json(result))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table whose cells are plain text, never markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in header:
        table.add_column(Text(title), overflow="fold")
    for row in rows:
        table.add_row(*(Text(f"{cell:.4f}" if isinstance(cell, float) else str(cell)) for cell in row))
    Console().print(table)


def print_metrics(columns: Mapping[str, Mapping[str, float]]) -> None:
    """Print sets of metrics side by side, each under its title."""
    names = [name for name in _METRICS if all(name in results for results in columns.values())]
    print_table(["", *columns], ([_METRICS[n], *(results[n] for results in columns.values())] for n in names))
