"""A seeded, synthetic click log whose true click probabilities are known."""

import numpy as np
import pyarrow as pa

from clickwise.data import arrow

_CATEGORIES = ["books", "fashion", "food", "games", "garden", "music", "sports", "tech", "toys", "travel"]
_DEVICES = ["phone", "desktop", "tablet", "tv"]
_COUNTRIES = ["US", "DE", "IN", "BR", "JP", "FR", "GB", "NG"]
_USERS, _ADS, _SITES, _TASTES = 600, 200, 40, 2


def synthetic_log(rows: int, seed: int = 0) -> pa.Table:
    """Impressions with the label `click`. Logs of different seeds are samples of the same world."""
    return synthetic_log_with_truth(rows, seed)[0]


def synthetic_log_with_truth(rows: int, seed: int = 0) -> tuple[pa.Table, np.ndarray]:
    """The log and each row's true click probability, whose AUC no model can expect to beat.

    Beside main effects, three interactions are planted: user x ad, site x category and device x position.
    """
    world, draw = np.random.default_rng(2010), np.random.default_rng([1, seed])

    def popular(count: int, skew: float) -> np.ndarray:
        shares = world.permutation(np.arange(1, count + 1) ** -skew)
        return draw.choice(count, rows, p=shares / shares.sum())

    def effect(scale: float, *shape: int) -> np.ndarray:
        return world.normal(0, scale, shape)

    user, ad, site = popular(_USERS, 0.7), popular(_ADS, 0.8), popular(_SITES, 0.9)
    device = draw.choice(len(_DEVICES), rows, p=[0.55, 0.3, 0.1, 0.05])
    position, hour = draw.integers(1, 6, rows), draw.integers(0, 24, rows)
    category = world.integers(len(_CATEGORIES), size=_ADS)[ad]
    country = world.integers(len(_COUNTRIES), size=_USERS)[user]
    age = np.clip(world.normal(38, 12, _USERS), 18, 80).astype(np.int64)[user]
    price = np.round(draw.lognormal(3, 0.9, rows), 2)
    past_clicks = draw.negative_binomial(1, 0.25, rows)

    logit = -2.0 + effect(0.4, _USERS)[user] + effect(0.5, _ADS)[ad] + effect(0.3, _SITES)[site]
    logit += -0.2 * (position - 3) - 0.3 * (np.log(price) - 3) + 0.35 * np.log1p(past_clicks)
    logit += 0.25 * np.sin(hour * np.pi / 12) - 0.01 * (age - 38)
    logit += (effect(0.7, _USERS, _TASTES)[user] * effect(0.7, _ADS, _TASTES)[ad]).sum(axis=1)
    logit += (effect(0.85, _SITES, _TASTES)[site] * effect(0.85, len(_CATEGORIES), _TASTES)[category]).sum(
        axis=1
    )
    logit += np.array([-0.3, 0.35, 0.0, 0.4])[device] * (position - 3)
    probability = 1 / (1 + np.exp(-logit))

    def named(names: list[str], index: np.ndarray) -> pa.Array:
        return arrow.from_texts(names).take(arrow.from_numpy(index)).cast(pa.string())

    columns = {
        "click": arrow.from_numpy((draw.random(rows) < probability).astype(np.int64)),
        "user_id": arrow.from_numpy(10_000 + user),
        "ad_id": arrow.from_numpy(500 + ad),
        "category": named(_CATEGORIES, category),
        "site": named([f"site{number:02}.example" for number in range(_SITES)], site),
        "device": named(_DEVICES, device),
        "country": named(_COUNTRIES, country),
        "position": arrow.from_numpy(position),
        "hour": arrow.from_numpy(hour),
        "age": arrow.from_numpy(age),
        "price": arrow.from_numpy(price),
        "past_clicks": arrow.from_numpy(past_clicks),
    }
    return pa.Table.from_arrays(list(columns.values()), list(columns)), probability
