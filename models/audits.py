"""Audits: measurements drawn at random, on which the answer and every contender are scored.

They give the published accuracy and decide who answers. An audit that was asked for and did not
come may have been a wrong answer, so it widens the interval, and too many withhold the figure.
"""

from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, TypeVar

from pydantic import ConfigDict, NonNegativeInt, TypeAdapter, with_config
from typing_extensions import TypedDict

from semiblind.contracts.fields import UnixSeconds
from semiblind.contracts.metrics import Figures, Phase
from semiblind.models.samples import SampleRing
from semiblind.models.statistics import clearly_better, share_interval

ANSWER = "answer"
"""Among an audit's hits: what was really sent, whichever contender it came from."""
TOLERATED_SHARE = 0.1
TOLERATED_AUDITS = 2
"""The accuracy is withheld when more than this share, and more than this many, are missing."""
OVERDUE_S = 10.0

D = TypeVar("D")


class Audit(TypedDict, Generic[D]):
    """One audit, scored."""

    hits: dict[str, bool]
    """Under ANSWER, and under each contender that had an answer."""
    missed: NonNegativeInt
    """`Tally.missed` when it came."""
    detail: D
    """What an app's own figures need."""


@with_config(ConfigDict(extra="forbid", strict=True))
@dataclass(slots=True, kw_only=True)
class Tally:
    """What the ring of audits cannot tell. A learner saves it among its counters."""

    source: str = "none"
    """The contender that answers."""
    asked: NonNegativeInt = 0
    received: NonNegativeInt = 0
    audited_at: UnixSeconds | None = None
    counted_from: NonNegativeInt = 0
    """The first audit after the latest reset, by its number in the ring."""
    missed: NonNegativeInt = 0
    """Since that reset."""
    fault: str = ""
    """What was wrong with the latest that was missed."""
    answers: NonNegativeInt = 0
    """Since the first window."""
    measurements_asked: NonNegativeInt = 0
    """By those answers."""


class _Asked(NamedTuple):
    number: int
    at: float
    audits_before: int


