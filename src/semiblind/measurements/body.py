"""Finds the header in a file's sheets, and the rows of data under it."""

import math
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from semiblind.errors import UserError
from semiblind.measurements.cells import MISSING, number_or_nan, printable
from semiblind.measurements.columns import Header, Headings
from semiblind.measurements.sheets import NoTableError, Row, Sheet

HEADER_WITHIN_ROWS = 200
MAX_COLUMNS = 16_384

_HEADER_ROWS = 5
"""A title that happens to name a column stands at most this far above the real header."""
_CELLS_DOWN_TO_HEADER = 250_000
_CLOSING_LINES = 50
_TOTALS = re.compile(
    r"(grand |sub)?(totals?|sum|average|avg|mean|median|minimum|maximum|count|std)\W*"
)
_UNITS = re.compile(r"[(\[]?(dbm?|m|m?s|m/s|deg|°|mhz)[)\]]?")


@dataclass(frozen=True)
class Body:
    """What stands under a header."""

    source: str
    """The file, and the sheet if it is a workbook."""
    sheet: Sheet
    header: Header
    after: int

    def rows(self) -> Iterator[tuple[int, list[str] | str]]:
        """Each row's number with its cells, or with the reason why it holds no data.

        Only empty rows and repeats of the header are passed over.
        """
        cells = self.header.cells
        width = max(index for index, cell in enumerate(cells) if cell.strip()) + 1
        first = min(self.header.columns)
        heading = cells[first].strip().casefold()
        held: deque[Row] = deque()
        is_top = True
        for number, row in self.sheet.rows(self.after):
            if not any(map(str.strip, row)):
                continue
            is_heading = len(row) > first and row[first].strip('" ').casefold() == heading
            if is_heading and _folded(row[first:width]) == _folded(cells[first:width]):
                continue
            words = is_top and set(_folded(row)) - MISSING
            if words and all(map(_UNITS.fullmatch, words)):
                yield number, "units under the header"
                continue
            is_top = False
            held.append((number, row))
            if len(held) > _CLOSING_LINES:
                yield self._checked(*held.popleft(), width)
        data = len(held)
        while data > 1 and _is_closing(held[data - 1][1], width):
            data -= 1
        yield from (self._checked(number, row, width) for number, row in islice(held, data))
        yield from ((number, "closing lines") for number, _ in islice(held, data, None))

    def _checked(self, number: int, row: list[str], width: int) -> tuple[int, list[str] | str]:
        cells = self.header.cells
        if width <= len(row) <= len(cells):
            return number, row
        if self.sheet.name is not None or self._lacks_only_neighbours(row, width):
            return number, row
        if len(row) > width and not any(map(str.strip, row[len(cells) :])):
            return number, row
        if len(row) < width and _is_remark(row):
            return number, "lines of text between the rows"
        # A cell too few or too many would shift values into the wrong columns.
        where = (
            f"it ends before {printable(cells[len(row)].strip()) or 'the last column'}"
            if len(row) < width
            else f"it goes on after {printable(cells[width - 1].strip())}"
        )
        raise UserError(
            f"{self.source}, row {number}: {where}, with {len(row)} cell(s) where the header has "
            f"{width}; expected one cell for each column"
        )

    def _lacks_only_neighbours(self, row: list[str], width: int) -> bool:
        """Some tools end a line after the last neighbour that they heard."""
        layout, columns = self.header.layout, self.header.columns
        fixed = [index for index, column in columns.items() if column.name in layout.fixed]
        return layout.shape == "ranked" and max(fixed, default=0) < len(row) < width


def find_body(name: str, sheets: list[Sheet], sheet_name: str | None, headings: Headings) -> Body:
    """Under the row with the most of our columns. Another sheet may only hold a part of them."""
    bodies: list[Body] = []
    widest: list[str] = []
    for sheet in _named(name, sheets, sheet_name):
        source = name if sheet.name is None else f"{name}, sheet {sheet.name}"
        found: list[Body] = []
        room = _CELLS_DOWN_TO_HEADER
        for number, cells in islice(sheet.rows(0), HEADER_WITHIN_ROWS):
            if len(cells) > MAX_COLUMNS:
                raise UserError(f"{source}, row {number} has more than {MAX_COLUMNS:,} columns")
            room -= len(cells)
            if room < 0 or (found and number > found[0].after + _HEADER_ROWS):
                break
            if header := headings.match(cells):
                found.append(Body(source, sheet, header, number))
            widest = max(widest, [cell for cell in cells if cell.strip()], key=_likeness)
        bodies += [max(found, key=_size)] if found else []
    if not bodies:
        raise no_header(name, widest, headings)
    chosen = max(bodies, key=_size)
    columns = set(chosen.header.columns.values())
    rivals = [b.sheet.name for b in bodies if not set(b.header.columns.values()) < columns]
    if chosen.sheet.name is not None and len(rivals) > 1:
        raise UserError(
            f"{name}: the sheets {', '.join(map(str, rivals))} all hold measurements; "
            "choose one with --sheet"
        )
    headings.check(chosen.header, f"{chosen.source}, row {chosen.after}")
    return chosen


def no_header(name: str, widest: list[str], headings: Headings) -> NoTableError:
    if not widest:
        return NoTableError(f"{name} is empty")
    shown = f'Its widest row is "{printable(", ".join(widest), 400)}"'
    try:
        headings.check_mapped(widest, name)
    except UserError as error:
        return NoTableError(f"{error}. {shown}")
    return NoTableError(
        f"{name}: found no header with {headings.expected}. {shown}. Name your columns with "
        "--column OURS=THEIRS"
    )


def _size(body: Body) -> int:
    return len(body.header.columns)


def _likeness(cells: list[str]) -> int:
    """To a header: the cells that start with a letter, and are short enough for a name."""
    return 2 * sum(cell.lstrip()[:1].isalpha() and len(cell) < 80 for cell in cells) + bool(cells)


def _folded(cells: list[str]) -> list[str]:
    return [cell.strip('" \t').casefold() for cell in cells]


def _named(name: str, sheets: list[Sheet], sheet_name: str | None) -> list[Sheet]:
    if sheet_name is None:
        return sheets
    names = [sheet.name for sheet in sheets if sheet.name is not None]
    if not names:
        raise NoTableError(f"{name} is a text file and has no sheets; leave out --sheet")
    folded = sheet_name.strip().casefold()
    chosen = [sheet for sheet in sheets if str(sheet.name).strip().casefold() == folded]
    if not chosen:
        raise UserError(f'{name} has no sheet "{sheet_name}"; it has {", ".join(names)}')
    return chosen


def _is_remark(row: list[str]) -> bool:
    """Words, with no number among them."""
    words = [cell for cell in _folded(row) if cell not in MISSING]
    return bool(words) and all(map(math.isnan, map(number_or_nan, words)))


def _is_closing(row: list[str], width: int) -> bool:
    words = [cell for cell in _folded(row) if cell] or ["-"]
    if _TOTALS.fullmatch(words[0]):
        return True
    if _is_remark(row):
        # A row that fills the table, or starts further in, is data with a fault.
        return len(words) < width and bool(row[0].strip())
    # Like "Rows,20". With a level in it, a short line is a row that was cut.
    is_label = words[0][0].isalpha()
    return is_label and len(row) < width and not any(w.startswith("-") for w in words)
