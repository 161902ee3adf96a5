"""Decoupling recordings, with the column names of Chergui et al.'s published data."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from semiblind.arrays import BoolArray, IntArray
from semiblind.errors import UserError
from semiblind.measurements.recordings import DecouplingRecording, RecordedLevels
from semiblind.measurements.recordings.bands import read_bands
from semiblind.measurements.saving.formats import write_recording
from semiblind.measurements.settings import DEFAULTS, FileSettings
from semiblind.measurements.tables.loading import Data, read_lines, within_memory
from semiblind.measurements.tables.ordering import common_fields, names
from semiblind.measurements.tables.positions import read_position_m
from semiblind.measurements.tables.table import Table, each


@within_memory()
def read_decoupling(data: Data, settings: FileSettings = DEFAULTS) -> DecouplingRecording:
    """From a path, several paths or a DataFrame. APs are ordered by their number or name."""
    lines = read_lines(data, "decoupling", settings)
    lines.table.refuse(lines.table.numbers("Class") % 1 > 0, "Class", "1, 2, 3 or 4")
    table, sub6, mmwave = read_bands(lines)
    if sub6 is None or not sub6.is_heard().any():
        raise UserError(f"{table.source} has no 2.6 GHz RSRP; expected P_sub6_cell_N for each AP")
    if mmwave:
        _refuse_bands_apart(table, ~sub6.is_heard()[mmwave.is_heard()], settings)
    table.note(~sub6.is_heard(), "with nothing heard at 2.6 GHz")

    classes = np.nan_to_num(table.numbers("Class")).astype(np.int64)
    mmwave = mmwave and _settle_empty_rows(table, mmwave, classes, settings)
    if mmwave is None and not classes.any():
        raise UserError(
            f"{table.source} has nothing to learn from; expected classes in a column Class, "
            "or 28 GHz values in P_mmw_cell_N or in rows of that band"
        )
    spelled, given = dict[str, str](), names(table, "cluster", "cluster-0")
    return DecouplingRecording(
        cluster=each(given, lambda name: spelled.setdefault(name.casefold(), name)).tolist(),
        sub6=replace(sub6, measured=None),
        mmwave=mmwave,
        classes=classes if classes.any() else None,
        position_m=read_position_m(table),
        **common_fields(table),
    )


def write_decoupling(recording: DecouplingRecording, path: Path) -> None:
    """In the format that the suffix names."""
    cells: dict[str, Any] = {"ue": recording.ue, "cluster": recording.cluster}
    if recording.time_s is not None:
        cells["time_s"] = recording.time_s
    if recording.position_m is not None:
        cells["x_m"], cells["y_m"] = recording.position_m.T
    for name, band in (("sub6", recording.sub6), ("mmw", recording.mmwave)):
        cells |= _band_cells(name, band) if band else {}
    cells["mmw_measured"] = recording.mmwave.is_measured().astype(int) if recording.mmwave else 0
    if recording.classes is not None:
        cells["Class"] = np.where(recording.classes > 0, recording.classes, np.nan)
    write_recording(recording, cells, path)


def _band_cells(name: str, band: RecordedLevels) -> dict[str, Any]:
    """Named APs move to the left, each with its name beside it, so that few columns hold them."""
    given = {"K": band.k_db, "P": band.rsrp_dbm}
    parts = {q: np.asarray(values) for q, values in given.items() if values is not None}
    if band.aps is not None:
        is_absent = np.isnan(parts["P"])
        order = np.argsort(is_absent, axis=1, kind="stable")[:, : max((~is_absent).sum(1).max(), 1)]
        parts = {"ID": np.where(is_absent, "", np.array(band.aps, dtype=object)), **parts}
        parts = {q: np.take_along_axis(v, order, axis=1) for q, v in parts.items()}
    return {
        f"{quantity}_{name}_cell_{ap}": column
        for quantity, values in parts.items()
        for ap, column in enumerate(values.T, 1)
    }


def _refuse_bands_apart(table: Table, is_alone: BoolArray, settings: FileSettings) -> None:
    """Rows that were not joined would count as reports that heard only one band."""
    is_open = settings.join_window_s is None and "time" in table and not table.has("mmw_measured")
    if is_alone.any() and (is_alone.all() or (is_open and is_alone.mean() > 0.5)):
        raise UserError(
            f"{table.source}: {is_alone.sum():,} of the {len(is_alone):,} reports with 28 GHz "
            "levels have none at 2.6 GHz. If the bands are on rows of their own, say how far apart "
            "those may be with --join-window-s SECONDS"
        )


def _settle_empty_rows(
    table: Table, band: RecordedLevels, classes: IntArray, settings: FileSettings
) -> RecordedLevels | None:
    """Says of every row whether it measured 28 GHz. None if no row did."""
    says = table.yes_or_no("mmw_measured")
    is_heard = band.is_heard()
    measured = is_heard | (says == 1) | (band.is_measured() & (says != 0))
    is_open = ~measured & np.isnan(says) & (classes == 0)
    if is_open.any() and settings.empty is None and measured.any():
        raise UserError(
            f"{table.place(int(is_open.argmax()))}: there is no 28 GHz value, as in "
            f"{is_open.sum():,} of {len(table):,} {table.noun}s. Give --empty not-heard if there "
            "was no coverage, which makes them class 1, or --empty not-measured if the UE did not "
            "look"
        )
    if settings.empty == "not-heard":
        measured |= is_open
    if not measured.any():
        return None
    table.note(~measured & (classes == 0), "with 28 GHz not measured, which cannot be scored")
    return replace(band, measured=None if np.array_equal(measured, is_heard) else measured)