class Scoreboard(Generic[D]):
    """The latest audits of one scope, and those that it still waits for."""

    def __init__(
        self,
        schema: TypeAdapter[Audit[D]],
        capacity: int,
        rivals: Collection[str],
        emit: Callable[..., None],
        source: str = "none",
    ) -> None:
        self.ring = SampleRing(schema, capacity)
        self.audits: deque[Audit[D]] = deque(maxlen=capacity)
        """Those that count, oldest first."""
        self.tally = Tally(source=source)
        self.now = 0.0
        """Unix seconds at the latest answer."""
        self._schema, self._rivals, self._emit = schema, rivals, emit
        self._scored: Counter[str] = Counter()
        self._hits: Counter[str] = Counter()
        self._duels: Counter[tuple[str, str]] = Counter()
        """By winner and loser: the audits that only one of the two got right."""
        self._awaited: dict[str, _Asked] = {}
        self._latest_back = 0

    @property
    def source(self) -> str:
        """The contender that answers now."""
        return self.tally.source

    def answered(self, now: float, answers: int = 0, measurements_asked: int = 0) -> None:
        """Note a batch. Only answers after the first window are counted."""
        self.now = now
        self.tally.answers += answers
        self.tally.measurements_asked += measurements_asked

    def ask(self, awaited_id: str | None = None) -> None:
        """Count an audit that an answer asks for.

        With an id, it is missing from when a later one is back, or OVERDUE_S have passed, until
        `add` or `miss` names it. Without one, it is missing only if `miss` says so.
        """
        if awaited_id in self._awaited or (awaited_id is not None and awaited_id in self.ring):
            return
        self.tally.asked += 1
        if awaited_id is not None:
            self._awaited[awaited_id] = _Asked(self.tally.asked, self.now, self.ring.added)
            if len(self._awaited) > 2 * self.ring.capacity:
                del self._awaited[next(iter(self._awaited))]

    def add(self, audit_id: str, hits: dict[str, bool], detail: D) -> None:
        """Score an audit that came in time and measured what was asked, once for each id."""
        if audit_id in self.ring:
            return
        audit = Audit(hits=hits, missed=self.tally.missed, detail=detail)
        self.ring.add(audit_id, audit)
        self._keep(audit)
        self.excuse(audit_id)

    def excuse(self, audit_id: str) -> None:
        """Count an audit as received, even one with nothing to score: no beam was heard."""
        tally = self.tally
        self._settle(audit_id)
        tally.received += 1
        tally.asked, tally.audited_at = max(tally.asked, tally.received), self.now

    def miss(self, fault: str, awaited_id: str | None = None) -> None:
        """Count an audit that cannot be scored. `fault` goes on from "the latest ..."."""
        self.tally.missed += 1
        self.tally.fault = fault
        if awaited_id is not None:
            self._settle(awaited_id)

    def reset(self) -> None:
        """Judge from here on: earlier audits speak of another model, or of other limits."""
        self.tally.counted_from, self.tally.missed, self.tally.fault = self.ring.added, 0, ""
        self._awaited.clear()
        self._recount([])

    def choose(self, usual: str, ready: Collection[str] | None = None) -> None:
        """Let `usual` answer, unless one of the rivals that are `ready` is clearly better."""
        lead = {}
        for name in self._rivals:
            wins, losses = self._duels[name, usual], self._duels[usual, name]
            if clearly_better(wins, losses) and (ready is None or name in ready):
                lead[name] = wins - losses
        source = max(lead, key=lead.__getitem__, default=usual)
        if source != self.source:
            self._emit("source_changed", source=source, previous=self.source)
            self.tally.source = source

    def figures(
        self,
        phase: Phase,
        version: int,
        samples: int,
        baselines: Iterable[str],
        withheld: str | None = None,
        unsure_hits: int = 0,
    ) -> Figures:
        """What every learner publishes. `withheld` is a reason of the learner's own.

        `baseline_accuracy` is that of the best of `baselines`. Where the result has a reason in
        "withheld", the learner leaves out its own figures from audits too. The interval also
        covers the case that `unsure_hits` of the hits were none.
        """
        tally, scored, missing = self.tally, len(self.audits), self._missing()
        if missing > max(TOLERATED_AUDITS, TOLERATED_SHARE * (scored + missing)):
            withheld = withheld or (
                f"{missing} of the last {scored + missing} audits are missing or unusable, and the "
                f"rest may flatter; the latest {self._fault(missing)}"
            )
        elif not scored:
            withheld = withheld or "no audit has come yet"
        shares = {} if withheld else {n: self._hits[n] / of for n, of in self._scored.items() if of}
        return {
            "phase": phase,
            "model_version": version,
            "source": tally.source,
            "samples": samples,
            "accuracy": shares.get(ANSWER),
            "accuracy_interval": None if withheld else self._interval(missing, unsure_hits),
            "labels": scored,
            "baseline_accuracy": max((shares[n] for n in baselines if n in shares), default=None),
            "withheld": withheld,
            "rivals": {name: shares.get(name) for name in self._rivals},
            "audits_asked": tally.asked,
            "audits_received": tally.received,
            "audited_at": tally.audited_at,
            "asked_share": (
                min(tally.measurements_asked / tally.answers, 1.0) if tally.answers else None
            ),
        }

    def saved(self) -> Tally:
        """The tally to save. What is awaited is not saved, so the overdue count as missed."""
        overdue = self._overdue()
        if not overdue:
            return self.tally
        fault = self._fault(self._missing())
        return replace(self.tally, missed=self.tally.missed + overdue, fault=fault)

    def recall(self) -> None:
        """Count again from the ring, once `tally` and the ring are restored."""
        self._recount(map(self._schema.validate_json, self.ring.payloads(self.tally.counted_from)))

    def _recount(self, audits: Iterable[Audit[D]]) -> None:
        for held in (self.audits, self._scored, self._hits, self._duels):
            held.clear()
        for audit in audits:
            self._keep(audit)

    def _keep(self, audit: Audit[D]) -> None:
        if len(self.audits) == self.audits.maxlen:
            self._count(self.audits[0]["hits"], -1)
        self.audits.append(audit)
        self._count(audit["hits"], 1)

    def _count(self, hits: dict[str, bool], step: int) -> None:
        losers = [name for name, hit in hits.items() if not hit]
        for name, hit in hits.items():
            self._scored[name] += step
            if hit:
                self._hits[name] += step
                for loser in losers:
                    self._duels[name, loser] += step

    def _settle(self, awaited_id: str) -> None:
        if asked := self._awaited.pop(awaited_id, None):
            self._latest_back = max(self._latest_back, asked.number)

    def _interval(self, missing: int, unsure_hits: int) -> list[float]:
        hits, unsure = self._hits[ANSWER], min(unsure_hits, self._hits[ANSWER])
        return share_interval(hits - unsure, len(self.audits) - unsure, missing + unsure)

    def _missing(self) -> int:
        """Over the stretch that `audits` cover."""
        missed = self.tally.missed
        if self.ring.added - self.tally.counted_from > len(self.audits):
            missed -= self.audits[0]["missed"] if self.audits else missed
        return max(missed, 0) + self._overdue()

    def _overdue(self) -> int:
        oldest, due = self.ring.added - self.ring.capacity, self.now - OVERDUE_S
        return sum(
            asked.audits_before >= oldest and (asked.number < self._latest_back or asked.at < due)
            for asked in self._awaited.values()
        )

    def _fault(self, missing: int) -> str:
        return "never came" if 2 * self._overdue() > missing else self.tally.fault
