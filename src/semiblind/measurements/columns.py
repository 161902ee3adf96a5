"""Which of a file's columns is which of ours."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from semiblind.contracts.limits import MAX_DECIBELS, MAX_METRES
from semiblind.errors import UserError

Bounds = tuple[float, float]
DECIBELS: Bounds = (-MAX_DECIBELS, MAX_DECIBELS)
METRES: Bounds = (-MAX_METRES, MAX_METRES)

_UNIT = re.compile(r"\s*[(\[](dbm?|m|s|m/s|deg|°)[)\]]$", re.IGNORECASE)


@dataclass(frozen=True)
class Column:
    name: str
    """Our spelling."""
    bounds: Bounds | None = None
    """None for text."""


@dataclass(frozen=True)
class Layout:
    """The columns of one kind of log."""

    fixed: Mapping[str, Column]
    """By folded name."""
    measurement: Callable[[str], Column | None]
    """The per-AP or per-beam column that a heading names. A header has at least one."""
    expected: str
    """The needed columns, for messages."""

    def column(self, heading: str) -> Column | None:
        return self.fixed.get(fold(heading)) or self.measurement(tidy(heading))


def tidy(heading: str) -> str:
    """Without the spaces around it, a unit in brackets after it, or a comment sign before it."""
    return _UNIT.sub("", heading.lstrip("\ufeff#").strip())


def fold(heading: str) -> str:
    """The form in which headings are compared."""
    return re.sub(r"[\s_-]+", "_", tidy(heading).casefold())


class Headings:
    """Reads a row as a header, with the user's own names (ours: theirs, `*` for AP or beam)."""

    def __init__(self, layout: Layout, mapping: Mapping[str, str]) -> None:
        self.layout = layout
        self._mapping = mapping
        for ours, theirs in mapping.items():
            if ours.count("*") != theirs.count("*") or ours.count("*") > 1:
                raise UserError(f"--column {ours}={theirs}: expected one * on each side, or none")
            if not any(layout.column(ours.replace("*", part)) for part in ("1", "s0/1")):
                names = ", ".join(dict.fromkeys(column.name for column in layout.fixed.values()))
                raise UserError(
                    f'--column {ours}={theirs}: "{ours}" is none of our columns. Our name comes '
                    f"first. Expected {layout.expected}; the other names are {names}"
                )

    def match(self, cells: list[str]) -> dict[int, Column]:
        """Our columns by position. Empty if the row is no header."""
        mapped = {
            index: column
            for index, cell in enumerate(cells)
            for ours, theirs in self._mapping.items()
            if (column := self._mapped(ours, theirs, cell))
        }
        taken = set(mapped.values())
        found = {
            index: column
            for index, cell in enumerate(cells)
            if (column := self.layout.column(cell)) and column not in taken
        } | mapped
        if not any(self.layout.measurement(column.name) for column in found.values()):
            return {}
        return dict(sorted(found.items()))

    def check(self, cells: list[str], place: str) -> None:
        """Refuses a header that lacks a mapped column, or has one of ours twice."""
        for ours, theirs in self._mapping.items():
            if not any(self._mapped(ours, theirs, cell) for cell in cells):
                raise UserError(
                    f'{place}: no column is named "{theirs}" (--column {ours}={theirs})'
                )
        seen: dict[str, int] = {}
        for index, column in self.match(cells).items():
            first = seen.setdefault(column.name.casefold(), index)
            if first != index:
                raise UserError(
                    f"{place}: columns {first + 1} and {index + 1} are both {column.name}; "
                    "rename or remove one"
                )

    def _mapped(self, ours: str, theirs: str, cell: str) -> Column | None:
        if "*" not in theirs:
            return self.layout.column(ours) if fold(cell) == fold(theirs) else None
        before, after = (re.escape(part) for part in tidy(theirs).split("*"))
        match = re.fullmatch(f"{before}(.+){after}", tidy(cell), re.IGNORECASE)
        return self.layout.column(ours.replace("*", match[1])) if match else None
