"""Training events on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from clickwise.cli.output import note
from clickwise.training.events import Callback, Event, Notice, Progressed, Validated

_LOG_SECONDS = 30


def print_notices(event: Event) -> None:
    if isinstance(event, Notice):
        note(event.text if not event.text.startswith("WARNING") else f"\n*** {event.text}\n")


@contextmanager
def training_progress() -> Iterator[Callback]:
    """A line for each check. Between checks, a bar on a terminal and an occasional line in a log."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    terminal = sys.stderr.isatty()
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeRemainingColumn()
    bar = Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4)
    task, speed, last_line = bar.add_task("reading the log", total=None), "", time.monotonic()

    def show(event: Event) -> None:
        nonlocal speed, last_line
        print_notices(event)
        if isinstance(event, Progressed):
            speed = f"  {event.rows_per_second:,.0f} rows/s"
            text = f"{event.model}  epoch {event.epoch:.1f}  loss {event.loss:.4f}{speed}"
            bar.update(task, description=text, completed=event.step, total=event.steps + 1)
            if not terminal and time.monotonic() - last_line > _LOG_SECONDS:
                note(text)
                last_line = time.monotonic()
        elif isinstance(event, Validated):
            scores = f"valid AUC {event.valid_auc:.4f}  log loss {event.valid_logloss:.4f}"
            note(f"{event.model}  epoch {event.epoch:.1f}  {scores}{speed}")
            last_line = time.monotonic()

    if terminal:
        with bar:
            yield show
    else:
        yield show
