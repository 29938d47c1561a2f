"""The largest request that the service accepts."""

from dataclasses import dataclass

MIB = 1 << 20


@dataclass(frozen=True)
class Limits:
    rows: int = 10_000
    """Rows, or candidates, in one request."""
    body_bytes: int = 16 * MIB

    @property
    def ranked_bytes(self) -> int:
        """A ranking's context counts once for each candidate, because each is encoded with it."""
        return 4 * self.body_bytes
