"""Beam recordings: a request's features and a sweep's RSRPs in each row."""

import re
from pathlib import Path
from typing import Any, get_args

import numpy as np

from semiblind.contracts.beams import BEAM_PATTERN, Reported
from semiblind.errors import UserError
from semiblind.measurements.beam_names import ONE_SITE
from semiblind.measurements.columns import BOUNDS, Column, Layout, fold, spellings
from semiblind.measurements.history import DERIVED, FEATURES, derive_history
from semiblind.measurements.joining import join_lines
from semiblind.measurements.marks import settle_levels
from semiblind.measurements.messages import FeedbackCollector
from semiblind.measurements.positions import POSITION_COLUMNS, read_position_m
from semiblind.measurements.reading import Data, read_table, within_memory
from semiblind.measurements.readings import SERVING_COLUMNS, long_layout, ranked_layout
from semiblind.measurements.records import BeamRecording
from semiblind.measurements.reports import UE_COLUMNS, common_fields, order_rows
from semiblind.measurements.settings import DEFAULTS, FileSettings
from semiblind.measurements.sweeps import read_sweeps
from semiblind.measurements.table import each
from semiblind.measurements.times import TIME_COLUMNS
from semiblind.measurements.writing import write_recording

_OF_SERVING = ("serving_rsrp_dbm", "rsrp_change_db", "time_in_beam_s")
_REPORTED = list(get_args(Reported))
_PER_BEAM = re.compile(rf"rsrp[\s_-]({BEAM_PATTERN})", re.IGNORECASE)
_PER_NUMBER = re.compile(r"(?:rsrp_)?(?:beam|ssb)_?(\d+)(?:_rsrp)?")
_FIXED = {
    **{name: Column(name, "number", BOUNDS[name]) for name in FEATURES},
    **spellings(Column("previous_beam", "id")),
    **spellings(Column("serving_site")),
    **spellings(Column("reported")),
    **UE_COLUMNS,
    **TIME_COLUMNS,
    **POSITION_COLUMNS,
    **SERVING_COLUMNS,
}


def _per_beam(heading: str) -> Column | None:
    match = _PER_BEAM.fullmatch(heading)
    return match and Column(f"rsrp_{match[1]}", "level")


def _per_number(heading: str) -> Column | None:
    match = _PER_NUMBER.fullmatch(fold(heading))
    return match and Column(f"rsrp_{ONE_SITE}/{int(match[1])}", "level")


_EXPECTED = "rsrp_SITE/BEAM for each beam (such as rsrp_s0/5)"
_BY_NUMBER = Layout("wide", _FIXED, _per_number, _EXPECTED)
"""Headings such as "Beam 1", which are taken for levels only if nothing else fits."""
_LAYOUTS = [
    Layout("wide", _FIXED, _per_beam, _EXPECTED),
    ranked_layout(_FIXED),
    long_layout(_FIXED),
    _BY_NUMBER,
]


@within_memory()
def read_beams(data: Data, settings: FileSettings = DEFAULTS) -> BeamRecording:
    """From a path, several paths or a DataFrame. History without a column is derived per UE."""
    table = settle_levels(
        read_table(data, _LAYOUTS, FeedbackCollector, settings), settings, in_dbm=False
    )
    table = order_rows(table, settings.time_format)
    lines = join_lines(table, settings.join_window_s, across_carriers=False)
    table, beams, levels, has_serving = read_sweeps(lines)
    has_choice = levels.counts() + lines.table.has("serving_rsrp_dbm") > 1
    if table.layout is _BY_NUMBER and not ((levels.values < 0) | (levels.values % 1 > 0)).any():
        raise UserError(
            f"{table.source}: columns such as Beam 1 hold beams' "
            f"numbers and no levels; expected {_EXPECTED}, or neighbour_N and neighbour_rsrp_N. "
            "Name your columns with --column OURS=THEIRS"
        )
    if table.layout.shape == "long" and has_choice.mean() < 0.02:
        raise UserError(
            f"{table.source}: hardly a report has more than one cell or beam, so there is none to "
            "choose from. If rows of different times belong together, give --join-window-s "
            "SECONDS, or name the column that numbers them with --column report=THEIRS"
        )
    if not has_serving:
        table.notes.append(
            "no serving beam is given, so each UE is kept on the best beam that it has measured; "
            "if a column names it, give --column serving_beam=THEIRS"
        )
    site = each(table["serving_beam"], lambda beam: beam.partition("/")[0])
    site = np.where(table.texts("serving_site") != "", table.texts("serving_site"), site)

    features = {name: table[name] for name in FEATURES if name in table}
    if (position_m := read_position_m(table)) is not None:
        features["x_m"], features["y_m"] = position_m.T
    previous_beam, derived = derive_history(table, site)
    for name, values in derived.items():
        # A jump in position can give a speed that no request may carry.
        low, high = BOUNDS[name]
        features.setdefault(name, np.where((low <= values) & (values <= high), values, np.nan))
    if has_serving and "previous_beam" in table:
        previous_beam = table["previous_beam"]

    says = table.meanings("reported", _reported, "all, strongest or offered")
    swept = says != _reported("offered")
    table.note(~swept, "with only the offered beams measured, which cannot be scored")
    is_list = table.layout.shape != "wide" or settings.empty == "not-measured"
    says[np.isnan(says)] = _reported("strongest" if is_list else "all")
    return BeamRecording(
        site=site.tolist(),
        serving_beam=table["serving_beam"].tolist(),
        previous_beam=[beam or None for beam in previous_beam],
        features={name: v for name, v in features.items() if not np.isnan(v).all()},
        beams=beams,
        rsrp_dbm=levels,
        has_serving=has_serving,
        reported="strongest" if (says == _reported("strongest")).any() else "all",
        swept=None if swept.all() else swept,
        **common_fields(table),
    )


def write_beams(recording: BeamRecording, path: Path) -> None:
    """In the format that the suffix names."""
    cells: dict[str, Any] = {"ue": recording.ue}
    if recording.time_s is not None:
        cells["time_s"] = recording.time_s
    # An empty column keeps the reader from deriving what the recording did not have.
    features = recording.features | {n: np.nan for n in DERIVED if n not in recording.features}
    if recording.has_serving:
        cells["serving_beam"] = recording.serving_beam
        cells["previous_beam"] = [beam or "" for beam in recording.previous_beam]
        if recording.site != [beam.partition("/")[0] for beam in recording.serving_beam]:
            cells["serving_site"] = recording.site
    cells |= {n: v for n, v in features.items() if recording.has_serving or n not in _OF_SERVING}
    swept = np.ones(len(recording), bool) if recording.swept is None else recording.swept
    cells["reported"] = np.where(swept, recording.reported, "offered")
    names = (f"rsrp_{beam}" for beam in recording.beams)
    write_recording(
        recording, cells | dict(zip(names, np.transpose(recording.rsrp_dbm), strict=True)), path
    )


def _reported(word: str) -> int | None:
    return _REPORTED.index(word) if word in _REPORTED else None
