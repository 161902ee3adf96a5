"""What audits say of decisions, beyond the accuracy that every learner publishes."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import log, sqrt
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from semiblind.contracts.decoupling import DecouplingClass, Measurement
from semiblind.models.audits import Audit
from semiblind.models.decoupling.classes import (
    CLASSES,
    LINKS_OF_CLASS,
    MMWAVE_DOWNLINK,
    MMWAVE_UPLINK,
)
from semiblind.models.decoupling.samples import Ap, Label, by_ap
from semiblind.models.statistics import ratio

SUCCESS_WINDOW_AUDITS = 50
SUCCESS_WINDOWS = 20
SUCCESS_ACCURACY = 0.9


class Detail(NamedTuple):
    """An audit's classes, and how its advised APs did at 28 GHz (None: no such link)."""

    true_class: DecouplingClass
    answered: DecouplingClass
    uplink_ap_los: bool | None = None
    uplink_ap_best: bool | None = None
    downlink_ap_best: bool | None = None


AUDIT = TypeAdapter(Audit[Detail])


def detail_of(
    label: Label,
    answered: int,
    mmwave: Measurement,
    advised: tuple[Ap | None, Ap | None],
    uplink_k_db: float,
) -> Detail:
    """`advised` are the APs that a blind 28 GHz uplink and downlink would have taken."""
    los = uplink_best = downlink_best = None
    if label.true_class in MMWAVE_UPLINK:
        uplink_best = advised[0] == label.uplink_ap
        if k_db := mmwave.get("k_db"):
            los = any(
                ap == advised[0] and k is not None and k > uplink_k_db for ap, k in by_ap(k_db)
            )
    if label.true_class in MMWAVE_DOWNLINK:
        downlink_best = advised[1] == label.downlink_ap
    return Detail(label.true_class, answered, los, uplink_best, downlink_best)


def detailed_figures(details: Iterable[Detail]) -> dict[str, Any]:
    """The figures that rest on the details of audits, or of all the rows of a recording."""
    pairs: Counter[tuple[int, int]] = Counter()
    aps: Counter[tuple[str, bool | None]] = Counter()
    for detail, count in Counter(details).items():
        pairs[detail.true_class, detail.answered] += count
        for outcome in zip(Detail._fields[2:], detail[2:], strict=True):
            aps[outcome] += count
    wrong = moved = 0
    for (truth, answered), count in pairs.items():
        own_wrong, own_moved = wrong_moves(LINKS_OF_CLASS[answered], LINKS_OF_CLASS[truth])
        wrong, moved = wrong + count * own_wrong, moved + count * own_moved
    confusion = {str(n): {str(said): pairs[n, said] for said in CLASSES} for n in CLASSES}
    return {
        "recall": {n: ratio(row[n], sum(row.values())) for n, row in confusion.items()},
        "confusion": confusion,
        "wrong_switch_rate": ratio(wrong, moved),
        **{
            name: ratio(aps[name, True], aps[name, True] + aps[name, False])
            for name in Detail._fields[2:]
        },
    }


def wrong_moves(moved_links: int, true_links: int) -> tuple[int, int]:
    """How many of the links that were put on 28 GHz did not belong there, and how many were."""
    return (moved_links & ~true_links).bit_count(), moved_links.bit_count()


@dataclass
class Successes:
    """The paper's success rate: the share of windows of audits that reached its accuracy."""

    audits: int = 0
    hits: int = 0
    """In the window that is open."""
    latest: list[bool] = field(default_factory=list)

    def add(self, correct: bool) -> None:
        """Count an audit."""
        self.audits, self.hits = self.audits + 1, self.hits + correct
        if self.audits >= SUCCESS_WINDOW_AUDITS:
            self.latest.append(self.hits / self.audits >= SUCCESS_ACCURACY)
            del self.latest[:-SUCCESS_WINDOWS]
            self.audits = self.hits = 0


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
