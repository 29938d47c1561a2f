"""What users are told beside their results."""

import logging
from collections.abc import Iterator, Mapping

from clickwise.training.events import Event, Notice

MANY_UNKNOWN = 0.1
_FEW_ROWS = 10


def log_notices(event: Event) -> None:
    """The default callback in Python: notices become warnings of the `clickwise` logger."""
    if isinstance(event, Notice):
        logging.getLogger("clickwise").warning("%s", event.text)


def scoring_notices(unknown: Mapping[str, int], stray: Mapping[str, int], rows: int) -> Iterator[Notice]:
    """From each column's number of unknown ids and of stray cells."""
    many = sorted(
        (name for name in unknown if unknown[name] > MANY_UNKNOWN * rows), key=lambda n: -unknown[n]
    )
    if many and rows >= _FEW_ROWS:
        shares = ", ".join(f"'{name}' ({unknown[name] / rows:.0%})" for name in many)
        yield Notice(f"Many ids are unknown, because training never saw them, in {shares}.")
    for name, count in stray.items():
        yield Notice(f"Column '{name}' has no number or time in {count:,} of its cells: read as missing.")
