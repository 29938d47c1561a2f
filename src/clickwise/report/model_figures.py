"""The figures of one model's report."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from clickwise.report import canvas as ink
from clickwise.report.canvas import FULL, HALF, canvas, drawing, legend, name_rows

_PERCENT = "{:.3g}%".format


@drawing
def learning_curves(history: Sequence[Mapping[str, Any]], kept_epoch: float) -> Figure:
    figure = Figure((FULL, 2.9), layout="constrained")
    loss, auc = figure.subplots(1, 2, gridspec_kw={"wspace": 0.06})
    epochs = [check["epoch"] for check in history]
    curves = [
        (loss, "train_loss", ink.colour(1)),
        (loss, "valid_logloss", ink.BLUE),
        (auc, "valid_auc", ink.BLUE),
    ]
    lines = [
        axes.plot(epochs, np.array([check[key] for check in history], float), "o-", color=tint, ms=3.5)[0]
        for axes, key, tint in curves
    ]
    for axes, name in ((loss, "log loss"), (auc, "AUC")):
        axes.set(xlabel="epoch", ylabel=name)
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))
        axes.grid(axis="y")
        kept = axes.axvline(kept_epoch, color=ink.SOFT, linestyle=":", linewidth=1)
    legend(figure, [*lines[:2], kept], ["training", "validation", "weights kept"])
    return figure


@drawing
def calibration(predicted: np.ndarray, observed: np.ndarray, low: np.ndarray, high: np.ndarray) -> Figure:
    figure, axes = canvas(HALF, 3.6)
    top = min(1.02, 1.06 * max(predicted.max(), high.max()))
    axes.plot([0, top], [0, top], color="#aab4be", linestyle="--", linewidth=1)
    axes.vlines(predicted, low, high, color=ink.BLUE, linewidth=1.2)
    axes.plot(predicted, observed, "o", color=ink.BLUE, markersize=4.5, clip_on=False)
    axes.set(xlim=(0, top), ylim=(0, top), xlabel="predicted click rate", ylabel="observed click rate")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set(major_locator=MaxNLocator(6, steps=[1, 2, 5, 10]), major_formatter=_percents())
    axes.grid()
    return figure


@drawing
def importance(names: Sequence[str], values: Sequence[float], margins: Sequence[float]) -> Figure:
    figure, axes = canvas(HALF, 0.8 + 0.24 * len(names))
    axes.barh(
        range(len(names)), values, 0.7, xerr=margins, color="#6f9fd1", error_kw={"lw": 1, "ecolor": ink.INK}
    )
    name_rows(axes, [ink.label(name, 24) for name in names])
    axes.set_xlabel("rise in log loss")
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.grid(axis="x")
    return figure


@drawing
def attention(names: Sequence[str], means: Sequence[float], spreads: Sequence[float]) -> Figure:
    """Dots and not bars, because the weights lie close together, far from zero."""
    figure, axes = canvas(FULL, 0.8 + 0.2 * len(names))
    axes.errorbar(means, range(len(names)), xerr=spreads, fmt="o", color=ink.BLUE, ecolor="#6f9fd1", ms=4.5)
    name_rows(axes, names)
    axes.set_xlabel("mean attention weight")
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.grid()
    return figure


@drawing
def shares_against_targets(
    names: Sequence[str], series: Mapping[str, Sequence[float]], targets: Sequence[float] | None
) -> Figure:
    """A group of bars for each name, one bar for each of `series`, and a line across at the target."""
    figure, axes = canvas(HALF, 2.9)
    places, width = np.arange(len(names)), 0.76 / len(series)
    handles: list[Any] = [
        axes.bar(places - 0.38 + width * (index + 0.5), shares, width, color=ink.BLUE, alpha=opacity)
        for index, (shares, opacity) in enumerate(
            zip(series.values(), np.linspace(0.9, 0.3, len(series)), strict=True)
        )
    ]
    if targets:
        handles.append(axes.hlines(targets, places - 0.44, places + 0.44, color=ink.RED, linewidth=2))
    axes.set_xticks(places, names, color=ink.INK)
    axes.yaxis.set(major_locator=MaxNLocator(6, steps=[1, 2, 5, 10]), major_formatter=_percents())
    axes.grid(axis="y")
    legend(figure, handles, [*series, *["target"] * bool(targets)])
    return figure


@drawing
def alluvial(experts: Sequence[str], traffic: np.ndarray, flows: np.ndarray) -> Figure:
    """A block for each expert in each layer, as tall as its share of rows, and ribbons to the next layer."""
    figure, axes = canvas(FULL, 4)
    gap, half_width = 0.03, 0.035
    tops = np.cumsum(traffic + gap, axis=1) - traffic + (1 - traffic.sum(axis=1, keepdims=True)) / 2
    along = np.linspace(0, 1, 25)
    eased = (1 - np.cos(math.pi * along)) / 2
    for layer, flow in enumerate(flows):
        starts = tops[layer][:, None] + flow.cumsum(axis=1) - flow
        ends = tops[layer + 1] + flow.cumsum(axis=0) - flow
        across = layer + half_width + along * (1 - 2 * half_width)
        for source, target in np.argwhere(flow):
            edge = starts[source, target] + eased * (ends[source, target] - starts[source, target])
            axes.fill_between(
                across, edge, edge + flow[source, target], color=ink.colour(source), alpha=0.3, lw=0
            )
    layers = np.arange(len(traffic))
    blocks = [
        axes.bar(layers, traffic[:, index], 2 * half_width, tops[:, index], color=ink.colour(index))
        for index in range(len(experts))
    ]
    reached = [f"layer {layer + 1}\n{share:.0%} of rows" for layer, share in enumerate(traffic.sum(axis=1))]
    axes.set_xticks(layers, reached, color=ink.INK)
    axes.set(ylim=(1 + gap * (len(experts) + 1), 0), xlim=(-0.2, len(traffic) - 0.8), yticks=[])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    legend(figure, blocks, experts)
    return figure


def _percents() -> FuncFormatter:
    return FuncFormatter(lambda share, _: _PERCENT(100 * share))
