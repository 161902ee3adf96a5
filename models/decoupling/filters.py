"""A bank of Kalman filters for one 28 GHz level of one UE.

A level is a base, which 2.6 GHz gives, plus an error that is the UE's own and fades with time.
Each filter tracks that error under one guess at the base and at the fading. The cluster weighs the
filters by how well they foresaw its latest measurements.
"""

from itertools import product
from math import erfc, exp, log, log1p, pi, sqrt
from typing import Any

import numpy as np

from semiblind.models.compiled import inner
from semiblind.models.decoupling.tuning import Tuning

PRIOR_SPREAD_DB = 6.0

FILTER = np.dtype(
    [
        ("model", "f8"),  # as in `Base`
        ("shifted", "f8"),
        ("kept", "f8"),  # as in `Error`
        ("trend_kept", "f8"),
        ("noise", "f8"),
        ("covariance", "f8"),  # of error and trend before any measurement, where the error's is 1
        ("trend_variance", "f8"),
        ("variance", "f8"),  # of the error before any measurement, in dB squared
        ("likelihood", "f8"),  # its logarithm, less that of the best filter
        ("weight", "f8"),
        ("base", "f8"),  # in dB, for the report in hand
    ]
)
"""One filter, as all UEs of a cluster share it."""

TRACK = np.dtype(
    [
        ("error", "f4"),  # in dB above the base
        ("trend", "f4"),  # in dB a report
        ("known", "f4"),  # the share of the error's variance that measurements have removed
        ("known_both", "f4"),  # the same for the covariance, and for the trend's variance
        ("known_trend", "f4"),
    ]
)
"""What one filter knows of one UE. All is 0 for a UE that has never measured."""


def new_bank(tuning: Tuning) -> Any:
    """(filters,) of FILTER, before any measurement."""
    pairs = list(product(tuning.bases, tuning.errors))
    bank = np.zeros(len(pairs), FILTER)
    for at, (base, (kept, trend_kept, noise)) in enumerate(pairs):
        # The steady state of an error that comes almost wholly from its trend.
        coupling = trend_kept**2 / (1 - kept * trend_kept)
        trend = (
            trend_kept and 0.96 * (1 - kept**2) / (2 * kept * coupling + trend_kept) / trend_kept
        )
        start = PRIOR_SPREAD_DB**2, 0.0, 1 / len(pairs), 0.0
        bank[at] = *base, kept, trend_kept, noise, coupling * trend, trend, *start
    return bank


@inner
def begin(bank: Any, tracks: Any, hint_db: float, trust: float) -> None:
    """Start a new UE's tracks, `trust` of the way to a level that a look-alike measured."""
    for at in range(len(bank)):
        each, track = bank[at], tracks[at]
        track.error, track.trend = trust * (hint_db - each.base), 0
        track.known, track.known_trend = 0.9 * trust**2, 0
        track.known_both = track.known * each.covariance


@inner
def fade(bank: Any, tracks: Any, reports: float) -> None:
    """A Kalman filter's step in time."""
    for at in range(len(bank)):
        each, track = bank[at], tracks[at]
        # Left to shrink for ever, these would become subnormal numbers, which are slow.
        left = 0.0 if track.known < 1e-9 else 1.0 if reports == 1 else each.kept ** (reports - 1)
        a, b = left * each.kept, left * each.trend_kept
        known, both, trend = track.known, track.known_both, track.known_trend
        track.known = a * a * known + 2 * a * b * both + b * b * trend
        track.known_both, track.known_trend = a * b * both + b * b * trend, b * b * trend
        track.trend *= b
        track.error = a * track.error + track.trend


