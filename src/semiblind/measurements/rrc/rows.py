"""Each app's rows from the UEs' reports, as a long table with a line for each cell or beam."""

from collections import OrderedDict
from collections.abc import Set
from sys import intern
from typing import Any

import pandas as pd

from semiblind.measurements.rrc.configuration import SILENCE_DBM, UNKNOWN
from semiblind.measurements.rrc.connections import Cell, UeReport
from semiblind.measurements.rrc.messages import Notes
from semiblind.measurements.rrc.standard import FIRST_FR2_ARFCN

ROUND_S = 0.6
"""Reports on different frequencies this close are of one moment. Two bands that are each reported
every 1,024 ms, at whatever phase, come closer than that."""

_COLUMNS = ["report", "time_s", "ue", "cell", "beam", "rsrp", "serving"]
_BANDS = ("sub6", "mmwave")
_WHOLE_CELL, _SEVERAL = "cell", "?"
_ONE_FREQUENCY = "{:,} report(s) came with no configuration, and were taken as on one frequency."
_NO_CONFIGURATION = (
    "Left out {:,} report(s) of unknown frequency, as the UE's rrcReconfiguration is missing."
)
_NO_SERVING = "Left out {:,} report(s) with no serving cell on the frequency that they are about."
_PARTIAL = "Left out {:,} event report(s), which list only the cells that set them off."
_NO_BEAMS = "Left out {:,} report(s) that do not say which of a cell's beams was measured."
_NO_SUB6 = "Left out {:,} FR2 report(s) with no low-band report at about the same time."
_NOT_ASKED = "In {:,} report(s) the gNB had not told the UE to report FR2."
_EVENTS_ONLY = (
    "FR2 counts as not measured in {:,} report(s), as it was reported only on an event. So the "
    f"figures may cover only where it was good; use event A4 at {SILENCE_DBM} dBm or less."
)


class Rows:
    """Gathers rows until they are taken. Names stay the same from one table to the next."""

    def __init__(self, notes: Notes) -> None:
        self.lines: list[tuple[Any, ...]] = []
        self._notes, self._reports = notes, 0
        self._plain_arfcns: dict[bool, int] = {}
        """The frequency whose cells are named by their PCI alone; for decoupling, one a band."""

    def add(self, report: UeReport) -> None:
        """Reports come in the order in which they were sent."""
        arfcn, trigger = report.task
        if not trigger.periodic and arfcn in report.configuration.periodic_frequencies:
            return self._notes.add(_PARTIAL)
        return self._add(report)

    def close(self) -> None:
        """Stop waiting for the rest of any row."""

    def _add(self, report: UeReport) -> None:
        raise NotImplementedError

    def _append(self, report: UeReport, lines: list[tuple[Any, ...]]) -> None:
        self.lines += [(self._reports, report.time_s, report.ue, *line) for line in lines]
        self._reports += 1

    def _table(self, *own_columns: str) -> pd.DataFrame:
        lines, self.lines = self.lines, []
        table = pd.DataFrame(lines, columns=[*_COLUMNS, *own_columns])
        return table.astype({"rsrp": float, "serving": bool})

    def _name(self, cell: Cell, is_mmwave: bool = False) -> str:
        """A PCI is unique only on one frequency, so on all but the first it is `PCI@ARFCN`."""
        plain = cell.arfcn and self._plain_arfcns.setdefault(is_mmwave, cell.arfcn)
        return intern(str(cell.pci) if cell.arfcn == plain else f"{cell.pci}@{cell.arfcn}")


class BeamRows(Rows):
    """A row for each report on a serving cell's own frequency."""

    def __init__(self, notes: Notes) -> None:
        super().__init__(notes)
        self._only_beam: dict[str, str] = {}
        """Of each cell that has had beams so far, or `_SEVERAL`."""

    def _add(self, report: UeReport) -> None:
        cells = [cell for cell in report.cells if cell.arfcn == report.task.arfcn]
        if not cells or not cells[0].serving:
            return self._notes.add(_NO_SERVING)
        if len(cells) == 1 and not report.task.trigger.periodic:
            return self._notes.add(_PARTIAL)
        levels: dict[tuple[str, str], int] = {}
        for cell in cells:
            name = self._name(cell)
            for ssb, dbm in cell.beams_dbm.items() or [(_WHOLE_CELL, cell.rsrp_dbm)]:
                levels.setdefault((name, text := intern(str(ssb))), dbm)
                if cell.beams_dbm and self._only_beam.setdefault(name, text) != text:
                    self._only_beam[name] = _SEVERAL
        own = list(levels)[: len(cells[0].beams_dbm) or 1]
        serving, is_unplaced = max(own, key=levels.__getitem__), report.task.arfcn == UNKNOWN
        lines = [(*beam, dbm, beam == serving, is_unplaced) for beam, dbm in levels.items()]
        return self._append(report, lines)

    def take(self, frequencies: Set[int]) -> pd.DataFrame:
        """The rows since the last call, given all frequencies that UEs were told to measure."""
        table, several = self._table("is_unplaced"), len(frequencies) > 1
        count = int((table["is_unplaced"] & table["serving"]).sum())
        self._notes.add(_NO_CONFIGURATION if several else _ONE_FREQUENCY, count)
        table = table[~table["is_unplaced"]] if several else table
        if not self._only_beam:
            return table.assign(cell=_WHOLE_CELL, beam=table["cell"])
        # A cell's own level is that of its only beam, and must not be a candidate beside it.
        is_cell = table["beam"] == _WHOLE_CELL
        beam = table["beam"].mask(is_cell, table["cell"].map(self._only_beam).fillna(_WHOLE_CELL))
        # A report with no beam was sent on an event, though no configuration may say so.
        is_open = is_cell.groupby(table["report"]).transform("all")
        is_open |= (beam == _SEVERAL).groupby(table["report"]).transform("any")
        self._notes.add(_NO_BEAMS, int((is_open & table["serving"]).sum()))
        return table.assign(beam=beam)[~is_open]

    def problem(self, table: pd.DataFrame) -> str | None:
        """Why a whole file with these rows is of no use to the app."""
        if table["serving"].all():
            return "has no report with a beam or a cell to choose, beside the serving one"
        return None


