"""The decoupling learner's tuned constants. `make ablations` shows what they are worth."""

from dataclasses import dataclass
from typing import NamedTuple

from semiblind.models.budget import Prices


class Base(NamedTuple):
    """Where a filter starts from. The cluster's usual level makes up the rest of the shares."""

    model: float
    shifted: float
    """The level at 2.6 GHz, plus the bands' usual difference."""


class Error(NamedTuple):
    """How a UE's distance from a base behaves."""

    kept: float
    """From one report to the next, like `trend_kept`."""
    trend_kept: float
    noise: float
    """The variance of one measurement, against that of the error."""


@dataclass(frozen=True)
class Tuning:
    """One set serves all networks."""

    rsrp_unit_db: float = 25.0
    """Of a feature, like the next two. They are fixed, because a window often comes from one street
    corner, whose spread understates the route's."""
    k_unit_db: float = 20.0
    highest_weight: float = 1.5
    """Of the highest K and RSRP among the features, since the class rule works on those."""
    position_unit_m: float = 60.0
    """Samples this far apart are half as alike by position."""
    position_share: float = 0.7
    """Of the kernel. The rest needs no position, so a report may lack one or come from afar."""
    gamma_times_values: float = 2.7
    c: float = 20.0
    tolerance_db: float = 1.5
    """Errors below this make no support vector."""
    free_kept: float = 1 / 3
    """Of free samples. They all come from where 28 GHz is good, and would drown the rest."""
    refit_share: float = 0.05
    fits_twice_below: int = 1000
    """Samples. Among more, the 20 of a trial are not worth a second fit."""

    bases: tuple[Base, ...] = (Base(1, 0), Base(0.5, 0), Base(0, 1), Base(0, 0))
    errors: tuple[Error, ...] = (
        Error(0.0, 0.0, 0.1),  # reports in no order
        Error(0.994, 0.0, 0.015),  # a slow shadow
        Error(0.95, 0.0, 0.1),  # a quicker one, under noise
        Error(0.975, 0.955, 0.003),  # a smooth path
    )
    """Each UE has a filter for every base and error, as no one pair suits all networks."""
    forgetting: float = 0.992
    """Of a filter's log-likelihood, for each measurement."""
    handicap: float = 8.0
    """No filter falls further behind in log-likelihood, so that each can come back."""
    level_weight: float = 0.4
    """In that likelihood, of the level itself, beside `side_weight` for its side of the limit."""
    side_weight: float = 0.5
    variance_rate: float = 0.03
    repeat_weight: float = 0.4
    """Of a measurement that follows another, which shows little of how errors fade."""
    free_weight: float = 0.05
    """The same if it came unasked, and so only from where 28 GHz is good."""

    look_alike_sharpness: float = 8.0
    """For each squared unit between a new UE's features and those of a recent measurement."""
    look_alike_reports: float = 50.0
    """The cluster's reports in which such a measurement fades by a factor of e."""

    sure_spreads: float = 0.2
    """A link moves only if its next level is expected this far past the limit."""
    sure_hystereses: float = 5.0
    """Or if its level is this many times `--hysteresis-db` past it now."""

    prices: Prices = Prices(when_empty=0.2, saved_to_halve=6.0)
    age_exponent: float = 0.5
    """A measurement soon after the last tells little, and a long wait may hide a change."""
    free_earning: float = 0.5
    """What a UE on 28 GHz adds to the budget, against one that may need a gap."""


TUNING = Tuning()
