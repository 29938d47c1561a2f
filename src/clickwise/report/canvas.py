"""The look that all figures share. Names are drawn as plain text, whatever they hold."""

import functools
import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

INK, SOFT, FAINT = "#1c2733", "#5b6875", "#e1e6eb"
BLUE, GREEN, RED = "#2563a8", "#12875f", "#d1541f"
FULL, HALF = 10.6, 5.2
"""Widths in inches."""

_COLOURS = (BLUE, "#e08a1e", GREEN, "#c2408a", "#6f54b5", "#2fa7c4", "#8a6238", RED, "#8b9a1f", SOFT)
_MARKERS = "osD^vPX"
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "clickwise",
    "text.parse_math": False,
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "text.color": INK,
    "axes.edgecolor": "#aab4be",
    "axes.labelcolor": SOFT,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "xtick.color": SOFT,
    "ytick.color": SOFT,
    "grid.color": FAINT,
    "legend.frameon": False,
}
_Arguments = ParamSpec("_Arguments")


def drawing(draw: Callable[_Arguments, Figure]) -> Callable[_Arguments, str]:
    """Turn a function that draws a figure into one that returns it as SVG, in the house style."""

    @functools.wraps(draw)
    def svg(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> str:
        text = io.StringIO()
        with matplotlib.rc_context(), warnings.catch_warnings():
            matplotlib.rcdefaults()
            matplotlib.rcParams.update(_STYLE)
            warnings.filterwarnings("ignore", "Glyph .* missing")  # The viewer's fonts draw the text.
            metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
            draw(*args, **kwargs).savefig(text, format="svg", metadata=metadata, bbox_inches="tight")
        return text.getvalue()

    return svg


def canvas(width: float, height: float, **options: Any) -> tuple[Figure, Axes]:
    figure = Figure((width, height), layout="constrained")
    return figure, figure.add_subplot(**options)


def label(name: str, longest: int = 28) -> str:
    """A name on one line. A long one loses its middle, since names tend to differ at their ends."""
    text = "".join(character if character.isprintable() else " " for character in name)
    half = (longest - 1) // 2
    return text if len(text) <= longest else f"{text[:half]}…{text[-half:]}"


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def marker(index: int) -> str:
    return _MARKERS[index % len(_MARKERS)]


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    """Label rows 0, 1, ... from the top down."""
    axes.set_yticks(range(len(names)), [label(name) for name in names], color=INK)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def legend(figure: Figure, handles: Sequence[Any], names: Sequence[str]) -> None:
    """A legend below the plot, where it can cover nothing."""
    labels = [label(name) for name in names]
    columns = int(figure.get_figwidth() / (0.55 + 0.07 * max(map(len, labels))))
    figure.legend(handles, labels, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=max(columns, 1))


def compact(number: float) -> str:
    """1234567 as 1.23M."""
    rounded = float(f"{number:.3g}")
    for size, unit in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(rounded) >= size:
            return f"{rounded / size:g}{unit}"
    return f"{rounded:g}"
