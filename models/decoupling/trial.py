"""A new model against the one in force, on samples that neither has seen."""

from dataclasses import dataclass, field

import numpy as np

from semiblind.models.decoupling.features import Batch
from semiblind.models.decoupling.samples import Label, Limits, Sample
from semiblind.models.decoupling.svm import Model
from semiblind.models.statistics import clearly_better

_ROUND_SAMPLES = 10
_ROUTINE_SAMPLES, _STRICT_SAMPLES = 20, 60


@dataclass
class Trial:
    """A refit knows what the model in force knows, and passes unless it is clearly worse.

    A `strict` trial is for one that lacks that knowledge. It passes only if it is clearly better,
    since a tie in the place where the UEs are now says nothing of all other places.
    """

    candidate: Model
    incumbent: Model
    strict: bool
    samples: int = 0
    wins: int = 0
    losses: int = 0
    _round: list[tuple[Sample, Label]] = field(default_factory=list)

    @property
    def refuted(self) -> bool:
        """Whether the candidate is clearly worse."""
        return clearly_better(self.losses, self.wins)

    def add(self, sample: Sample, label: Label, limits: Limits) -> bool | None:
        """Whether the candidate has passed; None while that is open."""
        self._round.append((sample, label))
        if len(self._round) < _ROUND_SAMPLES:
            return None
        sub6 = [each["sub6"] for each, _ in self._round]
        truth, by_k = np.array([each[:2] for _, each in self._round]).T
        new, old = (
            model.classify(Batch(sub6, model.columns), by_k, limits) == truth
            for model in (self.candidate, self.incumbent)
        )
        self.wins += int((new & ~old).sum())
        self.losses += int((old & ~new).sum())
        self.samples += len(self._round)
        self._round = []
        if clearly_better(self.wins, self.losses):
            return True
        if self.refuted:
            return False
        if self.samples < (_STRICT_SAMPLES if self.strict else _ROUTINE_SAMPLES):
            return None
        return not self.strict
