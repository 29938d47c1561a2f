"""From raw logs to a fitted encoder and encoded rows, through the cache."""

import errno
import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from clickwise.data.cache import cache_folder, cached
from clickwise.data.checks import leak_notices, spelling_notices
from clickwise.data.config import DataConfig
from clickwise.data.encoder import Encoder
from clickwise.data.fitting import fit_encoder
from clickwise.data.holdout import hold_out
from clickwise.data.inference import Schema, infer_schema
from clickwise.data.source import Source, read_ahead
from clickwise.data.staging import StagedLog
from clickwise.data.store import RowFiles, RowLists, map_rows
from clickwise.data.times import ISO
from clickwise.errors import UserError
from clickwise.files import fingerprint
from clickwise.rows import Rows

IN_MEMORY_CELLS = 2_000_000
"""Frames up to this size are encoded in memory and leave nothing in the cache."""


@dataclass(frozen=True)
class Prepared:
    """The rows are read-only where they come from the cache."""

    encoder: Encoder
    train: Rows
    valid: Rows
    test: Rows | None
    notices: list[str]
    key: str
    """A hash of the logs' content and of the settings."""
    reasons: dict[str, str]
    """Why each column of the log has its role."""


def prepare(
    train: Any, config: DataConfig, valid: Any = None, test: Any = None, *, base: Encoder | None = None
) -> Prepared:
    """Fit an encoder on the training rows and encode all logs. Without `valid`, rows are held out.

    With `base`, its columns and bins are kept and its vocabularies grow, so known ids keep their numbers.
    """
    config = (config.over(base.config.model_dump(exclude_defaults=True)) if base else config).with_preset()
    expected = [column.name for column in base.columns] if base else []
    logs = {"train": train, "valid": valid, "test": test}
    sources = {split: Source(data, config, expected) for split, data in logs.items() if data is not None}
    stamps = [source.stamp() for source in sources.values()]
    identity = [_code_digest(), config.model_dump(mode="json"), base and base.digest()]
    identity.append({split: source.digest() for split, source in sources.items()})
    key = fingerprint(identity)[:32]

    def write(folder: Path) -> None:
        prepared = _encode(sources, base, RowFiles(folder), key)
        if stamps != [source.stamp() for source in sources.values()]:
            raise UserError("A log changed while it was being read. Run again once it is complete.")
        prepared.encoder.write_vocabularies(folder / "vocabularies.parquet")
        notes = [prepared.encoder.to_json(), prepared.notices, prepared.reasons]
        (folder / "encoder.json").write_text(json.dumps(notes), encoding="utf-8")

    def read(folder: Path) -> Prepared:
        saved, notices, reasons = json.loads((folder / "encoder.json").read_text(encoding="utf-8"))
        encoder = Encoder.restore(saved, folder / "vocabularies.parquet")
        return _prepared(encoder, map_rows(folder), notices, key, reasons)

    frames = [source.frame for source in sources.values()]
    with _room_on_disk():
        if all(frame and frame.rows * len(frame.names) <= IN_MEMORY_CELLS for frame in frames):
            return _encode(sources, base, RowLists(), key)
        return cached(key, write, read)


@cache
def _code_digest() -> str:
    """Part of the key, so that an upgrade never meets rows that were encoded by other rules."""
    paths = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


@contextmanager
def _room_on_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS):
            raise
        raise UserError(
            f"Cannot write to the cache in {cache_folder()}: {error.strerror}. "
            "Free some space, or set CLICKWISE_CACHE to another folder."
        ) from None


def _prepared(
    encoder: Encoder, rows: dict[str, Rows], notices: list[str], key: str, reasons: dict[str, str]
) -> Prepared:
    return Prepared(
        encoder, rows["train"], rows.get("valid", rows["train"]), rows.get("test"), notices, key, reasons
    )


