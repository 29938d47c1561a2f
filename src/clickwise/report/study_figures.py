"""The figures of a study's report."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from clickwise.report import canvas as ink
from clickwise.report.canvas import FULL, HALF, canvas, drawing, label, legend, name_rows
from clickwise.study.paired import Paired
from clickwise.study.ranking import Ranking
from clickwise.study.results import ALPHA, Cell

MOST_LINES, MOST_SPOKES = 7, 14
_SHADES = {"p < 0.001": "#0b5d42", "p < 0.01": "#2f9e77", "p < 0.05": "#9bd8bf", "cannot tell": "#eceff2"}


@drawing
def differences(rows: Sequence[Paired], metric: str) -> Figure:
    """Each pair's difference as a dot, and the mean with its interval."""
    figure, axes = canvas(FULL, 0.7 + 0.34 * len(rows))
    for place, row in enumerate(rows):
        tint = {"better": ink.GREEN, "worse": ink.RED}.get(row.verdict, ink.SOFT)
        spread = np.linspace(-0.2, 0.2, row.pairs) if row.pairs > 1 else np.zeros(1)
        axes.plot(row.differences, place + spread, "o", color=tint, alpha=0.3, markersize=4, mew=0)
        margin = row.seed_margin if row.test == "seeds" else row.pair_margin
        axes.errorbar(row.mean_difference, place, xerr=np.nan_to_num(margin), fmt="D", color=tint, ms=5, lw=2)
    axes.axvline(0, color=ink.INK, linewidth=0.8, zorder=1)
    name_rows(axes, [row.level for row in rows])
    axes.set_xlabel(f"{label(metric)} minus that of {label(rows[0].baseline)}")
    axes.grid(axis="x")
    return figure


@drawing
def sign_plot(ranking: Ranking) -> Figure:
    levels = ranking.levels
    side = max(2.0, 0.24 * len(levels))
    figure = Figure((side, side))
    axes = figure.add_axes((0, 0, 1, 1))
    p_values = np.array([list(ranking.conover_p_holm[level].values()) for level in levels])
    np.fill_diagonal(p_values, np.nan)
    edges = np.arange(len(levels) + 1) - 0.5
    shades, steps = ListedColormap(list(_SHADES.values())), BoundaryNorm([0, 0.001, 0.01, ALPHA, 1.1], 4)
    axes.pcolormesh(edges, edges, p_values, cmap=shades, norm=steps, edgecolors="white", linewidth=1.5)
    name_rows(axes, [f"{level} ({number})" for number, level in enumerate(levels, 1)])
    axes.set_xticks(range(len(levels)), [str(number + 1) for number in range(len(levels))], color=ink.INK)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    patches = [Patch(color=shade) for shade in _SHADES.values()]
    axes.legend(patches, list(_SHADES), loc="center left", bbox_to_anchor=(1.02, 0.5), handlelength=1)
    return figure


@drawing
def critical_difference(ranking: Ranking) -> Figure:
    """Demšar's diagram: levels on an axis of mean rank, a bar joining those that cannot be told apart."""
    levels, ranks, count = ranking.levels, list(ranking.mean_ranks.values()), len(ranking.levels)
    groups, left = indistinct_groups(ranking), math.ceil(count / 2)
    depth = 0.45 * len(groups) + left + 0.6
    figure = Figure((2.1 + 0.04 * count, 0.3 * depth))
    axes = figure.add_axes((0, 0, 1, 1))
    for place, (level, rank) in enumerate(zip(levels, ranks, strict=True)):
        on_left = place < left
        edge = 1 - 0.04 * count if on_left else 1.04 * count
        height = -0.45 * len(groups) - 1 - (place if on_left else count - 1 - place)
        axes.plot([rank, rank, edge], [0, height, height], color=ink.BLUE, linewidth=1, clip_on=False)
        text = f"{label(level, 22)} ({rank:.2f})" if on_left else f"({rank:.2f}) {label(level, 22)}"
        beside = edge + (-0.02 if on_left else 0.02) * count
        axes.text(beside, height, text, ha="right" if on_left else "left", va="center")
    for place, (first, last) in enumerate(groups, 1):
        span = [ranks[first] - 0.01 * count, ranks[last] + 0.01 * count]
        axes.plot(span, [-0.45 * place] * 2, color=ink.INK, lw=3, solid_capstyle="round", clip_on=False)
    axes.set(xlim=(1, count), ylim=(-depth, 0), yticks=[], xlabel="mean rank (1 is best)")
    axes.xaxis.set(ticks_position="top", label_position="top", major_locator=MaxNLocator(8, integer=True))
    axes.spines[:].set_visible(False)
    axes.spines["top"].set_visible(True)
    return figure


def indistinct_groups(ranking: Ranking) -> list[tuple[int, int]]:
    """The longest runs of neighbouring levels in which no two differ, as first and last place."""
    levels, groups = ranking.levels, [(0, 0)]
    for first, level in enumerate(levels):
        alike = [ranking.conover_p_holm[level][other] >= ALPHA for other in levels[first + 1 :]]
        last = first + [*alike, False].index(False)
        if last > max(first, groups[-1][1]):
            groups.append((first, last))
    return groups[1:]


