"""The role of each column, from the settings and from the first rows of the log."""

import re
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from clickwise.data import arrow, integers
from clickwise.data.cells import BadCell, shown
from clickwise.data.columns import Categorical, Column, Numeric, Timestamp
from clickwise.data.config import DataConfig, fold
from clickwise.data.formats.base import find_column
from clickwise.data.list_inference import infer_list, pair_histories
from clickwise.data.numbers import cell_numbers, numbers
from clickwise.data.sample import Sample, sample_columns
from clickwise.data.source import LABEL_NAMES, Source, some_columns
from clickwise.data.times import COUNTER, ISO, find_format
from clickwise.errors import UserError

_TIME_WORDS = {"time", "timestamp", "ts", "date", "datetime", "dt", "ds", "day", "hour", "at", "epoch"}
_WITH_UNIT = re.compile(r"[$€£¥] ?-?[\d.,]+|-?\d[\d.,]*(?: ?[%$€£¥]| [A-Za-z]{1,4})")


@dataclass
class Schema:
    """`config` spells columns as the log does. `reasons` covers every column, used or not."""

    config: DataConfig
    columns: list[Column] = field(default_factory=list)
    reasons: dict[str, str] = field(default_factory=dict)
    time_format: str = ISO
    notices: list[str] = field(default_factory=list)

    def leave_out(self, name: str, reason: str) -> None:
        self.columns = [column for column in self.columns if column.name != name]
        self.reasons[name] = reason
        self.notices.append(f"Column '{name}' is left out: {reason}.")


def infer_schema(source: Source) -> Schema:
    config = _spelled_as(source)
    assert config.label is not None
    roles = config.roles()
    schema = Schema(config, reasons={name: f"named in data.{role}" for name, role in roles.items()})
    if source.config.label is None:
        schema.reasons[config.label] = "named like a label"
    unused = ("label", "weight", "ignore")
    names = [name for name in source.names if roles.get(name) not in unused or name == config.time]
    for name, sample in sample_columns(source, config, names).items():
        try:
            _add_column(schema, name, roles.get(name), sample, source.first.holds_ids)
        except BadCell as error:
            raise UserError(f"In {source.name}, column '{name}': {error.problem}") from None
    schema.columns = pair_histories(schema.columns, config, schema.reasons)
    return schema


def _spelled_as(source: Source) -> DataConfig:
    config, spelled = source.config, {}
    for key in ("label", "weight", "time"):
        if name := getattr(config, key):
            spelled[key] = source.column(name, "--label" if key == "label" else f"data.{key}")
    update: dict[str, object] = dict(spelled)
    for key in ("categorical", "numeric", "timestamps", "vectors", "ignore"):
        update[key] = tuple(source.column(name, f"data.{key}") for name in getattr(config, key))
    update["hash"] = {source.column(name, "data.hash"): count for name, count in config.hash.items()}
    update["lists"] = {source.column(name, "data.lists"): options for name, options in config.lists.items()}
    update["label"] = spelled.get("label") or _find_label(source)
    return config.model_copy(update=update)


def _find_label(source: Source) -> str:
    taken = set(map(fold, source.config.roles()))
    for group in (LABEL_NAMES[:-2], LABEL_NAMES[-2:-1], LABEL_NAMES[-1:]):
        found = [own for name in group if name not in taken and (own := find_column(source.names, name))]
        if len(found) == 1:
            return found[0]
        if found:
            raise UserError(f"Both '{found[0]}' and '{found[1]}' could be the label. Choose with --label.")
    listed = some_columns(source.names)
    raise UserError(f"Name the click column with --label. The columns in {source.name} are: {listed}.")


