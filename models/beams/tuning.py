"""The beam learner's tuned constants. docs/beams.md says what the evidence is worth."""

from dataclasses import dataclass
from typing import NamedTuple

from semiblind.models.budget import Prices


class Evidence(NamedTuple):
    """A number for each kind of evidence that a beam is the best. Up to `step`: shares."""

    common: float
    """In all recent feedback."""
    forest: float
    """Of its votes."""
    place: float
    """In the feedback from the nearest positions."""
    match: float
    """In the sweeps that best match the UE's last levels."""
    follows: float
    """In the feedback that has followed the beams that are now strongest for the UE."""
    step: float
    """The same by the step in beam number, which holds for all beams of a row."""
    top: float
    """1 for the strongest of the UE's last levels."""
    near: float
    """Up to 1, the closer it was to that."""


_FIRST_WEIGHTS = Evidence(
    common=0.1, forest=0.8, place=0.5, match=0.5, follows=0.2, step=0.1, top=0.3, near=1.0
)
_PRICES = Prices(when_empty=0.3, saved_to_halve=4.0, lowest=0.25)


@dataclass(frozen=True)
class Tuning:
    """One set serves all networks."""

    first_weights: Evidence = _FIRST_WEIGHTS
    gains: tuple[float, ...] = (200.0, 200.0, 30.0, 100.0, 50.0, 50.0)
    """A share counts as log(1 + gain * share), so this is the inverse of the least that matters."""
    left_out: tuple[str, ...] = ()
    """Kinds of evidence that get no weight, to see what they are worth."""
    learning_rate: float = 0.7
    tie_db: float = 0.1
    """The weights learn a softmax of the levels in this unit, as only the best beam hits."""
    halving_gaps: float = 8.0
    """A UE's last levels count half once they are this many of the site's usual gaps overdue."""
    worst_mismatch_db: float = 12.0
    """A level that is further than this from a stored sweep's may just have been blocked."""
    match_spread_db: float = 5.5
    serving_match_weight: float = 3.0
    """The serving level is the only one that was measured with the request itself."""

    level_features: int = 16
    """Beams whose last levels the forest sees. More would crowd out the other features."""
    refit_share: float = 0.05

    prices: Prices = _PRICES
    lost_place: int = 4
    """A best beam had been lost if it was neither offered nor among this many of the first."""
    collapse_db: float = 15.0
    """A serving level this far below its peak since the UE's last sweep is a reason to doubt."""
    peak_fades_db: float = 1.0
    """For each request, so that a slow walk away from the site is no collapse."""
    alone_per_request: float = 0.0225
    """The chance that a UE whose last sweep heard nothing has met a new cell, like the next."""
    alone_per_db: float = 0.05
    """For each dB that its serving level has fallen since."""


TUNING = Tuning()
