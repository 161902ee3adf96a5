"""Plays a beam recording as UEs that measure only what they were offered."""

from collections import defaultdict
from typing import Any

from semiblind.contracts.beams import Candidates, strongest_levels, with_serving
from semiblind.errors import UserError
from semiblind.measurements.recordings import Attachment, BeamRecording
from semiblind.models.beams.samples import destinations, heard
from semiblind.names import natural_order
from semiblind.producers.player import Player, Turn

MARGIN_DB = 1.0
"""A UE that acts moves to a beam only if that is this much better than its own."""

_OF_ANOTHER_SERVING_BEAM = ("previous_beam", "cqi")


class BeamPlayer(Player[BeamRecording]):
    """With `act`, or with no serving beam recorded, each UE stays on the best that it has measured.

    It carries its last levels into its next request, as `semiblind.Client` does.
    """

    scope_field, asks_in = "site", "sweep"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.searched: set[int] = set()
        """Waiting turns whose UE had no beam, or had lost it, and so had to try them all."""
        self.levels: dict[int, dict[str, float]] = {}
        """By waiting turn: every beam that can be heard, the serving one too."""
        self.set_b: int | None = getattr(self.play, "set_b", None)
        self._attached: dict[str, Attachment] = {}
        self._carried: dict[str, dict[str, float | None]] = {}
        self._beams_of_site: dict[str, list[str]] = defaultdict(list)

    def check_fit_for_acting(self) -> None:
        """A UE may be on any beam, so every row must say how strong each one was."""
        recording = self._current()
        if recording and not all(map(recording.is_swept, range(len(recording)))):
            raise UserError(
                f"--act needs a sweep in every row, and {recording.source} has rows in which only "
                "the offered beams were measured"
            )

    def beam_after(self, turn: Turn[BeamRecording], answer: Candidates) -> str:
        """The beam that a UE which keeps its own is on, once it has measured what it was told."""
        levels, serving = self.levels[turn.number], turn.question["serving_beam"]
        found = levels if answer["sweep"] else [beam for beam in answer["beams"] if beam in levels]
        best = max(found, key=levels.__getitem__, default=serving)
        bar = turn.question["serving_rsrp_dbm"] + MARGIN_DB * self.play.act
        return best if levels.get(best, bar) > bar else serving

    def _question(self, recording: BeamRecording, row: int) -> dict[str, Any]:
        request, levels = request_fields(recording, row), recording.heard_dbm(row)
        if recording.has_serving:
            levels[request["serving_beam"]] = request["serving_rsrp_dbm"]
        levels = self.levels[self.played] = heard(destinations(levels, "", most=len(levels)))
        if levels and (self.play.act or not recording.has_serving):
            own = self._own_serving(recording, row, levels)
            # What was recorded or derived for another serving beam does not hold for this one.
            request = {
                name: v for name, v in request.items() if name not in _OF_ANOTHER_SERVING_BEAM
            }
            if own["site"] != request["site"]:
                request = {name: v for name, v in request.items() if "distance" not in name}
            request |= own
        if last := self._brought(recording, request, levels):
            request["rsrp_dbm"] = last
        request["site"] = self._named(request["site"])
        return request

    def _brought(self, recording: BeamRecording, request: Any, levels: dict[str, float]) -> Any:
        if not self.set_b:
            return self._carried.get(request["ue"])
        if not self._beams_of_site:
            for beam in natural_order(recording.beams):
                self._beams_of_site[beam.partition("/")[0]].append(beam)
        own = self._beams_of_site[request["serving_beam"].partition("/")[0]]
        return {beam: levels.get(beam) for beam in own[:: self.set_b]}

    def _own_serving(self, recording: BeamRecording, row: int, levels: Any) -> dict[str, Any]:
        at = self._attached.get(ue := recording.ue[row])
        if at is None or at.beam not in levels:
            # A network that acts has found a new UE its first beam, at no cost to us.
            if at or not self.play.act:
                self.searched.add(self.played)
            at = self._hand_over(ue, max(levels, key=levels.__getitem__), levels)
        time_s = float(row if recording.time_s is None else recording.time_s[row])
        own = {"site": at.beam.partition("/")[0], "serving_beam": at.beam}
        return {**own, "previous_beam": at.previous, **at.history(time_s, levels[at.beam])}

    def _hand_over(self, ue: str, beam: str, levels: dict[str, float]) -> Attachment:
        at = self._attached.get(ue)
        if at is None or at.beam != beam:
            at = self._attached[ue] = Attachment(beam, levels[beam], at.beam if at else None)
        return at

    def _obey(self, turn: Turn[BeamRecording], answer: Candidates) -> list[Any]:
        number, recording, row, request = turn
        if self.levels[number] and (self.play.act or not recording.has_serving):
            self._hand_over(request["ue"], self.beam_after(turn, answer), self.levels[number])
        levels: dict[str, Any] = dict(self.levels.pop(number))
        levels.pop(request["serving_beam"], None)
        if not recording.is_swept(row):
            # The UE that made this row measured only some beams, so the rest are unknown.
            reported = "offered"
            wanted = levels if answer["sweep"] else answer["beams"]
            levels = {beam: levels[beam] for beam in wanted if beam in levels}
        elif answer["sweep"] or number in self.searched:
            reported = recording.reported
        else:
            reported, levels = "offered", {beam: levels.get(beam) for beam in answer["beams"]}
        self.searched.discard(number)
        self._carried[request["ue"]] = strongest_levels(with_serving(request, levels))
        feedback = {"request": request, "candidates": answer, "rsrp_dbm": levels}
        return [feedback | {"reported": reported, "time": request["time"]}]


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
