"""The report on one trained model."""

from collections.abc import Callable, Iterator, Mapping
from statistics import NormalDist
from typing import Any

import numpy as np
from scipy.special import betaincinv

from clickwise.report import model_figures as figures
from clickwise.report.canvas import compact
from clickwise.report.page import Column, Figure, Page, Section, Table
from clickwise.study.question import level_name
from clickwise.study.results import ALPHA
from clickwise.study.wording import Finding, listing

_Z = NormalDist().inv_cdf(1 - ALPHA / 2)
_SPLITS = {"valid": "validation", "test": "test", "data": "given"}
Json = Mapping[str, Any]


def model_page(summary: Json, title: str) -> Page:
    """`summary` is a model's. If its metrics have a split `data`, the diagnostics are of those rows."""
    scored = {_SPLITS[split]: scores for split, scores in summary["metrics"].items() if scores}
    split, scores = list(scored.items())[-1]
    diagnostics = summary.get("diagnostics") or {}
    found = [_quality(split, scores), *_findings(diagnostics)]
    found += [Finding("caution", "", notice) for notice in summary["notices"]]
    facts = {
        f"AUC, {split} rows": _figure(scores["auc"]),
        "Log loss": _figure(scores["logloss"]),
        "Parameters": compact(summary["parameters"]),
        "FLOPs per row": compact(summary["flops"]),
        "Training": f"{summary['seconds']:,.1f} s",
    }
    sections = [Section("Training", summary["reasons"], list(_training(summary, scored)))]
    if diagnostics:
        source = f"Measured on {diagnostics['rows']:,} {'given' if split == 'given' else 'validation'} rows."
        sections.append(Section("What the model learned", [source], list(_learned(diagnostics))))
    else:
        sections.append(
            Section("What the model learned", ["Pass --data FILE to measure this on labelled rows."])
        )
    if diagnostics.get("routing"):
        sections.append(Section("Routing", items=list(_routing(diagnostics["routing"]))))
    settings = list(_flattened(summary["config"]))
    caption, columns = "Those not listed have their defaults.", [Column("Key"), Column("Value")]
    sections.append(
        Section("Settings", items=[Table("settings", "Settings", caption, columns, settings, True)])
    )
    subtitle = f"The {summary['model']} model, trained on {summary['rows']['train']:,} rows."
    return Page(
        title, subtitle, facts, found, sections, {**summary, "findings": [one.as_dict() for one in found]}
    )


def _figure(value: float | None) -> str:
    return Column("", ".4f").show(value)


def _quality(split: str, scores: Json) -> Finding:
    if not 0 < scores["click_rate"] < 1:
        return Finding(
            "caution", f"The {split} rows have only one class.", "They cannot show how well it ranks."
        )
    gain = 1 - scores["normalized_entropy"]
    return Finding(
        "result",
        f"It ranks a click above a non-click {scores['auc']:.1%} of the time, on {split} rows.",
        f"Its log loss is {abs(gain):.1%} {'below' if gain > 0 else 'above'} that of always predicting the "
        f"click rate. It predicts {scores['predicted_over_observed']:.2f} times the clicks observed.",
    )


def _findings(diagnostics: Json) -> Iterator[Finding]:
    if bins := diagnostics.get("calibration"):
        predicted, observed, low, high = _intervals(bins, ALPHA / len(bins))
        off = int(((predicted < low) | (predicted > high)).sum())
        gap = f"The widest gap is {100 * abs(predicted - observed).max():.2g} percentage points."
        if off:
            yield Finding(
                "caution", f"Its probabilities are off in {off} of {len(bins)} bins of scores.", gap
            )
        else:
            yield Finding("result", "Its probabilities match the observed click rates, within noise.", gap)
    if attention := diagnostics.get("attention"):
        least, most = (pick(one["mean"] for one in attention) for pick in (min, max))
        if max(most - least, *(one["std"] for one in attention)) < 0.01 * abs(most):
            detail = f"The fields' mean weights run from {least:.4f} to {most:.4f}, and hardly vary by row."
            yield Finding("result", "Its attention treats all fields nearly alike.", detail)
    if importance := diagnostics.get("importance"):
        used = [one for one in importance["columns"] if one["logloss_rise"] > _Z * one["standard_error"]]
        if used:
            headline = f"It leans most on {listing([one['column'] for one in used[:3]])}."
            detail = f"Shuffling {used[0]['column']} costs {used[0]['auc_drop']:.3f} AUC."
            yield Finding("result", headline, detail)
        else:
            detail = f"Pass --data FILE to measure on more than these {importance['rows']:,} rows."
            yield Finding("cannot tell", "No column's importance can be told from noise.", detail)


