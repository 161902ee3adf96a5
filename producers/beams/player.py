"""Plays a beam recording as UEs that measure only what they were offered."""

from dataclasses import dataclass
from typing import Any

from semiblind.contracts.beams import Candidates
from semiblind.measurements.recordings import BeamRecording
from semiblind.producers.player import Player, Turn


@dataclass
class _Attachment:
    """Where a UE is served, in a recording that does not say."""

    beam: str
    rsrp_dbm: float
    since_s: float | None = None
    previous: str | None = None


class BeamPlayer(Player[BeamRecording]):
    """Without a serving beam in the recording, each UE stays on the best that it has measured."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.searched: set[int] = set()
        """Waiting turns whose UE had no beam, or had lost it, and so had to try them all."""
        self._attached: dict[str, _Attachment] = {}

    def scopes(self, recording: BeamRecording) -> list[str]:
        """Each row's serving site."""
        return recording.site

    def _question(self, recording: BeamRecording, row: int) -> dict[str, Any]:
        request = request_fields(recording, row)
        if not recording.has_serving:
            # What the reader derived from its serving beam rests on sweeps that no UE made.
            request.pop("previous_beam", None)
            request |= self._own_serving(recording, row)
        request["site"] = self._named(request["site"])
        return request

    def _own_serving(self, recording: BeamRecording, row: int) -> dict[str, Any]:
        levels, ue = recording.heard_dbm(row), recording.ue[row]
        if not levels:
            return {}
        at = self._attached.get(ue)
        if at is None or at.beam not in levels:
            self.searched.add(self.played)
            at = self._hand_over(ue, levels)
        time_s = float(row if recording.time_s is None else recording.time_s[row])
        at.since_s = time_s if at.since_s is None else at.since_s
        before_dbm, at.rsrp_dbm = at.rsrp_dbm, levels[at.beam]
        return {
            "site": at.beam.partition("/")[0],
            "serving_beam": at.beam,
            "serving_rsrp_dbm": at.rsrp_dbm,
            "previous_beam": at.previous,
            "time_in_beam_s": max(time_s - at.since_s, 0.0),
            "rsrp_change_db": at.rsrp_dbm - before_dbm,
        }

    def _hand_over(self, ue: str, levels: dict[str, float]) -> _Attachment:
        best, at = max(levels, key=levels.__getitem__), self._attached.get(ue)
        if at is None or at.beam != best:
            at = self._attached[ue] = _Attachment(
                best, levels[best], previous=at.beam if at else None
            )
        return at

    def _obey(self, turn: Turn[BeamRecording], answer: Candidates) -> list[Any]:
        number, recording, row, request = turn
        self.searched.discard(number)
        levels: dict[str, Any] = recording.heard_dbm(row)
        levels.pop(request["serving_beam"], None)
        if not recording.is_swept(row):
            # The UE that made this row measured only some beams, so the rest are unknown.
            reported = "offered"
            wanted = levels if answer["sweep"] else answer["beams"]
            levels = {beam: levels[beam] for beam in wanted if beam in levels}
        elif answer["sweep"]:
            reported = recording.reported
        else:
            reported, levels = "offered", {beam: levels.get(beam) for beam in answer["beams"]}
        if not recording.has_serving:
            found = {beam: level for beam, level in levels.items() if level is not None}
            serving = {request["serving_beam"]: request["serving_rsrp_dbm"]}
            self._hand_over(request["ue"], serving | found)
        feedback = {"request": request, "candidates": answer, "rsrp_dbm": levels}
        return [feedback | {"reported": reported, "time": request["time"]}]

    def _asks_for_training(self, answer: Candidates) -> bool:
        return answer["sweep"] == "training"


def request_fields(recording: BeamRecording, row: int) -> dict[str, Any]:
    """A row's request, but for its id and time, and without the fields that have no value."""
    request: dict[str, Any] = {
        "site": recording.site[row],
        "ue": recording.ue[row],
        "serving_beam": recording.serving_beam[row],
    }
    if previous := recording.previous_beam[row]:
        request["previous_beam"] = previous
    for name, values in recording.features.items():
        if (value := float(values[row])) == value:
            request[name] = value
    return request
