"""What a model's report shows, measured on labelled rows. The result is JSON and holds no row."""

from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from clickwise.rows import Rows
from clickwise.training import metrics

if TYPE_CHECKING:
    from clickwise.pipeline.model import Model

MOST_ROWS = 100_000
_BINS, _FEWEST_IN_BIN = 10, 20
_FEWEST_PERMUTED, _MOST_PERMUTED = 256, 20_000
_MOST_INSPECTED = 2048
_BUDGET = 0.1
"""Rows scored for the importances, over rows trained on. Training on a row costs about three scorings."""


def diagnose(model: "Model", rows: Rows, *, thorough: bool = False) -> dict[str, Any]:
    """Unless `thorough`, the sample is sized to cost a few percent of the model's training time."""
    generator = np.random.default_rng(0)
    rows = rows[_draw(np.arange(len(rows)), MOST_ROWS, generator)]
    scores = model.score(rows)
    trained_on = model.summary.get("rows", {}).get("train", 0) * model.summary.get("epochs", 0)
    affordable = int(_BUDGET * trained_on / len(model.encoder.places))
    size = _MOST_PERMUTED if thorough else min(max(affordable, _FEWEST_PERMUTED), _MOST_PERMUTED)
    inspected = model.inputs(rows[_draw(np.arange(len(rows)), min(size, _MOST_INSPECTED), generator)])
    ids, values = torch.tensor(inspected.ids), torch.tensor(inspected.values)
    with torch.inference_mode():
        attention, routing = _attention(model, ids, values), _routing(model, ids, values)
    return {
        "rows": len(rows),
        "calibration": _calibration(rows, scores),
        "importance": _importance(model, rows, scores, size, generator),
        "attention": attention,
        "routing": routing,
    }


def diagnose_on(model: "Model", data: Any) -> dict[str, Any]:
    """A thorough diagnosis on a labelled log of any size, from an even sample of its rows."""
    generator = np.random.default_rng(0)
    parts: list[Rows] = []
    lots = np.empty(0)
    for chunk in model.encoder.encode(data, labels=True):
        lots = np.concatenate([lots, generator.random(len(chunk.rows))])
        drawn = np.sort(np.argsort(lots)[:MOST_ROWS])
        parts, lots = [Rows.concatenate([*parts, chunk.rows])[drawn]], lots[drawn]
    return diagnose(model, parts[0], thorough=True)


def _draw(places: np.ndarray, count: int, generator: np.random.Generator) -> np.ndarray:
    return places if len(places) <= count else np.sort(generator.choice(places, count, replace=False))


def _calibration(rows: Rows, scores: np.ndarray) -> list[dict[str, float]]:
    """Bins of equally many rows, by score. `effective_rows` is Kish's sample size, for their intervals."""
    weights = metrics.mass_of(rows.clicks, rows.weights)
    counted = np.flatnonzero(weights)
    count = min(_BINS, max(1, len(counted) // _FEWEST_IN_BIN))
    edges = np.quantile(scores[counted], np.arange(1, count) / count)
    bins = np.searchsorted(edges, scores[counted])  # Equal scores share a bin, whatever the rows' order.
    return [
        {
            "rows": len(part),
            "effective_rows": float(weights[part].sum() ** 2 / (weights[part] ** 2).sum()),
            "predicted": float(np.average(scores[part], weights=weights[part])),
            "observed": metrics.click_rate(rows.clicks[part], weights[part]),
        }
        for part in (counted[bins == number] for number in np.unique(bins))
    ]


def _importance(
    model: "Model", rows: Rows, scores: np.ndarray, size: int, generator: np.random.Generator
) -> dict[str, Any] | None:
    """How much worse the model gets when one column takes the values of other rows.

    Up to half of the sample is clicks, weighted back to their true share, so rare clicks still show.
    """
    weights = metrics.mass_of(rows.clicks, rows.weights)
    clicks, others = (np.flatnonzero((rows.clicks == label) & (weights > 0)) for label in (1, 0))
    if not (len(clicks) and len(others)):
        return None
    few = _draw(clicks, size // 2, generator)
    many = _draw(others, size - len(few), generator)
    places = np.concatenate([few, many])
    mass = np.concatenate([weights[few] * len(clicks) / len(few), weights[many] * len(others) / len(many)])
    sample, shares = rows[places], mass / mass.sum()
    donors = rows[generator.choice(len(rows), len(places), p=weights / weights.sum())]
    auc, losses = (
        metrics.auc(sample.clicks, scores[places], mass),
        metrics.row_losses(sample.clicks, scores[places]),
    )
    columns = []
    for name, (id_span, value_span) in model.encoder.places.items():
        ids, values = sample.ids.copy(), sample.values.copy()
        ids[:, id_span], values[:, value_span] = donors.ids[:, id_span], donors.values[:, value_span]
        model.encoder.fill_crosses(ids)
        permuted = model.score(Rows(ids, values))
        rises = metrics.row_losses(sample.clicks, permuted) - losses
        columns.append(
            {
                "column": name,
                "logloss_rise": float(shares @ rises),
                "standard_error": float(np.linalg.norm(shares * (rises - shares @ rises))),
                "auc_drop": auc - metrics.auc(sample.clicks, permuted, mass),
            }
        )
    return {"rows": len(places), "columns": sorted(columns, key=lambda column: -column["logloss_rise"])}


def _attention(model: "Model", ids: torch.Tensor, values: torch.Tensor) -> list[dict[str, Any]] | None:
    """Each field's attention weight, in the weightiest network that has any."""
    for member in sorted(model.members, key=lambda member: -member.weight):
        weights = member.network.attention_weights(ids, values)
        if weights is not None:
            means, spreads = weights.mean(0).tolist(), weights.std(0, correction=0).tolist()
            fields = member.network.fields
            return [
                {"field": f.name, "mean": m, "std": s} for f, m, s in zip(fields, means, spreads, strict=True)
            ]
    return None


def _routing(model: "Model", ids: torch.Tensor, values: torch.Tensor) -> dict[str, Any] | None:
    """Where AdaEnsemble sends rows. A row counts once in each layer, shared equally among its experts."""
    routed = [member.network for member in model.members if member.network.config.name == "adaensemble"]
    if not routed:
        return None
    from clickwise.models.adaensemble import routing_of

    routing = routing_of(routed[0], ids, values)
    assert routing is not None
    chosen = (routing.weights > 0).double()
    shares = chosen / chosen.sum(2, keepdim=True).clamp(min=1)
    exits = torch.bincount(routing.depth, minlength=chosen.shape[1]) / len(ids)
    return {
        "experts": list(routing.experts),
        "traffic": shares.mean(0).tolist(),
        "flows": (torch.einsum("bli,blj->lij", shares[:, :-1], shares[:, 1:]) / len(ids)).tolist(),
        "expert_targets": routing.expert_targets and list(routing.expert_targets),
        "exits": exits.tolist(),
        "depth_targets": routing.depth_targets and list(routing.depth_targets),
    }
