"""Emulated UEs that ask for candidates, measure what they are offered, and hand over."""

import math
from collections import OrderedDict
from collections.abc import Sequence
from heapq import nlargest
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from semiblind.arrays import FloatArray
from semiblind.contracts.beams import Candidates, Feedback, Request, strongest_levels, with_serving
from semiblind.producers.beams.world import NO_BEAM, Asking, BeamWorld
from semiblind.producers.emulated import EmulatedFleet, change_event, layout_event
from semiblind.producers.fleet import Announcement
from semiblind.producers.scenario import BeamScenario

MAX_WAITING_BYTES = 32 * 1024 * 1024
"""Past this, the oldest unanswered requests are forgotten; those of the latest step never are."""

_REQUEST_BYTES = 1200


class _Waiting(NamedTuple):
    request: Request
    ue: int
    step: int
    rsrp_dbm: FloatArray
    searched: bool


class _LateSweep(NamedTuple):
    request: Request
    answer: Candidates
    ue: int


class BeamFleet(EmulatedFleet[_LateSweep]):
    """A `Fleet` of vehicles in a beam network."""

    def __init__(self, scenario: BeamScenario, run_id: str) -> None:
        self.scenario = scenario
        self._world = world = BeamWorld(scenario)
        super().__init__(scenario, world, run_id)
        self._column = {beam: column for column, beam in enumerate(world.beams)}
        self._waiting: OrderedDict[str, _Waiting] = OrderedDict()
        self._room = max(scenario.ues, MAX_WAITING_BYTES // (_REQUEST_BYTES + 8 * len(world.beams)))
        self._latest: dict[str, _Waiting] = {}
        self._now = 0.0
        self._obeyed_step = [-1] * scenario.ues
        self._carried: dict[int, dict[str, float | None]] = {}
        """By UE: its last levels, which go into its next request only."""

    def step(self, now: float) -> list[Request]:
        """A request from each UE whose serving beam has weakened, or with `act` from each."""
        self._now, step = now, self._world.timeline.steps
        asking = self._world.step()
        for ue in self._world.visits.arrived:
            self._carried.pop(ue, None)
        requests = self._requests(asking, str(step), now)
        # Copied, or one unanswered request would keep its whole step's measurements alive.
        self._latest = {
            request["id"]: _Waiting(request, ue, step, rsrp_dbm.copy(), searched)
            for request, ue, rsrp_dbm, searched in zip(
                requests, asking.ue.tolist(), asking.rsrp_dbm, asking.searched.tolist(), strict=True
            )
        }
        self._waiting.update(self._latest)
        while len(self._waiting) > self._room:
            self._waiting.popitem(last=False)
        return requests

    def obey(self, answers: Sequence[Candidates]) -> list[Feedback]:
        """Measure what each answer offers, as it was when the UE asked, and hand over.

        The feedback of late sweeps comes from the first call after they fall due.
        """
        feedback = self._late_feedback()
        found: dict[int, tuple[int, float, float]] = {}
        for answer in answers:
            waiting = self._waiting.pop(answer["id"], None)
            if waiting is None:
                continue
            request, ue, step, rsrp_dbm, searched = waiting
            sweeps = searched or self._will_sweep(answer["sweep"])
            silent = (
                sweeps
                and not searched
                and (
                    self._obedience.ignores(request["serving_rsrp_dbm"])
                    or self._obedience.puts_off(
                        _LateSweep(request, answer, ue), self._world.timeline.steps
                    )
                )
            )
            if sweeps and not silent:
                measured = self._sweep(rsrp_dbm)
            else:
                measured = self._measure(rsrp_dbm, answer["beams"])
            if not silent:
                feedback.append(self._feedback(request, answer, measured, swept=sweeps))
            # An answer that is overtaken, or whose UE has left, gives feedback but moves nobody.
            if step > self._obeyed_step[ue] and not self._has_left(request, ue):
                self._obeyed_step[ue] = step
                if self.scenario.act:
                    levels = with_serving(request, self._passed_on(measured))
                    self._carried[ue] = strongest_levels(levels)
                best, best_dbm = _strongest(measured)
                if best is not None:
                    found[ue] = self._column[best], best_dbm, request["serving_rsrp_dbm"]
        if found:
            self._world.hand_over(
                np.array(list(found)), *map(np.array, zip(*found.values(), strict=True))
            )
        return feedback

    def truth(self, request_id: str) -> dict[str, float | None]:
        """What a sweep would measure for a request of the latest step, or an unanswered one."""
        return self._sweep((self._latest.get(request_id) or self._waiting[request_id]).rsrp_dbm)

    def layout(self) -> list[Announcement]:
        """An event for each site, which names that site."""
        return [layout_event(site.name, [site]) for site in self.scenario.sites]

    def take_changes(self) -> list[Announcement]:
        """Every site is told of every change, since candidates may be other sites' beams."""
        return [
            change_event(site.name, change)
            for change in self._world.timeline.take_changes()
            for site in self.scenario.sites
        ]

    def _requests(self, asking: Asking, number: str, now: float) -> list[Request]:
        world, scenario = self._world, self.scenario
        ues, serving = asking.ue.tolist(), asking.serving_beam.tolist()
        requests: list[Request] = [
            {
                "id": self._id_stems[ue] + number,
                "time": now,
                "site": world.site_of_beam[beam],
                "ue": world.ues[ue],
                "serving_beam": world.beams[beam],
                "serving_rsrp_dbm": 0.0,
                "previous_beam": None if previous == NO_BEAM else world.beams[previous],
            }
            for ue, beam, previous in zip(ues, serving, asking.previous_beam.tolist(), strict=True)
        ]
        columns = {name: values.tolist() for name, values in asking.features.items()}
        wishes = {"max_candidates": scenario.max_candidates, "confidence": scenario.confidence}
        columns |= {name: [wish] * len(requests) for name, wish in wishes.items() if wish}
        for name, values in columns.items():
            for request, value in zip(requests, values, strict=True):
                request[name] = value  # type: ignore[literal-required]
        for request, ue in zip(requests, ues, strict=True):
            if carried := self._carried.pop(ue, None):
                request["rsrp_dbm"] = carried
        if asking.recent_dbm is not None:
            for request, levels in zip(requests, asking.recent_dbm, strict=True):
                heard = np.flatnonzero(~np.isnan(levels)).tolist()
                request["rsrp_dbm"] = {world.beams[beam]: levels.item(beam) for beam in heard}
        return requests

    def _will_sweep(self, purpose: str | None) -> bool:
        return purpose is not None and self.scenario.habits.sweeps in ("always", purpose)

    def _has_left(self, request: Request, ue: int) -> bool:
        return request["ue"] != self._world.ues[ue]

    def _late_feedback(self) -> list[Feedback]:
        due = self._obedience.due(self._world.timeline.steps)
        due = [late for late in due if not self._has_left(late.request, late.ue)]
        if not due:
            return []
        rsrp_dbm = self._world.sweep(np.array([late.ue for late in due]))
        feedback = [
            self._feedback(late.request, late.answer, self._sweep(levels), swept=True)
            for late, levels in zip(due, rsrp_dbm, strict=True)
        ]
        if self.scenario.habits.says_time:
            for each in feedback:
                each["time"] = self._now
        return feedback

    def _feedback(
        self, request: Request, answer: Candidates, measured: dict[str, float | None], swept: bool
    ) -> Feedback:
        """`candidates` and `reported` are left out where just the offer was measured."""
        habits = self.scenario.habits
        levels = self._passed_on(measured)
        feedback: Feedback = {"request": request, "rsrp_dbm": levels}
        if answer["sweep"] or swept or habits.strongest:
            feedback["candidates"] = answer
        if habits.says_reported and swept:
            feedback["reported"] = "strongest" if habits.strongest else "all"
        elif habits.says_reported and (habits.strongest or answer["sweep"]):
            feedback["reported"] = "offered"
        if habits.says_time and self.scenario.act:
            feedback["time"] = request["time"]
        return feedback

    def _passed_on(self, measured: dict[str, float | None]) -> dict[str, float | None]:
        if (count := self.scenario.habits.strongest) is None:
            return measured
        heard = [(beam, level) for beam, level in measured.items() if level is not None]
        return dict(nlargest(count, heard, key=itemgetter(1)))

    def _measure(self, rsrp_dbm: FloatArray, beams: list[str]) -> dict[str, float | None]:
        """A beam that this world lacks, which a model from another run may offer, is not heard."""
        measured: dict[str, float | None] = {}
        column_of, value_at = self._column.get, rsrp_dbm.item
        for beam in beams:
            column = column_of(beam)
            value = math.nan if column is None else value_at(column)
            measured[beam] = value if value == value else None
        return measured

    def _sweep(self, rsrp_dbm: FloatArray) -> dict[str, float | None]:
        values = zip(self._world.beams, rsrp_dbm.tolist(), strict=True)
        return {beam: value if value == value else None for beam, value in values}


def _strongest(measured: dict[str, float | None]) -> tuple[str | None, float]:
    best, best_dbm = None, -math.inf
    for beam, value in measured.items():
        if value is not None and value > best_dbm:
            best, best_dbm = beam, value
    return best, best_dbm
