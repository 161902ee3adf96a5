"""The `time` column as seconds: since 1970 where it has dates, and else from its own origin."""

import re

import numpy as np
import pandas as pd

from semiblind.arrays import FloatArray
from semiblind.contracts.limits import MAX_SECONDS
from semiblind.errors import UserError
from semiblind.measurements.files.notation import MISSING, number_or_nan
from semiblind.measurements.tables.table import Table, Values, each

_DAY_S = 86_400
_UNITS_PER_S = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9, "days": 1 / _DAY_S}
_UNIT = re.compile(r"[\s_(\[]([mun]?s)[)\]]?$")
_YEARS_2000_TO_2100_S = (946_684_800, 4_102_444_800)
_DAYS_1970_TO_2100 = (25_569, 73_051)
_CLOCK = r"(?i)\d\d?:\d\d(:\d\d([.,:]\d+)?)?\s*([ap]m)?\s*(Z|UTC|GMT)?\s*([+-]\d\d:?\d\d)?"
_DAY_AND_MONTH = r"(?<!\S)(\d\d?)[ ./-](\d\d?)[ ./-]\d{2,4}(?![\d:])"
_RESPELLINGS = {
    r"[\sT_](\d\d?)[.:](\d\d)[.:](\d\d)": r" \1:\2:\3",
    r"(:\d\d:\d\d)[,:]": r"\1.",
    r"(UTC|GMT)\s*(?=[+-])": "",
}
"""Clocks of drive-test tools that pandas does not read, and an offset that it would reverse."""
_HOW = "say how they are written with --time-format, such as '%d/%m/%Y %H:%M:%S' or ms"


def read_time_s(table: Table, time_format: str | None) -> FloatArray | None:
    """(rows,), with NaN for an empty cell. None if the table has no times."""
    texts = each(table.texts("time"), lambda text: "" if text.casefold() in MISSING else text)
    given = texts != ""
    if not given.any():
        return None
    if not re.fullmatch(_CLOCK, texts[given][0]):
        table.pass_over("date")
    elif table.has("date"):
        # A workbook's date comes with a midnight.
        dates = each(table["date"], lambda date: date.removesuffix(" 00:00:00"))
        texts = np.where(given, dates + " " + texts, "")
    codes, distinct = pd.factorize(texts[given])
    time_s = np.full(len(table), np.nan)
    expected = f"seconds in every row, or dates such as 2024-03-01 14:05:09.2; or {_HOW}"
    period_s = None
    if time_format is not None and time_format not in _UNITS_PER_S:
        seconds, expected = _by_pattern(distinct, time_format), f"a time like {time_format}"
        if not re.search("%[djxcDF]", time_format):
            period_s = _DAY_S if re.search("%[HIXT]", time_format) else 3600
    elif time_format is not None or np.isfinite(list(map(number_or_nan, distinct[:3]))).any():
        seconds = np.fromiter(map(number_or_nan, distinct), float, len(distinct))
        seconds /= _UNITS_PER_S[time_format or _unit(table, seconds)]
    else:
        seconds = _by_pattern(distinct, "ISO8601")
        if np.isnan(seconds).any():
            seconds, period_s = _dates_s(pd.Series(distinct))
            expected = f"a time like the others, whose day and month cannot be swapped; or {_HOW}"
        seconds[(seconds < 0) & (period_s is None)] = np.nan
    time_s[given] = seconds[codes]
    table.refuse(given & ~(np.abs(time_s) <= MAX_SECONDS), "time", expected)
    for file in range(len(table.files)) if period_s else ():
        # A clock with no date starts again at midnight.
        rows = given & (table.places[:, 0] == file)
        turns = np.diff(time_s[rows], prepend=time_s[rows][:1]) / period_s
        time_s[rows] -= np.where(abs(turns) > 0.8, np.sign(turns), 0).cumsum() * period_s
    return time_s


def _unit(table: Table, numbers: FloatArray) -> str:
    """What the heading says, or what makes them dates of this century."""
    if named := _UNIT.search(table.heading("time").casefold()):
        return named[1]
    for unit in ("ms", "us", "ns"):
        if _all_within(numbers / _UNITS_PER_S[unit], _YEARS_2000_TO_2100_S):
            return unit
    steps = np.diff(np.sort(numbers))
    if len(steps) and _all_within(numbers, _DAYS_1970_TO_2100) and np.median(steps) < 60 / _DAY_S:
        expected = (
            "seconds or dates, but these look like a spreadsheet's day numbers. Give "
            "--time-format days if they are, and --time-format s if they are seconds"
        )
        table.refuse(table["time"] != "", "time", expected)
    return "s"


def _all_within(numbers: FloatArray, span: tuple[int, int]) -> bool:
    return not ((numbers < span[0]) | (numbers > span[1])).any()


def _by_pattern(texts: Values, pattern: str = "mixed", *, day_first: bool = False) -> FloatArray:
    try:
        dates = pd.to_datetime(texts, format=pattern, dayfirst=day_first, utc=True, errors="coerce")
    except (ValueError, re.error) as error:
        raise UserError(f"--time-format is {pattern}: {error}") from None
    since_1970 = dates.tz_localize(None).to_numpy("datetime64[us]") - np.datetime64(0, "us")
    return np.asarray(since_1970 / np.timedelta64(1, "s"))


def _dates_s(texts: "pd.Series[str]") -> tuple[FloatArray, int | None]:
    """Dates in any spelling, or else times of day and their period."""
    is_clock = texts.str.fullmatch(_CLOCK)
    texts = texts.where(~is_clock, "1970-01-01 " + texts).where(is_clock == is_clock[0], "")
    dates = texts.replace(_RESPELLINGS, regex=True).to_numpy(object)
    # 01/02/2024 is settled by a day above 12, and does not matter until another day follows.
    numbers = pd.Series(dates).str.extract(_DAY_AND_MONTH).astype(float).max()
    if numbers.isna().all() or numbers.max() > 12 >= numbers.min():
        return _by_pattern(dates, day_first=numbers[0] > 12), _DAY_S if is_clock[0] else None
    by_month, by_day = _by_pattern(dates), _by_pattern(dates, day_first=True)
    agree = (abs(by_month - by_month[0] - (by_day - by_day[0])) < 1) & (numbers.max() <= 12)
    return np.where(agree, by_day, np.nan), None
