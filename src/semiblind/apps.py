"""Each app, described once. The commands, contracts, demo and dashboard are driven from here.

A method imports what it calls, so that a command loads only what it runs.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import reduce
from operator import or_
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from pydantic import Field, TypeAdapter

from semiblind.contracts import beams, decoupling
from semiblind.contracts.fields import AppName
from semiblind.contracts.metrics import Event
from semiblind.contracts.topics import Contract
from semiblind.errors import UserError
from semiblind.measurements.settings import DEFAULTS, FileSettings
from semiblind.models.beams.settings import BeamSettings
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.models.settings import LearnerSettings
from semiblind.producers.wishes import BeamPlaySettings, BeamWishes, PlaySettings, Wishes

if TYPE_CHECKING:
    from semiblind.measurements.recordings import BeamRecording, DecouplingRecording
    from semiblind.measurements.tables.loading import Data
    from semiblind.models.learner import Learner
    from semiblind.producers.beams.fleet import BeamFleet
    from semiblind.producers.fleet import Fleet
    from semiblind.producers.player import Player
    from semiblind.producers.scenario import BeamScenario, DecouplingScenario
    from semiblind.stream_apps.runtime.app import StreamApp

    Recording = DecouplingRecording | BeamRecording


class Demo(NamedTuple):
    """An app's part of `semiblind demo`."""

    title: str
    cost: tuple[str, str, str]
    """The heading, snapshot field and format of what it measures."""
    answers: str
    """What `--json` calls its answers."""
    worker_flags: tuple[str, ...] = ()


class App(ABC):
    """An app's messages, topics and settings, and its part of each layer below this one."""

    contract: Contract
    summary: str
    """What a worker does, for `--help`."""
    settings: type[LearnerSettings]
    wishes: type[Wishes] = Wishes
    play: type[PlaySettings] = PlaySettings
    scored_by: tuple[str, ...] = ()
    """The settings that decide what the truth is, which `replay` must share with the worker."""
    grid: tuple[tuple[str, tuple[float, ...]], ...]
    """The settings that `compare` varies by default, and their values."""
    charted: tuple[str, ...]
    """Its snapshots' own fields whose history the dashboard keeps. A * stands for every key."""
    demo: Demo

    @property
    def name(self) -> AppName:
        """As in commands and topic names."""
        return self.contract.name

    @abstractmethod
    def learner(self, scope: str, settings: Any, estimator: Any = None) -> Learner[Any, Any]:
        """A new one, for a cluster or site."""

    @abstractmethod
    def stream_app(self, settings_for: Callable[[str], Any]) -> StreamApp:
        """What a worker runs."""

    @abstractmethod
    def read(self, data: Data, settings: FileSettings = DEFAULTS) -> Recording:
        """From measurement files or a DataFrame."""

    @abstractmethod
    def write(self, recording: Any, path: Path) -> None:
        """In the format that the suffix names."""

    @abstractmethod
    def follow(self, path: Path, from_start: bool) -> Iterator[Recording | None]:
        """What a running gNB adds to its log."""

    @abstractmethod
    def scenario(self, source: str | None) -> DecouplingScenario | BeamScenario:
        """A world for the emulator, by name or path."""

    @abstractmethod
    def fleet(self, scenario: Any, run_id: str) -> Fleet[Any, Any]:
        """Emulated UEs."""

    @abstractmethod
    def record(self, scenario: Any, rows: int) -> Recording:
        """Of emulated UEs that measure everything."""

    @property
    @abstractmethod
    def player(self) -> type[Player[Any]]:
        """The UEs of its recordings."""


