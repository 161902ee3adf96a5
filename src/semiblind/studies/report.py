"""What a study's report is made of."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from semiblind.studies.style import Canvas

Cell = str | int | float | None
"""None and NaN are values that are missing."""


@dataclass(frozen=True)
class Table:
    """Shown in the page to three decimals, and written in full as `<report>-<name>.csv`."""

    name: str
    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    @property
    def textual(self) -> list[bool]:
        """For each column, whether it holds text and so stands to the left."""
        columns = range(len(self.columns))
        return [any(isinstance(row[column], str) for row in self.rows) for column in columns]


@dataclass(frozen=True)
class Picture:
    """Written as `<report>-<name>.png`, with the numbers that it draws as `<report>-<name>.csv`."""

    name: str
    caption: str
    draw: Callable[[Canvas], None]
    """Called twice: for a wide screen and for a phone."""
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]


Block = str | Table | Picture
"""A string is a paragraph of plain text. In it, a note or a caption, backticks enclose code."""


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Report:
    name: str
    """Starts every file's name, so that studies can share a folder."""
    title: str
    facts: Mapping[str, str]
    """What was studied and how, listed under the title."""
    sections: Sequence[Section]
    """The first is the summary, which the terminal shows too."""
    notes: Sequence[str] = ()
    """What the reader of the data had to say."""


def is_missing(cell: Cell) -> bool:
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def shown(cell: Cell) -> str:
    """A cell as a reader sees it."""
    if is_missing(cell):
        return "\N{EN DASH}"
    if isinstance(cell, str):
        return cell
    return f"{cell:,.3f}" if isinstance(cell, float) else f"{cell:,}"


def counted(number: int, noun: str) -> str:
    """As in "1 run" and "1,200 runs"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"
