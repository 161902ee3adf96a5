"""Whether a sweep really was one, and came in time, for clients that do not say.

Feedback that names a beam outside the offer proves a sweep. Feedback that names none may come from
a UE that heard nothing else, or from one that tried nothing else. The sizes of the site's earlier
sweeps tell which.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import log, sqrt
from statistics import fmean, pstdev
from typing import NamedTuple

from pydantic import ConfigDict, NonNegativeFloat, NonNegativeInt, with_config

from semiblind.contracts.beams import Feedback

KEPT_SIZES = 32
ROOMY_SHARE = 0.1
"""If fewer of the sweeps would fit inside an offer, feedback that does is no sweep."""
UNLIKELY = log(0.002)
SHORTFALL_ERRORS = 3.5
TELLING_PROOFS = 3
"""A run of unproven sweeps is suspect once it should have held this many proofs."""
CAPPED_SHARE = 1 / 3
"""A client reports only its strongest few if this share of its sweeps have the largest size."""


class Verdict(NamedTuple):
    """What the feedback on a sweep is worth."""

    swept: bool
    capped: bool = False
    """Beams that were heard are left out, so their levels are unknown."""
    ends_doubt: bool = False
    """The sweeps before it were disbelieved only as a run, whose first few were scored."""


@with_config(ConfigDict(extra="forbid", strict=True))
@dataclass(slots=True, kw_only=True)
class Habits:
    """How a site's client reports its sweeps."""

    sizes: list[NonNegativeInt] = field(default_factory=list)
    """Of the latest sweeps, up to the last that was proven."""
    run: list[NonNegativeInt] = field(default_factory=list)
    """The sizes of the latest since then."""
    run_length: NonNegativeInt = 0
    gap: NonNegativeFloat = 0.0
    """A fading mean of the sweeps from one proof to the next; 0 until an offer has been passed."""
    chance: float = 0.0
    """The logarithm of the chance that so many sweeps would all fit inside their offers."""
    doubted: bool = False
    omits: bool = False
    """Whether it leaves weak beams out, where others send null."""

    def judge(self, feedback: Feedback, beams_known: int) -> Verdict:
        """For feedback on an answer that asked for a sweep."""
        reported, levels = feedback.get("reported"), feedback["rsrp_dbm"]
        if reported == "offered":
            return Verdict(swept=False)
        offered, serving = feedback["candidates"]["beams"], feedback["request"]["serving_beam"]
        size = len(levels) - sum(levels.get(beam, 0) is None for beam in set(offered))
        if not (reported or goes_beyond_offer(feedback)):
            # Where every known beam was offered, the offer is a sweep.
            is_whole = bool(self.sizes) and len(offered) >= beams_known - 1
            swept = is_whole or self._believes(size, room=len(offered) + (serving in levels))
            return Verdict(swept, swept and self._is_capped(size))
        ends_doubt = self.doubted
        self.sizes = [*self.sizes, *([] if ends_doubt else self.run), size][-KEPT_SIZES:]
        if offered and not ends_doubt:
            self.gap = round(0.8 * (self.gap or 1) + 0.2 * (self.run_length + 1), 2)
        self.run, self.run_length, self.chance, self.doubted = [], 0, 0.0, False
        self.omits = size == len(levels) and None not in levels.values()
        capped = reported == "strongest" if reported else self._is_capped(size)
        return Verdict(True, capped, ends_doubt)

    def unsure_hits(self, audits: int) -> int:
        """How many of the latest audits may hide a better beam, if proofs have stopped coming.

        The offers may have become good enough to hold all that is heard, or the sweeps false.
        """
        if not self.gap or self.run_length < TELLING_PROOFS * self.gap:
            return 0
        return round(min(self.run_length, audits) / self.gap)

    def _believes(self, size: int, room: int) -> bool:
        sizes = self.sizes
        if not sizes:
            self.doubted = True
            return False
        fitting = sum(each <= room for each in sizes) / len(sizes)
        if fitting < ROOMY_SHARE:
            return False
        self.run = [*self.run, size][-KEPT_SIZES:]
        self.run_length += 1
        self.chance += log(fitting)
        usual, lately = fmean(sizes), fmean(self.run)
        error = max(pstdev(sizes), sqrt(usual) / 2) * sqrt(1 / len(sizes) + 1 / len(self.run))
        is_short = lately < 0.8 * usual and usual - lately > SHORTFALL_ERRORS * error
        self.doubted = is_short or self.chance < UNLIKELY
        return not self.doubted

    def _is_capped(self, size: int) -> bool:
        sizes = self.sizes
        return self.omits and size >= max(sizes) and sizes.count(size) >= CAPPED_SHARE * len(sizes)


def goes_beyond_offer(feedback: Feedback) -> bool:
    """Whether it names a beam that neither serves nor was offered."""
    known = {feedback["request"]["serving_beam"], *feedback["candidates"]["beams"]}
    return not known.issuperset(feedback["rsrp_dbm"])


class Clock:
    """Tells a late sweep by the feedback that overtook it, since all feedback may wait in Kafka."""

    def __init__(self, allowed_s: float) -> None:
        self.request_time = 0.0
        """Of the latest request."""
        self._allowed_s = allowed_s
        self._latest: Feedback | None = None
        self._disorder = 0.0

    def note(self, feedback: Feedback) -> None:
        """Feedback that needed no sweep. If this comes out of order too, order says nothing."""
        if latest := self._latest:
            is_behind = latest["request"]["time"] - feedback["request"]["time"] > self._allowed_s
            self._disorder += 0.01 * (is_behind - self._disorder)
        self._latest = feedback

    def is_late(self, feedback: Feedback, heard_at: Callable[[str], float], now: float) -> bool:
        """`heard_at` gives the time of a UE's latest request with feedback; `now` is the worker's.

        Requests may count time in any unit, so a guess also needs seconds to have passed on the
        worker's clock, or the same UE to have gone on.
        """
        asked, allowed = feedback["request"]["time"], self._allowed_s
        if (measured := feedback.get("time")) is not None:
            return measured - asked > allowed
        decided_at = feedback["candidates"].get("decided_at", now)
        if (latest := self._latest) is None:
            return min(self.request_time - asked, now - decided_at) > 1.5 * allowed
        if self._disorder > 0.05 or latest["request"]["time"] - asked <= allowed:
            return False
        waited_s = latest["candidates"].get("decided_at", 0) - decided_at
        return waited_s > allowed or heard_at(feedback["request"]["ue"]) > asked
