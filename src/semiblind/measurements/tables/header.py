"""Finds the header in a file's sheets, and the rows of data under it."""

import math
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice, pairwise

from semiblind.errors import UserError
from semiblind.measurements.files.notation import MISSING, number_or_nan, printable
from semiblind.measurements.files.sheets import EmptyError, NoTableError, Row, Sheet
from semiblind.measurements.tables.columns import Column, Header, Headings

HEADER_WITHIN_ROWS = 10_000
MAX_COLUMNS = 16_384

_USUALLY_WITHIN_ROWS = 200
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
    left_out: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    """By reason: the numbers of the rows that `rows` found to hold no data."""

    def columns(self, width: int) -> list[tuple[int, Column]]:
        """Ours in rows this wide. Past the header's end, the last neighbour's columns repeat."""
        group, columns = self._last_neighbour, list(self.header.columns)
        ends = range(self._width, width, self._width - group[0][0]) if group else ()
        for more, end in enumerate(ends, 1):
            for index, column in group:
                name, place = f"{column.name}+{more}", f"{column.place}+{more}"
                columns.append((end + index - group[0][0], replace(column, name=name, place=place)))
        return columns

    @cached_property
    def _width(self) -> int:
        return _filled_width(self.header.cells)

    @cached_property
    def _last_neighbour(self) -> list[tuple[int, Column]]:
        """Its columns, if ours end with them."""
        columns = self.header.columns
        group = [pair for pair in columns if pair[1].place == columns[-1][1].place]
        return group if group[0][1].place.isdigit() and group == columns[-len(group) :] else []

    def rows(self) -> Iterator[Row]:
        """Those with data, each with a cell for every column."""
        width, room = self._width, len(self.header.cells)
        for number, row in self._down_to_closing_lines():
            if len(row) == width or self._differs_by_neighbours(row):
                yield number, row
            elif self.sheet.name or (len(row) > width and _filled_width(row) <= room):
                yield number, row[:width]
            elif len(row) < width and _is_remark(row):
                self.left_out["lines of text between the rows"].append(number)
            else:
                raise self._misfit(number, row)

    def _down_to_closing_lines(self) -> Iterator[Row]:
        """Empty rows and repeats of the header are passed over without a word."""
        cells, width, first = self.header.cells, self._width, self.header.columns[0][0]
        heading = cells[first].strip().casefold()
        held: deque[Row] = deque()
        for number, row in self.sheet.rows(self.after):
            is_heading = len(row) > first and row[first].strip('" ').casefold() == heading
            if is_heading and _folded(row[first:width]) == _folded(cells[first:width]):
                continue
            if not held and _is_units(row):
                self.left_out["units under the header"].append(number)
            elif any(map(str.strip, row)):
                held.append((number, row))
            if len(held) > _CLOSING_LINES:
                yield held.popleft()
        while len(held) > 1 and _is_closing(held[-1][1], width):
            self.left_out["closing lines"].append(held.pop()[0])
        yield from held

    def _misfit(self, number: int, row: list[str]) -> UserError:
        """A cell too few or too many would shift values into the wrong columns."""
        cells, width = self.header.cells, self._width
        where = (
            f"it ends before {printable(cells[len(row)].strip()) or 'the last column'}"
            if len(row) < width
            else f"it goes on after {printable(cells[width - 1].strip())}"
        )
        return UserError(
            f"{self.source}, row {number}: {where}, with {len(row)} cell(s) where the header has "
            f"{width}; expected one cell for each column"
        )

    def _differs_by_neighbours(self, row: list[str]) -> bool:
        """Some tools end a line after the last neighbour that they heard, early or late."""
        if len(row) < self._width:
            lacking = (column for index, column in self.header.columns if index >= len(row))
            return self.header.layout.shape == "ranked" and all(c.place.isdigit() for c in lacking)
        if not (group := self._last_neighbour) or _filled_width(row) > MAX_COLUMNS:
            return False
        size = self._width - group[0][0]
        is_whole = any((end - self._width) % size == 0 for end in (len(row), _filled_width(row)))
        # Decimal commas in a comma-separated file add cells too, and shift ids among the levels.
        levels = (cell for at, column in group if column.kind == "level" for cell in row[at::size])
        return is_whole and len({n > 0 for n in map(number_or_nan, levels) if 0 < abs(n) < 500}) < 2


