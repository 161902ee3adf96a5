"""The beams of a table in any layout, with their levels and the beam that served."""

import numpy as np
import pandas as pd

from semiblind.contracts.limits import MAX_BEAMS
from semiblind.errors import UserError
from semiblind.measurements.recordings.beam_names import Spelling, is_full
from semiblind.measurements.tables.by_cell import by_carrier, completed, read_readings, spread
from semiblind.measurements.tables.columns import fold
from semiblind.measurements.tables.joining import Lines
from semiblind.measurements.tables.ordering import carry, codes, rows_before
from semiblind.measurements.tables.sparse import SparseLevels
from semiblind.measurements.tables.table import Table, Values, each
from semiblind.names import natural_order


def read_sweeps(lines: Lines) -> tuple[Table, list[str], SparseLevels, bool]:
    """A row for each report, its beams and levels, and whether the file names the serving beam.

    Afterwards `serving_beam` and `serving_rsrp_dbm` are whole, and beams are named SITE/BEAM.
    """
    spelling, is_wide = Spelling(lines.table.source), lines.table.layout.shape == "wide"
    table = lines.reports() if is_wide else _with_beam_columns(lines, spelling)
    columns = natural_order(name for name in table.of_kind("level") if name.startswith("rsrp_"))
    if len(columns) > MAX_BEAMS:
        raise UserError(f"{table.source} has {len(columns)} beams; the limit is {MAX_BEAMS}")
    beams, levels = [name.removeprefix("rsrp_") for name in columns], table.matrix(columns)
    # The cells' spelling wins, as tools change the case of a header.
    serving = spelling.in_full(table, "serving_beam", beams, levels)
    if {beam.lower() for beam in beams if beam != beam.lower()} & set(serving):
        beams = [beam.lower() for beam in beams]
    beams, has_serving = list(map(spelling, beams)), table.has("serving_beam")
    if has_serving and is_wide and not table.has("reported"):
        _refuse_places_in_a_list(table, set(serving) - {""}, beams, levels)
    if has_serving and "previous_beam" in table:
        previous = spelling.in_full(table, "previous_beam", beams, levels)
        table = table.with_column("previous_beam", previous)
    if not has_serving:
        table.pass_over("serving_rsrp_dbm", "previous_beam")
        serving = _scanned(table, beams, levels)
    given = np.where(has_serving, table.numbers("serving_rsrp_dbm"), np.nan)
    swept = levels.at(pd.Index(beams).get_indexer(pd.Index(serving)))
    level = np.where(np.isfinite(given), given, swept)
    table = table.with_column("serving_beam", serving).with_column("serving_rsrp_dbm", level)
    table = table.without((levels.counts() == 0) & np.isnan(level), "no measurement")
    table = table.without(table["serving_beam"] == "", "no serving beam has been named yet")
    reason = "the serving beam has no level, in its own column or in serving_rsrp_dbm"
    table = table.without(np.isnan(table["serving_rsrp_dbm"]), reason)
    return table, beams, levels if len(table) == len(levels) else table.matrix(columns), has_serving


def _scanned(table: Table, beams: list[str], levels: SparseLevels) -> Values:
    """The best beam of the UE's last row with a level or, if that is lost, of this row."""
    best = levels.best(range(len(beams)))
    before = rows_before(np.where(levels.counts() > 0, codes(table["ue"]), -1))
    is_heard = (before >= 0) & ~np.isnan(levels.at(best[before]))
    return np.array(beams, dtype=object)[np.where(is_heard, best[before], best)]


def _refuse_places_in_a_list(
    table: Table, serving: set[str], beams: list[str], levels: SparseLevels
) -> None:
    """Columns for the first, second and third neighbour would be scored as if they were cells."""
    if serving & set(beams):
        return
    sites = {beam.partition("/")[0] for beam in beams}
    steps = np.diff(levels.values)[(np.diff(levels.rows) == 0) & (np.diff(levels.columns) == 1)]
    is_ranked = (steps < 0).sum() >= max(20, 50 * (steps > 0).sum())
    is_bare = not any(map(is_full, set(table["serving_beam"])))
    if is_ranked or is_bare or sites.isdisjoint(beam.partition("/")[0] for beam in serving):
        raise UserError(
            f"{table.source}: no serving beam (such as {min(serving)}) is among the "
            f"columns (such as rsrp_{beams[0]}). If those are places in a list of "
            "neighbours, give --column 'neighbour_*=IDS*' --column 'neighbour_rsrp_*=LEVELS*'. If "
            "they are beams, add an empty column for a serving beam"
        )


def _with_beam_columns(lines: Lines, spelling: Spelling) -> Table:
    table, readings = lines.reports(), read_readings(lines)
    if (readings["carrier"] == "").all():
        readings["carrier"] = each(readings["band"].to_numpy(), fold)
    else:
        table.pass_over("band")
    # Tools leave a neighbour's carrier empty where it is that of the serving cell.
    is_served, carrier = readings["place"] == "serving", readings["carrier"]
    of_serving = carrier.where(is_served).groupby(readings["line"]).transform("first").fillna("")
    readings = by_carrier(readings.assign(carrier=carrier.mask(carrier == "", of_serving)))
    is_flagged = (lines.table.yes_or_no("serving") == 1)[readings["line"]]
    serving = readings[readings["is_named"] & (is_flagged | is_served)]
    # A whole report also lists the beams that it measured and did not hear.
    is_listed = readings["is_named"] & table.any_filled("reported")[readings["report"]]
    readings = readings[readings["is_heard"] | is_listed]
    if readings.empty:
        raise UserError(f"{table.source} has no level with the name of a cell or beam beside it")
    # A cell's own level is a summary of its beams, and no further candidate.
    is_beam, cell = readings["beam"] != "", codes(readings["report"], readings["cell"])
    readings, with_beams = readings[is_beam | ~np.isin(cell, cell[is_beam])], bool(is_beam.any())
    names = spelling.of_pairs(readings["cell"], completed(readings, "beam"), with_beams)
    table = spread(table, readings.assign(name=names), {"rsrp": "rsrp_"}, "beams")

    # Of several serving lines in a report the last one counts: a beam's, and the strongest.
    serving = serving.iloc[np.lexsort([serving["rsrp"].fillna(-np.inf), serving["beam"] != ""])]
    named = table.texts("serving_beam")
    named[serving["report"]] = np.where(
        (serving["beam"] == "") & with_beams,
        serving["cell"],
        spelling.of_pairs(serving["cell"], serving["beam"], with_beams),
    )
    return table.with_column("serving_beam", carry(named, codes(table["ue"])))