class DecouplingRows(Rows):
    """A row for each round of a UE's reports, one on each frequency."""

    def __init__(self, notes: Notes) -> None:
        super().__init__(notes)
        self._rounds: OrderedDict[str, list[UeReport]] = OrderedDict()

    def _add(self, report: UeReport) -> None:
        arfcn, configuration = report.task.arfcn, report.configuration
        if arfcn == UNKNOWN:
            return self._notes.add(_NO_CONFIGURATION)
        while self._rounds:
            oldest = next(iter(self._rounds.values()))[0]
            if abs(report.time_s - oldest.time_s) <= ROUND_S:
                break
            self._close(oldest.ue)
        if any(other.task.arfcn == arfcn for other in self._rounds.get(report.ue, ())):
            self._close(report.ue)
        reports = self._rounds.setdefault(report.ue, [])
        reports.append(report)
        if len(reports) >= len(configuration.reported_frequencies):
            self._close(report.ue)
        return None

    def close(self) -> None:
        for ue in list(self._rounds):
            self._close(ue)

    def take(self, frequencies: Set[int]) -> pd.DataFrame:
        return self._table("band", "mmw_measured")

    def problem(self, table: pd.DataFrame) -> str | None:
        if not (table["band"] == "mmwave").any():
            return (
                "has no UE that reports both a low band and FR2 (24 GHz and above), with the "
                "rrcReconfiguration that tells them apart"
            )
        return None

    def _close(self, ue: str) -> None:
        reports = self._rounds.pop(ue)
        sub6 = [each for each in reports if each.task.arfcn < FIRST_FR2_ARFCN]
        mmwave = [each for each in reports if each.task.arfcn >= FIRST_FR2_ARFCN]
        main = (sub6 or mmwave)[0]
        cells = {(c.arfcn, c.pci): c for each in (*mmwave, *sub6) for c in each.cells}
        in_fr2 = [arfcn >= FIRST_FR2_ARFCN for arfcn, _ in cells]
        # An FR2 report has the low band's serving cell too, but not its neighbours.
        lowest = min(main.configuration.periodic_frequencies, default=FIRST_FR2_ARFCN)
        if all(in_fr2) or (not sub6 and lowest < FIRST_FR2_ARFCN):
            return self._notes.add(_NO_SUB6 if mmwave else _NO_SERVING, len(reports))
        measured = any(in_fr2) or self._hears_no_mmwave(main, mmwave)
        lines = [
            (self._name(cell, is_fr2), "", cell.rsrp_dbm, cell.serving, _BANDS[is_fr2], measured)
            for cell, is_fr2 in zip(cells.values(), in_fr2, strict=True)
        ]
        return self._append(main, lines)

    def _hears_no_mmwave(self, main: UeReport, mmwave: list[UeReport]) -> bool:
        """With no FR2 cell in the round: whether the UE listened, or just did not say."""
        if any(each.task.trigger.periodic and each.complete for each in mmwave):
            return True
        configuration = main.configuration
        if (silence_s := configuration.mmwave_silence_s) is not None:
            return main.mmwave_quiet_s > silence_s
        if max(configuration.reported_frequencies, default=UNKNOWN) < FIRST_FR2_ARFCN:
            self._notes.add(_NOT_ASKED)
        elif max(configuration.periodic_frequencies, default=UNKNOWN) < FIRST_FR2_ARFCN:
            self._notes.add(_EVENTS_ONLY)
        return False


ROWS: dict[str, type[BeamRows | DecouplingRows]] = {"beams": BeamRows, "decoupling": DecouplingRows}
