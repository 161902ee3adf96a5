"""Reads paths or a DataFrame into one table, and takes that as far as both apps go alike."""

import os
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import compress, count

import numpy as np
import pandas as pd

from semiblind.errors import UserError
from semiblind.measurements import rrc
from semiblind.measurements.files.notation import as_text
from semiblind.measurements.files.sheets import EmptyError, NoTableError, open_sheets
from semiblind.measurements.files.sources import Source, intact, open_sources
from semiblind.measurements.settings import FileSettings
from semiblind.measurements.tables.columns import Headings, fold
from semiblind.measurements.tables.header import Body, find_body, no_header
from semiblind.measurements.tables.joining import Lines, join_lines
from semiblind.measurements.tables.layouts import LAYOUTS
from semiblind.measurements.tables.marks import settle_levels
from semiblind.measurements.tables.messages import COLLECTORS, JSON, read_messages
from semiblind.measurements.tables.ordering import order_rows
from semiblind.measurements.tables.parsing import Parser
from semiblind.measurements.tables.sparse import check_values
from semiblind.measurements.tables.table import Cells, Table, Values, counted, indices

Data = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | pd.DataFrame

_BLOCK_CELLS = 500_000


def read_lines(data: Data, app: str, settings: FileSettings) -> Lines:
    """The input's rows in time order, with levels in dB, and the reports that they make."""
    has_bands = app == "decoupling"
    table = settle_levels(_read_table(data, app, settings), settings, in_dbm=has_bands)
    table = order_rows(table, settings.time_format)
    return join_lines(table, settings.join_window_s, across_carriers=has_bands)


def _read_table(data: Data, app: str, settings: FileSettings) -> Table:
    headings = Headings(LAYOUTS[app], settings.columns)
    if isinstance(data, pd.DataFrame):
        return _from_frame("the DataFrame", data, headings, settings)
    tables, skipped = [], []
    for source in open_sources(data):
        try:
            tables.append(_from_source(source, app, settings, headings))
        except NoTableError as error:
            if not source.in_zip and not isinstance(error, EmptyError):
                raise
            skipped.append((source.name, error))
    if not tables:
        raise max((error for _, error in skipped), key=lambda error: len(str(error)))
    table = tables[0] if len(tables) == 1 else _joined(tables)
    if skipped:
        names = ", ".join(name for name, _ in skipped[:5]) + ", ..." * (len(skipped) > 5)
        table.notes.append(f"{len(skipped):,} file(s) left out: no measurements found ({names})")
    return table


@contextmanager
def within_memory() -> Iterator[None]:
    """For a file inside our limits, on a machine whose own are lower."""
    try:
        yield
    except MemoryError:
        raise UserError("there is not enough memory for these measurements; split them") from None


def _from_source(source: Source, app: str, settings: FileSettings, headings: Headings) -> Table:
    head = source.head()
    if reader := rrc.format_of(head):
        with intact(source.name), source.open() as stream:
            frame, notes = rrc.read_reports(reader, stream, source.name, app)
        table = _from_frame(source.name, frame, headings, settings)
        return replace(table, notes=notes, is_users=False, noun="report")
    if JSON.match(head):
        columns = read_messages(source, COLLECTORS[app]()).items()
        series = [(name, pd.Series(cells)) for name, cells in columns]
        return replace(_from_columns(source.name, series, headings, settings), is_users=False)
    body = find_body(source.name, open_sheets(source), settings.sheet, headings)
    return _from_body(body, settings)