@drawing
def radar(mean_ranks: Mapping[str, Mapping[str, float]], levels: Sequence[str]) -> Figure:
    """A spoke for each data set and a line for each level; the reverse with under three data sets."""
    spokes, lines = list(mean_ranks), list(levels)
    ranks = np.array([[part.get(level, math.nan) for part in mean_ranks.values()] for level in levels])
    if len(spokes) < 3:
        spokes, lines, ranks = lines, spokes, ranks.T
    spokes, ranks = spokes[:MOST_SPOKES], ranks[:, :MOST_SPOKES]
    figure = Figure((HALF, max(3.1, 0.25 * len(spokes))))
    axes = figure.add_axes((0.1, 0.12, 0.8, 0.8), projection="polar")
    angles = np.pi / 2 - np.linspace(0, 2 * np.pi, len(spokes) + 1)
    reach = len(levels) + 1 - np.column_stack([ranks, ranks[:, 0]])
    handles = [
        axes.plot(angles, line, color=ink.colour(index), marker=ink.marker(index), ms=4, lw=1.3)[0]
        for index, line in enumerate(reach[:MOST_LINES])
    ]
    rings = range(1, len(levels) + 1, math.ceil(len(levels) / 5))
    axes.set(ylim=(0, len(levels) + 0.3), xticks=angles[:-1] % (2 * np.pi), xticklabels=[])
    axes.set_yticks([len(levels) + 1 - ring for ring in rings], [])
    axes.spines[:].set_visible(False)
    for angle, spoke in zip(angles, spokes, strict=False):
        across, up = round(math.cos(angle), 2), round(math.sin(angle), 2)
        ha = "left" if across > 0 else "right" if across < 0 else "center"
        va = "bottom" if up > 0.9 else "top" if up < -0.9 else "center"
        axes.text(angle, 1.03 * (len(levels) + 0.3), label(spoke, 18), ha=ha, va=va)
    backing = {"boxstyle": "circle,pad=0.1", "color": "white"}
    for ring in rings:
        where = (angles[0] + angles[1]) / 2, len(levels) + 1 - ring
        axes.text(*where, str(ring), color=ink.SOFT, fontsize=7, ha="center", va="center", bbox=backing)
    legend(figure, handles, lines[:MOST_LINES])
    return figure


@drawing
def top_three(mean_ranks: Mapping[str, Mapping[str, float]], levels: Sequence[str]) -> Figure:
    figure = Figure((4.3, 0.55 * len(mean_ranks)))
    axes = figure.add_axes((0, 0, 1, 1))
    for row, ranks in enumerate(mean_ranks.values()):
        for place, (level, rank) in enumerate(list(ranks.items())[:3]):
            tint = ink.colour(levels.index(level)) if level in levels else ink.SOFT
            axes.add_patch(Rectangle((place - 0.48, row - 0.45), 0.96, 0.9, color=tint, alpha=0.2, lw=0))
            axes.text(place, row - 0.14, label(level, 18), ha="center", va="center")
            axes.text(place, row + 0.2, f"{rank:.2f}", ha="center", va="center", color=ink.SOFT, fontsize=8)
    name_rows(axes, [label(name, 16) for name in mean_ranks])
    axes.set_xticks(range(3), ["first", "second", "third"])
    axes.set_xlim(-0.5, 2.5)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    return figure


@drawing
def score_against_cost(
    parts: Mapping[str, Sequence[Cell]], factor: str, metric: str, direction: int
) -> Figure:
    """A panel for each data set, with a point for each cell, marked by its level of `factor`."""
    levels = list(dict.fromkeys(cell.settings[factor] for cells in parts.values() for cell in cells))
    columns = 2 if len(parts) == 4 else min(len(parts), 3)
    rows = math.ceil(len(parts) / columns)
    figure = Figure((FULL if columns > 1 else 8, 3.1 * rows), layout="constrained")
    looks: dict[str, dict[str, Any]] = {
        level: {"color": ink.colour(index), "marker": ink.marker(index), "ls": "none", "ms": 6, "alpha": 0.85}
        for index, level in enumerate(levels)
    }
    for number, (name, cells) in enumerate(parts.items(), 1):
        axes = figure.add_subplot(rows, columns, number, title=label(name), ylabel=label(metric))
        _cost_panel(axes, cells, factor, looks, direction)
    legend(
        figure, [Line2D([], [], **look) for look in looks.values()], [level or "other" for level in levels]
    )
    return figure


def _cost_panel(axes: Axes, cells: Sequence[Cell], factor: str, looks: Mapping, direction: int) -> None:
    costs, scores = np.array(sorted((cell.flops or 0, cell.mean) for cell in cells)).T
    frontier = direction * np.maximum.accumulate(direction * scores)
    axes.step(costs, frontier, where="post", color="#aab4be", linewidth=1)
    for level, look in looks.items():
        same = [cell for cell in cells if cell.settings[factor] == level]
        axes.plot([cell.flops or 0 for cell in same], [cell.mean for cell in same], **look)
    if costs[-1] > 100 * costs[0]:
        axes.set_xscale("log")
        axes.xaxis.set(major_locator=LogLocator(numticks=6), minor_formatter=NullFormatter())
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: ink.compact(value)))
    axes.set_xlabel("FLOPs per row")
    axes.grid()
