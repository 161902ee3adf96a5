"""What the audits say: the published figures, who should answer, and whether accuracy fell."""

from dataclasses import dataclass, field
from math import log, sqrt
from typing import NamedTuple

from semiblind.models.statistics import clearly_better, share

SUCCESS_WINDOW_AUDITS = 50
SUCCESS_WINDOWS = 20
SUCCESS_ACCURACY = 0.9


class Audit(NamedTuple):
    """One audited report's classes, and how its advised APs did at 28 GHz (None: no such link)."""

    truth: int
    answered: int
    svm: int
    """0 with no model."""
    baseline: int
    uplink_ap_los: bool | None = None
    uplink_ap_best: bool | None = None
    downlink_ap_best: bool | None = None


@dataclass
class DropAlarm:
    """Page's CUSUM test for an error rate 0.2 above the usual one.

    Its likelihood ratio must reach e^14, so independent audits raise a false alarm less than once
    in a million.
    """

    audits: float = 0.0
    errors: float = 0.0
    evidence: float = 0.0

    def add(self, correct: bool) -> None:
        """Weigh one audit against those before it, of which about 1,000 are remembered."""
        if self.audits >= 50:
            mean = (self.errors + 1) / (self.audits + 2)
            usual = min(mean + sqrt(mean * (1 - mean) / self.audits), 0.75)
            raised = usual + 0.2
            step = log((1 - raised) / (1 - usual)) if correct else log(raised / usual)
            self.evidence = max(self.evidence + step, 0.0)
        self.audits = 0.999 * self.audits + 1
        self.errors = 0.999 * self.errors + (not correct)

    @property
    def raised(self) -> bool:
        """Whether the drop is beyond chance."""
        return self.evidence > 14


@dataclass
class Scoreboard:
    """The latest audits."""

    audits: list[Audit] = field(default_factory=list)
    open_window: list[bool] = field(default_factory=list)
    successes: list[bool] = field(default_factory=list)
    alarm: DropAlarm = field(default_factory=DropAlarm)

    def add(self, audit: Audit, keep: int) -> None:
        """Score an audit, and forget all but the latest `keep`."""
        self.audits.append(audit)
        del self.audits[:-keep]
        self.alarm.add(audit.answered == audit.truth)
        self.open_window.append(audit.answered == audit.truth)
        if len(self.open_window) >= SUCCESS_WINDOW_AUDITS:
            self.successes.append(sum(self.open_window) / len(self.open_window) >= SUCCESS_ACCURACY)
            del self.successes[:-SUCCESS_WINDOWS]
            self.open_window = []

    def correct(self) -> list[bool]:
        """Whether each blind answer was right."""
        return [audit.answered == audit.truth for audit in self.audits]

    def baseline_accuracy(self) -> float | None:
        """The thresholds' accuracy on the same audits."""
        return share([audit.baseline == audit.truth for audit in self.audits])

    def recall(self, true_class: int) -> float | None:
        """The share of a class's audits that were answered with it."""
        return share([a.answered == true_class for a in self.audits if a.truth == true_class])

    def ap_share(self, name: str) -> float | None:
        """The share of true values in one of `Audit`'s AP fields."""
        column = Audit._fields.index(name)
        return share([bool(a[column]) for a in self.audits if a[column] is not None])

    def thresholds_clearly_better(self) -> bool:
        """Judged on the audits where exactly one of the two was right."""
        disputed = [a for a in self.audits if a.svm and a.svm != a.baseline]
        return clearly_better(
            wins=sum(a.baseline == a.truth for a in disputed),
            losses=sum(a.svm == a.truth for a in disputed),
        )
