"""What training tells its callbacks."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progressed:
    """Sent every few steps."""

    model: str
    step: int
    steps: int
    epoch: float
    loss: float
    rows_per_second: float


@dataclass(frozen=True)
class Validated:
    """Sent after each check on the validation rows."""

    model: str
    step: int
    epoch: float
    train_loss: float
    valid_auc: float
    valid_logloss: float
    lr: float


@dataclass(frozen=True)
class Notice:
    """Something that the user should read."""

    text: str


Event = Progressed | Validated | Notice
Callback = Callable[[Event], None]


def ignore(event: Event) -> None:
    """The callback of a run that nobody watches."""
