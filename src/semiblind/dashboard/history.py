"""A scope's recent figures, in memory that is bounded."""

from array import array
from bisect import bisect_right
from collections.abc import Mapping
from math import isnan, nan

HISTORY_S = 600
MAX_COLUMNS = 32

_TRIM_EVERY_S = 30


class History:
    """At most one row for each second. A column appears with its first value."""

    def __init__(self) -> None:
        self._times = array("d")
        self._columns: dict[str, array[float]] = {}

    def put(self, time: float, values: Mapping[str, float | None]) -> None:
        """Times never fall. OverflowError, with nothing changed, for an integer past all floats."""
        row = {name: float(value) for name, value in values.items() if value is not None}
        times, columns = self._times, self._columns
        for name in row:
            if name not in columns and len(columns) < MAX_COLUMNS:
                # A running count outgrows the digits of a single-precision number.
                columns[name] = array("d" if type(values[name]) is int else "f", [nan]) * len(times)
        if times and int(time) == int(times[-1]):
            times[-1] = time
            for name in row.keys() & columns:
                columns[name][-1] = row[name]
            return
        times.append(time)
        for name, column in columns.items():
            column.append(row.get(name, nan))
        if time - times[0] > HISTORY_S + _TRIM_EVERY_S:
            expired = bisect_right(times, time - HISTORY_S)
            for column in (times, *columns.values()):
                del column[:expired]

    def since(self, start: float) -> dict[str, list[float | None]]:
        """The rows after `start`, oldest first: "time" and each column."""
        first = bisect_right(self._times, start)
        return {
            name: [None if isnan(value) else round(value, 3) for value in column[first:]]
            for name, column in (self._columns | {"time": self._times}).items()
        }
