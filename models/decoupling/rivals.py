"""The simple rules that are scored on every audit, and answer while they are clearly better.

They get the learner's own measurements. The thresholds stand apart: every decision has them.
"""

from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

RIVALS = ("last_class", "commonest_class", "thresholds")

_FADING = 0.005


@dataclass(slots=True)
class ClassRivals:
    """One cluster's."""

    shares: Annotated[list[float], Field(min_length=4, max_length=4)] = field(
        default_factory=lambda: [0.0] * 4
    )
    """Of the classes, among recent measurements that were not chosen for being hard."""

    def guesses(self, last_class: int, baseline_class: int) -> dict[str, int]:
        """For a UE that last measured `last_class`, which is 0 if it never has."""
        commonest = 1 + self.shares.index(max(self.shares))
        return dict(zip(RIVALS, (last_class or commonest, commonest, baseline_class), strict=True))

    def learn(self, true_class: int, measured_for: str | None, audit_share: float) -> None:
        """A free measurement counts by its chance of being an audit."""
        if measured_for != "probe":
            rate = _FADING * (1 if measured_for else audit_share)
            self.shares = [share * (1 - rate) for share in self.shares]
            self.shares[true_class - 1] += rate
