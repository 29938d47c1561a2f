"""The largest input that is accepted. Anything past a limit is refused, never cut short."""

MAX_COLUMNS = 4096
MAX_LINE_BYTES = 4 << 20
MAX_ID_LENGTH = 16_384
"""Characters in a categorical cell, or in one item of a list."""
MAX_LIST_LENGTH = 100_000
"""Items in a cell, of which a list keeps the latest."""
MAX_WIDTH = 8192
"""Items that a list can keep, and numbers in a vector."""
