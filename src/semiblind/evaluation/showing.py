"""Results as text, as HTML for a notebook, and as plots."""

from abc import ABC, abstractmethod
from html import escape
from typing import TYPE_CHECKING, Any

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Blocks = list[str | pd.DataFrame]
"""Lines, and tables of text."""

_COLOURS = {"periodic": "#d55e00", "measure_all": "#009e73"}


class Shown(ABC):
    """Prints as its blocks."""

    def __str__(self) -> str:
        lines = (b if isinstance(b, str) else f"\n{b.to_string()}\n" for b in self._blocks())
        return "\n".join(lines).replace("\n\n\n", "\n\n").strip("\n")

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        """Names and notes stay text."""
        blocks = (each for each in self._blocks() if len(each))
        return "".join(f"<p>{escape(b)}</p>" if isinstance(b, str) else b.to_html() for b in blocks)

    @abstractmethod
    def _blocks(self) -> Blocks: ...


def shown(value: float | None, form: str) -> str:
    """A dash for None."""
    return "-" if value is None else format(value, form)


def axes(ax: "Axes | None") -> "Axes":
    """The given axes or new ones, with a light grid."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(7, 4), layout="constrained").add_subplot()
    ax.grid(color="#e6e6e6")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def line_style(name: str) -> dict[str, Any]:
    """Ours stands out from the rivals'."""
    if name == "semiblind":
        return {"label": name, "linewidth": 2.2, "color": "black", "zorder": 3}
    return {"label": name, "linewidth": 1.3, "color": _COLOURS.get(name)}