def _intervals(bins: list[Json], alpha: float) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Predicted and observed rates, with the Clopper-Pearson interval of the observed."""
    keys = ("predicted", "observed", "effective_rows")
    predicted, observed, rows = (np.array([one[key] for one in bins]) for key in keys)
    clicks, others = observed * rows, (1 - observed) * rows
    low = np.nan_to_num(betaincinv(clicks, others + 1, alpha / 2), nan=0)
    high = np.nan_to_num(betaincinv(clicks + 1, others, 1 - alpha / 2), nan=1)
    return predicted, observed, low, high


def _training(summary: Json, scored: Json) -> Iterator[Table | Figure]:
    titles = {"auc": "AUC", "logloss": "Log loss", "normalized_entropy": "Normalised entropy"}
    titles |= {"predicted_over_observed": "Predicted / observed", "click_rate": "Click rate"}
    columns = [Column("Rows"), Column("Count", ",d"), *(Column(title, ".4f") for title in titles.values())]
    rows = [(split, scores["rows"], *map(scores.get, titles)) for split, scores in scored.items()]
    caption = "Validation rows chose when to stop and set the calibration, so they flatter a little."
    yield Table("metrics", "Scores", caption, columns, rows)
    members = summary["members"]
    main = max(members, key=lambda one: one["weight"])
    svg = figures.learning_curves(summary["history"], main["epoch"])
    yield Figure(
        "learning curves", "Learning curves", f"The {main['name']} network, before calibration.", svg
    )
    if len(members) > 1:
        columns = [
            Column("Network"),
            Column("Weight", ".3f"),
            Column("AUC", ".4f"),
            Column("Log loss", ".4f"),
        ]
        rows = [(one["name"], one["weight"], one["valid_auc"], one["valid_logloss"]) for one in members]
        yield Table("blend", "The blend", "Each network alone, on validation rows.", columns, rows)


def _learned(diagnostics: Json) -> Iterator[Table | Figure]:
    caption = "Bins of rows by score, with 95% intervals. A calibrated model follows the diagonal."
    svg = figures.calibration(*_intervals(diagnostics["calibration"], ALPHA))
    yield Figure("calibration", "Calibration", caption, svg, half=True)
    tables = []
    if importance := diagnostics["importance"]:
        rows = [
            (c["column"], c["logloss_rise"], _Z * c["standard_error"], c["auc_drop"])
            for c in importance["columns"]
        ]
        caption = f"The harm of shuffling one column, in {importance['rows']:,} rows, with 95% intervals."
        yield _top("Permutation importance", caption, rows, figures.importance, most=15)
        columns = [
            Column("Column"),
            *(Column(title, ".5f") for title in ("Rise in log loss", "Margin", "Drop in AUC")),
        ]
        tables.append(Table("importance", "Importance of every column", caption, columns, rows, folded=True))
    if attention := diagnostics["attention"]:
        weights = sorted(
            ((one["field"], one["mean"], one["std"]) for one in attention), key=lambda row: -row[1]
        )
        caption = "Each field's mean weight, with its standard deviation over rows."
        yield _top("Attention", caption, weights, figures.attention, most=50)
        columns = [Column("Field"), Column("Mean", ".4f"), Column("Standard deviation", ".4f")]
        tables.append(Table("attention", "Attention to every field", caption, columns, weights, folded=True))
    yield from tables


def _top(title: str, caption: str, rows: list[Any], draw: Callable[..., str], most: int) -> Figure:
    """A figure of the first `most` rows, each a name, a value and its margin."""
    names, values, margins, *_ = zip(*rows[:most], strict=True)
    if len(rows) > most:
        caption += f" The top {most} of {len(rows)}."
    return Figure(title, title, caption, draw(names, values, margins), half=True)


def _routing(routing: Json) -> Iterator[Figure]:
    experts, traffic = routing["experts"], np.array(routing["traffic"])
    caption = "A row's share is split equally among its experts. Rows that exit go no further."
    svg = figures.alluvial(experts, traffic, np.array(routing["flows"]))
    yield Figure("alluvial", "Experts from layer to layer", caption, svg)
    loads = {f"layer {number}": row / row.sum() for number, row in enumerate(traffic, 1) if row.any()}
    svg = figures.shares_against_targets(experts, loads, routing["expert_targets"])
    yield Figure(
        "expert load", "Expert load", "Each expert's share of the work in each layer.", svg, half=True
    )
    depths = [str(depth) for depth in range(1, len(traffic) + 1)]
    svg = figures.shares_against_targets(depths, {"rows": routing["exits"]}, routing["depth_targets"])
    yield Figure(
        "exit depths", "Exit depths", "The share of rows that leave after each layer.", svg, half=True
    )


def _flattened(settings: Json, prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", level_name(value)