class Decoupling(App):
    contract = decoupling.CONTRACT
    summary = "Answer each measurement report with a band and an AP for both links."
    settings = DecouplingSettings
    scored_by = ("uplink_k_db", "uplink_rsrp_dbm", "downlink_rsrp_dbm", "training_samples")
    grid = (("mmwave_budget", (0.02, 0.05, 0.1, 0.2)),)
    charted = ("class_counts.*",)
    demo = Demo(
        "Decoupling: how often the bands chosen without 28 GHz are right",
        ("gaps per 100", "gaps_per_100", ".1f"),
        "decisions",
    )

    def learner(
        self, scope: str, settings: DecouplingSettings, estimator: Any = None
    ) -> Learner[Any, Any]:
        from semiblind.models.decoupling.learner import new_learner

        return new_learner(scope, settings, estimator)

    def stream_app(self, settings_for: Callable[[str], DecouplingSettings]) -> StreamApp:
        from semiblind.stream_apps.decoupling import decoupling_app

        return decoupling_app(settings_for)

    def read(self, data: Data, settings: FileSettings = DEFAULTS) -> DecouplingRecording:
        from semiblind.measurements.recordings.decoupling import read_decoupling

        return read_decoupling(data, settings)

    def write(self, recording: DecouplingRecording, path: Path) -> None:
        from semiblind.measurements.recordings.decoupling import write_decoupling

        write_decoupling(recording, path)

    def follow(self, path: Path, from_start: bool) -> Iterator[DecouplingRecording | None]:
        from semiblind.measurements.recordings.follow import follow_decoupling

        return follow_decoupling(path, from_start)

    def scenario(self, source: str | None) -> DecouplingScenario:
        from semiblind.producers.scenario import load_decoupling_scenario

        return load_decoupling_scenario(source)

    def fleet(self, scenario: DecouplingScenario, run_id: str) -> Fleet[Any, Any]:
        from semiblind.producers.decoupling.fleet import DecouplingFleet

        return DecouplingFleet(scenario, run_id)

    def record(self, scenario: DecouplingScenario, rows: int) -> DecouplingRecording:
        from semiblind.producers.recording import record_decoupling

        return record_decoupling(scenario, rows)

    @property
    def player(self) -> type[Player[DecouplingRecording]]:
        from semiblind.producers.decoupling.player import DecouplingPlayer

        return DecouplingPlayer


class Beams(App):
    contract = beams.CONTRACT
    summary = "Answer each request with candidate beams, and learn from the feedback."
    settings = BeamSettings
    wishes = BeamWishes
    play = BeamPlaySettings
    grid = (("max_candidates", (1, 2, 3, 5, 8)),)
    charted = tuple(f"{of}hit_rate.{k}" for of in ("", "baselines.*.") for k in (1, 3, 8))
    demo = Demo(
        "Beams: how often the candidates hold the best beam",
        ("beams", "beams_measured", ".1f"),
        "answers",
        # A site's usual 200 audits span over a minute, which would blur the demo's change.
        ("--accuracy-window=50",),
    )

    def learner(
        self, scope: str, settings: BeamSettings, estimator: Any = None
    ) -> Learner[Any, Any]:
        from semiblind.models.beams.learner import BeamLearner

        return BeamLearner(scope, settings, estimator)

    def stream_app(self, settings_for: Callable[[str], BeamSettings]) -> StreamApp:
        from semiblind.stream_apps.beams import beams_app

        return beams_app(settings_for)

    def read(self, data: Data, settings: FileSettings = DEFAULTS) -> BeamRecording:
        from semiblind.measurements.recordings.beams import read_beams

        return read_beams(data, settings)

    def write(self, recording: BeamRecording, path: Path) -> None:
        from semiblind.measurements.recordings.beams import write_beams

        write_beams(recording, path)

    def follow(self, path: Path, from_start: bool) -> Iterator[BeamRecording | None]:
        from semiblind.measurements.recordings.follow import follow_beams

        return follow_beams(path, from_start)

    def scenario(self, source: str | None) -> BeamScenario:
        from semiblind.producers.scenario import load_beam_scenario

        return load_beam_scenario(source)

    def fleet(self, scenario: BeamScenario, run_id: str) -> BeamFleet:
        from semiblind.producers.beams.fleet import BeamFleet

        return BeamFleet(scenario, run_id)

    def record(self, scenario: BeamScenario, rows: int) -> BeamRecording:
        from semiblind.producers.recording import record_beams

        return record_beams(scenario, rows)

    @property
    def player(self) -> type[Player[BeamRecording]]:
        from semiblind.producers.beams.player import BeamPlayer

        return BeamPlayer


DECOUPLING, BEAMS = Decoupling(), Beams()
APPS: dict[str, App] = {app.name: app for app in (DECOUPLING, BEAMS)}
CONTRACTS = [app.contract for app in APPS.values()]

_SNAPSHOT: Any = Annotated[
    reduce(or_, (contract.snapshot for contract in CONTRACTS)), Field(discriminator="app")
]
METRIC: TypeAdapter[Any] = TypeAdapter(Annotated[_SNAPSHOT | Event, Field(discriminator="kind")])
"""Any app's snapshot, or an event."""


def find_app(name: str) -> App:
    """UserError if there is no such app."""
    if name not in APPS:
        raise UserError(f"there is no app {name!r}; expected one of {', '.join(APPS)}")
    return APPS[name]
