"""What the two emulators' worlds have in common, and their fleets."""

from collections import deque
from collections.abc import Iterable, Sequence
from typing import Generic

import numpy as np

from semiblind.arrays import IntArray
from semiblind.producers.fleet import Announcement
from semiblind.producers.habits import Obedience, T
from semiblind.producers.scenario import BeamScenario, Change, DecouplingScenario, Site


class Timeline:
    """Simulated time, in steps from zero, and the changes that fall due as it passes."""

    def __init__(self, step_s: float, changes: Sequence[Change]) -> None:
        self.steps = 0
        self._step_s = step_s
        self._coming = deque(sorted(changes, key=lambda change: change.at_s))
        self._untold: list[Change] = []

    @property
    def time_s(self) -> float:
        """Simulated seconds since the start."""
        return self.steps * self._step_s

    def advance(self) -> list[Change]:
        """Take one step, and return the changes that it reached."""
        self.steps += 1
        due = []
        while self._coming and self._coming[0].at_s <= self.time_s:
            due.append(self._coming.popleft())
        self._untold += due
        return due

    def take_changes(self) -> list[Change]:
        """The changes reached since the last call."""
        changes, self._untold = self._untold, []
        return changes


class Visits:
    """The UEs' names, which change each time that one has sent a visit's reports."""

    def __init__(self, ues: int, reports: tuple[int, int] | None, rng: np.random.Generator) -> None:
        """`reports` is the fewest and the most of a visit. With None, UEs stay for ever."""
        self.names = [f"ue-{ue}#0" if reports else f"ue-{ue}" for ue in range(ues)]
        self.first_step = [0] * ues
        """Of each UE's present visit."""
        self.arrived: list[int] = []
        """The UEs whose visit began in the latest step, after an earlier one."""
        self._reports, self._rng = reports, rng
        self._number = [0] * ues
        self._reports_left = self._lengths(ues)

    def begin(self, step: int) -> None:
        """Bring back as a stranger each UE that has sent its last report."""
        self.arrived = np.flatnonzero(self._reports_left == 0).tolist()
        self._reports_left[self.arrived] = self._lengths(len(self.arrived))
        for ue in self.arrived:
            self._number[ue] += 1
            self.names[ue], self.first_step[ue] = f"ue-{ue}#{self._number[ue]}", step

    def count_reports(self, ue: IntArray | slice) -> None:
        """These UEs have each sent one."""
        self._reports_left[ue] -= 1

    def _lengths(self, count: int) -> IntArray:
        if self._reports is None:
            return np.full(count, np.iinfo(np.intp).max)
        return self._rng.integers(*self._reports, size=count, endpoint=True)


class World:
    """UEs, a clock and chance."""

    def __init__(self, scenario: DecouplingScenario | BeamScenario) -> None:
        # Separate streams keep the map the same whatever the number of UEs, and the routes and the
        # fading the same whatever their habits.
        streams = np.random.default_rng(scenario.seed).spawn(5)
        self._map_rng, self._ue_rng, self._fading_rng, self.habit_rng, visit_rng = streams
        self.timeline = Timeline(scenario.step_s, scenario.changes)
        self.visits = Visits(scenario.ues, scenario.visit_reports, visit_rng)

    @property
    def ues(self) -> list[str]:
        """Their names in the latest step."""
        return self.visits.names


class EmulatedFleet(Generic[T]):
    """A scenario's UEs, which may put off requests of type `T`. None waits for its answer."""

    def __init__(
        self, scenario: DecouplingScenario | BeamScenario, world: World, run_id: str
    ) -> None:
        self.step_s = scenario.step_s
        """Simulated seconds that one step covers."""
        self._id_stems = [f"{run_id}:ue-{ue}:" for ue in range(scenario.ues)]
        self._obedience = Obedience[T](scenario.habits, scenario.step_s, world.habit_rng)


def layout_event(scope: str, sites: Iterable[Site]) -> Announcement:
    """Where a scope's sites stand."""
    return Announcement(
        scope, "layout", {"sites": [{"name": s.name, "x_m": s.x_m, "y_m": s.y_m} for s in sites]}
    )


def change_event(scope: str, change: Change) -> Announcement:
    """What has just happened to a scope."""
    return Announcement(scope, "world_changed", {"description": str(change)})
