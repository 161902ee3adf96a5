"""A beam log as UEs that measure only what they were offered."""

from math import isnan
from typing import Any, cast

from semiblind.contracts.beams import Candidates, Feedback, Request
from semiblind.measurements.records import BeamRecording


class BeamPlayer:
    """Answers may come in any order. `run_id` keeps ids apart from those of other runs."""

    def __init__(
        self,
        log: BeamRecording,
        run_id: str,
        max_candidates: int | None = None,
        confidence: float | None = None,
    ) -> None:
        self._log = log
        self._run_id = run_id
        self._wishes = {"max_candidates": max_candidates, "confidence": confidence}

    def __len__(self) -> int:
        return len(self._log)

    def question(self, row: int, now: float) -> Request:
        """The row's request, without the fields that the log does not give."""
        log = self._log
        numbers = {name: float(values[row]) for name, values in log.features.items()}
        request: dict[str, Any] = {
            "id": f"{self._run_id}:{row}",
            "time": now,
            "site": log.site[row],
            "ue": log.ue[row],
            "serving_beam": log.serving_beam[row],
            "previous_beam": log.previous_beam[row],
            **{name: value for name, value in numbers.items() if not isnan(value)},
            **self._wishes,
        }
        return cast(Request, {name: value for name, value in request.items() if value is not None})

    def obey(self, row: int, answer: Candidates) -> Feedback:
        """Feedback on the offered beams, or on a sweep all but the serving one.

        A beam with no value in this row is left out, as not measured.
        """
        levels = self.sweep(row)
        if answer["sweep"] is None:
            levels = {beam: levels[beam] for beam in answer["beams"] if beam in levels}
        request = self.question(row, answer["time"])
        return Feedback(request=request, candidates=answer, rsrp_dbm=dict(levels))

    def sweep(self, row: int) -> dict[str, float]:
        """The row's RSRP in dBm for every beam that has one, but the serving beam."""
        log = self._log
        return {
            beam: level
            for beam, level in zip(log.beams, log.rsrp_dbm[row].tolist(), strict=True)
            if not isnan(level) and beam != log.serving_beam[row]
        }
