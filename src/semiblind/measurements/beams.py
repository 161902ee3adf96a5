"""Beam logs: a request's features and a sweep's RSRPs in each row."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from semiblind.arrays import FloatArray
from semiblind.contracts.limits import MAX_BEAMS, MAX_ID_CHARS, MAX_METRES
from semiblind.errors import UserError
from semiblind.measurements.cells import MISSING
from semiblind.measurements.columns import DECIBELS, METRES, Bounds, Column, Layout
from semiblind.measurements.history import DERIVED, derive_history, read_time_s, rows_before
from semiblind.measurements.positions import POSITION_COLUMNS, read_position_m
from semiblind.measurements.records import BeamRecording
from semiblind.measurements.settings import DEFAULTS, FileSettings
from semiblind.measurements.table import Table, read_table
from semiblind.measurements.writing import write_table
from semiblind.names import natural_order

FEATURE_BOUNDS: dict[str, Bounds] = {
    "serving_rsrp_dbm": DECIBELS,
    "distance_m": (0, MAX_METRES),
    "x_m": METRES,
    "y_m": METRES,
    "speed_mps": (0, 1e4),
    "cqi": (0, 1e3),
    "time_in_beam_s": (0, 1e11),
    "rsrp_change_db": DECIBELS,
    "distance_change_m": METRES,
    "x_change_m": METRES,
    "y_change_m": METRES,
}
"""A request's numeric fields, with the limits of its schema."""

_BEAM = re.compile(r"[^/]+/.+")
_PER_BEAM = re.compile(rf"rsrp[\s_-]({_BEAM.pattern})", re.IGNORECASE)


def _per_beam_column(heading: str) -> Column | None:
    match = _PER_BEAM.fullmatch(heading)
    return match and Column(f"rsrp_{match[1]}", DECIBELS)


_LAYOUT = Layout(
    fixed={
        **{name: Column(name) for name in ("ue", "serving_beam", "previous_beam")},
        **dict.fromkeys(["time", "time_s", "timestamp"], Column("time")),
        **{name: Column(name, bounds) for name, bounds in FEATURE_BOUNDS.items()},
        **POSITION_COLUMNS,
    },
    measurement=_per_beam_column,
    expected="serving_beam, and rsrp_SITE/BEAM for each beam (such as rsrp_s0/5)",
)


def read_beams(data: Path | Sequence[Path], settings: FileSettings = DEFAULTS) -> BeamRecording:
    """`columns` maps our names to the file's. History without a column is derived per UE."""
    [path] = [data] if isinstance(data, Path) else data
    table = read_table(path, _LAYOUT, settings.sheet, settings.columns)
    if "serving_beam" not in table.texts:
        raise UserError(
            f"{table.source} has no column serving_beam; name yours with "
            "--column serving_beam=THEIRS"
        )
    per_beam = natural_order(name for name in table.numbers if name not in _LAYOUT.fixed)
    names = _BeamNames(table, [name.removeprefix("rsrp_") for name in per_beam])
    serving_beam = [names.read("serving_beam", row) for row in range(len(table.rows))]
    beams = names.of_columns()
    rsrp_dbm = np.column_stack([table.numbers[name] for name in per_beam])

    features = {name: table.numbers[name] for name in FEATURE_BOUNDS if name in table.numbers}
    features["serving_rsrp_dbm"] = _serving_rsrp_dbm(table, serving_beam, beams, rsrp_dbm)
    if (position_m := read_position_m(table)) is not None:
        features["x_m"], features["y_m"] = position_m.T

    ue = table.names("ue", default="ue-0")
    site = [beam.partition("/")[0] for beam in serving_beam]
    before = rows_before(ue)
    history = derive_history(before, read_time_s(table, before), site, serving_beam, features)
    for name, values in history.features.items():
        # A jump in position can give a speed that no request may carry.
        low, high = FEATURE_BOUNDS[name]
        features.setdefault(name, np.where((low <= values) & (values <= high), values, np.nan))
    previous_beam = history.previous_beam
    if "previous_beam" in table.texts:
        previous_beam = [
            None if text.casefold() in MISSING else names.read("previous_beam", row)
            for row, text in enumerate(table.texts["previous_beam"])
        ]
    features = {name: values for name, values in features.items() if not np.isnan(values).all()}
    return BeamRecording(
        ue, site, serving_beam, previous_beam, features, beams, rsrp_dbm, table.source
    )


def write_beams(log: BeamRecording, path: Path) -> None:
    """In the format that the suffix names."""
    cells: dict[str, FloatArray | list[str]] = {
        "ue": log.ue,
        "serving_beam": log.serving_beam,
        "previous_beam": [beam or "" for beam in log.previous_beam],
        **log.features,
    }
    for name in DERIVED:
        # An empty column keeps the reader from deriving what the log did not have.
        cells.setdefault(name, np.full(len(log), np.nan))
    cells |= {
        f"rsrp_{beam}": column for beam, column in zip(log.beams, log.rsrp_dbm.T, strict=True)
    }
    write_table(cells, path)


class _BeamNames:
    """Gives each site and beam one spelling, whatever the letter case: that of its first cell."""

    def __init__(self, table: Table, in_header: list[str]) -> None:
        if len(in_header) > MAX_BEAMS:
            raise UserError(f"{table.source} has {len(in_header)} beams; the limit is {MAX_BEAMS}")
        for beam in in_header:
            if len(beam) > MAX_ID_CHARS or "\ufffd" in beam:
                raise UserError(
                    f"{table.source}: the column rsrp_{beam[:60]} names no valid beam; expected at "
                    f"most {MAX_ID_CHARS} characters of UTF-8 text"
                )
        self._table = table
        self._in_header = in_header
        self._by_part = {beam.partition("/")[2].casefold(): beam for beam in in_header}
        self._one_site = len({beam.partition("/")[0].casefold() for beam in in_header}) == 1
        self._spellings: dict[str, str] = {}

    def read(self, column: str, row: int) -> str:
        text = self._table.texts[column][row]
        beam = self._by_part.get(text.casefold(), text) if self._one_site else text
        if not _BEAM.fullmatch(beam):
            raise self._table.error(row, column, text, f"SITE/BEAM, such as {self._in_header[0]}")
        return self._spelled(beam)

    def of_columns(self) -> list[str]:
        return [self._spelled(beam) for beam in self._in_header]

    def _spelled(self, beam: str) -> str:
        site, _, part = beam.partition("/")
        site = self._spellings.setdefault(site.casefold(), site)
        return self._spellings.setdefault(beam.casefold(), f"{site}/{part}")


def _serving_rsrp_dbm(
    table: Table, serving_beam: list[str], beams: list[str], rsrp_dbm: FloatArray
) -> FloatArray:
    position = {beam: index for index, beam in enumerate(beams)}
    index = np.array([position.get(beam, -1) for beam in serving_beam])
    swept = np.where(index >= 0, rsrp_dbm[np.arange(len(index)), index], np.nan)
    given = table.numbers.get("serving_rsrp_dbm", swept)
    values = np.where(np.isnan(given), swept, given)
    if np.isnan(values).any():
        row = int(np.isnan(values).argmax())
        beam = serving_beam[row]
        expected = f"a beam with a value in this row, under rsrp_{beam} or serving_rsrp_dbm"
        raise table.error(row, "serving_beam", beam, expected)
    return values
