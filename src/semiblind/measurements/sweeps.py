"""The beams of a table in any layout, with their levels and the beam that served."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from semiblind.arrays import BoolArray, FloatArray
from semiblind.contracts.limits import MAX_BEAMS
from semiblind.errors import UserError
from semiblind.measurements.beam_names import CELL, Spelling, is_full, only_site, short_names
from semiblind.measurements.joining import Lines
from semiblind.measurements.readings import Readings, completed, read_readings
from semiblind.measurements.reports import carry, codes, rows_before
from semiblind.measurements.sparse import SparseLevels
from semiblind.measurements.table import Table, Values, each, indices
from semiblind.names import natural_order


@dataclass(frozen=True)
class Sweeps:
    table: Table
    """A row for each report."""
    beams: list[str]
    rsrp_dbm: SparseLevels
    """(rows, beams)."""
    serving_beam: Values
    """(rows,), with "" where it is not known."""
    spelling: Spelling

    def serving_rsrp_dbm(self) -> FloatArray:
        """From the column of that name, or else from the serving beam's own."""
        swept = self.rsrp_dbm.at(pd.Index(self.beams).get_indexer(pd.Index(self.serving_beam)))
        given = self.table.numbers("serving_rsrp_dbm")
        return np.where(np.isfinite(given), given, swept)

    def served(self) -> Self:
        """The rows that have a serving beam and its level."""
        kept = self._without((self.rsrp_dbm.counts() == 0) & np.isnan(self.serving_rsrp_dbm()))
        kept = kept._without(kept.serving_beam == "", "no serving beam has been named yet")
        reason = "the serving beam has no level, in its own column or in serving_rsrp_dbm"
        return kept._without(np.isnan(kept.serving_rsrp_dbm()), reason)

    def scanned(self) -> Self:
        """Served by the best beam of the UE's row before or, if that is lost, of this row."""
        kept = self._without(self.rsrp_dbm.counts() == 0)
        best, before = (
            kept.rsrp_dbm.best(range(len(kept.beams))),
            rows_before(codes(kept.table["ue"])),
        )
        is_heard = (before >= 0) & ~np.isnan(kept.rsrp_dbm.at(best[before]))
        serving = np.where(is_heard, best[before], best)
        return replace(kept, serving_beam=np.array(kept.beams, dtype=object)[serving])

    def in_full(self, names: Values, column: str | None = None) -> Values:
        """SITE/BEAM for each row's name. A cell means its strongest beam in that row.

        A name that fits no beam is refused if it is from a `column`.
        """
        short, site = short_names(self.beams), only_site(self.beams)
        full = np.full(len(names), "", dtype=object)
        for name, rows in indices(names).items():
            if not name:
                continue
            if is_full(name):
                full[rows] = self.spelling(name)
            elif columns := short.get(name.casefold()):
                meant = {index: self.spelling(self.beams[index]) for index in columns}
                full[rows] = each(self.rsrp_dbm.take(rows).best(columns), meant.get)
            elif site or column is None:
                full[rows] = self.spelling(f"{site}/{name}" if site else f"{name}/{CELL}")
            else:
                expected = f"SITE/BEAM such as {self.beams[0]}, or a cell that has a column"
                raise self.table.error(int(rows[0]), column, name, expected)
        return full

    def _without(self, rows: BoolArray, reason: str = "no measurement") -> Self:
        if not rows.any():
            return self
        return replace(
            self,
            table=self.table.without(rows, reason),
            rsrp_dbm=self.rsrp_dbm.take(np.flatnonzero(~rows)),
            serving_beam=self.serving_beam[~rows],
        )


def read_sweeps(lines: Lines) -> Sweeps:
    if lines.table.layout.shape == "wide":
        return _from_columns(lines.reports())
    return _from_readings(*read_readings(lines, with_bands=False))


def _from_columns(table: Table) -> Sweeps:
    columns = natural_order(name for name in table.levels() if name.startswith("rsrp_"))
    if len(columns) > MAX_BEAMS:
        raise UserError(f"{table.source} has {len(columns)} beams; the limit is {MAX_BEAMS}")
    rsrp_dbm = table.matrix(columns)
    beams = [name.removeprefix("rsrp_") for name in columns]
    draft = Sweeps(table, beams, rsrp_dbm, table.texts("serving_beam"), Spelling(table.source))
    # The cells' spelling wins, as tools change the case of a header.
    serving_beam = draft.in_full(draft.serving_beam, "serving_beam")
    if {beam.lower() for beam in beams if beam != beam.lower()} & set(serving_beam):
        beams = [beam.lower() for beam in beams]
    sweeps = replace(draft, serving_beam=serving_beam, beams=list(map(draft.spelling, beams)))
    if not table.has("reported"):
        _refuse_places_in_a_list(sweeps)
    return sweeps


def _refuse_places_in_a_list(sweeps: Sweeps) -> None:
    """Columns for the first, second and third neighbour would be scored as if they were cells."""
    serving = set(sweeps.serving_beam) - {""}
    if not serving or serving & set(sweeps.beams):
        return
    sites = {beam.partition("/")[0] for beam in sweeps.beams}
    levels = sweeps.rsrp_dbm
    steps = np.diff(levels.values)[(np.diff(levels.rows) == 0) & (np.diff(levels.columns) == 1)]
    is_ranked = (steps < 0).sum() >= max(20, 50 * (steps > 0).sum())
    is_bare = not any(map(is_full, set(sweeps.table["serving_beam"])))
    if is_ranked or is_bare or sites.isdisjoint(beam.partition("/")[0] for beam in serving):
        raise UserError(
            f"{sweeps.table.source}: no serving beam (such as {min(serving)}) is among the "
            f"columns (such as rsrp_{sweeps.beams[0]}). If those are places in a list of "
            "neighbours, give --column 'neighbour_*=IDS*' --column 'neighbour_rsrp_*=LEVELS*'. If "
            "they are beams, add an empty column for a serving beam"
        )


def _from_readings(table: Table, readings: Readings) -> Sweeps:
    readings = readings.by_carrier()
    serving, readings = readings[readings.is_serving & readings.is_named], readings.heard(table)
    if not len(readings.report):
        raise UserError(f"{table.source} has no level with the name of a cell or beam beside it")
    spelling, with_beams = Spelling(table.source), bool((readings.beam != "").any())
    # A cell's own level is a summary of its beams, and no further candidate.
    cell = codes(readings.report, readings.cell)
    readings = readings[(readings.beam != "") | ~np.isin(cell, cell[readings.beam != ""])]
    names = spelling.of_pairs(
        readings.cell, completed(readings.beam, readings.cell), with_beams=with_beams
    )
    beams = readings.by_name(table, names, MAX_BEAMS, "beams")
    rsrp_dbm = readings.matrix(table, readings.rsrp_dbm, beams.values())

    # Of several serving lines in a report the last one counts: a beam's, and the strongest.
    level = np.nan_to_num(serving.rsrp_dbm, nan=-np.inf)
    serving = serving[np.lexsort([level, serving.beam != ""])]
    named = table.texts("serving_beam")
    named[serving.report] = np.where(
        (serving.beam == "") & with_beams,
        serving.cell,
        spelling.of_pairs(serving.cell, serving.beam, with_beams=with_beams),
    )
    draft = Sweeps(table, list(beams), rsrp_dbm, named, spelling)
    return replace(draft, serving_beam=draft.in_full(carry(named, codes(table["ue"]))))
