"""What the rings and the models cannot tell a restored learner."""

from dataclasses import dataclass, field

from pydantic import ConfigDict, NonNegativeInt, TypeAdapter, with_config

from semiblind.contracts.fields import UnixSeconds, Version
from semiblind.models.audits import Tally
from semiblind.models.beams.habits import Habits
from semiblind.models.beams.memory import Weights


@with_config(ConfigDict(extra="forbid", strict=True, allow_inf_nan=False))
@dataclass(slots=True, kw_only=True)
class Wait:
    """What has happened in a window since its latest sweep."""

    asked: NonNegativeInt = 0
    since: UnixSeconds = 0.0
    """When the first of those was asked for."""
    false_sweeps: NonNegativeInt = 0
    told: bool = False
    """Whether an event has said that sweeps do not come."""


@with_config(ConfigDict(extra="forbid", strict=True, allow_inf_nan=False))
@dataclass(slots=True, kw_only=True)
class Counters:
    """A site's phase, version and counters."""

    version: Version = 0
    sweeps_wanted: NonNegativeInt
    """Until the window closes."""
    was_blind: bool = False
    """Whether the first window is over."""
    fitted: NonNegativeInt = 0
    """Samples that had come when the latest fit began."""
    imported_at: NonNegativeInt | None = None
    """Samples that had come when the forest in force was imported, if it was."""
    judged_from: Version = 0
    """The version of the latest import. Audits of earlier answers say nothing about it."""
    calibrated_from: NonNegativeInt = 0
    """The first sweep since then, by its number in the ring that calibrates."""
    requests: NonNegativeInt = 0
    """With feedback, since the first window."""
    beams_measured: NonNegativeInt = 0
    """That we asked for, in those requests."""
    free_measurements: NonNegativeInt = 0
    wait: Wait = field(default_factory=Wait)
    tally: Tally = field(default_factory=Tally)
    habits: Habits = field(default_factory=Habits)
    weights: Weights = field(default_factory=Weights)


COUNTERS = TypeAdapter(Counters)
