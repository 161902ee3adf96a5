"""Layouts that name a cell beside each level: long tables, and ranked neighbours."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from semiblind.arrays import BoolArray, FloatArray, IntArray
from semiblind.errors import UserError
from semiblind.measurements.cells import MISSING, as_text
from semiblind.measurements.columns import Column, Layout, fold, spellings
from semiblind.measurements.joining import Lines
from semiblind.measurements.reports import codes
from semiblind.measurements.sparse import SparseLevels
from semiblind.measurements.table import Table, Values, counted, each, indices
from semiblind.names import natural_order

FR2_FROM_MHZ, FR2_FROM_ARFCN, FR2_BANDS = 24_250, 2_016_667, range(257, 513)
"""Where mmWave starts (TS 38.104, tables 5.2-2 and 5.4.2.1-1)."""

_IF_NOT_MHZ = ", or the same in hertz. If these are ARFCNs, map the column to arfcn"
_CARRIER = {
    "band": Column("band"),
    "arfcn": Column("arfcn", "number", (-1, 3_279_165)),
    "frequency_mhz": Column("frequency_mhz", "number", (100, 300_000), _IF_NOT_MHZ),
}
SERVING_COLUMNS = {
    **spellings(Column("serving_beam", "id"), "serving", "serving_cell", "serving_pci"),
    **spellings(Column("serving_rsrp_dbm", "level"), "serving_rsrp"),
}
_PER_NEIGHBOUR = {"": Column("", "id"), "rsrp": Column("", "level"), "ssb": Column("", "id")}
_NEIGHBOUR = re.compile(r"neighbou?r_?(rsrp|ssb|band|arfcn|frequency_mhz|)_?(\d{1,9})")
_BAND_WORDS = {
    **dict.fromkeys(["sub6", "sub-6", "fr1", "low", "mid", "lte", "4g"], False),
    **dict.fromkeys(["mmwave", "mmw", "fr2", "high"], True),
}
_BAND = re.compile(r"(?:nr|lte|band)?\s*[nb]?(\d+(?:[.,]\d+)?)\s*(ghz|mhz)?")
_YES_NO = {
    **dict.fromkeys(["1", "1.0", "true", "yes", "y", "serving", "pcell", "pscell", "spcell"], 1),
    **dict.fromkeys(["0", "0.0", "false", "no", "n", "neighbour", "neighbor", "detected"], 0),
    **dict.fromkeys(["listed", "scell"], 0),
    **dict.fromkeys(MISSING, np.nan),
}


def _per_neighbour(heading: str) -> Column | None:
    if not (match := _NEIGHBOUR.fullmatch(fold(heading))):
        return None
    like = (_PER_NEIGHBOUR | _CARRIER)[match[1]]
    return replace(like, name=_neighbour(match[1], int(match[2])))


def _neighbour(part: str, place: int) -> str:
    """Our name for the column of a neighbour that a long table calls `part`."""
    infix = {"cell": "", "": "", "beam": "ssb_"}.get(part, f"{part}_")
    return f"neighbour_{infix}{place}"


def ranked_layout(fixed: dict[str, Column]) -> Layout:
    fixed = fixed | SERVING_COLUMNS | _CARRIER | {"serving_ssb": Column("serving_ssb", "id")}
    return Layout("ranked", fixed, _per_neighbour, "neighbour_N and neighbour_rsrp_N")


def long_layout(fixed: dict[str, Column]) -> Layout:
    own = {
        **spellings(Column("cell", "id"), "pci", "ap"),
        **spellings(Column("beam", "id"), "ssb", "ssb_index"),
        **spellings(Column("rsrp", "level"), "rsrp_dbm", "ss_rsrp"),
        **spellings(Column("serving"), "is_serving"),
        **spellings(Column("report")),
    }
    return Layout(
        "long",
        fixed | SERVING_COLUMNS | _CARRIER | own,
        lambda heading: None,
        "time, cell and rsrp in a row for each cell",
        needs=[["rsrp"], ["cell", "beam"]],
    )


@dataclass(frozen=True)
class Readings:
    """A level and what it is the level of. Each field is (readings,)."""

    report: IntArray
    cell: Values
    beam: Values
    rsrp_dbm: FloatArray
    k_db: FloatArray
    is_serving: BoolArray
    carrier: Values
    """The ARFCN, the frequency or the band, as text."""
    is_mmwave: FloatArray
    """1, 0, or NaN if the file does not say."""

    @classmethod
    def of(cls, table: Table, report: IntArray, column: Callable[[str], Any]) -> Self:
        """One from each row. `column` names this table's for each of a long table's."""
        arfcn, mhz = table.numbers(column("arfcn")), table.numbers(column("frequency_mhz"))
        is_mmwave = np.where(arfcn >= 0, arfcn >= FR2_FROM_ARFCN, np.nan)
        return cls(
            report,
            table.texts(column("cell")),
            table.texts(column("beam")),
            table.numbers(column("rsrp")),
            table.numbers(column("k_db")),
            yes_or_no(table, column("serving")) == 1,
            each(np.where(arfcn >= 0, arfcn, mhz), lambda n: "" if np.isnan(n) else as_text(n)),
            np.where(mhz > 0, mhz >= FR2_FROM_MHZ, is_mmwave),
        )

    def __getitem__(self, which: BoolArray | IntArray) -> Self:
        return type(self)(*(getattr(self, part.name)[which] for part in fields(self)))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    @property
    def is_named(self) -> BoolArray:
        return np.asarray((self.cell != "") | (self.beam != ""))

    def by_carrier(self) -> Self:
        """With PCI@ARFCN for a cell if there are several carriers: a PCI is unique only on one."""
        if len(set(self.carrier[np.isfinite(self.rsrp_dbm) & self.is_named]) - {""}) < 2:
            return self
        carrier = completed(self.carrier, self.cell)
        is_known = (self.cell != "") & (carrier != "")
        return replace(self, cell=np.where(is_known, self.cell + "@" + carrier, self.cell))

    def heard(self, table: Table) -> Self:
        """Those with a level and a name."""
        is_heard = np.isfinite(self.rsrp_dbm)
        self._note(table, is_heard & ~self.is_named, "no cell is named beside it")
        # A whole report also lists the beams that it measured and did not hear.
        return self[(is_heard | table.any_filled(["reported"])[self.report]) & self.is_named]

    def by_name(self, table: Table, name: Values, most: int, noun: str) -> dict[str, IntArray]:
        """For each name in order: the strongest of its readings in each report that has one."""
        if (count := len(pd.unique(name))) > most:
            raise UserError(f"{table.source} has {count:,} {noun}; the limit is {most:,}")
        repeats = pd.Index(codes(self.report, name, self.beam)).duplicated()
        self._note(table, repeats, "the report has a stronger one for the same cell or beam")
        order = np.argsort(-self.rsrp_dbm, kind="stable")
        kept = order[~pd.Index(codes(self.report, name)[order]).duplicated()]
        found = indices(name[kept])
        return {each: kept[found[each]] for each in natural_order(found)}

    def matrix(self, table: Table, values: FloatArray, columns: Iterable[IntArray]) -> SparseLevels:
        """(reports, columns): the values of the readings that each column lists."""
        return SparseLevels.of_columns(len(table), ((self.report[c], values[c]) for c in columns))

    def _note(self, table: Table, which: BoolArray, reason: str) -> None:
        if which.any():
            first = table.place(int(self.report[which].min()))
            table.notes.append(counted(int(which.sum()), f"left out: {reason}", first, "level"))


def completed(values: Values, cell: Values) -> Values:
    """An empty beam or carrier is the cell's only one, if it has just one elsewhere."""
    given = pd.Series(codes(values)).where(values != "").groupby(codes(cell))
    is_only = (given.transform("nunique") == 1).to_numpy()
    return np.where(
        is_only, pd.unique(values)[given.transform("first").fillna(0).astype(int)], values
    )


