"""Which of a scope's earlier models are kept."""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import TypeAdapter

MAX_KEPT = 8
MAX_LANDMARKS = 4
_EVERY_VERSIONS = 4
_EVERY_S = 3600

Origin = Literal["fit", "import", "rollback"]


@dataclass
class Reign:
    """One model's time in force."""

    version: int
    since: float
    origin: Origin = "fit"
    copy_of: int | None = None
    """The version that a rollback put back."""
    accuracy: float | None = None
    """As published towards its end, like `labels`."""
    labels: int = 0
    landmark: bool = False
    """An operator chose, pinned or replaced it, or a window reopened under it."""


@dataclass
class History:
    """The line of a `history` record. The earlier models themselves are on the history topic."""

    current: Reign | None = None
    earlier: list[Reign] = field(default_factory=list)
    """Oldest first."""

    def succeed(self, heir: Reign) -> None:
        """Put a new model in force. Most routine refits are not worth a write of their own."""
        last, self.current = self.current, heir
        if last is None:
            return
        last.landmark |= (last.origin, heir.origin) != ("fit", "fit")
        if (
            last.landmark
            or not self.earlier
            or last.version - self.earlier[-1].version >= _EVERY_VERSIONS
            or heir.since - self.earlier[-1].since >= _EVERY_S
        ):
            self.earlier.append(last)
        if len(self.earlier) > MAX_KEPT:
            del self.earlier[self._least_missed(heir.since)]

    def mark(self) -> None:
        """Make the model in force a landmark."""
        if self.current is not None:
            self.current.landmark = True

    def previous(self) -> Reign | None:
        """Where a rollback goes by default. One after another, they go further back."""
        before = self.current and (self.current.copy_of or self.current.version)
        older = [each for each in self.earlier if (each.copy_of or each.version) < (before or 0)]
        return max(older, key=lambda each: each.copy_of or each.version, default=None)

    def _least_missed(self, now: float) -> int:
        """The one that leaves the least gap for its age, so that gaps grow with age."""
        kept = self.earlier
        landmarks = [at for at, each in enumerate(kept) if each.landmark][-MAX_LANDMARKS:]
        return min(
            (at for at in range(1, len(kept) - 1) if at not in landmarks),
            key=lambda at: (kept[at + 1].since - kept[at - 1].since) / max(now - kept[at].since, 1),
        )


HISTORY = TypeAdapter(History)
