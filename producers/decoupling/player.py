"""Plays a decoupling recording as the UEs that made it."""

from typing import Any

import numpy as np

from semiblind.arrays import FloatArray
from semiblind.contracts.decoupling import Decision
from semiblind.contracts.fields import Purpose
from semiblind.errors import UserError
from semiblind.measurements.recordings import DecouplingRecording, RecordedLevels
from semiblind.producers.player import Player, Turn


class DecouplingPlayer(Player[DecouplingRecording]):
    """A row carries its 28 GHz values only if the UE's previous decision asked for them.

    With `act`, it also does if that decision put a link on 28 GHz.
    """

    scope_field, asks_in = "cluster", "measure_next"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._asked: dict[tuple[str, str], Purpose] = {}
        self._on_mmwave: set[tuple[str, str]] = set()

    def check_fit_for_acting(self) -> None:
        """A band is judged by its level."""
        if (recording := self._current()) and not recording.mmwave:
            raise UserError(f"--act needs 28 GHz levels, and {recording.source} has only classes")

    def check_fit_for_kafka(self) -> None:
        """No message carries a class."""
        recording = self._current()
        if recording and not recording.mmwave and recording.classes is not None:
            raise UserError(
                f"{recording.source} has classes but no 28 GHz values, and the running app learns "
                "only from those. `semiblind evaluate` and `semiblind study` take this file"
            )

    def _question(self, recording: DecouplingRecording, row: int) -> dict[str, Any]:
        cluster, ue = self._named(recording.cluster[row]), recording.ue[row]
        report: dict[str, Any] = {"cluster": cluster, "ue": ue}
        report["sub6"] = _measurement(recording.sub6, row)
        if recording.position_m is not None:
            report["x_m"], report["y_m"] = _values(recording.position_m[row])
        if purpose := self._asked.pop((cluster, ue), None):
            report["measured_for"] = purpose
        if self.play.act:
            report["on_mmwave"] = (cluster, ue) in self._on_mmwave
        if purpose or report.get("on_mmwave"):
            if recording.mmwave is not None and _was_measured(recording.mmwave, row):
                report["mmwave"] = _measurement(recording.mmwave, row)
            elif self._own_clock and recording.classes is not None and recording.classes[row]:
                # No message can carry this, but a learner in the same process takes it.
                report["decoupling_class"] = int(recording.classes[row])
        return report

    def _obey(self, turn: Turn[DecouplingRecording], answer: Decision) -> list[Any]:
        ue = answer["cluster"], answer["ue"]
        if answer["measure_next"]:
            self._asked[ue] = answer["measure_next"]
        if self.play.act and answer["decoupling_class"] != 1:
            self._on_mmwave.add(ue)
        else:
            self._on_mmwave.discard(ue)
        return []


def _was_measured(band: RecordedLevels, row: int) -> bool:
    if band.measured is not None:
        return bool(band.measured[row])
    return not np.isnan(band.rsrp_dbm[row]).all()


def _measurement(band: RecordedLevels, row: int) -> dict[str, Any]:
    measurement = {"rsrp_dbm": _values(band.rsrp_dbm[row])}
    if band.k_db is not None and (k_db := _values(band.k_db[row])).count(None) < len(k_db):
        measurement["k_db"] = k_db
    if band.aps is None:
        return measurement
    heard = [at for at, level in enumerate(measurement["rsrp_dbm"]) if level is not None]
    return {field: {band.aps[at]: each[at] for at in heard} for field, each in measurement.items()}


def _values(row: FloatArray) -> list[float | None]:
    return [value if value == value else None for value in row.tolist()]