def read_readings(lines: Lines, *, with_bands: bool) -> tuple[Table, Readings]:
    """A row for each report, and the readings in them."""
    if lines.table.layout.shape == "long":
        return lines.reports(), _readings(lines.table, lines.report, str, with_bands)
    table, rows, parts = lines.table, lines.report, []
    ours = {"cell": "serving_beam", "beam": "serving_ssb", "rsrp": "serving_rsrp_dbm"}
    if table.has("serving_rsrp_dbm") and not table.has("serving_beam"):
        raise UserError(
            f"{table.source} has the serving cell's level but not its name; give that column "
            "with --column serving_beam=THEIRS"
        )
    if table.any_filled(["serving_rsrp_dbm", "serving_ssb", *_CARRIER]).any():
        serving = _readings(table, rows, lambda part: ours.get(part, part), with_bands)
        parts.append(replace(serving, is_serving=rows >= 0))
    places = {int(match[2]) for name in table.cells if (match := _NEIGHBOUR.fullmatch(name))}
    for place in sorted(places):
        column = partial(_listed_column, table, place)
        if column("rsrp") in table and column("cell") not in table:
            raise UserError(
                f"{table.source} has {table.cells[column('rsrp')].heading} but no "
                f"{column('cell')}, which says whose level it is; give it with "
                "--column 'neighbour_*=THEIRS*'"
            )
        listed = _readings(table, rows, column, with_bands)
        parts.append(listed[table.any_filled([column("cell"), column("rsrp")])])
    return lines.reports(), Readings.joined(parts)


def _listed_column(table: Table, place: int, part: str) -> str:
    """A neighbour with no columns for its own carrier is on that of its row."""
    has_own = any(_neighbour(each, place) in table for each in _CARRIER)
    return part if part in _CARRIER and not has_own else _neighbour(part, place)


def yes_or_no(table: Table, name: str) -> FloatArray:
    """1, 0, or NaN for an empty cell."""
    hint = ". If it names the cell, give --column serving_beam=THEIRS" * (name == "serving")
    return table.meanings(name, _YES_NO.get, f"1 or 0, or true or false{hint}")


def _readings(
    table: Table, report: IntArray, column: Callable[[str], str], with_bands: bool
) -> Readings:
    readings = Readings.of(table, report, column)
    if not with_bands and not any(map(table.has, map(column, ("arfcn", "frequency_mhz")))):
        return replace(readings, carrier=each(table.texts(column("band")), fold))
    table.pass_over(*[column("band")] * (not with_bands))
    if not with_bands or not (is_open := np.isnan(readings.is_mmwave)).any():
        return readings
    expected = "sub6 or mmwave, a 3GPP band such as n78 or n260, or a frequency such as 28 GHz"
    band = table.meanings(column("band"), _is_mmwave, expected)
    return replace(readings, is_mmwave=np.where(is_open, band, readings.is_mmwave))


def _is_mmwave(band: str) -> float | None:
    if band in MISSING:
        return np.nan
    if not (match := _BAND.fullmatch(band)):
        return _BAND_WORDS.get(band.replace(" ", ""))
    number = float(match[1].replace(",", "."))
    if match[2] is None and number <= FR2_BANDS[-1]:
        return number in FR2_BANDS
    return number * (1000 if match[2] == "ghz" else 1) >= FR2_FROM_MHZ
