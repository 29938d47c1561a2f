"""A finding, and how its numbers and names are written."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    kind: Literal["better", "worse", "differs", "cannot tell", "too few pairs", "failed", "result", "caution"]
    headline: str
    detail: str
    factor: str = ""

    @property
    def claim(self) -> bool:
        """Whether it says that a difference is real."""
        return self.kind in ("better", "worse", "differs")

    @property
    def text(self) -> str:
        return f"{self.headline} {self.detail}".strip()

    def as_dict(self) -> dict[str, str | bool]:
        return {"kind": self.kind, "claim": self.claim, "factor": self.factor, "text": self.text}


def p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def signed(difference: float) -> str:
    """A difference to four places, or to five where four would show one digit at most."""
    return f"{difference:+.{5 if 0 < abs(difference) < 0.001 else 4}f}"


def listing(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
