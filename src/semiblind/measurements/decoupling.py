"""Decoupling logs, with the column names of Chergui et al.'s published data."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from semiblind.arrays import FloatArray, IntArray
from semiblind.contracts.limits import MAX_APS
from semiblind.errors import UserError
from semiblind.measurements.columns import DECIBELS, Column, Layout, fold
from semiblind.measurements.positions import POSITION_COLUMNS, read_position_m
from semiblind.measurements.records import DecouplingRecording, RecordedLevels
from semiblind.measurements.settings import DEFAULTS, FileSettings
from semiblind.measurements.table import Table, read_table
from semiblind.measurements.writing import write_table

_PER_AP = re.compile(r"([kp])_(sub6|mmw)_cell_(\d{1,18})")


def _per_ap_column(heading: str) -> Column | None:
    match = _PER_AP.fullmatch(fold(heading))
    return match and Column(f"{match[1].upper()}_{match[2]}_cell_{int(match[3])}", DECIBELS)


_LAYOUT = Layout(
    fixed={
        "ue": Column("ue"),
        "cluster": Column("cluster"),
        "class": Column("Class", (1, 4)),
        **POSITION_COLUMNS,
    },
    measurement=_per_ap_column,
    expected="P_sub6_cell_N for each AP (and any of K_sub6_cell_N, P_mmw_cell_N, K_mmw_cell_N)",
)


def read_decoupling(
    data: Path | Sequence[Path], settings: FileSettings = DEFAULTS
) -> DecouplingRecording:
    """`columns` maps our names to the file's. APs are ordered by their number."""
    [path] = [data] if isinstance(data, Path) else data
    table = read_table(path, _LAYOUT, settings.sheet, settings.columns)
    aps = sorted({int(name.rpartition("_")[2]) for name in table.numbers if "_cell_" in name})
    if len(aps) > MAX_APS:
        raise UserError(f"{table.source} has columns for {len(aps)} APs; the limit is {MAX_APS}")
    sub6, mmwave, classes = _band(table, "sub6", aps), _band(table, "mmw", aps), _classes(table)
    if sub6 is None:
        raise UserError(f"{table.source} has no 2.6 GHz RSRP; expected P_sub6_cell_N for each AP")
    if mmwave is None and classes is None:
        raise UserError(
            f"{table.source} has nothing to learn from; expected classes in a column Class, "
            "or 28 GHz values in P_mmw_cell_N"
        )
    spellings: dict[str, str] = {}
    cluster = table.names("cluster", default="cluster-0")
    return DecouplingRecording(
        ue=table.names("ue", default="ue-0"),
        cluster=[spellings.setdefault(name.casefold(), name) for name in cluster],
        sub6=sub6,
        mmwave=mmwave,
        classes=classes,
        position_m=read_position_m(table),
        source=table.source,
    )


def write_decoupling(log: DecouplingRecording, path: Path) -> None:
    """In the format that the suffix names."""
    cells: dict[str, FloatArray | list[str]] = {"ue": log.ue, "cluster": log.cluster}
    if log.position_m is not None:
        cells["x_m"], cells["y_m"] = log.position_m.T
    for name, band in (("sub6", log.sub6), ("mmw", log.mmwave)):
        for quantity, values in (("K", band.k_db), ("P", band.rsrp_dbm)) if band else ():
            for ap, column in enumerate(values.T if values is not None else (), 1):
                cells[f"{quantity}_{name}_cell_{ap}"] = column
    if log.classes is not None:
        cells["Class"] = np.where(log.classes > 0, log.classes, np.nan)
    write_table(cells, path)


def _band(table: Table, band: str, aps: list[int]) -> RecordedLevels | None:
    rsrp_dbm, k_db = _per_ap(table, f"P_{band}", aps), _per_ap(table, f"K_{band}", aps)
    if rsrp_dbm is None and k_db is not None:
        raise UserError(f"{table.source} has K_{band}_cell_N but no values in P_{band}_cell_N")
    return None if rsrp_dbm is None else RecordedLevels(rsrp_dbm, k_db)


def _per_ap(table: Table, prefix: str, aps: list[int]) -> FloatArray | None:
    """(rows, APs). None if the file has no such value."""
    names = [f"{prefix}_cell_{ap}" for ap in aps]
    absent = [name for name in names if name not in table.numbers]
    if absent == names:
        return None
    if absent:
        raise UserError(
            f"{table.source} has no column {absent[0]}; expected the same APs in every group "
            "of columns (leave the cells empty for an AP that was not measured)"
        )
    values = np.column_stack([table.numbers[name] for name in names])
    return None if np.isnan(values).all() else values


def _classes(table: Table) -> IntArray | None:
    values = np.nan_to_num(table.numbers.get("Class", np.zeros(0)))
    fractions = np.flatnonzero(values % 1)
    if len(fractions):
        raise table.error(int(fractions[0]), "Class", values[fractions[0]], "1, 2, 3 or 4")
    return values.astype(np.int64) if values.any() else None
