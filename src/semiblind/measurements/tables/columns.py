"""Which of a file's columns is which of ours."""

import math
import re
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Literal

from semiblind.contracts.beams import REQUEST
from semiblind.contracts.fields import number_bounds
from semiblind.contracts.limits import MAX_ID_CHARS
from semiblind.errors import UserError
from semiblind.measurements.files.notation import printable

DECIBELS = number_bounds(REQUEST)["serving_rsrp_dbm"]
IGNORED = "-"
"""As THEIRS in `--column OURS=THEIRS`."""

_UNIT = re.compile(r"\s?[(\[](dbm?|m|[mun]?s|m/s|m?hz|deg|°)[)\]]$", re.IGNORECASE)
_SPACING = re.compile(r"[\s_-]+")


@dataclass(frozen=True)
class Column:
    name: str
    """Our spelling."""
    kind: Literal["text", "id", "number", "level"] = "text"
    """An id names a cell or beam, and may be missing. A level is an RSRP."""
    bounds: tuple[float, float] = DECIBELS
    hint: str = ""
    """What to try if a number is out of bounds."""
    also: str = ""
    """Its other names, with spaces between them."""
    part: str = ""
    """Where levels have their cell's name beside them: what a long table calls this column."""
    place: str = ""
    """And which of a row's cells it is about, such as the second neighbour."""
    heading: str = field(default="", compare=False)
    """The file's own name for it."""


@dataclass(frozen=True, eq=False)
class Layout:
    """One way to lay out an app's measurements."""

    shape: Literal["wide", "ranked", "long"]
    columns: Sequence[Column]
    """Those with fixed names. Of two that go by one name, the later has it."""
    numbered: Callable[[str], Column | None]
    """The column of one AP, beam or neighbour that a heading names."""
    expected: str
    """The needed columns, for messages."""
    needs: Sequence[Collection[str]] = ()
    """A header has one of each of these groups. With no groups, it has a numbered column."""

    @cached_property
    def fixed(self) -> dict[str, Column]:
        return {name: c for c in self.columns for name in [fold(c.name), *c.also.split()]}

    def column(self, heading: str) -> Column | None:
        return self.fixed.get(fold(heading)) or self.numbered(tidy(heading))

    def is_whole(self, names: Collection[str]) -> bool:
        if self.needs:
            return all(any(name in names for name in group) for group in self.needs)
        return any(name.casefold() not in self.fixed for name in names)


def tidy(heading: str) -> str:
    """Without the spaces around it, a unit in brackets after it, or a comment sign before it."""
    return _UNIT.sub("", heading.lstrip("\ufeff#").strip()).rstrip()


@lru_cache(maxsize=4096)
def fold(heading: str) -> str:
    """The form in which headings are compared."""
    return _SPACING.sub("_", tidy(heading).casefold())


@dataclass(frozen=True)
class Header:
    layout: Layout
    cells: list[str]
    columns: list[tuple[int, Column]]
    """Ours, each with its position. One position may be mapped to several."""
    unused: list[str]
    """The other headings that we know."""


