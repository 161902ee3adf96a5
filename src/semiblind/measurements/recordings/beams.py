"""Beam recordings: a request's features and a sweep's RSRPs in each row."""

from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd

from semiblind.arrays import BoolArray, FloatArray
from semiblind.contracts.beams import Reported
from semiblind.contracts.limits import TOLERATED_AUDITS, TOLERATED_SHARE
from semiblind.errors import UserError
from semiblind.measurements.recordings import BeamRecording
from semiblind.measurements.recordings.sweeps import read_sweeps
from semiblind.measurements.saving.formats import write_recording
from semiblind.measurements.settings import DEFAULTS, FileSettings
from semiblind.measurements.tables.layouts import BOUNDS, BY_NUMBER, FEATURES
from semiblind.measurements.tables.loading import Data, read_lines, within_memory
from semiblind.measurements.tables.ordering import carry, codes, common_fields, rows_before
from semiblind.measurements.tables.positions import read_position_m, read_steps_m
from semiblind.measurements.tables.table import Table, Values, each

_OF_SERVING = ("serving_rsrp_dbm", "rsrp_change_db", "time_in_beam_s")
_REPORTED = {word: number for number, word in enumerate((*get_args(Reported), "unknown"))}


@within_memory()
def read_beams(data: Data, settings: FileSettings = DEFAULTS) -> BeamRecording:
    """From a path, several paths or a DataFrame. History without a column is derived per UE."""
    lines = read_lines(data, "beams", settings)
    table, beams, levels, has_serving = read_sweeps(lines)
    has_choice = levels.counts() + lines.table.has("serving_rsrp_dbm") > 1
    if table.layout is BY_NUMBER and not ((levels.values < 0) | (levels.values % 1 > 0)).any():
        raise UserError(
            f"{table.source}: columns such as Beam 1 hold beams' numbers and no levels; name your "
            f"columns with --column OURS=THEIRS, as {BY_NUMBER.expected} or as neighbour_N"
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
    previous_beam, derived = _history(table, site)
    for name, values in derived.items():
        # A jump in position can give a speed that no request may carry.
        low, high = BOUNDS[name]
        features.setdefault(name, np.where((low <= values) & (values <= high), values, np.nan))
    if has_serving and "previous_beam" in table:
        previous_beam = table["previous_beam"]

    says = table.meanings("reported", _REPORTED.get, "all, strongest, offered or unknown")
    swept = _swept(table, says)
    is_list = table.layout.shape != "wide" or settings.empty == "not-measured"
    says[np.isnan(says)] = _REPORTED["strongest" if is_list else "all"]
    return BeamRecording(
        site=site.tolist(),
        serving_beam=table["serving_beam"].tolist(),
        previous_beam=[beam or None for beam in previous_beam],
        features={name: v for name, v in features.items() if not np.isnan(v).all()},
        beams=beams,
        rsrp_dbm=levels,
        has_serving=has_serving,
        reported="strongest" if (says == _REPORTED["strongest"]).any() else "all",
        swept=None if swept.all() else swept,
        **common_fields(table),
    )


def _swept(table: Table, says: FloatArray) -> BoolArray:
    """The rows that can be scored. UserError if too many may or may not be sweeps."""
    offered, unknown = says == _REPORTED["offered"], says == _REPORTED["unknown"]
    if unknown.sum() > max(TOLERATED_AUDITS, TOLERATED_SHARE * (~offered).sum()):
        raise UserError(
            f"{table.source}: {unknown.sum():,} of {(~offered).sum():,} sweeps name only offered "
            "beams, so there is no telling whether the UE tried the others, and a score of the "
            "rest would mislead. Send `reported` in each feedback, or replace `unknown` in that "
            "column: with `all` if every beam that was heard is listed, `strongest` if only the "
            "strongest are, or `offered` if no other was measured"
        )
    table.note(offered, "with only the offered beams measured, which cannot be scored")
    table.note(unknown, "that may or may not be sweeps, which cannot be scored; send `reported`")
    swept: BoolArray = ~(offered | unknown)
    return swept


def _history(table: Table, site: Values) -> tuple[Values, dict[str, FloatArray]]:
    """The last serving beam that differed from the present one, and features by request field.

    No value looks at a later row. Without a `time` column, a UE's rows are a second apart.
    """
    serving_beam = table["serving_beam"]
    ue = codes(table["ue"])
    before = rows_before(ue)
    turns = np.asarray(pd.Series(ue).groupby(ue).cumcount(), float)
    time_s: FloatArray = table["time"] if table.has("time") else turns

    def change(values: FloatArray) -> FloatArray:
        return np.where(before >= 0, values - values[before], np.nan)

    is_new = (before < 0) | (serving_beam != serving_beam[before])
    previous = carry(np.where(is_new & (before >= 0), serving_beam[before], ""), ue)
    distance_change_m = change(table.numbers("distance_m"))
    derived = {
        "rsrp_change_db": change(table["serving_rsrp_dbm"]),
        "time_in_beam_s": time_s - carry(np.where(is_new, time_s, np.nan), ue),
        # Distances to two different sites say nothing about the UE's movement.
        "distance_change_m": np.where(site == site[before], distance_change_m, np.nan),
    }
    if (steps_m := read_steps_m(table, before)) is not None:
        elapsed_s = change(time_s)
        derived["x_change_m"], derived["y_change_m"] = steps_m.T
        derived["speed_mps"] = np.hypot(*steps_m.T) / np.where(elapsed_s > 0, elapsed_s, np.nan)
    return previous, derived


def write_beams(recording: BeamRecording, path: Path) -> None:
    """In the format that the suffix names."""
    cells: dict[str, Any] = {"ue": recording.ue}
    if recording.time_s is not None:
        cells["time_s"] = recording.time_s
    # An empty column keeps the reader from deriving what the recording did not have.
    features = recording.features | {n: np.nan for n in FEATURES if n not in recording.features}
    if recording.has_serving:
        cells["serving_beam"] = recording.serving_beam
        cells["previous_beam"] = [beam or "" for beam in recording.previous_beam]
        if recording.site != [beam.partition("/")[0] for beam in recording.serving_beam]:
            cells["serving_site"] = recording.site
    cells |= {n: v for n, v in features.items() if recording.has_serving or n not in _OF_SERVING}
    swept = np.ones(len(recording), bool) if recording.swept is None else recording.swept
    cells["reported"] = np.where(swept, recording.reported, "offered")
    for beam, levels in zip(recording.beams, np.transpose(recording.rsrp_dbm), strict=True):
        cells[f"rsrp_{beam}"] = levels
    write_recording(recording, cells, path)
