"""A trained model: encoder, count features, networks and calibration."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from clickwise.data import arrow
from clickwise.data.counts import Counts
from clickwise.data.encoder import Chunk, Encoder
from clickwise.data.vocabulary import TextTable
from clickwise.errors import UserError
from clickwise.pipeline.contents import Contents, read_contents, write_contents
from clickwise.pipeline.engine import Engine
from clickwise.pipeline.notices import MANY_UNKNOWN, log_notices, scoring_notices
from clickwise.pipeline.scorer import Member, Scorer
from clickwise.rows import Rows
from clickwise.training import metrics
from clickwise.training.events import Callback, ignore

_CHUNK_ROWS = 65_536
_MOST_RECORDS = 4096


class Scored(NamedTuple):
    scores: np.ndarray
    labels: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray | None


class Model:
    """Scores raw rows. `data` is a path, a glob, a pandas, Polars or Arrow frame, or a list of dicts."""

    def __init__(
        self,
        encoder: Encoder,
        members: Sequence[Member],
        bias: float,
        counts: Counts | None = None,
        summary: dict[str, Any] | None = None,
        *,
        precision: str = "fp32",
    ) -> None:
        self.encoder, self.members, self.bias, self.counts = encoder, list(members), bias, counts
        self.scorer = Scorer(members, bias)
        self.engine = Engine(self.scorer, precision)
        self._reported: set[str] = set()
        self.summary = summary or {}
        """How training went, as `clickwise train --json` prints it."""

    def __repr__(self) -> str:
        return f"<clickwise.Model {' + '.join(m.name for m in self.members)} for '{self.encoder.label}'>"

    def predict(self, data: Any) -> np.ndarray:
        """The click probability of each row, in order."""
        if type(data) is list and 0 < len(data) <= _MOST_RECORDS and type(data[0]) is dict:
            chunk = self.encoder.encode_records(data)
            if chunk.unknown or chunk.stray:
                self._report_once(chunk)
            return self.score_request(chunk.rows)
        return np.concatenate([np.empty(0), *(scores for scores, _ in self.stream(data))])

    def _report_once(self, chunk: Chunk) -> None:
        """A service calls `predict` all day, so each column is reported only the first time."""
        many = MANY_UNKNOWN * len(chunk.rows)
        unknown = {name: n for name, n in chunk.unknown.items() if n > many and name not in self._reported}
        stray = {name: n for name, n in chunk.stray.items() if name not in self._reported}
        for notice in scoring_notices(unknown, stray, len(chunk.rows)) if unknown or stray else ():
            log_notices(notice)
            self._reported.update(name for name in (*unknown, *stray) if f"'{name}'" in notice.text)

    def warm_up(self) -> None:
        """Do now what the first few small requests would do: index the vocabularies, trace the networks."""
        self.encoder.encode_records([dict.fromkeys(column.name for column in self.encoder.columns)])
        self.engine.warm_up()

    def evaluate(
        self, data: Any, group: str | None = None, *, callback: Callback = log_notices
    ) -> dict[str, float]:
        """The metrics on labelled rows. With `group`, also the AUC within the values of that column."""
        scored = self.score_labelled(data, group, callback=callback)
        return metrics.evaluate(scored.labels, scored.scores, scored.weights, scored.groups)

    def score_labelled(self, data: Any, group: str | None = None, *, callback: Callback = ignore) -> Scored:
        """Each row's probability beside its outcome. The ids are dropped chunk by chunk."""
        scores, outcomes, groups, numbering = [], [], [], TextTable()
        for part, chunk in self.stream(data, labels=True, keep=[group] if group else (), callback=callback):
            scores.append(part)
            outcomes.append((chunk.rows.clicks, chunk.rows.weights))
            if chunk.kept is not None:
                groups.append(numbering.add(arrow.plain(chunk.kept[0])))
        if not scores:
            raise UserError("There are no rows to evaluate on.")
        labels, weights = zip(*outcomes, strict=True)
        return Scored(
            np.concatenate(scores),
            np.concatenate(labels),
            None if weights[0] is None else np.concatenate(weights),
            np.concatenate(groups) if groups else None,
        )

    def stream(
        self, data: Any, *, labels: bool = False, keep: Sequence[str] = (), callback: Callback = log_notices
    ) -> Iterator[tuple[np.ndarray, Chunk]]:
        """Probabilities for one chunk of rows at a time, for data of any size."""
        unknown: Counter[str] = Counter()
        stray: Counter[str] = Counter()
        rows = 0
        for chunk in self.encoder.encode(data, labels=labels, keep=keep):
            unknown.update(chunk.unknown)
            stray.update(chunk.stray)
            rows += len(chunk.rows)
            yield self.score(chunk.rows), chunk
        for notice in scoring_notices(unknown, stray, rows):
            callback(notice)

    def score(self, rows: Rows) -> np.ndarray:
        """The click probability of rows that the encoder has encoded."""
        if len(rows) > _CHUNK_ROWS:
            return np.concatenate([self.score(chunk) for chunk in rows.chunks(_CHUNK_ROWS)])
        rows = self.inputs(rows)
        return self.engine.batch(rows.ids, rows.values)

    def score_request(self, rows: Rows) -> np.ndarray:
        """`score`, for a caller that comes again and again with a few rows."""
        rows = self.inputs(rows)
        return self.engine.request(rows.ids, rows.values)

    def inputs(self, rows: Rows) -> Rows:
        """Encoded rows as the networks take them: with count features, if the model has any."""
        return rows if self.counts is None else self.counts.append_to(rows)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model as a folder, all or nothing. Only `overwrite` replaces another model."""
        contents = Contents(self.encoder, self.members, self.bias, self.counts, self.summary)
        write_contents(Path(path), contents, overwrite=overwrite)


def load(path: str | os.PathLike[str], *, encoding: str | None = None, precision: str = "fp32") -> Model:
    """Open a saved model. It reads text files in `encoding`, by default that of its training log.

    The precision `bf16` scores large batches faster on a CPU that has instructions for it, and less exactly.
    """
    contents = read_contents(Path(path))
    if encoding is not None:
        config = contents.encoder.config
        config = config.parse(config.model_dump(exclude_defaults=True) | {"encoding": encoding}, "data")
        contents = contents._replace(encoder=replace(contents.encoder, config=config))
    return Model(*contents, precision=precision)
