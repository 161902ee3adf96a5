"""The look of every study's figures. No pyplot, so no global state and no need for a display."""

from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
"""Okabe and Ito's, which colour-blind readers can tell apart."""
BASELINE_COLOUR = "#666666"

_STYLE = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.size": 10,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "lines.linewidth": 1.8,
    "lines.markersize": 5,
    "savefig.dpi": 130,
}


@contextmanager
def plot_style() -> Iterator[None]:
    """Draw inside this, or decorate the function that draws with `@plot_style()`."""
    with matplotlib.style.context(["default", _STYLE]):
        yield


def new_figure(width_in: float = 7.0, height_in: float = 4.0) -> Figure:
    return Figure(figsize=(width_in, height_in), layout="constrained")


def plain(text: str) -> str:
    """A user's text for a label. matplotlib would read it as mathematics between dollar signs."""
    return text.replace("$", r"\$")