def _encode(
    sources: dict[str, Source], base: Encoder | None, store: RowFiles | RowLists, key: str
) -> Prepared:
    source = sources["train"]
    schema = infer_schema(source) if base is None else _schema_of(base, source.config)
    if not schema.columns:
        raise UserError(
            f"There is no column to learn from in {source.name}, only the label '{schema.config.label}'."
        )
    encoder = _encode_training_log(source, schema, base, "valid" not in sources, store)
    notices = schema.notices
    for split in ("valid", "test"):
        if split in sources:
            notices += _encode_other_log(sources[split], encoder, split, store)
    rows = store.finish()
    for split, part in rows.items():
        if part.weights is not None and not part.weights.any():
            raise UserError(f"In the {split} data, column '{encoder.config.weight}' is 0 on every row.")
    if "valid" not in rows:
        notices.append("There are too few rows to hold any out, so the training rows also validate.")
    return _prepared(
        encoder, rows, leak_notices(encoder.fields, rows["train"]) + notices, key, schema.reasons
    )


def _schema_of(base: Encoder, config: DataConfig) -> Schema:
    time_format = base.time_format if config.time == base.config.time else config.time_format or ISO
    return Schema(config, list(base.inputs), time_format=time_format)


def _encode_training_log(
    source: Source, schema: Schema, base: Encoder | None, split: bool, store: RowFiles | RowLists
) -> Encoder:
    config = schema.config
    with closing(StagedLog(source, list(schema.columns), config, schema.time_format)) as log:
        _require_both_classes(log, source, config)
        held = np.zeros(log.rows, bool)
        if split:
            held, notices = hold_out(log.labels, log.times, config.valid_fraction)
            schema.notices += notices
            if log.weights is not None and not (log.weights.any(where=held) and log.weights.any(where=~held)):
                held[:] = False  # One side would weigh nothing.
        encoder, final_ids = fit_encoder(log, schema, held, base)
        for span, rows in read_ahead(log.encode(encoder, final_ids)):
            if held[span].any():
                store.append("valid", rows[np.flatnonzero(held[span])])
                rows = rows[np.flatnonzero(~held[span])]
            store.append("train", rows)
    schema.notices += _stray_notices(log.strays, "training") + spelling_notices(encoder)
    return encoder


def _require_both_classes(log: StagedLog, source: Source, config: DataConfig) -> None:
    clicks = np.count_nonzero(log.labels)
    if clicks in (0, log.rows):
        raise UserError(
            f"In {source.name}, column '{config.label}' has only one class: it is {int(clicks > 0)} from "
            f"row 1 to row {log.rows:,}. Training needs both clicks and non-clicks."
        )
    if log.weights is not None and not all(log.weights.any(where=side) for side in (log.labels, ~log.labels)):
        raise UserError(f"In {source.name}, column '{config.weight}' is 0 for all rows of one class.")


def _encode_other_log(source: Source, encoder: Encoder, split: str, store: RowFiles | RowLists) -> list[str]:
    strays: Counter[str] = Counter()
    data, rows = source.paths or source.frame, 0
    source = Source(data, encoder.config, [column.name for column in encoder.columns])
    for chunk in encoder.encode(data, labels=True):
        store.append(split, chunk.rows)
        strays.update(chunk.stray)
        rows += len(chunk.rows)
    if not rows:
        raise UserError(f"There are no rows in the {split} data.")
    notices = _stray_notices(strays, split)
    if encoder.config.negative_rate < 1 and encoder.negative_rate_for(source) == 1:
        notices.append(
            f"The {split} log has too few clicks to have been sampled, "
            "so data.negative_rate is not applied to it."
        )
    if encoder.config.weight and not source.has(encoder.config.weight):
        notices.append(
            f"The {split} log has no column '{encoder.config.weight}', so each of its rows counts once."
        )
    return notices


def _stray_notices(strays: Counter[str], split: str) -> list[str]:
    return [
        f"Column '{name}' of the {split} log has {count:,} stray cell{'s' * (count > 1)} "
        "with no number or time, read as missing."
        for name, count in strays.items()
    ]
