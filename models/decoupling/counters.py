"""All of a cluster's state that is neither its model nor a sample."""

from dataclasses import dataclass, field

from pydantic import ConfigDict, NonNegativeInt, TypeAdapter, with_config

from semiblind.contracts.metrics import Phase
from semiblind.models.audits import Tally
from semiblind.models.decoupling.audits import DropAlarm, Successes
from semiblind.models.decoupling.memory import Numbers
from semiblind.models.decoupling.samples import Limits
from semiblind.models.decoupling.thresholds import Thresholds

Mark = tuple[NonNegativeInt, NonNegativeInt]
"""A moment, as the numbers of samples that had been asked for and that had come free."""


@with_config(ConfigDict(extra="forbid", allow_inf_nan=False))
@dataclass(slots=True, kw_only=True)
class Counters:
    """Saved as JSON."""

    limits: Limits
    phase: Phase = "training"
    version: NonNegativeInt = 0
    valid_from: Mark = (0, 0)
    """Older samples describe a world that has changed."""
    window_from: Mark = (0, 0)
    """Later than `valid_from` until a model from a reopened window has stood its trial."""
    misleading: tuple[NonNegativeInt, NonNegativeInt] = (0, 0)
    """The range of samples of a window that later ones contradicted, as after a passing outage."""
    levels_from: NonNegativeInt = 0
    """The sample after the last that has only a class."""
    window_reports: NonNegativeInt = 0
    window_classes: set[int] = field(default_factory=set)
    refit_at: NonNegativeInt | None = None
    """The count of samples at which a fit is due."""
    imported: bool = False
    """The model in force does not come from these samples."""
    later_reports: NonNegativeInt | None = None
    """Reports since the first window closed."""
    later_measured: NonNegativeInt = 0
    list_length: NonNegativeInt = 0
    length_changes: NonNegativeInt = 0
    thresholds: Thresholds = field(default_factory=Thresholds)
    alarm: DropAlarm = field(default_factory=DropAlarm)
    successes: Successes = field(default_factory=Successes)
    tally: Tally = field(default_factory=lambda: Tally(source="thresholds"))
    memory: Numbers = field(default_factory=dict)


COUNTERS = TypeAdapter(Counters)
