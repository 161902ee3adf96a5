"""Plays a decoupling log as the UEs that recorded it."""

from math import isnan

from semiblind.arrays import FloatArray
from semiblind.contracts.decoupling import Decision, Measurement, Purpose, Report
from semiblind.measurements.records import DecouplingRecording, RecordedLevels


class DecouplingPlayer:
    """A row carries its 28 GHz values only if the UE's previous decision asked for them."""

    def __init__(self, log: DecouplingRecording, run_id: str) -> None:
        self._log = log
        self._run_id = run_id
        self._asked: dict[tuple[str, str], Purpose] = {}

    def __len__(self) -> int:
        return len(self._log)

    def question(self, row: int, now: float) -> Report:
        """The row's report."""
        log = self._log
        report: Report = {
            "id": f"{self._run_id}:{row}",
            "time": now,
            "cluster": log.cluster[row],
            "ue": log.ue[row],
            "sub6": _measurement(log.sub6, row),
        }
        if log.position_m is not None:
            report["x_m"], report["y_m"] = _values(log.position_m[row])
        if purpose := self._asked.pop((log.cluster[row], log.ue[row]), None):
            report["measured_for"] = purpose
            if log.mmwave is not None and _was_measured(log.mmwave, row):
                report["mmwave"] = _measurement(log.mmwave, row)
        return report

    def obey(self, row: int, answer: Decision) -> None:
        """Remember what the UE's next report should measure."""
        if answer["measure_next"]:
            self._asked[self._log.cluster[row], self._log.ue[row]] = answer["measure_next"]


def _was_measured(band: RecordedLevels, row: int) -> bool:
    return any(value is not None for value in _values(band.rsrp_dbm[row]))


def _measurement(band: RecordedLevels, row: int) -> Measurement:
    measurement: Measurement = {"rsrp_dbm": _values(band.rsrp_dbm[row])}
    if band.k_db is not None and any(k is not None for k in _values(band.k_db[row])):
        measurement["k_db"] = _values(band.k_db[row])
    return measurement


def _values(row: FloatArray) -> list[float | None]:
    return [None if isnan(value) else value for value in row.tolist()]
