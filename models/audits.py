"""The ledger of audits: what was asked of whom, what came back, and every contender's score.

Audits are measurements drawn at random. They give the published accuracy and decide who answers.
One that was asked for and did not come may have been a wrong answer, so it widens the interval,
and too many withhold the figure.
"""

from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from pydantic import NonNegativeInt, TypeAdapter
from typing_extensions import TypedDict

from semiblind.contracts.limits import TOLERATED_AUDITS, TOLERATED_SHARE
from semiblind.models.samples import SampleRing
from semiblind.models.statistics import clearly_better, ratio, share_interval

ANSWER = "answer"
"""Among an audit's hits: what was really sent, whichever contender it came from."""
PARTS = {"model": "model_alone", "memory": "memory_alone"}
"""The learner's two parts, and the names that they are scored under."""
OVERDUE_S = 10.0
OVERDUE_REPORTS = 10

_MOST_AWAITED = 5000

D = TypeVar("D")


class Audit(TypedDict, Generic[D]):
    """One audit, scored."""

    hits: dict[str, bool]
    """Under ANSWER, and under each contender that had an answer."""
    missed: NonNegativeInt
    """`Tally.missed` when it came."""
    detail: D
    """What an app's own figures need."""


class Scores:
    """Every contender's hits on some audits."""

    def __init__(self, hits: Iterable[dict[str, bool]] = ()) -> None:
        self.scored: Counter[str] = Counter()
        self.hits: Counter[str] = Counter()
        self.duels: Counter[tuple[str, str]] = Counter()
        """By winner and loser: the cases that only one of the two got right."""
        for each in hits:
            self.add(each)

    def add(self, hits: dict[str, bool], times: int = 1) -> None:
        """Count one case, or with -1 take it back."""
        losers = [name for name, hit in hits.items() if not hit]
        for name, hit in hits.items():
            self.scored[name] += times
            if hit:
                self.hits[name] += times
                for loser in losers:
                    self.duels[name, loser] += times

    def share(self, name: str) -> float | None:
        """None if that contender has not been scored."""
        return ratio(self.hits[name], self.scored[name])

    def parts(self) -> dict[str, float | None]:
        """The model alone, and the memory alone."""
        return {part: self.share(name) for part, name in PARTS.items()}


@dataclass(slots=True, kw_only=True)
class Tally:
    """What the ring of audits cannot tell. A learner saves it among its counters."""

    source: str = "none"
    """The contender that answers."""
    asked: NonNegativeInt = 0
    received: NonNegativeInt = 0
    audited_at: float | None = None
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


@dataclass(slots=True)
class Ask:
    """An audit that has not come yet."""

    number: int
    at: float
    audits_before: int
    chances: int
    """Messages that could have brought it, until it is overdue. A UE that left is not to blame."""