def _from_body(body: Body, settings: FileSettings) -> Table:
    check_values(body.source, body.sheet.lines, len(body.header.columns))
    parser, numbers = Parser(body.source, settings, is_text=body.sheet.name is None), array("q")
    rows = body.rows()
    while True:
        # Flat lists, as the garbage collector would walk a list for each row again and again.
        block, places, ends = list[str](), list[int](), list[int]()
        for number, row in rows:
            numbers.append(number)
            block += filter(None, row)
            places += compress(count(), row)
            ends.append(len(block))
            if len(block) >= _BLOCK_CELLS:
                break
        cells, by_place = np.fromiter(block, object), indices(np.fromiter(places, np.int32))
        columns = body.columns(max(by_place, default=0) + 1)
        check_values(body.source, len(numbers), len(columns))
        of_cell = np.repeat(numbers[len(numbers) - len(ends) :], np.diff([0, *ends]))
        for place, column in columns:
            own = by_place.get(place, of_cell[:0])
            parser.add(column, of_cell[own], cells[own])
        if len(block) < _BLOCK_CELLS:
            break
    table = parser.finish(body.header, np.asarray(numbers))
    for reason, found in sorted(body.left_out.items(), key=lambda pair: pair[1]):
        first = f"{body.source}, row {min(found)}"
        table.notes.append(counted(len(found), f"left out: {reason}", first))
    every = np.sort(np.concatenate([numbers, *body.left_out.values()]))
    return replace(table, row_of_input=pd.Index(np.asarray(numbers)).get_indexer(pd.Index(every)))


def _from_frame(
    source: str, frame: pd.DataFrame, headings: Headings, settings: FileSettings
) -> Table:
    """Rows count from 0. A named index is a column, and an index of dates is the time."""
    columns = [(as_text(name), cells) for name, cells in frame.items()]
    names = {fold(name) for name, _ in columns}
    for level in range(frame.index.nlevels):
        index = frame.index.get_level_values(level)
        is_time = index.dtype.kind in "mM" and not names & {"time", "time_s", "timestamp"}
        name = as_text(index.name) or "time" * is_time
        if name and fold(name) not in names:
            columns.append((name, index.to_series()))
    numbered = [(name, cells.reset_index(drop=True)) for name, cells in columns]
    return _from_columns(source, numbered, headings, settings)


def _from_columns(
    source: str, columns: list[tuple[str, pd.Series]], headings: Headings, settings: FileSettings
) -> Table:
    """Each column's heading, and its cells by the numbers of their rows."""
    names = [name for name, _ in columns]
    header = headings.match(names)
    if header is None:
        raise no_header(source, names, headings)
    headings.check(header, source)
    parser = Parser(source, settings, is_text=False)
    for place, column in header.columns:
        cells = columns[place][1].dropna()
        parser.add(column, cells.index.to_numpy(), _cells(cells))
    return parser.finish(header, columns[0][1].index.to_numpy())


def _cells(column: pd.Series) -> Values:
    """Floats stay as they are. Integers do not become floats, which would round a long id."""
    if column.dtype.kind == "m":
        column = pd.Series(column.dt.total_seconds())
    if column.dtype.kind == "f":
        return column.to_numpy(float)
    # An object may be anything, such as a list, and dates are quicker to spell all at once.
    cells = column.map(as_text) if column.dtype == object else column
    return cells.astype(str if column.dtype.kind == "M" else object).to_numpy(object)


_ALIKE: dict[str, Callable[[Table], object]] = {
    "the same layout": lambda table: table.layout,
    "a time in all or none": lambda table: table.has("time"),
    "a serving beam in all or none": lambda table: "serving_beam" in table or "serving" in table,
}


def _joined(tables: list[Table]) -> Table:
    """One after the other. A column that a file lacks is empty there."""
    first = tables[0]
    for expected, trait in _ALIKE.items():
        if other := next((table for table in tables if trait(table) != trait(first)), None):
            raise UserError(f"{first.source} and {other.source} differ; expected {expected}")
    spelled: dict[str, str] = {}
    parts: dict[str, list[Cells]] = defaultdict(list)
    starts = np.cumsum([0, *map(len, tables)])
    for table, start in zip(tables, starts, strict=False):
        for name, cells in table.cells.items():
            ours = spelled.setdefault(name.casefold(), name)
            parts[ours].append(replace(cells, rows=cells.rows + start))
    inputs = (table.row_of_input for table in tables)
    return Table(
        f"{first.source} and {len(tables) - 1:,} more",
        [table.source for table in tables],
        first.layout,
        {name: Cells.joined(cells) for name, cells in parts.items()},
        np.concatenate([table.places + np.array([file, 0]) for file, table in enumerate(tables)]),
        np.concatenate([np.where(rows < 0, -1, rows + starts[i]) for i, rows in enumerate(inputs)]),
        [note for table in tables for note in table.notes],
        all(table.is_users for table in tables),
    )
