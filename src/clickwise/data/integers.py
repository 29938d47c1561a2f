"""Whether a column of whole numbers holds ids or quantities."""

import re

import numpy as np

_KEYS = """id ids uid uuid guid key code hash zip zipcode postcode type version group bucket class segment ip
idx"""
_THINGS = """user item ad site app device campaign advertiser publisher creative city country region state
brand shop store seller product sku category cat gender sex os browser channel slot placement tag genre movie
song video article author customer account session query domain platform language model status source hour
weekday dow dayofweek month"""
_QUANTITIES = """count counts cnt total sum avg mean max min price amount age duration seconds secs ms minutes
hours days score rate ratio clicks views impressions visits purchases orders income salary bid cost length
distance spend revenue quantity qty depth since followers likes"""
_KEY_WORDS, _THING_WORDS, _QUANTITY_WORDS = (set(text.split()) for text in (_KEYS, _THINGS, _QUANTITIES))


def words(name: str) -> list[str]:
    """The words of a column name: userID_2 has user and id."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)] or [""]


def named_like_an_id(name: str) -> bool:
    first, last = words(name)[0], words(name)[-1]
    if last in _KEY_WORDS or first == "id" or (last.endswith("id") and last[:-2] in _THING_WORDS):
        return True
    return last in _THING_WORDS and not _named_like_a_quantity(name)


def _named_like_a_quantity(name: str) -> bool:
    named = words(name)
    return not _QUANTITY_WORDS.isdisjoint(named) or (named[0] in ("n", "num", "number") and len(named) > 1)


def judge(name: str, values: np.ndarray, labels: np.ndarray, whole_log: bool) -> tuple[bool, str]:
    """True for ids, and the reason. `values` are the filled cells of a sample, in the log's order."""
    distinct, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(distinct) <= 2:
        return True, "at most two values" if not len(values) or distinct[-1] < 2**53 else "very long integers"
    if named_like_an_id(name):
        return True, "integers, named like an id"
    if _named_like_a_quantity(name):
        return False, "integers, named like a quantity"
    if np.median(np.abs(values)) >= 1e9:
        return True, "integers of ten digits or more"
    if len(values) >= 20 and (np.diff(values) > 0).all():
        return True, "integers that rise on every row"
    if len(distinct) <= 12 and len(values) >= 3 * len(distinct):
        if _tails_off(distinct, counts):
            return False, "small integers that get rarer as they grow, like a count"
        return True, "a few integer codes"
    if _stand_alone(distinct, counts):
        return True, "integers whose common values have rare neighbours"
    if whole_log and 2 * len(distinct) > len(values):
        return False, "integers that seldom repeat"
    if (
        distinct[0] > 100
        and np.median(values) - distinct[0] < (distinct[-1] - distinct[0]) / 4 < distinct[0] / 4
    ):
        return True, "integers that crowd just above a high starting number"
    if _evenly_spread(distinct, counts):
        return True, "integers spread evenly over their range"
    if _clicks_jump(counts, np.bincount(places, labels)):
        return True, "integers whose neighbours have unrelated click rates"
    return False, "integers with a smooth distribution"


def _tails_off(distinct: np.ndarray, counts: np.ndarray) -> bool:
    if len(distinct) < 5 or distinct[0] not in (0, 1) or distinct[4] - distinct[0] != 4:
        return False
    tail = counts[counts.argmax() :]
    falling = (np.diff(tail) <= 2 * np.sqrt(tail[:-1])).all()
    return bool(len(tail) >= 4 and falling and 10 * tail[-1] < tail[0])


def _stand_alone(distinct: np.ndarray, counts: np.ndarray) -> bool:
    """A quantity's common values lie among other common values. An id's popularity is its own."""
    step = np.gcd.reduce(np.minimum(np.diff(distinct), 2**53).astype(np.int64))
    adjacent = np.diff(distinct) == step
    around = (np.r_[0, counts[:-1] * adjacent] + np.r_[counts[1:] * adjacent, 0]) / 2
    common = np.argsort(-counts, kind="stable")[:40]
    common = common[counts[common] >= 5]
    alone = counts[common] > 1.5 * around[common] + 3 * np.sqrt(around[common] + 1)
    return bool(alone.sum() >= max(3, 0.4 * len(common)) or alone[:10].sum() >= 6)


def _evenly_spread(distinct: np.ndarray, counts: np.ndarray) -> bool:
    expected = (distinct - distinct[0] + 1) / (distinct[-1] - distinct[0] + 1)
    gap = np.abs(np.cumsum(counts) / counts.sum() - expected).max()
    return bool(gap < 0.03 + 1.5 / np.sqrt(counts.sum()) + 1 / len(distinct))


def _clicks_jump(counts: np.ndarray, clicks: np.ndarray) -> bool:
    """Whether click rates differ between neighbouring values by much more than chance."""
    rate = clicks.sum() / counts.sum()
    enough = counts * min(rate, 1 - rate) >= 4
    counts, clicks = counts[enough], clicks[enough]
    if len(counts) < 12:
        return False
    squared_z = np.diff(clicks / counts) ** 2 / (rate * (1 - rate) * (1 / counts[1:] + 1 / counts[:-1]))
    return bool(np.minimum(squared_z, 9).mean() > 1.5 + 4 / np.sqrt(len(squared_z)))
