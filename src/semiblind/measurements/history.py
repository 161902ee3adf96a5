"""What a UE's earlier rows say about its present one. No value looks at a later row."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from semiblind.arrays import FloatArray, IntArray
from semiblind.measurements.cells import MISSING, parse_number
from semiblind.measurements.columns import fold
from semiblind.measurements.table import Table

_MAX_TIME_S = 1e11
_DAYS_1970_TO_2100 = (25_569, 73_051)
_MINUTE_IN_DAYS = 1 / 1440
_CHANGES = {
    "rsrp_change_db": "serving_rsrp_dbm",
    "distance_change_m": "distance_m",
    "x_change_m": "x_m",
    "y_change_m": "y_m",
}
DERIVED = ("speed_mps", "time_in_beam_s", *_CHANGES)


@dataclass(frozen=True)
class History:
    previous_beam: list[str | None]
    """The last serving beam that differed from the present one."""
    features: dict[str, FloatArray]
    """(rows,) by request field."""


def rows_before(ue: list[str]) -> IntArray:
    """Each row's previous row of the same UE; -1 at its first."""
    latest: dict[str, int] = {}
    before = np.empty(len(ue), dtype=np.intp)
    for row, name in enumerate(ue):
        before[row], latest[name] = latest.get(name, -1), row
    return before


def read_time_s(table: Table, before: IntArray) -> FloatArray:
    """The `time` column, from any origin. Without one, a UE's rows are a second apart."""
    texts = table.texts.get("time", [])
    if not any(texts):
        time_s = np.zeros(len(before))
        for row in np.flatnonzero(before >= 0):
            time_s[row] = time_s[before[row]] + 1
        return time_s
    given = np.array([text.casefold() not in MISSING for text in texts])
    time_s = np.full(len(texts), np.nan)
    rows = np.flatnonzero(given)
    if len(rows):
        time_s[rows] = _seconds(table, rows)
    backwards = np.flatnonzero(_change(time_s, before) < 0)
    if len(backwards):
        late = int(backwards[0])
        earlier = f"no earlier than this UE's row {table.rows[before[late]]}; sort the file by time"
        raise table.error(late, "time", texts[late], earlier)
    if fold(table.headings["time"]) != "time_s" and _like_day_numbers(time_s, before):
        expected = (
            "seconds or dates, but these look like a spreadsheet's day numbers. Format the column "
            "as dates or, if they are seconds, name it time_s"
        )
        raise table.error(int(rows[0]), "time", texts[rows[0]], expected)
    return time_s


def _like_day_numbers(time_s: FloatArray, before: IntArray) -> bool:
    steps = _change(time_s, before)
    steps = steps[steps > 0]
    first, last = _DAYS_1970_TO_2100
    outside = (time_s < first) | (time_s > last)
    return bool(len(steps) and not outside.any() and np.median(steps) < _MINUTE_IN_DAYS)


def _seconds(table: Table, rows: IntArray) -> FloatArray:
    texts = [table.texts["time"][row] for row in rows]
    seconds = np.array([_number_or_nan(text) for text in texts])
    if np.isnan(seconds[0]):
        seconds = _dates_s(texts, "ISO8601", day_first=False)
    if np.isnan(seconds[0]):
        seconds = _dates_s(texts, "mixed", day_first=False)
        # Only differences matter, so 01/02/2024 is ambiguous only once another day follows.
        seconds[np.abs(seconds - _dates_s(texts, "mixed", day_first=True)) > 1e-3] = np.nan
    wrong = np.flatnonzero(~(np.abs(seconds) <= _MAX_TIME_S))
    if len(wrong):
        expected = "seconds in every row, or year-first dates such as 2024-03-01 14:05:09.2"
        raise table.error(int(rows[wrong[0]]), "time", texts[wrong[0]], expected)
    return seconds


def _number_or_nan(text: str) -> float:
    try:
        return parse_number(text)
    except ValueError:
        return np.nan


def _dates_s(texts: list[str], style: str, day_first: bool) -> FloatArray:
    dates = pd.to_datetime(
        pd.Series(texts), format=style, dayfirst=day_first, utc=True, errors="coerce"
    )
    return np.array((dates - dates.iloc[0]) / pd.Timedelta(seconds=1), dtype=float)


def derive_history(
    before: IntArray,
    time_s: FloatArray,
    site: list[str],
    serving_beam: list[str],
    features: dict[str, FloatArray],
) -> History:
    previous_beam: list[str | None] = []
    entered = np.arange(len(before))
    for row, last in enumerate(before.tolist()):
        if last >= 0 and serving_beam[last] == serving_beam[row]:
            previous_beam.append(previous_beam[last])
            entered[row] = entered[last]
        else:
            previous_beam.append(serving_beam[last] if last >= 0 else None)

    derived = {
        change: _change(features[name], before)
        for change, name in _CHANGES.items()
        if name in features
    }
    derived["time_in_beam_s"] = time_s - time_s[entered]
    if "distance_change_m" in derived:
        # Distances to two different sites say nothing about the UE's movement.
        sites = np.array(site)
        derived["distance_change_m"][sites != sites[before]] = np.nan
    if "x_change_m" in derived:
        elapsed_s = _change(time_s, before)
        moved_m = np.hypot(derived["x_change_m"], derived["y_change_m"])
        derived["speed_mps"] = moved_m / np.where(elapsed_s > 0, elapsed_s, np.nan)
    return History(previous_beam, derived)


def _change(values: FloatArray, before: IntArray) -> FloatArray:
    return np.where(before >= 0, values - values[before], np.nan)
