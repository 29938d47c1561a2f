"""From the body of a request to raw rows, or to a refusal that says what to change."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from clickwise.data.config import fold
from clickwise.errors import did_you_mean
from clickwise.serving.limits import Limits

Record = dict[str, Any]
_BOM = b"\xef\xbb\xbf"


class Refusal(Exception):
    """An answer other than 200. `row` counts from 0, as the request's list does."""

    def __init__(self, status: int, detail: str, row: int | None = None, column: str | None = None) -> None:
        super().__init__(detail)
        self.status, self.body = status, {"detail": detail, "row": row, "column": column}


class Question(NamedTuple):
    """What a request asks for."""

    records: list[Record]
    candidates: list[Record] | None = None
    top: int | None = None

    def bad_cell(self, row: int, column: str, problem: str) -> Refusal:
        if self.candidates is not None and column not in self.candidates[row]:
            return Refusal(422, f"context, column '{column}': {problem}", None, column)
        place = "rows" if self.candidates is None else "candidates"
        return Refusal(422, f"{place}[{row}], column '{column}': {problem}", row, column)


class Reader:
    """Reads requests for a model that needs the columns `names`. Other keys in a row are ignored."""

    def __init__(self, names: Sequence[str], limits: Limits) -> None:
        self.names, self.needed, self.limits = names, frozenset(names), limits
        self.spellings = {fold(name): name for name in names}

    def predict(self, body: bytes) -> Question:
        records = self._records(_parse(body, "rows"), "rows")
        for row, record in enumerate(records):
            if not record.keys() >= self.needed:
                records[row] = self._spelled(record)
                self._require_all(records[row], f"rows[{row}]", row, record)
        return Question(records)

    def rank(self, body: bytes) -> Question:
        given = _parse(body, "candidates", "context", "top")
        context, top = given.get("context", {}), given.get("top")
        if not isinstance(context, dict):
            raise Refusal(422, "'context' must be an object of the columns that the candidates share.")
        if top is not None and (type(top) not in (int, float) or top % 1 or not top >= 1):
            raise Refusal(422, "'top' must be a whole number of 1 or more.")
        listed, shared = self._records(given, "candidates"), self._spelled(context)
        if len(to_json(shared)) * len(listed) > self.limits.ranked_bytes:
            limit = f"{self.limits.ranked_bytes:,} bytes"
            raise Refusal(413, f"The context's size times the number of candidates is over {limit}.")
        candidates = [self._spelled(candidate) for candidate in listed]
        records = [shared | candidate for candidate in candidates]
        for row, record in enumerate(records):
            if len(record) < len(self.needed):
                self._require_all(record, f"candidates[{row}] with the context", row, context | listed[row])
        return Question(records, candidates, top and int(top))

    def _records(self, given: Record, key: str) -> list[Record]:
        records = given[key]
        if not isinstance(records, list):
            raise Refusal(422, f"'{key}' must be a list of objects.")
        if len(records) > self.limits.rows:
            raise Refusal(413, f"There are {len(records):,} {key}, and the limit is {self.limits.rows:,}.")
        for row, record in enumerate(records):
            if type(record) is not dict:
                raise Refusal(422, f"{key}[{row}] must be an object of columns and their values.", row)
        return records

    def _spelled(self, record: Record) -> Record:
        """The model's columns only, in the model's letter case. An exact name wins."""
        if record.keys() <= self.needed:
            return record
        folded = {name: cell for key, cell in record.items() if (name := self.spellings.get(fold(key)))}
        return {name: record.get(name, cell) for name, cell in folded.items()}

    def _require_all(self, record: Record, place: str, row: int, given: Mapping[str, Any]) -> None:
        """A misspelled key would otherwise be scored as a missing value."""
        for name in self.names:
            if name not in record:
                others = ", ".join(f"'{key[:40]}'" for key in list(given)[:20] if key not in self.needed)
                unused = f" The model does not use {others}." if others else ""
                detail = f"{place} has no column '{name}'. Send null for a missing value.{unused}"
                raise Refusal(422, detail, row, name)


def _parse(body: bytes, required: str, *optional: str) -> Record:
    try:
        given = from_json(body.removeprefix(_BOM), cache_strings="keys")
    except ValueError as error:
        raise Refusal(422, f"The body is not valid JSON in UTF-8: {error}.") from None
    if not isinstance(given, dict) or required not in given:
        raise Refusal(422, f'The body must be an object such as {{"{required}": [{{"column": "value"}}]}}.')
    for key in given:
        if key != required and key not in optional:
            raise Refusal(422, f"Unknown key '{key[:40]}'.{did_you_mean(key[:40], optional)}")
    return given