def find_body(name: str, sheets: list[Sheet], sheet_name: str | None, headings: Headings) -> Body:
    """Under the row with the most of our columns. Another sheet may only hold a part of them."""
    sheets = _named(name, sheets, sheet_name)
    # Every wrong separator is searched to the end, so the search is first a short one.
    for rows in (_USUALLY_WITHIN_ROWS, HEADER_WITHIN_ROWS):
        if bodies := [body for sheet in sheets if (body := _body(name, sheet, rows, headings))]:
            break
    else:
        tops = ([cells for _, cells in _top(name, sheet, rows)] for sheet in sheets)
        pairs = (pair for top in tops for pair in pairwise([*top, [], []]))
        raise no_header(name, max(pairs, key=_likeness)[0], headings)
    chosen = max(bodies, key=_size)
    ours = [{column for _, column in body.header.columns} for body in (chosen, *bodies)]
    rivals = [b.sheet.name for b, own in zip(bodies, ours[1:], strict=True) if not own < ours[0]]
    if chosen.sheet.name is not None and len(rivals) > 1:
        raise UserError(
            f"{name}: the sheets {', '.join(map(str, rivals))} all hold measurements; "
            "choose one with --sheet"
        )
    headings.check(chosen.header, f"{chosen.source}, row {chosen.after}")
    return chosen


def no_header(name: str, likeliest: list[str], headings: Headings) -> NoTableError:
    if not (cells := [cell for cell in likeliest if cell.strip()]):
        return EmptyError(f"{name} is empty")
    shown = f'"{printable(", ".join(cells), 400)}"'
    if _count_numbers(cells) > len(cells) / 2:
        return NoTableError(
            f"{name} has no header, only rows such as {shown}. Add a first line that names the "
            f"columns, with {headings.expected}"
        )
    try:
        headings.check_mapped(cells, name)
    except UserError as error:
        return NoTableError(f"{error}. Its likeliest header is {shown}")
    return NoTableError(
        f"{name}: found no header with {headings.expected}, within the limit of "
        f"{HEADER_WITHIN_ROWS:,} rows and {_CELLS_DOWN_TO_HEADER:,} cells. Its likeliest header is "
        f"{shown}. Name your columns with --column OURS=THEIRS"
    )


def _top(name: str, sheet: Sheet, rows: int) -> Iterator[Row]:
    """The first rows, but for empty ones."""
    room = _CELLS_DOWN_TO_HEADER
    for number, cells in islice(sheet.rows(0), rows):
        if len(cells) > MAX_COLUMNS:
            raise UserError(f"{name}, row {number} has more than {MAX_COLUMNS:,} columns")
        if (room := room - len(cells) + cells.count("")) < 0:
            return
        if any(cells):
            yield number, cells


def _body(name: str, sheet: Sheet, rows: int, headings: Headings) -> Body | None:
    source = name if sheet.name is None else f"{name}, sheet {sheet.name}"
    found: list[Body] = []
    for number, cells in _top(source, sheet, rows):
        if found and number > found[0].after + _HEADER_ROWS:
            break
        if header := headings.match(cells):
            found.append(Body(source, sheet, header, number))
    return max(found, key=_size, default=None)


def _size(body: Body) -> int:
    return len(body.header.columns)


def _likeness(row_and_next: tuple[list[str], list[str]]) -> tuple[bool, int, int]:
    """To a header: it stands over numbers in as many cells, and has short words."""
    cells, below = row_and_next
    words = sum(cell.lstrip()[:1].isalpha() and len(cell) < 80 for cell in cells)
    return len(cells) == len(below) > 1 and _count_numbers(below) > 0, words, len(cells)


def _count_numbers(cells: list[str]) -> int:
    return sum(not math.isnan(number_or_nan(cell)) for cell in cells)


def _filled_width(cells: list[str]) -> int:
    return next((end for end in range(len(cells), 0, -1) if cells[end - 1].strip()), 0)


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


def _is_units(row: list[str]) -> bool:
    words = set(_folded(row)) - MISSING
    return bool(words) and all(map(_UNITS.fullmatch, words))


def _is_remark(row: list[str]) -> bool:
    """Words, with no number among them."""
    words = [cell for cell in _folded(row) if cell not in MISSING]
    return bool(words) and not _count_numbers(words)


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
