"""All of a cluster's state that is neither its model nor a sample."""

from dataclasses import dataclass, field

from pydantic import TypeAdapter

from semiblind.contracts.metrics import Phase
from semiblind.models.decoupling.audits import Scoreboard
from semiblind.models.decoupling.budget import Budget
from semiblind.models.decoupling.thresholds import Thresholds

_MAX_LEAD = 100


@dataclass
class Shape:
    """The cluster's number of APs, by a running majority vote that no single report can fix."""

    aps: int = 0
    lead: int = 0

    def vote(self, aps: int, reports: int) -> int:
        """Count a run of reports with `aps` APs; returns how many of the first were outvoted."""
        outvoted = 0
        if aps != self.aps:
            if reports < self.lead:
                self.lead -= reports
                return reports
            outvoted = max(self.lead - 1, 0)
            self.aps, self.lead = aps, 0
        self.lead = min(self.lead + reports - outvoted, _MAX_LEAD)
        return outvoted


@dataclass
class Counters:
    """Samples are counted by their numbers in the ring."""

    phase: Phase = "training"
    version: int = 0
    shape: Shape = field(default_factory=Shape)
    window_from: int = 0
    """The latest window's first sample. Older ones describe a world that has changed."""
    window_reports: int = 0
    window_classes: set[int] = field(default_factory=set)
    refit_at: int | None = None
    """The count of samples at which a fit is due."""
    thresholds_answer: bool = False
    later_reports: int | None = None
    """Reports since the first window closed."""
    later_measured: int = 0
    class_counts: tuple[int, int, int, int] = (0, 0, 0, 0)
    thresholds: Thresholds = field(default_factory=Thresholds)
    budget: Budget = field(default_factory=Budget)
    scoreboard: Scoreboard = field(default_factory=Scoreboard)


COUNTERS = TypeAdapter(Counters)
