"""What the two emulators' worlds have in common, and their fleets."""

from collections.abc import Sequence
from typing import Any, Generic

import numpy as np

from semiblind.producers.habits import Obedience, T
from semiblind.producers.scenario import BeamScenario, DecouplingScenario
from semiblind.producers.timeline import C, Timeline


class World(Generic[C]):
    """UEs, a clock and chance."""

    def __init__(self, scenario: DecouplingScenario | BeamScenario, changes: Sequence[C]) -> None:
        # Separate streams keep the map the same whatever the number of UEs, and the routes and the
        # fading the same whatever their habits.
        streams = np.random.default_rng(scenario.seed).spawn(4)
        self._map_rng, self._ue_rng, self._fading_rng, self.habit_rng = streams
        self.timeline = Timeline(scenario.step_s, changes)
        self.ues = [f"ue-{ue}" for ue in range(scenario.ues)]


class EmulatedFleet(Generic[T]):
    """A scenario's UEs, which may put off requests of type `T`. None waits for its answer."""

    def __init__(
        self, scenario: DecouplingScenario | BeamScenario, world: World[Any], run_id: str
    ) -> None:
        self.step_s = scenario.step_s
        """Simulated seconds that one step covers."""
        self._id_stems = [f"{run_id}:{ue}:" for ue in world.ues]
        self._obedience = Obedience[T](scenario.habits, scenario.step_s, world.habit_rng)
