"""Which answers keep their evidence until their feedback comes, and in which slot."""

SLOTS = 128
NO_SLOT = -1

_PATIENCE_ANSWERS = 5000
"""After this many later answers, one whose feedback has not come gives up its slot."""


class Waiting:
    """A new answer does not displace an older one, so that slow feedback finds some still held."""

    def __init__(self) -> None:
        self._held: dict[str, tuple[int, int]] = {}
        """By id, oldest first: an answer's slot and its number."""
        self._free, self._answers = list(range(SLOTS)), 0

    def hold(self, request_id: str) -> int:
        """A slot for a new answer, or NO_SLOT."""
        self._answers += 1
        if not self._free:
            oldest = next(iter(self._held))
            if self._answers - self._held[oldest][1] > _PATIENCE_ANSWERS:
                self.release(oldest)
        if request_id in self._held or not self._free:
            return NO_SLOT
        self._held[request_id] = self._free.pop(), self._answers
        return self._held[request_id][0]

    def release(self, request_id: str) -> int:
        """The slot that an answer had, or NO_SLOT. It is untouched until the next `hold`."""
        slot, _ = self._held.pop(request_id, (NO_SLOT, 0))
        if slot != NO_SLOT:
            self._free.append(slot)
        return slot
