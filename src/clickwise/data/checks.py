"""Signs of trouble in a training log that are no reason to refuse it."""

import unicodedata

import numpy as np

from clickwise.data.encoder import Encoder
from clickwise.data.holdout import spread
from clickwise.data.vocabulary import Vocabulary
from clickwise.fields import Field, spans
from clickwise.rows import Rows
from clickwise.training.metrics import auc

LEAK_AUC = 0.98
_ROWS = 20_000
_WORD_LIST_SIZE = 1000
_LEAST_PER_CLASS = 10


def leak_notices(fields: tuple[Field, ...], rows: Rows) -> list[str]:
    """Click rates by value are learned on half of a sample. A field that then ranks the rest leaks."""
    sample = rows[spread(len(rows), min(len(rows), _ROWS))]
    labels = sample.clicks
    first = np.zeros(len(sample), bool)
    for value in (0, 1):
        members = np.flatnonzero(labels == value)
        if len(members) < _LEAST_PER_CLASS:
            return []
        first[members[::2]] = True
    notices = []
    for field, (ids, values) in zip(fields, spans(fields), strict=True):
        if field.kind not in ("id", "value") or field.crossed:
            continue
        keys = sample.ids[:, ids.start]
        if field.kind == "value":
            numbers = sample.values[:, values.start]
            keys = keys * 64 + np.searchsorted(np.quantile(numbers, np.linspace(0, 1, 33)), numbers)
        if (reached := _auc_by_value(keys, labels, first)) >= LEAK_AUC:
            notices.append(
                f"WARNING: column '{field.name}' gives away the label: alone it reaches an AUC of "
                f"{reached:.3f}. If it is not known before the click, name it in data.ignore."
            )
    return notices


def _auc_by_value(keys: np.ndarray, labels: np.ndarray, first: np.ndarray) -> float:
    distinct, places = np.unique(keys, return_inverse=True)
    clicks, seen = (np.bincount(places[first], weights, len(distinct)) for weights in (labels[first], None))
    rates = (clicks + labels.mean()) / (seen + 1)
    return float(auc(labels[~first], rates[places[~first]]))


def spelling_notices(encoder: Encoder) -> list[str]:
    """Ids are compared exactly, because keys can differ by case alone. Among words, that is likely a slip."""
    notices = []
    for name, vocabulary in encoder.vocabularies.items():
        if isinstance(vocabulary, Vocabulary) and vocabulary.size <= _WORD_LIST_SIZE:
            seen: dict[str, str] = {}
            for text in vocabulary.texts.to_pylist():
                first = seen.setdefault(unicodedata.normalize("NFKC", text).casefold().rstrip("."), text)
                if first != text:
                    notices.append(
                        f"Column '{name}' has both {first!r} and {text!r}, which count as two ids."
                    )
                    break
    return notices