class Headings:
    """Reads a row as a header, with the user's own names (ours: theirs, `*` for AP or beam)."""

    def __init__(self, layouts: Sequence[Layout], mapping: Mapping[str, str]) -> None:
        self._mapping = {ours: theirs for ours, theirs in mapping.items() if theirs != IGNORED}
        self._ignored = mapping.keys() - self._mapping.keys()
        self._known = layouts
        self.expected = "; or ".join(dict.fromkeys(layout.expected for layout in layouts))
        for ours, theirs in mapping.items():
            if ours.count("*") > 1 or (theirs != IGNORED and ours.count("*") != theirs.count("*")):
                raise UserError(f"--column {ours}={theirs}: expected one * on each side, or none")
            if not any(_knows(layout, ours) for layout in layouts):
                names = dict.fromkeys(c.name for each in layouts for c in each.columns)
                raise UserError(
                    f'--column {ours}={theirs}: "{ours}" is none of our columns. Our name comes '
                    f"first. Expected {self.expected}. The other names are {', '.join(names)}"
                )
        self._layouts = [each for each in layouts if all(_knows(each, o) for o in self._mapping)]
        if not self._layouts:
            raise UserError(
                f"--column names columns of different layouts ({', '.join(self._mapping)}); "
                f"expected {self.expected}"
            )

    def match(self, cells: list[str]) -> Header | None:
        """By the first layout that fits. None if the row is no header."""
        named = {
            index: cell
            for index, cell in enumerate(cells)
            if 0 < len(cell) <= 2 * MAX_ID_CHARS and cell[0] != "-"
        }
        for layout in self._layouts:
            columns = self._columns(layout, named)
            if layout.is_whole({column.name for _, column in columns}):
                used = dict(columns)
                others = (cell.strip() for index, cell in named.items() if index not in used)
                known = [c for c in others if any(self._column(each, c) for each in self._known)]
                ours = [(i, replace(column, heading=cells[i].strip())) for i, column in columns]
                return Header(layout, cells, ours, known)
        return None

    def check_mapped(self, cells: list[str], place: str) -> None:
        """Refuses a header that lacks a column of the user's."""
        for ours, theirs in self._mapping.items():
            if not any(_mapped(each, ours, theirs, c) for each in self._layouts for c in cells):
                raise UserError(f'{place} has no column "{theirs}" (--column {ours}={theirs})')

    def check(self, header: Header, place: str) -> None:
        """Also refuses a header that has one of our columns twice."""
        self.check_mapped(header.cells, place)
        seen: dict[str, int] = {}
        for index, column in header.columns:
            first = seen.setdefault(column.name.casefold(), index)
            if first != index:
                mappings = (printable(f"{column.name}={header.cells[i]}") for i in (first, index))
                either = " or ".join(f"--column {shlex.quote(each)}" for each in mappings)
                raise UserError(
                    f"{place}: columns {first + 1} and {index + 1} are both {column.name}; rename "
                    f"one, or say which is meant with {either}"
                )

    def _column(self, layout: Layout, cell: str) -> Column | None:
        column = layout.column(cell)
        ignored = (_mapped(layout, o, o, cell) or layout.column(o) for o in self._ignored)
        return column if column and column not in ignored else None

    def _columns(self, layout: Layout, named: dict[int, str]) -> list[tuple[int, Column]]:
        """The user's names win over ours, and ours over their other spellings."""
        mapped = [(i, column) for i, cell in named.items() for column in self._meant(layout, cell)]
        taken, places = {column for _, column in mapped}, dict(mapped)
        found = {i: self._column(layout, cell) for i, cell in named.items() if i not in places}
        own = {index: column for index, column in found.items() if column and column not in taken}
        exact = {i: column for i, column in own.items() if fold(named[i]) == fold(column.name)}
        # Which of `cell` and `pci` names the cell is too weighty to guess, so both stay.
        taken = {c for c in exact.values() if not any(c.name in group for group in layout.needs)}
        kept = [(i, column) for i, column in own.items() if i in exact or column not in taken]
        return sorted(kept + mapped, key=lambda pair: pair[0])

    def _meant(self, layout: Layout, cell: str) -> list[Column]:
        """A name in full wins over a pattern, and a longer pattern over a shorter."""
        fits = {
            column: len(theirs) if "*" in theirs else math.inf
            for ours, theirs in self._mapping.items()
            if (column := _mapped(layout, ours, theirs, cell))
        }
        return [column for column, rank in fits.items() if rank == max(fits.values())]


def _knows(layout: Layout, ours: str) -> bool:
    return any(layout.column(ours.replace("*", part)) for part in ("1", "s0/1"))


def _mapped(layout: Layout, ours: str, theirs: str, cell: str) -> Column | None:
    if "*" not in theirs:
        return layout.column(ours) if fold(cell) == fold(theirs) else None
    before, after = (re.escape(part) for part in tidy(theirs).split("*"))
    match = re.fullmatch(f"{before}(.+){after}", tidy(cell), re.IGNORECASE)
    return layout.column(ours.replace("*", match[1])) if match else None
