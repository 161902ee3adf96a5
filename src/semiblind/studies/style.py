"""The look of every study's figures. No pyplot, so no global state and no need for a display."""

import io
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import matplotlib.style
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
"""Okabe and Ito's, which colour-blind readers can tell apart."""
BASELINE_COLOUR = "#666666"
DPI, PHONE_DPI = 130, 180
PHONE_WIDTH_IN = 3.9
"""In 358 px, which a 390 px screen leaves, 10 pt text is then 12.7 px high."""

FONTS = (
    "DejaVu Sans",
    *("Noto Sans CJK JP", "Droid Sans Fallback", "WenQuanYi Zen Hei"),
    *("Arial Unicode MS", "Hiragino Sans", "Yu Gothic", "Microsoft YaHei", "Malgun Gothic"),
)
"""matplotlib's own, then those of Linux, macOS and Windows for the scripts that it lacks."""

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
    # A user's name may hold dollar signs.
    "text.parse_math": False,
}


class Canvas:
    """A figure whose panels and legend lie side by side, or on a phone one below the other."""

    def __init__(self, narrow: bool) -> None:
        self.narrow = narrow
        self.figure = Figure(layout="constrained")

    def panels(self, count: int, width_in: float, height_in: float, **kind: Any) -> list[Axes]:
        """The size is that of the wide figure."""
        if self.narrow:
            width_in, height_in = PHONE_WIDTH_IN, count * min(height_in, 3.8 if count == 1 else 2.7)
        self.figure.set_size_inches(width_in, height_in)
        shape = (count, 1) if self.narrow else (1, count)
        return list(self.figure.subplots(*shape, squeeze=False, subplot_kw=kind).flat)

    def legend(self, columns: int, handles: Sequence[Artist] = ()) -> None:
        """Below the panels. By default it names what the first panel has."""
        handles = handles or self.figure.axes[0].get_legend_handles_labels()[0]
        if self.narrow:
            columns = 1
            self.figure.set_figheight(self.figure.get_figheight() + 0.2 * (len(handles) - 1))
        self.figure.legend(handles=handles, loc="outside lower center", ncols=columns)


def render_png(draw: Callable[[Canvas], None], narrow: bool) -> bytes:
    buffer = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE, {"font.family": _installed(FONTS)}]):
        canvas = Canvas(narrow)
        draw(canvas)
        dpi = PHONE_DPI if narrow else DPI
        canvas.figure.savefig(buffer, format="png", dpi=dpi, metadata={"Software": None})
    return buffer.getvalue()


def plain(text: str, most: int = 20) -> str:
    """A user's text for a label. What no font here has is written as its code point."""
    fonts = [font_manager.get_font(font_manager.findfont(name)) for name in _installed(FONTS)]
    signs = [
        sign if any(font.get_char_index(ord(sign)) for font in fonts) else f"[U+{ord(sign):04X}]"
        for sign in text
    ]
    # Names that start alike often differ at their end.
    head, tail = signs[: len(signs) // 2], signs[len(signs) // 2 :]
    while len(head) + len(tail) > 2 and sum(map(len, head + tail)) > most:
        head, tail = (head[:-1], tail) if len(head) >= len(tail) else (head, tail[1:])
    return "".join([*head, "…" * (len(head + tail) < len(signs)), *tail])


@cache
def _installed(names: tuple[str, ...]) -> list[str]:
    known = set(font_manager.get_font_names())
    return [name for name in names if name in known]
