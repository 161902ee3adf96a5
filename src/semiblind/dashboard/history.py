"""A scope's recent figures, in memory that does not grow."""

import math
from array import array
from collections.abc import Sequence

HISTORY_S = 600


class History:
    """One row for each second. A repeated or late row lands in its own second's place."""

    def __init__(self, columns: Sequence[str] = ()) -> None:
        self._columns = columns
        self._times = array("d", [math.nan]) * HISTORY_S
        self._cells = array("f", [math.nan]) * (HISTORY_S * len(columns))

    def put(self, time: float, values: Sequence[float | None] = ()) -> None:
        """Keep a value for each column; None means unknown."""
        row, width = int(time) % HISTORY_S, len(self._columns)
        cells = array("f", [math.nan if value is None else value for value in values])
        self._cells[row * width : (row + 1) * width] = cells
        self._times[row] = time

    def until(self, end: float) -> dict[str, list[float | None]]:
        """The HISTORY_S seconds up to `end`, oldest first: "time" and each column."""
        times = self._times
        rows = [row for row, time in enumerate(times) if end - HISTORY_S < time <= end]
        rows.sort(key=times.__getitem__)
        table: dict[str, list[float | None]] = {"time": [round(times[row], 3) for row in rows]}
        for at, name in enumerate(self._columns):
            cells = self._cells[at :: len(self._columns)]
            table[name] = [None if math.isnan(cells[row]) else round(cells[row], 3) for row in rows]
        return table
