"""Turns a batch of reports into decisions, and books what they bring and what is asked next."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any, NamedTuple

from semiblind.contracts.decoupling import Decision, Link, Report
from semiblind.contracts.fields import Purpose
from semiblind.models.audits import ANSWER, OVERDUE_REPORTS, PARTS, Ledger
from semiblind.models.budget import Budget
from semiblind.models.decoupling.advice import Partners, sub6_link
from semiblind.models.decoupling.audits import Detail, detail_of, wrong_moves
from semiblind.models.decoupling.classes import (
    BOTH,
    CLASS_OF_LINKS,
    DOWNLINK,
    LINKS_OF_CLASS,
    UPLINK,
)
from semiblind.models.decoupling.counters import Counters
from semiblind.models.decoupling.features import HAS_K, RSRP, Batch, K
from semiblind.models.decoupling.rivals import RIVALS
from semiblind.models.decoupling.samples import Label, Sample, label_of
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.models.decoupling.svm import Estimate
from semiblind.models.decoupling.tracker import Tracker
from semiblind.models.decoupling.tuning import Tuning
from semiblind.models.life_cycle import is_drawn
from semiblind.models.ues import Ue, UeTable

_LATE_S = 5.0
"""An audit later than both this and OVERDUE_REPORTS may have waited for better reception."""
_RECENT_REPORTS = 200
_MOSTLY_MEASURED = 0.05
"""Where fewer reports than this are blind, the free ones are no selection, and all are kept."""
_CLASSIFIER_WORTH = 0.01
"""A classifier cannot say where it is in doubt, so its probes are evenly spread."""
_OF_SAMPLE = ("ue", "time", "x_m", "y_m", "sub6", "mmwave", "decoupling_class")


class Cluster(NamedTuple):
    """What deciding needs of the learner."""

    state: Counters
    ledger: Ledger[Detail]
    budget: Budget
    has_sample: Callable[[str], bool]
    routine_share: Callable[[], float]
    keep_sample: Callable[[str, Sample, bool], None]
    on_audit: Callable[[], None]


class Verdict(NamedTuple):
    """As `tracking.VERDICT`. A classifier has no confidence, and nothing known has no links."""

    links: int | None
    confidence: float | None = None
    expected_dbm: float | None = None
    firm: int = BOTH
    worth: float = _CLASSIFIER_WORTH
    model_links: int | None = None
    memory_links: int | None = None


@dataclass(slots=True)
class BandUe(Ue):
    """What a cluster knows of a UE, beside its filters."""

    is_tracked: bool = False
    links: int | None = None
    """In its latest decision."""
    blind_links: int = 0
    """The same if that was blind."""
    last_class: int = 0
    """As measured."""
    was_asked: bool = False
    has_free_audit: bool = False
    """Its next report was drawn as an audit, which it will bring without being asked."""


class Decider:
    """One cluster's."""

    def __init__(self, settings: DecouplingSettings, tuning: Tuning, cluster: Cluster) -> None:
        self.tracker = Tracker(settings, tuning, cluster.state.learned)
        self.said: dict[str, Any] | None = None
        """As `Learner.said`: the classes of the rivals and of the learner's parts."""
        self._settings, self._tuning, self._cluster = settings, tuning, cluster
        self._state, self._limits = cluster.state, settings.limits
        self._ues, self._partners = UeTable(settings.max_ues, BandUe), Partners()

    def decide(
        self,
        reports: Sequence[Report],
        weights: Sequence[float],
        batch: Batch,
        estimate: Estimate | None,
        now: float,
        stale: bool,
    ) -> list[Decision]:
        """`weights` are what the reports count for, by `FairShares`."""
        state, awaited = self._state, self._cluster.ledger.awaited
        self._ues.forget_silent(now)
        ues = [self._ues.visit(report["ue"]) for report in reports]
        labels, repeats = self._labels(reports)
        news = {row: weights[row] * (row not in repeats) for row in labels}
        verdicts = self._verdicts(ues, batch, estimate, labels, news)
        highest = batch.features[:, [K, RSRP, HAS_K]].tolist()
        decisions: list[Decision] = []
        for row, (report, ue, weight, verdict, (by_k, by_rsrp), levels) in enumerate(
            zip(reports, ues, weights, verdicts, batch.best.tolist(), highest, strict=True)
        ):
            ue.reports += 1
            links, confidence, expected_dbm, firm, worth, _, _ = verdict
            baseline = state.thresholds.class_of(levels[0], levels[1], levels[2] > 0, self._limits)
            source, label = state.tally.source, labels.get(row)
            if source != "svm":
                links, source, confidence = self._without_model(ue, verdict, baseline, estimate)
                firm = firm if label or source == "memory" else BOTH
            predicted = None if links is None else CLASS_OF_LINKS[links]
            expected_dbm = expected_dbm if state.has_levels else None

            owes_audit = (ue.has_free_audit or report["ue"] in awaited) and row not in repeats
            is_audit = owes_audit and self._brings_audit(report, ue, label)
            if is_audit or self.said is not None:
                guesses = self._guesses(ue, verdict, predicted or baseline, baseline, estimate)
                if self.said is not None:
                    self.said[report["id"]] = guesses
                if is_audit:
                    self._score(report, guesses, labels[row], batch, (by_k, by_rsrp))

            if label:
                links, source = LINKS_OF_CLASS[label.true_class], "measured"
            links = self._hold(ue, LINKS_OF_CLASS[baseline] if links is None else links, firm)
            on_mmwave = self._book(report, ue, None if row in repeats else label, weight)
            ue.links, ue.blind_links = links, 0 if label else links
            uplink, downlink = self._aps(links, label, batch, by_k, by_rsrp)
            decisions.append(
                {
                    "id": report["id"],
                    "time": report["time"],
                    "decided_at": now,
                    "cluster": report["cluster"],
                    "ue": report["ue"],
                    "decoupling_class": CLASS_OF_LINKS[links],
                    "uplink": uplink,
                    "downlink": downlink,
                    "predicted_class": predicted,
                    "baseline_class": baseline,
                    "confidence": confidence,
                    "expected_rsrp_dbm": expected_dbm,
                    "source": source,  # type: ignore[typeddict-item]
                    "model_version": state.version,
                    "measure_next": (
                        None if stale else self._ask(report["ue"], ue, on_mmwave, weight, worth)
                    ),
                    "stale": stale,
                }
            )
        return decisions

    def absent(self, samples: Sequence[Sample]) -> list[Sample]:
        """Those whose UEs it does not know."""
        return [sample for sample in samples if self._ues.get(sample["ue"]) is None]

    def recall(self, samples: Sequence[Sample], batch: Batch, estimate: Estimate | None) -> None:
        """Remember UEs from their samples. The cluster has learned from those already."""
        learned, ues = self.tracker.saved(), [self._ues.visit(each["ue"]) for each in samples]
        labels = {row: label_of(sample, self._limits) for row, sample in enumerate(samples)}
        self._verdicts(ues, batch, estimate, labels, dict.fromkeys(labels, 1.0))
        self.tracker.restore(learned)
        for sample, ue, label in zip(samples, ues, labels.values(), strict=True):
            ue.last_class = label.true_class
            if "mmwave" in sample:
                self._partners.learn(sample["sub6"], sample["mmwave"], label.downlink_ap)

    def _labels(self, reports: Sequence[Any]) -> tuple[dict[int, Label], set[int]]:
        """By row, those of the measured reports; and the rows that have come before.

        A recording with no 28 GHz values gives a class in their place, which no message can.
        """
        labels, repeats, ids = {}, set(), set()
        for row, report in enumerate(reports):
            if report.get("mmwave") or "decoupling_class" in report:
                labels[row] = label_of(report, self._limits)
                if report["id"] in ids or self._cluster.has_sample(report["id"]):
                    repeats.add(row)
                ids.add(report["id"])
        return labels, repeats

    def _verdicts(
        self,
        ues: Sequence[BandUe],
        batch: Batch,
        estimate: Estimate | None,
        labels: dict[int, Label],
        weights: dict[int, float],
    ) -> Iterator[tuple[Any, ...]]:
        """The fields of a `Verdict` for each report."""
        if estimate is not None and estimate.classes is not None:
            said = map(LINKS_OF_CLASS.get, estimate.classes.tolist())
            return (Verdict(links, model_links=links) for links in said)
        if self._settings.profile == "paper":
            return repeat(Verdict(None), len(ues))
        visits, reports = [], batch.reports
        for ue, report in zip(ues, reports, strict=True):
            visits.append((ue.slot, not ue.is_tracked, report["time"]))
            ue.is_tracked = True
        measurements: list[float] = []
        for row, label in labels.items():
            is_free, links = not reports[row].get("measured_for"), LINKS_OF_CLASS[label.true_class]
            measurements += row, weights[row], is_free, label.by_k, links
            measurements += label.bounds[0] + label.bounds[1]
        verdicts = self.tracker.follow(visits, batch, estimate, measurements)
        return zip(*(verdicts[name].tolist() for name in Verdict._fields), strict=True)

    def _without_model(
        self, ue: BandUe, verdict: tuple[Any, ...], baseline: int, estimate: Estimate | None
    ) -> tuple[int | None, str, float | None]:
        """The links, their source and the confidence, with a rival answering or no model."""
        state, (links, confidence, *_) = self._state, verdict
        source = state.tally.source
        if source in RIVALS and (estimate or (links is not None and not state.window_left)):
            guess = state.rivals.guesses(ue.last_class, baseline)[source]
            return LINKS_OF_CLASS[guess], source, self._cluster.ledger.scores.share(source)
        if links is None or (state.window_left and not ue.last_class):
            return None, "thresholds", None
        return links, "memory", confidence

    def _guesses(
        self, ue: BandUe, fields: Any, answered: int, baseline: int, estimate: Estimate | None
    ) -> dict[str, int]:
        """The blind answer, and every contender's."""
        verdict = Verdict(*fields)
        own = {
            "svm" if estimate else "memory": verdict.links,
            PARTS["memory"]: verdict.memory_links,
        }
        own[PARTS["model"]] = verdict.model_links if estimate else None
        guesses = {name: CLASS_OF_LINKS[links] for name, links in own.items() if links is not None}
        return {ANSWER: answered} | guesses | self._state.rivals.guesses(ue.last_class, baseline)

    def _aps(
        self, links: int, label: Label | None, batch: Batch, by_k: int, by_rsrp: int
    ) -> tuple[Link, Link]:
        """The uplink and the downlink. `by_k` and `by_rsrp` are the best APs at 2.6 GHz."""
        uplink = downlink = sub6_link(batch, by_rsrp)
        if label and label.has_levels:
            if links & UPLINK:
                uplink = {"band": "mmwave", "ap": label.uplink_ap}
            if links & DOWNLINK:
                downlink = {"band": "mmwave", "ap": label.downlink_ap}
        else:
            if links & UPLINK:
                uplink = self._partners.mmwave_link(batch, by_k)
            if links & DOWNLINK:
                downlink = self._partners.mmwave_link(batch, by_rsrp)
        return uplink, downlink

    def _brings_audit(self, report: Report, ue: BandUe, label: Label | None) -> bool:
        """Whether this is the measurement that was drawn, and came in time."""
        ledger = self._cluster.ledger
        if label and report.get("measured_for") == "audit" and (ask := ledger.settle(report["ue"])):
            if ask.chances > OVERDUE_REPORTS and ledger.now - ask.at > _LATE_S:
                ledger.miss("was skipped by its UE, or came too late")
                return False
            ledger.receive()
            return True
        if report["ue"] in ledger.awaited:
            ledger.pass_over(report["ue"])
        if label and ue.has_free_audit:
            ue.has_free_audit = False
            return True
        return False

    def _score(
        self, report: Report, guesses: dict[str, int], label: Label, batch: Batch, best: Any
    ) -> None:
        state, truth, answered = self._state, label.true_class, guesses[ANSWER]
        detail = Detail(truth, answered)
        if mmwave := report.get("mmwave"):
            uplink, downlink = (self._partners.advice(batch, ap) for ap in best)
            detail = detail_of(label, answered, mmwave, (uplink, downlink), self._limits[0])
        hits = {name: guess == truth for name, guess in guesses.items()}
        self._cluster.ledger.score(report["id"], hits, detail)
        state.successes.add(answered == truth)
        state.alarm.add(answered == truth)
        self._cluster.on_audit()

    def _hold(self, ue: BandUe, links: int, firm: int) -> int:
        """The links of the decision: those that are not firmly on the other side stay put."""
        state = self._state
        if ue.links is not None:
            links = links & firm | ue.links & ~firm
            state.switches.add(links != ue.links)
            state.ping_pongs.add(links != ue.links and ue.switch())
        state.class_counts[CLASS_OF_LINKS[links] - 1] += 1
        return links

    def _book(self, report: Report, ue: BandUe, label: Label | None, weight: float) -> bool:
        """Count a report, and learn from its measurement. Returns whether the UE is on 28 GHz."""
        state, purpose, on_mmwave = self._state, report.get("measured_for"), report.get("on_mmwave")
        if on_mmwave is None:
            on_mmwave = not purpose and bool(report.get("mmwave"))
        if ue.blind_links and not purpose:
            state.obeyed += (on_mmwave - state.obeyed) / 20
        state.blind_share += ((label is None) - state.blind_share) / _RECENT_REPORTS
        state.tally.answers += state.was_blind
        state.window_reports += 1
        if label is None:
            return on_mmwave
        if state.was_blind:
            state.measured, state.gaps = state.measured + 1, state.gaps + (not on_mmwave)
            if purpose == "training" and not state.window_left:
                self._cluster.budget.owe(1, most=self._settings.training_samples)
            if on_mmwave and ue.blind_links and weight == 1:
                state.wrong_moves.add(
                    *wrong_moves(ue.blind_links, LINKS_OF_CLASS[label.true_class])
                )
        # A UE that has just been forgotten may have been asked before that.
        is_full = bool(state.window_left or (purpose and (ue.was_asked or ue.reports == 1)))
        ue.last_class, ue.was_asked, ue.probed_until = label.true_class, False, 0
        state.rivals.learn(label.true_class, purpose, self._settings.audit_share)
        # One that names a purpose may have been asked for before a crash, and is not thinned.
        if not (is_full or purpose) and state.blind_share > _MOSTLY_MEASURED:
            weight *= self._tuning.free_kept * self._cluster.routine_share()
        if is_drawn(report["id"], weight):
            self._keep(report, label, is_full)
        return on_mmwave

    def _keep(self, report: Any, label: Label, is_full: bool) -> None:
        state = self._state
        sample: Any = {name: report[name] for name in _OF_SAMPLE if report.get(name) is not None}
        if label.has_levels:
            state.has_levels = True
            state.thresholds.learn_report(
                report["sub6"], report["mmwave"], self._settings.max_samples
            )
            self._partners.learn(report["sub6"], report["mmwave"], label.downlink_ap)
        state.window_classes.add(label.true_class)
        self._cluster.keep_sample(report["id"], sample, is_full)

    def _ask(
        self, name: str, ue: BandUe, on_mmwave: bool, weight: float, worth: float
    ) -> Purpose | None:
        """What the UE should measure next. One that will be on 28 GHz is asked for nothing."""
        state, budget = self._state, self._cluster.budget
        purpose: Purpose | None = "training"
        if not state.window_left:
            is_free = bool(ue.links) and (on_mmwave or state.obeyed > 0.5)
            earns = self._tuning.free_earning if is_free else 1.0
            purpose = budget.choose(ue, weight, 0 if is_free or on_mmwave else worth, earns)
            if ue.has_free_audit:
                # It did not come by itself.
                purpose, ue.has_free_audit = "audit", False
            elif purpose == "audit" and is_free:
                purpose, ue.has_free_audit = None, True
            if purpose is None:
                return None
            budget.pay()
            if purpose == "audit":
                self._cluster.ledger.ask(name)
        ue.was_asked = True
        state.tally.measurements_asked += state.was_blind
        return purpose