class Ledger(Generic[D]):
    """The latest audits of one scope, and those that it still waits for."""

    def __init__(
        self, ring: SampleRing[Audit[D]], rivals: Collection[str], tally: Tally, skipped: str
    ) -> None:
        """`skipped` tells of an audit that is overdue, and goes on from "the latest ..."."""
        self.ring, self.tally = ring, tally
        self.audits: deque[Audit[D]] = deque(maxlen=ring.capacity)
        """Those that count, oldest first."""
        self.scores = Scores()
        self.awaited: dict[str, list[Ask]] = {}
        """By the UE or the request that owes them, oldest first."""
        self.now = 0.0
        """Unix seconds at the latest answer."""
        self._rivals, self._skipped, self._latest_back = rivals, skipped, 0

    def ask(self, key: str, chances: int = 0) -> None:
        """Count an audit that an answer asks for."""
        self.tally.asked += 1
        ask = Ask(self.tally.asked, self.now, self.ring.added, chances)
        self.awaited.setdefault(key, []).append(ask)
        if len(self.awaited[key]) > self.ring.capacity:
            self.tally.missed += self._is_overdue(self.awaited[key].pop(0))
        if len(self.awaited) > _MOST_AWAITED:
            oldest = self.awaited.pop(next(iter(self.awaited)))
            self.tally.missed += sum(map(self._is_overdue, oldest))

    def pass_over(self, key: str) -> None:
        """A message has come from one who owes an audit, and does not bring it."""
        for ask in reversed(self.awaited[key]):
            if ask.chances > OVERDUE_REPORTS:
                break
            ask.chances += 1

    def settle(self, key: str) -> Ask | None:
        """Wait no longer for the latest audit that was asked under a key. None if none was."""
        if not (asks := self.awaited.get(key)):
            return None
        if len(asks) == 1:
            del self.awaited[key]
        self._latest_back = max(self._latest_back, asks[-1].number)
        return asks.pop()

    def receive(self) -> None:
        """Count an audit that was asked for, came in time and measured what it should."""
        self.tally.received += 1
        self.tally.audited_at = self.now

    def miss(self, fault: str) -> None:
        """Count an audit that cannot be scored. `fault` goes on from "the latest ..."."""
        self.tally.missed += 1
        self.tally.fault = fault

    def score(self, audit_id: str, hits: dict[str, bool], detail: D) -> None:
        """Keep an audit, once for each id."""
        if audit_id not in self.ring:
            audit = Audit(hits=hits, missed=self.tally.missed, detail=detail)
            self.ring.add(audit_id, audit)
            if len(self.audits) == self.audits.maxlen:
                self.scores.add(self.audits[0]["hits"], -1)
            self.audits.append(audit)
            self.scores.add(hits)

    def reset(self) -> None:
        """Judge from here on: earlier audits speak of another model, or of other limits."""
        self.tally.counted_from, self.tally.missed, self.tally.fault = self.ring.added, 0, ""
        self.awaited.clear()
        self.recall()

    def recall(self) -> None:
        """Count again from the ring."""
        schema: TypeAdapter[Audit[D]] = self.ring.schema
        self.audits.clear()
        self.audits.extend(map(schema.validate_json, self.ring.packed(self.tally.counted_from)))
        self.scores = Scores(audit["hits"] for audit in self.audits)

    def choose(
        self, usual: str, ready: Collection[str], emit: Callable[..., None], called: str = ""
    ) -> None:
        """Let `usual` answer, unless one of the rivals that are `ready` is clearly better.

        It may be `called` otherwise than it is scored.
        """
        lead = {}
        for name in ready:
            wins, losses = self.scores.duels[name, usual], self.scores.duels[usual, name]
            if clearly_better(wins, losses):
                lead[name] = wins - losses
        source = max(lead, key=lead.__getitem__, default=called or usual)
        if source != self.tally.source:
            emit("source_changed", source=source, previous=self.tally.source)
            self.tally.source = source

    def figures(self, baselines: Iterable[str], withheld: str | None = None) -> dict[str, Any]:
        """The snapshot's fields. `withheld` is a reason of the learner's own.

        `baseline_accuracy` is that of the best of `baselines`. Where the result has a reason in
        "withheld", the learner leaves out its own figures from audits too.
        """
        tally, scored = self.saved(), len(self.audits)
        missing = tally.missed
        if self.ring.added - tally.counted_from > scored:
            missing = max(missing - self.audits[0]["missed"], 0) if scored else 0
        if missing > max(TOLERATED_AUDITS, TOLERATED_SHARE * (scored + missing)):
            withheld = withheld or (
                f"{missing} of the last {scored + missing} audits are missing or unusable, and the "
                f"rest may flatter; the latest {tally.fault or self._skipped}"
            )
        elif not scored:
            withheld = withheld or "no audit has come yet"
        scores = Scores() if withheld else self.scores
        known = [share for name in baselines if (share := scores.share(name)) is not None]
        return {
            "source": tally.source,
            "accuracy": scores.share(ANSWER),
            "accuracy_interval": (
                None if withheld else share_interval(scores.hits[ANSWER], scored, missing)
            ),
            "labels": scored,
            "baseline_accuracy": max(known, default=None),
            "withheld": withheld,
            "rivals": {name: scores.share(name) for name in self._rivals},
            "parts": scores.parts(),
            "audits_asked": tally.asked,
            "audits_received": tally.received,
            "audited_at": tally.audited_at,
            "asked_share": ratio(min(tally.measurements_asked, tally.answers), tally.answers),
        }

    def saved(self) -> Tally:
        """The tally as it stands if the audits that are overdue never come."""
        overdue = sum(self._is_overdue(ask) for asks in self.awaited.values() for ask in asks)
        fault = self._skipped if overdue > self.tally.missed else self.tally.fault
        return replace(self.tally, missed=self.tally.missed + overdue, fault=fault)

    def _is_overdue(self, ask: Ask) -> bool:
        if not ask.chances or ask.audits_before < self.ring.added - self.ring.capacity:
            return False
        is_overtaken = ask.number < self._latest_back
        return is_overtaken or ask.chances > OVERDUE_REPORTS or self.now - ask.at > OVERDUE_S
