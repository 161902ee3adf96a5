"""All of a site's state that is neither a model nor a sample."""

from dataclasses import dataclass, field

from pydantic import ConfigDict, NonNegativeInt, TypeAdapter, with_config

from semiblind.models import life_cycle
from semiblind.models.beams.doubt import Payoffs
from semiblind.models.beams.memory import Learned


@dataclass(slots=True, kw_only=True)
class Wait:
    """What has happened in a window since its latest sweep."""

    asked: NonNegativeInt = 0
    since: float = 0.0
    """When the first of those was asked for."""
    false_sweeps: NonNegativeInt = 0
    told: bool = False
    """Whether an event has said that sweeps do not come."""


@with_config(ConfigDict(extra="forbid", allow_inf_nan=False))
@dataclass(slots=True, kw_only=True)
class Counters(life_cycle.Counters):
    """Saved as JSON."""

    judged_from: NonNegativeInt = 0
    """The first version whose answers count, after an import or a change of the world."""
    calibrated_from: NonNegativeInt = 0
    """The first sweep since then, by its number in the ring that calibrates."""
    probation: int | None = None
    """An imported forest's hits less its misses, until that shows whether it suits the site."""
    requests: NonNegativeInt = 0
    """With feedback, since the first window."""
    beams_measured: NonNegativeInt = 0
    """That we asked for, in those requests."""
    free_measurements: NonNegativeInt = 0
    wait: Wait = field(default_factory=Wait)
    payoffs: Payoffs = field(default_factory=dict)
    learned: Learned = field(default_factory=Learned)


COUNTERS = TypeAdapter(Counters)
