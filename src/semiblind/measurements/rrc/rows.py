"""Each app's rows from the UEs' reports, as a long table with a line for each cell or beam."""

from abc import ABC, abstractmethod
from array import array
from collections import OrderedDict
from collections.abc import Iterable, Set

import numpy as np
import pandas as pd

from semiblind.measurements.rrc.configuration import FIRST_FR2_ARFCN, SILENCE_DBM, UNKNOWN
from semiblind.measurements.rrc.connections import MAX_SSB, Cell, UeReport
from semiblind.measurements.rrc.messages import Notes

ROUND_S = 0.6
"""Reports on different frequencies this close are of one moment. Two bands that are each reported
every 1,024 ms, at whatever phase, come closer than that."""

_WHOLE_CELL, _SEVERAL = -1, -2
_SSB_NAMES = np.array([*map(str, range(MAX_SSB + 1)), "cell"], object)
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

_Line = tuple[int, int, int, int, bool]
"""Frequency, PCI, SSB index, level in dBm, and whether it serves."""


class Rows(ABC):
    """Gathers rows until they are taken. Names stay the same from one table to the next."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._plain_arfcns: dict[bool, int] = {}
        """The frequency whose cells are named by their PCI alone; for decoupling, one a band."""
        self._clear()

    def __len__(self) -> int:
        return len(self._ues)

    def add(self, report: UeReport) -> None:
        """Reports come in the order in which they were sent."""
        arfcn, trigger = report.task
        if not trigger.periodic and arfcn in report.configuration.periodic_frequencies:
            return self._notes.add(_PARTIAL)
        return self._add(report)

    @abstractmethod
    def _add(self, report: UeReport) -> None: ...

    def close(self) -> None:  # noqa: B027
        """Stop waiting for the rest of any row."""

    @abstractmethod
    def take(self, frequencies: Set[int]) -> pd.DataFrame:
        """The rows since the last call, given all frequencies that UEs were told to measure."""

    @abstractmethod
    def problem(self, table: pd.DataFrame) -> str | None:
        """Why a whole file with these rows is of no use to the app."""

    def _clear(self) -> None:
        self._times_s: list[float] = []
        self._ues: list[str] = []
        self._sizes: list[int] = []
        self._lines = array("i")

    def _append(self, report: UeReport, lines: Iterable[_Line]) -> None:
        before = len(self._lines)
        for line in lines:
            self._lines.extend(line)
        self._times_s.append(report.time_s)
        self._ues.append(report.ue)
        self._sizes.append((len(self._lines) - before) // 5)

    def _table(self) -> pd.DataFrame:
        lines = np.array(self._lines).reshape(-1, 5)
        table = pd.DataFrame(lines, columns=["arfcn", "pci", "ssb", "rsrp", "serving"])
        table["report"] = report = np.repeat(np.arange(len(self._ues)), self._sizes)
        table["time_s"] = np.array(self._times_s)[report]
        table["ue"] = np.array(self._ues, object)[report]
        self._clear()
        return table.astype({"rsrp": float, "serving": bool})

    def _cell_names(self, table: pd.DataFrame, by_band: bool) -> "pd.Series[str]":
        """A PCI is unique only on one frequency, so on all but the first it is `PCI@ARFCN`."""
        codes, cells = pd.factorize(table["arfcn"].to_numpy(np.int64) << 10 | table["pci"])
        names = []
        for arfcn, pci in (divmod(cell, 1 << 10) for cell in cells.tolist()):
            mmwave = by_band and arfcn >= FIRST_FR2_ARFCN
            plain = arfcn == UNKNOWN or self._plain_arfcns.setdefault(mmwave, arfcn) == arfcn
            names.append(str(pci) if plain else f"{pci}@{arfcn}")
        return pd.Series(np.array(names, object)[codes], table.index)


class BeamRows(Rows):
    """A row for each report on a serving cell's own frequency."""

    def __init__(self, notes: Notes) -> None:
        super().__init__(notes)
        self._ssb_of_cell: dict[str, int] = {}
        """Its only beam so far, or `_SEVERAL`."""

    def _add(self, report: UeReport) -> None:
        cells = [cell for cell in report.cells if cell.arfcn == report.task.arfcn]
        if not cells or not cells[0].serving:
            return self._notes.add(_NO_SERVING)
        if len(cells) == 1 and not report.task.trigger.periodic:
            return self._notes.add(_PARTIAL)
        own = _beams_dbm(cells[0])
        serving = cells[0].pci, max(own, key=own.__getitem__)
        levels = {(c.pci, ssb): dbm for c in reversed(cells) for ssb, dbm in _beams_dbm(c).items()}
        arfcn = report.task.arfcn
        lines = ((arfcn, *beam, dbm, beam == serving) for beam, dbm in levels.items())
        return self._append(report, lines)

    def take(self, frequencies: Set[int]) -> pd.DataFrame:
        table = self._table()
        unknown = table["arfcn"] == UNKNOWN
        several = len(frequencies) > 1
        count = int((unknown & table["serving"]).sum())
        self._notes.add(_NO_CONFIGURATION if several else _ONE_FREQUENCY, count)
        if several:
            table = table[~unknown].copy()
        table["cell"] = self._cell_names(table, by_band=False)
        beams = table.loc[table["ssb"] != _WHOLE_CELL, ["cell", "ssb"]].drop_duplicates()
        for cell, ssb in beams.to_numpy():
            if self._ssb_of_cell.setdefault(cell, ssb) != ssb:
                self._ssb_of_cell[cell] = _SEVERAL
        if self._ssb_of_cell:
            table = self._by_beam(table)
        else:
            table["cell"], table["beam"] = "cell", table["cell"]
        return table.drop(columns=["arfcn", "pci", "ssb"]).reset_index(drop=True)

    def _by_beam(self, table: pd.DataFrame) -> pd.DataFrame:
        """A cell's own level is that of its only beam, and must not be a candidate beside it."""
        is_cell = table["ssb"] == _WHOLE_CELL
        only = table["cell"].map(self._ssb_of_cell).fillna(_WHOLE_CELL).astype(int)
        ssb = only.where(is_cell, table["ssb"])
        # Such reports are sent on an event, where the configuration that says so is missing.
        has_no_beam = is_cell.groupby(table["report"]).transform("all")
        is_open = has_no_beam | (ssb == _SEVERAL).groupby(table["report"]).transform("any")
        self._notes.add(_NO_BEAMS, int((is_open & table["serving"]).sum()))
        return table.assign(beam=_SSB_NAMES[ssb])[~is_open]

    def problem(self, table: pd.DataFrame) -> str | None:
        if table["serving"].all():
            return "has no report with a beam or a cell to choose, beside the serving one"
        return None