@inner
def believe(bank: Any, tracks: Any, ahead: bool) -> tuple[float, float, float]:
    """The level's mean and spread in dB, and the share of its variance that measuring removes.

    They are those of the report in hand, or of the one `ahead` of it.
    """
    mean = squares = unknown = noise = 0.0
    for at in range(len(bank)):
        each, track = bank[at], tracks[at]
        kept, trend = (each.kept, each.trend_kept * track.trend) if ahead else (1.0, 0.0)
        level = each.base + kept * track.error + trend
        mean += each.weight * level
        squares += each.weight * level * level
        unknown += each.weight * each.variance * max(1 - kept * kept * track.known, 0.0)
        noise += each.weight * each.variance * each.noise
    unknown += max(squares - mean * mean, 0.0)
    return mean, sqrt(unknown + noise), unknown / (unknown + noise)


@inner
def without_model(bank: Any, tracks: Any) -> float:
    """The level by those filters alone whose base owes nothing to the model."""
    total = weights = 0.0
    for at in range(len(bank)):
        if not bank[at].model:
            total += bank[at].weight * (bank[at].base + tracks[at].error)
            weights += bank[at].weight
    return total / weights if weights else np.nan


@inner
def correct(
    tuning: Any, bank: Any, tracks: Any, bounds: Any, limit: float, weight: float, seen: float
) -> None:
    """Score and correct every filter on a level between two bounds, which may be equal.

    It counts for `weight`, after measurements that count for `seen` in all.
    """
    low, high = bounds
    for at in range(len(bank)):
        each, track = bank[at], tracks[at]
        unknown, coupled = 1 - track.known, each.covariance - track.known_both
        total = unknown + each.noise
        foreseen, spread = each.base + track.error, sqrt(each.variance * total)
        score, spreads, settled = surprise(foreseen, spread, low, high)
        if low == high:
            margin = (foreseen - limit if low > limit else limit - foreseen) / spread
            side = log(logistic(1.7 * margin) + 0.01)
            score = tuning.level_weight * score + tuning.side_weight * side
            rate = weight * max(tuning.variance_rate, 1 / (seen + 3))
            variance = each.variance * (1 + rate * (min(spreads**2, 9.0) - 1))
            each.variance = min(max(variance, 0.3), 1e4)
        each.likelihood *= 1 - weight * (1 - tuning.forgetting)
        each.likelihood += weight * score
        track.error += unknown / total * spreads * spread
        track.trend += coupled / total * spreads * spread
        track.known += settled * unknown * unknown / total
        track.known_both += settled * unknown * coupled / total
        track.known_trend += settled * coupled * coupled / total
    weigh(bank, tuning.handicap)


@inner
def weigh(bank: Any, handicap: float) -> None:
    """Turn the filters' likelihoods into their weights."""
    best, total = -np.inf, 0.0
    for each in bank:
        best = max(best, each["likelihood"])
    for each in bank:
        each["likelihood"] = max(each["likelihood"] - best, -handicap)
        each["weight"] = exp(each["likelihood"])
        total += each["weight"]
    for each in bank:
        each["weight"] /= total


@inner
def surprise(mean: float, spread: float, low: float, high: float) -> tuple[float, float, float]:
    """The log-likelihood of a level between two bounds, how many spreads it lies above the mean,
    and the share of the variance that this knowledge settles.

    An exact level is scored with heavy tails. Bounds give a truncated normal's moments.
    """
    if low == high:
        z = (low - mean) / spread
        return -log(spread) - 3.5 * log1p(z * z / 4), z, 1.0
    a, b = min(max((low - mean) / spread, -30.0), 5.0), min(max((high - mean) / spread, -5.0), 30.0)
    mass = max((erfc(a / sqrt(2)) - erfc(b / sqrt(2))) / 2, 1e-9)
    at_a, at_b = exp(-a * a / 2) / sqrt(2 * pi), exp(-b * b / 2) / sqrt(2 * pi)
    z = min(max((at_a - at_b) / mass, a), b)
    return 0.8 * log(mass + 0.003), z, min(max(z * z - (a * at_a - b * at_b) / mass, 0.0), 1.0)


@inner
def logistic(x: float) -> float:
    """From log-odds to a chance."""
    return 1 / (1 + exp(-x))
