"""Each app, described once. The commands, contracts, demo and dashboard are driven from here."""

from dataclasses import dataclass
from functools import reduce
from operator import or_
from pkgutil import resolve_name
from typing import Annotated, Any, NamedTuple

from pydantic import Field, TypeAdapter

from semiblind.contracts import beams, decoupling
from semiblind.contracts.metrics import Event
from semiblind.contracts.topics import Contract
from semiblind.errors import UserError
from semiblind.models.beams.settings import BeamSettings
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.models.settings import LearnerSettings
from semiblind.producers.wishes import BeamPlaySettings, BeamWishes, PlaySettings, Wishes


@dataclass(frozen=True)
class Part:
    """A function or class, imported on first use, so that a command loads only what it runs."""

    path: str

    def load(self) -> Any:
        """The function or class itself."""
        return resolve_name(f"semiblind.{self.path}")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.load()(*args, **kwargs)


class Demo(NamedTuple):
    """An app's part of `semiblind demo`."""

    title: str
    cost: tuple[str, str, str]
    """The heading, snapshot field and format of what it measures."""
    answers: str
    """What `--json` calls its answers."""
    worker_flags: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class App:
    """An app's messages, topics and settings, and where its part of each layer stands."""

    contract: Contract
    summary: str
    """What a worker does, for `--help`."""
    settings: type[LearnerSettings]
    learner: Part
    """(scope, settings): a `Learner`."""
    stream_app: Part
    """(settings_for): the `StreamApp` that a worker runs."""
    read: Part
    """(data, file_settings): a recording, from measurement files or a DataFrame."""
    write: Part
    """(recording, path)."""
    scenario: Part
    """(name or path): a scenario for the emulator."""
    fleet: Part
    """(scenario, run_id): emulated UEs."""
    record: Part
    """(scenario, rows): a recording of emulated UEs that measure everything."""
    player: Part
    """The `Player` of its recordings."""
    follow: Part
    """(path, from_start): recordings of what a running gNB adds to its log."""
    wishes: type[Wishes]
    play: type[PlaySettings]
    scorer: Part
    """Its `Scorer`."""
    scored_by: tuple[str, ...]
    """The settings that decide what the truth is, which `replay` must share with the worker."""
    grid: tuple[tuple[str, tuple[float, ...]], ...]
    """The settings that `compare` varies by default, and their values."""
    charted: tuple[str, ...]
    """Its snapshots' own fields whose history the dashboard keeps. A * stands for every key."""
    demo: Demo
    findings: Part
    """(evidence): what `model explain` finds that is particular to this app."""

    @property
    def name(self) -> str:
        """As in commands and topic names."""
        return self.contract.name


DECOUPLING = App(
    decoupling.CONTRACT,
    summary="Answer each measurement report with a band and an AP for both links.",
    settings=DecouplingSettings,
    learner=Part("models.decoupling.learner:new_learner"),
    stream_app=Part("stream_apps.decoupling:decoupling_app"),
    read=Part("measurements.recordings.decoupling:read_decoupling"),
    write=Part("measurements.recordings.decoupling:write_decoupling"),
    scenario=Part("producers.scenario:load_decoupling_scenario"),
    fleet=Part("producers.decoupling.fleet:DecouplingFleet"),
    record=Part("producers.recording:record_decoupling"),
    player=Part("producers.decoupling.player:DecouplingPlayer"),
    follow=Part("measurements.recordings.follow:follow_decoupling"),
    wishes=Wishes,
    play=PlaySettings,
    scorer=Part("evaluation.decoupling:DecouplingScorer"),
    scored_by=("uplink_k_db", "uplink_rsrp_dbm", "downlink_rsrp_dbm", "training_samples"),
    grid=(("mmwave_budget", (0.02, 0.05, 0.1, 0.2)),),
    charted=("class_counts.*",),
    demo=Demo(
        "Decoupling: how often the bands chosen without 28 GHz are right",
        ("28 GHz", "mmwave_share", ".1%"),
        "decisions",
    ),
    findings=Part("explain.decoupling:findings"),
)
BEAMS = App(
    beams.CONTRACT,
    summary="Answer each request with candidate beams, and learn from the feedback.",
    settings=BeamSettings,
    learner=Part("models.beams.learner:BeamLearner"),
    stream_app=Part("stream_apps.beams:beams_app"),
    read=Part("measurements.recordings.beams:read_beams"),
    write=Part("measurements.recordings.beams:write_beams"),
    scenario=Part("producers.scenario:load_beam_scenario"),
    fleet=Part("producers.beams.fleet:BeamFleet"),
    record=Part("producers.recording:record_beams"),
    player=Part("producers.beams.player:BeamPlayer"),
    follow=Part("measurements.recordings.follow:follow_beams"),
    wishes=BeamWishes,
    play=BeamPlaySettings,
    scorer=Part("evaluation.beams:BeamScorer"),
    scored_by=(),
    grid=(("max_candidates", (1, 2, 3, 5, 8)),),
    charted=tuple(f"{of}hit_rate.{k}" for of in ("", "baselines.*.") for k in (1, 3, 8)),
    demo=Demo(
        "Beams: how often the candidates hold the best beam",
        ("beams", "beams_measured", ".1f"),
        "answers",
        # A site's usual 200 audits span over a minute, which would blur the demo's change.
        ("--accuracy-window=50",),
    ),
    findings=Part("explain.beams:findings"),
)
APPS = {app.name: app for app in (DECOUPLING, BEAMS)}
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
