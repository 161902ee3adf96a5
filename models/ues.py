"""The UEs that a scope remembers: a bounded number, and only while they keep reporting."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import inf
from typing import Generic, TypeVar

SILENT_S = 300.0
"""A UE is forgotten after one to two such spells without a message."""
PING_PONG_REPORTS = 5
"""A change of band or beam is a ping-pong if it comes within this many reports of the last."""

_ROUND_REPORTS = 250
_FAIR_MULTIPLE = 3.0


@dataclass(slots=True)
class Ue:
    """What both learners know of a UE."""

    slot: int
    """Its row in the learner's arrays."""
    reports: int = 0
    switched_at: float = -inf
    """Counted in its reports, like `probed_until`."""
    probed_until: float = 0.0
    """It is asked for no other probe before then, unless it has measured."""

    def switch(self) -> bool:
        """Note a change of band or beam. True if it is a ping-pong."""
        before, self.switched_at = self.switched_at, self.reports
        return self.reports - before <= PING_PONG_REPORTS


U = TypeVar("U", bound=Ue)


class UeTable(Generic[U]):
    """A memory for each UE, made by `new(slot)`.

    Slots count from 0, stay below `capacity` and are used again. UEs are held in two generations,
    which makes a visit one look-up: those seen in the present spell, and those seen only in the one
    before. A full table drops one of the latter.
    """

    def __init__(self, capacity: int, new: Callable[[int], U]) -> None:
        self._capacity, self._new = capacity, new
        self._present: dict[str, U] = {}
        self._earlier: dict[str, U] = {}
        self._free: list[int] = []
        self._spell_began = 0.0

    def __len__(self) -> int:
        return len(self._present) + len(self._earlier)

    def __iter__(self) -> Iterator[U]:
        return iter([*self._earlier.values(), *self._present.values()])

    def get(self, ue: str) -> U | None:
        """The UE's memory, if it has one. This is no sign of life."""
        return self._present.get(ue) or self._earlier.get(ue)

    def visit(self, ue: str) -> U:
        """The memory of a UE that has just been heard from; a new one if it has none."""
        return self._present.get(ue) or self._admit(ue)

    def forget_silent(self, now: float) -> None:
        """Call once for each batch, with Unix seconds."""
        if abs(now - self._spell_began) > SILENT_S:
            self._free += (each.slot for each in self._earlier.values())
            self._earlier, self._present, self._spell_began = self._present, {}, now

    def _admit(self, ue: str) -> U:
        memory = self._earlier.pop(ue, None)
        if memory is None:
            if len(self) == self._capacity:
                if not self._earlier:
                    self._earlier, self._present = self._present, {}
                # The last to have come: where too many UEs take turns, the rest then stay.
                self._free.append(self._earlier.popitem()[1].slot)
            memory = self._new(self._free.pop() if self._free else len(self))
        self._present[ue] = memory
        return memory


class FairShares:
    """Keeps one busy UE from filling a scope's samples and audits.

    Reports are counted in rounds of 250. A UE that sent over three times as many as the others'
    mean counts as only that many in the next round.
    """

    def __init__(self) -> None:
        self._round: list[str] = []
        self._weights: dict[str, float] = {}

    def weigh(self, ues: Sequence[str]) -> list[float]:
        """What each of these reports counts for, from 0 to 1."""
        weights: list[float] = []
        while part := ues[len(weights) : len(weights) + _ROUND_REPORTS - len(self._round)]:
            weights += [self._weights.get(ue, 1.0) for ue in part]
            self._round += part
            if len(self._round) == _ROUND_REPORTS:
                self._weights, self._round = _weights_of_the_busy(Counter(self._round)), []
        return weights

    def weight_of(self, ue: str) -> float:
        """What a UE's messages count for now."""
        return self._weights.get(ue, 1.0)


def _weights_of_the_busy(counts: Counter[str]) -> dict[str, float]:
    # With one other UE, this may be the end of one drive and the start of the next.
    if (others := len(counts) - 1) < 2:
        return {}
    fair = {ue: _FAIR_MULTIPLE * (_ROUND_REPORTS - own) / others for ue, own in counts.items()}
    return {ue: fair[ue] / own for ue, own in counts.items() if own > fair[ue]}
