"""What a study's report is made of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from semiblind.studies.style import Canvas


@dataclass(frozen=True)
class Exhibit:
    """Numbers, which the page shows as a table to three decimals, or as a picture.

    They are written in full as `<report>-<name>.csv`, and the picture as `<report>-<name>.png`.
    """

    name: str
    caption: str
    numbers: pd.DataFrame
    draw: Callable[[Canvas], None] | None = None
    """Called twice: for a wide screen and for a phone."""


Block = str | Exhibit
"""A string is a paragraph of plain text. In it, a note or a caption, backticks enclose code."""


@dataclass(frozen=True)
class Report:
    name: str
    """Starts every file's name, so that studies can share a folder."""
    title: str
    facts: Mapping[str, str]
    """What was studied and how, listed under the title."""
    sections: Mapping[str, Sequence[Block]]
    """By title. The first is the summary, which the terminal shows too."""
    notes: Sequence[str] = ()
    """What the reader of the data had to say."""


def shown(cell: Any) -> str:
    """A cell as a reader sees it."""
    if pd.isna(cell):
        return "\N{EN DASH}"
    if isinstance(cell, str):
        return cell
    return f"{cell:,.3f}" if isinstance(cell, float) else f"{cell:,}"


def counted(number: int, noun: str) -> str:
    """As in "1 run" and "1,200 runs"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"
