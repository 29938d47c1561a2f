"""Settings for logs in the layouts that their publishers ship."""

from typing import Any

_COUNTS = [f"I{number}" for number in range(1, 14)]
_HASHES = [f"C{number}" for number in range(1, 27)]

PRESETS: dict[str, dict[str, Any]] = {
    "criteo": {"columns": ["label", *_COUNTS, *_HASHES], "label": "label", "numeric": _COUNTS},
    "avazu": {"label": "click", "time": "hour", "time_format": "%y%m%d%H", "ignore": ["id"]},
}
