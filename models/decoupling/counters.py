"""All of a cluster's state that is neither its model nor a sample."""

from dataclasses import dataclass, field
from typing import Annotated

from pydantic import ConfigDict, Field, NonNegativeInt, TypeAdapter, with_config

from semiblind.models import life_cycle
from semiblind.models.decoupling.audits import DropAlarm, Successes
from semiblind.models.decoupling.rivals import ClassRivals
from semiblind.models.decoupling.samples import Limits
from semiblind.models.decoupling.thresholds import Thresholds
from semiblind.models.decoupling.tracker import Learned
from semiblind.models.statistics import Rate


@with_config(ConfigDict(extra="forbid", allow_inf_nan=False))
@dataclass(slots=True, kw_only=True)
class Counters(life_cycle.Counters):
    """Saved as JSON."""

    limits: Limits
    levels_from: NonNegativeInt = 0
    """The sample after the last that has only a class."""
    has_levels: bool = False
    """Whether a 28 GHz level has ever been measured."""
    window_reports: NonNegativeInt = 0
    window_classes: set[int] = field(default_factory=set)
    measured: NonNegativeInt = 0
    """Reports since the first window that had 28 GHz, and those of them that needed a gap."""
    gaps: NonNegativeInt = 0
    obeyed: float = 0.0
    """The recent share of UEs that were put on 28 GHz blindly, and then reported it unasked."""
    blind_share: float = 0.0
    """Of recent reports."""
    class_counts: Annotated[list[NonNegativeInt], Field(min_length=4, max_length=4)] = field(
        default_factory=lambda: [0] * 4
    )
    switches: Rate = field(default_factory=Rate)
    wrong_moves: Rate = field(default_factory=Rate)
    """Among links that were put on 28 GHz blindly, by the free report that followed."""
    list_length: NonNegativeInt = 0
    length_changes: NonNegativeInt = 0
    thresholds: Thresholds = field(default_factory=Thresholds)
    rivals: ClassRivals = field(default_factory=ClassRivals)
    alarm: DropAlarm = field(default_factory=DropAlarm)
    successes: Successes = field(default_factory=Successes)
    learned: Learned = field(default_factory=dict)


COUNTERS = TypeAdapter(Counters)