def _beams_dbm(cell: Cell) -> dict[int, int]:
    return cell.beams_dbm or {_WHOLE_CELL: cell.rsrp_dbm}


class DecouplingRows(Rows):
    """A row for each round of a UE's reports, one on each frequency."""

    def __init__(self, notes: Notes) -> None:
        super().__init__(notes)
        self._rounds: OrderedDict[str, list[UeReport]] = OrderedDict()
        self._measured: list[bool] = []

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
        measured, self._measured = np.array(self._measured, bool), []
        table = self._table()
        table["cell"], table["beam"] = self._cell_names(table, by_band=True), ""
        table["band"] = np.array(["sub6", "mmwave"], object)[
            1 * (table["arfcn"] >= FIRST_FR2_ARFCN)
        ]
        table["mmw_measured"] = measured[table["report"]]
        return table.drop(columns=["arfcn", "pci", "ssb"])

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
        lacks_neighbours = not sub6 and any(
            arfcn < FIRST_FR2_ARFCN for arfcn in main.configuration.periodic_frequencies
        )
        if all(in_fr2) or lacks_neighbours:
            return self._notes.add(_NO_SUB6 if mmwave else _NO_SERVING, len(reports))
        self._measured.append(any(in_fr2) or self._hears_no_mmwave(main, mmwave))
        lines = ((c.arfcn, c.pci, _WHOLE_CELL, c.rsrp_dbm, c.serving) for c in cells.values())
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