def _add_column(schema: Schema, name: str, role: str | None, sample: Sample, holds_ids: bool) -> None:
    config = schema.config
    column: Column | None
    if name == config.time:
        form = _time_format(sample, config) or (COUNTER if _numbers(sample, config) is not None else None)
        schema.time_format = form or _no_time(sample)
        if role == "ignore" or (role is None and form == COUNTER):
            schema.reasons[name] = "orders the rows only"
            return
    if role == "timestamps" or (role is None and name == config.time):
        column = Timestamp(name, _time_format(sample, config) or _no_time(sample))
        reason = f"named in data.{role or 'time'}"
    elif role in ("categorical", "numeric"):
        column, reason = (Categorical if role == "categorical" else Numeric)(name), schema.reasons[name]
    elif role is not None:
        column, reason = infer_list(name, sample, config, role)[0], schema.reasons[name]
    elif holds_ids:
        column, reason = Categorical(name), "the indexes of a libFM file"
    else:
        column, reason = _infer(name, sample, config)
    if column is None:
        schema.leave_out(name, reason)
        return
    schema.columns.append(column)
    schema.reasons[name] = reason
    inferred_ids = role is None and isinstance(column, Categorical)
    if inferred_ids and len(sample.texts) > 20 and all(map(_WITH_UNIT.fullmatch, sample.texts[:200])):
        schema.notices.append(
            f"Column '{name}' is read as categorical, because its numbers have a unit, as in "
            f"{shown(sample.texts[0])}. Remove the unit to use it as a quantity."
        )


def _time_format(sample: Sample, config: DataConfig, dated: bool = True) -> str | None:
    if arrow.is_time(sample.array) or not sample.texts:
        return config.time_format or ISO
    return find_format(sample.texts, config.time_format, dated)


def _no_time(sample: Sample) -> str:
    raise BadCell(f"{shown(sample.texts[0])} is not a time in a known form. Set data.time_format.")


def _numbers(sample: Sample, config: DataConfig) -> np.ndarray | None:
    """The value of each of the sample's distinct texts, if all but a few strays are numbers."""
    probe = sample.texts[:50]
    if len(probe) == 50 and cell_numbers(probe, config.decimal or ".")[1].mean() > 0.5:
        return None
    values, stray = numbers(arrow.from_texts(sample.texts), config.decimal)
    share = stray[sample.places].mean()
    few = stray.sum() <= max(3, 0.05 * len(stray)) and 2 * stray.sum() < len(stray)
    return values if few and (share <= 0.25 or 10 * stray.sum() < len(stray)) else None


def _infer(name: str, sample: Sample, config: DataConfig) -> tuple[Column | None, str]:
    array = sample.array
    if arrow.is_list(array):
        return infer_list(name, sample, config, None)
    if pa.types.is_nested(array.type):
        return None, "its cells are nested records"
    if arrow.is_time(array):
        return Timestamp(name), "times"
    named = integers.words(name)
    dated = fold(name) in ("time", "ts") or not {"date", "datetime", "timestamp"}.isdisjoint(named)
    timely = not _TIME_WORDS.isdisjoint(named)
    if (
        pa.types.is_floating(array.type)
        and _fractional(arrow.floats(array))
        and not (timely or _named_like_a_key(name))
    ):
        return Numeric(name), "numbers with fractions"
    if not sample.texts:
        return Categorical(name), "empty"
    listed = infer_list(name, sample, config, None)
    if listed[0] is not None:
        return listed
    values = _numbers(sample, config)
    if (values is None or timely) and (form := _time_format(sample, config, dated)):
        return Timestamp(name, form), "times" if form == ISO else f"times in the format {form}"
    if values is None or set(sample.texts) <= {"true", "false"}:
        return Categorical(name), "text"
    if _fractional(values):
        if _named_like_a_key(name):
            return Categorical(name), "named like an id"
        return Numeric(name), "numbers with fractions"
    if any(text[0] == "0" and len(text) > 1 and text.isdigit() for text in sample.texts):
        return Categorical(name), "integers with leading zeros"
    large = (sample.texts[place] for place in np.flatnonzero(np.abs(values) >= 2**24))
    if not all(text.lstrip("-").isdigit() for text in large) and not integers.named_like_an_id(name):
        return Numeric(name), "numbers, some of them large floats"
    cells = values[sample.places]
    known = np.isfinite(cells)
    ids, reason = integers.judge(name, cells[known], sample.labels[known], sample.whole_log)
    return (Categorical if ids else Numeric)(name), reason


def _fractional(values: np.ndarray) -> bool:
    finite = values[np.isfinite(values)]
    return bool((finite != np.floor(finite)).any())


def _named_like_a_key(name: str) -> bool:
    return integers.words(name)[-1] in ("id", "code", "version")
