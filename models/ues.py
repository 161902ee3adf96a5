"""The UEs that a scope remembers: a bounded number, and only while they keep reporting."""

from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

SILENT_S = 300.0
"""A UE is forgotten after one to two such spells without a message."""

T = TypeVar("T")


class UeTable(Generic[T]):
    """A memory for each UE, made by `new(slot)`.

    Slots count from 0, stay below `capacity` and are used again, so a memory may be a row of an
    array. UEs are held in two generations, which makes a visit one look-up: those seen in the
    present spell, and those seen only in the one before. A full table drops one of the latter.
    """

    def __init__(self, capacity: int, new: Callable[[int], T]) -> None:
        self._capacity, self._new = capacity, new
        self._present: dict[str, tuple[int, T]] = {}
        self._earlier: dict[str, tuple[int, T]] = {}
        self._free: list[int] = []
        self._spell_began = 0.0

    def __len__(self) -> int:
        return len(self._present) + len(self._earlier)

    def __iter__(self) -> Iterator[T]:
        return (memory for _, memory in (*self._earlier.values(), *self._present.values()))

    def get(self, ue: str) -> T | None:
        """The UE's memory, if it has one. This is no sign of life."""
        entry = self._present.get(ue) or self._earlier.get(ue)
        return None if entry is None else entry[1]

    def visit(self, ue: str) -> T:
        """The memory of a UE that has just been heard from; a new one if it has none."""
        return (self._present.get(ue) or self._admit(ue))[1]

    def forget_silent(self, now: float) -> None:
        """Call once for each batch, with Unix seconds."""
        if abs(now - self._spell_began) > SILENT_S:
            self._free += (slot for slot, _ in self._earlier.values())
            self._earlier, self._present, self._spell_began = self._present, {}, now

    def _admit(self, ue: str) -> tuple[int, T]:
        entry = self._earlier.pop(ue, None)
        if entry is None:
            if len(self) == self._capacity:
                if not self._earlier:
                    self._earlier, self._present = self._present, {}
                # The last to have come: where too many UEs take turns, the rest then stay.
                self._free.append(self._earlier.popitem()[1][0])
            slot = self._free.pop() if self._free else len(self)
            entry = slot, self._new(slot)
        self._present[ue] = entry
        return entry
