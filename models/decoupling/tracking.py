"""Follows each UE's two 28 GHz levels, the highest K and the highest RSRP, from report to report.

A level is a base, which 2.6 GHz gives, plus an error that is the UE's own and fades with time. A
Kalman filter tracks that error. No one base or rate of fading suits every network, so each UE has
a bank of filters, and the cluster weighs them by how well they foresaw its latest measurements.
"""

from math import asinh, erfc, exp, log, log1p, sqrt
from typing import Any

import numpy as np

from semiblind.arrays import FloatArray, IntArray
from semiblind.models.compiled import compiled
from semiblind.models.decoupling.classes import class_of
from semiblind.models.decoupling.records import FILTERS, KINDS, SLOTS

CLASS, BASELINE, SOURCE, VERSION = range(4)
"""Columns of `answers`."""
CONFIDENCE, EXPECTED, DOUBT = range(3)
"""Columns of `beliefs`."""

_THRESHOLDS, _MEMORY, _SVM = range(3)
"""Places in SOURCES."""
_BASES = [(1.0, 0.0), (0.5, 0.0), (0.0, 1.0), (0.0, 0.0)]
"""The shares of the model and of shifted 2.6 GHz. The cluster's usual level makes up the rest."""
_KINDS = [(0.0, 0.0, 0.1), (0.994, 0.0, 0.015), (0.965, 0.0, 0.1), (0.975, 0.955, 0.003)]
"""What is left of an error and of its trend after a report, and the variance of the noise against
the error's. So: no memory at all, a slow error, a quicker one under noise, and a smooth one."""
_MODEL, _SHIFTED = np.repeat(_BASES, KINDS, axis=0).T.copy()
_KEPT, _TREND_KEPT, _NOISE = np.array(_KINDS).T.copy()
# The steady state's covariance with the trend, for an error of variance 1 that comes almost wholly
# from its trend.
_COUPLING = _TREND_KEPT**2 / (1 - _KEPT * _TREND_KEPT)
_TREND_VARIANCE = np.divide(
    0.96 * (1 - _KEPT**2),
    2 * _KEPT * _TREND_KEPT * _COUPLING + _TREND_KEPT**2,
    out=np.zeros(KINDS),
    where=_TREND_KEPT > 0,
)
_COVARIANCE = _COUPLING * _TREND_VARIANCE

PRIOR_VARIANCE = 36.0
PRIOR_SLOPE, PRIOR_EVIDENCE = 3.1, 2.0
_JUMP_DB = (60.0, 25.0)
"""After such a step at 2.6 GHz, the UE is somewhere else."""
_HYSTERESIS = 0.3
"""By how much another class must be likelier than the one that a UE has."""
_FORGETTING = 0.992
_HANDICAP = 8.0
"""No filter falls further behind in log-likelihood, so that each can come back."""
_CHOSEN_WEIGHT = 0.15
"""In calibration, of a measurement that was not drawn at random."""

_class_of = compiled(class_of)


@compiled
def follow(
    clusters: Any,
    ues: Any,
    visits: FloatArray,
    anchors: FloatArray,
    features: FloatArray,
    modelled: FloatArray,
    start: int,
    stop: int,
    true_class: int,
    answers: IntArray,
    beliefs: FloatArray,
) -> None:
    """Answer rows `start` to `stop` blindly. Only the last may have a `true_class`, or else 0.

    `visits` is each row's ticket and then each row's time; `modelled` is `Model.predict`. While a
    rival's rule answers, `answers` comes with its classes.
    """
    cluster, limits = clusters[0], clusters[0].limits
    for row in range(start, stop):
        ue = ues[int(visits[row]) % SLOTS]
        has_k = features[row, -1] > 0
        known = ue.ticket == visits[row]
        kept = _move(cluster, ue, int(visits[row]), visits[len(anchors) + row], anchors, row)
        _take_model(cluster, ue, anchors, modelled, row, known)
        ue.by_k = cluster.by_k[int(has_k)] > 0.5
        ue.odds[0], ue.odds[1], rsrp_dbm, doubt = _judge(cluster, ue)
        chances = _chances(cluster, ue)

        k_db = features[row, -3] - cluster.thresholds[0]
        baseline = _class_of(k_db, features[row, -2] - cluster.thresholds[1], has_k, limits)
        hold = _HYSTERESIS * kept * cluster.persistence
        own = _choose(chances, cluster.wrong_switch_cost, ue.held, hold)
        source = _SVM if cluster.has_model else _MEMORY
        if cluster.has_model and modelled[row, 3]:
            own = int(modelled[row, 3])
        elif not cluster.has_model and (cluster.paper or (cluster.training and not ue.last_class)):
            source, own = _THRESHOLDS, baseline
        ue.own, ue.baseline, ue.answered = own, baseline, own
        if cluster.rival >= 0:
            source = cluster.rival
            ue.answered = baseline if source == _THRESHOLDS else answers[row, CLASS]
        ue.held = ue.answered
        _count(cluster, ue, true_class if row == stop - 1 and true_class else ue.answered)

        is_blank = source == _THRESHOLDS and cluster.rival < 0
        answers[row, CLASS], answers[row, BASELINE] = 0 if is_blank else ue.answered, baseline
        answers[row, SOURCE], answers[row, VERSION] = source, cluster.version
        chance = round(1000 * chances[ue.answered - 1]) / 1000
        beliefs[row, CONFIDENCE] = np.nan if is_blank or cluster.paper else chance
        has_levels = cluster.has_levels and not cluster.paper
        beliefs[row, EXPECTED] = _tenths(rsrp_dbm) if has_levels else np.nan
        beliefs[row, DOUBT] = doubt


@compiled
def observe(clusters: Any, ues: Any, slot: int, label: Any, has_k: bool, drawn: bool) -> float:
    """Learn from the measurement of the UE's latest report. Returns the doubt that is left.

    `label` is the first six fields of a `Label`. `drawn` says that it was chosen at random.
    """
    cluster, ue = clusters[0], ues[slot]
    true_class, by_k, low_k, high_k, low_rsrp, high_rsrp = label
    on_mmwave = (true_class == 2 or true_class == 3, true_class >= 3)
    if by_k:
        _learn(cluster, ue, 0, low_k, high_k, cluster.limits[0], on_mmwave[0])
    # Where both links depend on RSRP, the one in more doubt tells the most.
    link = 0 if not (by_k or ue.by_k) and abs(ue.odds[0]) < abs(ue.odds[1]) else 1
    _learn(cluster, ue, 1, low_rsrp, high_rsrp, cluster.limits[1 + link], on_mmwave[link])
    if not cluster.training:
        weight = 1.0 if drawn else _CHOSEN_WEIGHT
        if by_k and ue.by_k:
            _calibrate(cluster, 0, ue.odds[0], on_mmwave[0], weight)
        _calibrate(cluster, 1, ue.odds[link], on_mmwave[link], weight)
    if drawn or cluster.training:
        for each in range(4):
            cluster.classes[each] += 0.005 * ((each + 1 == true_class) - cluster.classes[each])
    cluster.by_k[int(has_k)] += 0.1 * (by_k - cluster.by_k[int(has_k)])
    cluster.has_levels |= low_rsrp == high_rsrp
    weigh(clusters)
    ue.held = ue.last_class = true_class
    ue.age = 0
    return _judge(cluster, ue)[3]


@compiled
def weigh(clusters: Any) -> None:
    """Turn the filters' likelihoods into their weights."""
    cluster = clusters[0]
    for level in range(2):
        best, total = -np.inf, 0.0
        for at in range(FILTERS):
            best = max(best, cluster.likelihood[level, at])
        for at in range(FILTERS):
            cluster.likelihood[level, at] = max(cluster.likelihood[level, at] - best, -_HANDICAP)
            cluster.weight[level, at] = exp(cluster.likelihood[level, at])
            total += cluster.weight[level, at]
        cluster.persistence = 0.0
        for at in range(FILTERS):
            cluster.weight[level, at] /= total
            cluster.persistence += cluster.weight[level, at] * _KEPT[at % KINDS]


@compiled
def _move(cluster: Any, ue: Any, ticket: int, time: float, anchors: FloatArray, row: int) -> float:
    """Let the UE's errors fade. Returns how much of them a jump or a silence has left."""
    steps, kept = 1.0, 0.0
    if ue.ticket != ticket:
        ue.ticket, ue.age = ticket, 0
        ue.held = ue.decided = ue.last_class = 0
    else:
        # Age counts in reports, since time may be on any scale. Time tells only of a silence.
        gap_s = abs(time - ue.time)
        if 0 < 3 * cluster.gap_s < gap_s:
            steps, gap_s = gap_s / cluster.gap_s, min(gap_s, 10 * cluster.gap_s)
        cluster.gaps = min(cluster.gaps + 1, 100)
        cluster.gap_s += (gap_s - cluster.gap_s) / cluster.gaps
        jump = ((anchors[row, 0] - ue.anchor[0]) / _JUMP_DB[0]) ** 2
        jump += ((anchors[row, 1] - ue.anchor[1]) / _JUMP_DB[1]) ** 2
        kept = 1 / (1 + jump * jump)
    for kind in range(KINDS):
        _fade(ue, kind, kept * _KEPT[kind] ** (steps - 1) if steps > 1 else kept)
    ue.time, ue.age = time, min(ue.age + steps, 1e4)
    return kept / steps


@compiled
def _fade(ue: Any, kind: int, kept: float) -> None:
    """A Kalman filter's step in time, shortened by `kept`."""
    a, b = kept * _KEPT[kind], kept * _TREND_KEPT[kind]
    for level in range(2):
        known = ue.known[level]
        # Left to shrink for ever, these would become subnormal numbers, which are slow.
        if known[0, kind] < 1e-9:
            a_level = b_level = 0.0
        else:
            a_level, b_level = a, b
        error, both, trend = known[0, kind], known[1, kind], known[2, kind]
        known[0, kind] = a_level * (a_level * error + 2 * b_level * both) + b_level**2 * trend
        known[1, kind] = b_level * (a_level * both + b_level * trend)
        known[2, kind] = b_level**2 * trend
        for at in range(kind, FILTERS, KINDS):
            ue.trend[level, at] *= b_level
            ue.error[level, at] = a_level * ue.error[level, at] + ue.trend[level, at]


@compiled
def _take_model(
    cluster: Any, ue: Any, anchors: FloatArray, modelled: FloatArray, row: int, known: bool
) -> None:
    for level in range(2):
        anchor = anchors[row, level]
        said = modelled[row, level] if cluster.has_model else anchor + cluster.offset[level]
        if known and ue.version != cluster.version:
            # The errors are those of the model before, which the new one may have mended.
            change = (said - anchor) - (ue.modelled[level] - ue.anchor[level])
            for at in range(FILTERS):
                ue.error[level, at] -= change * _MODEL[at] * ue.known[level, 0, at % KINDS]
        ue.anchor[level], ue.modelled[level] = anchor, said
    ue.version = cluster.version
    ue.remoteness = modelled[row, 2] if cluster.has_model else 0.0


@compiled
def _foreseen(cluster: Any, ue: Any, level: int, at: int) -> float:
    """The level by one filter."""
    usual = cluster.usual[level]
    shifted = ue.anchor[level] + cluster.offset[level]
    base = usual + _MODEL[at] * (ue.modelled[level] - usual) + _SHIFTED[at] * (shifted - usual)
    return float(base + ue.error[level, at])


@compiled
def _mix(cluster: Any, ue: Any, level: int) -> tuple[float, float, float]:
    """The level's mean and spread, and the share of its variance that measuring would remove."""
    mean = squares = unknown = noise = 0.0
    for at in range(FILTERS):
        weight, foreseen = cluster.weight[level, at], _foreseen(cluster, ue, level, at)
        mean += weight * foreseen
        squares += weight * foreseen * foreseen
        unknown += weight * cluster.variance[level, at] * (1 - ue.known[level, 0, at % KINDS])
        noise += weight * cluster.variance[level, at] * _NOISE[at % KINDS]
    unknown += max(squares - mean * mean, 0.0)
    return mean, sqrt(unknown + noise), unknown / (unknown + noise)


@compiled
def _judge(cluster: Any, ue: Any) -> tuple[float, float, float, float]:
    """Both links' odds of 28 GHz, the RSRP to expect, and the worth of measuring next."""
    rsrp_dbm, spread, removable = _mix(cluster, ue, 1)
    # Errors have far heavier tails than a normal distribution, hence the asinh.
    downlink = asinh((rsrp_dbm - cluster.limits[2]) / spread)
    doubt = removable**2 * _logistic(-0.9 * cluster.slope[1] * abs(downlink))
    margin_db, slope = rsrp_dbm - cluster.limits[1], cluster.slope[1]
    if ue.by_k:
        k_db, spread, removable = _mix(cluster, ue, 0)
        margin_db, slope = k_db - cluster.limits[0], cluster.slope[0]
    uplink = asinh(margin_db / spread)
    doubt += removable**2 * _logistic(-0.9 * slope * abs(uplink))
    # A measurement soon after the last tells little, and a gap may hide a change that the filters
    # do not expect. So does a place that the model does not know.
    overdue = ue.age * cluster.budget
    if ue.last_class:
        doubt *= sqrt(min(overdue + 2 * cluster.budget, 4.0))
    doubt += 0.012 * cluster.persistence**4 * overdue**2
    return uplink, downlink, rsrp_dbm, doubt + 0.08 * ue.remoteness * min(ue.age / 10, 1.0)


@compiled
def _chances(cluster: Any, ue: Any) -> tuple[float, float, float, float]:
    """Of each class. Without K, both links depend on one level."""
    up = _logistic(cluster.slope[0 if ue.by_k else 1] * ue.odds[0])
    down = _logistic(cluster.slope[1] * ue.odds[1])
    both = up * down if ue.by_k else min(up, down)
    return max(1 - up - down + both, 0.0), up - both, both, down - both


@compiled
def _choose(chances: tuple[float, float, float, float], cost: float, held: int, hold: float) -> int:
    """The likeliest class, where a link on 28 GHz counts 1 / `cost`, and `held` has a lead."""
    best, highest = 1, 0.0
    for each in range(1, 5):
        worth = chances[each - 1] / (1.0, cost, cost * cost, cost)[each - 1]
        worth *= 1 + hold * (each == held)
        if worth > highest:
            best, highest = each, worth
    return best


@compiled
def _count(cluster: Any, ue: Any, decided: int) -> None:
    cluster.class_counts[decided - 1] += 1
    if ue.decided:
        cluster.pairs = 0.9999 * cluster.pairs + 1
        cluster.switches = 0.9999 * cluster.switches + (decided != ue.decided)
    ue.decided = decided


@compiled
def _learn(
    cluster: Any, ue: Any, level: int, low: float, high: float, limit: float, above: bool
) -> None:
    """Score every filter on a level that lies between `low` and `high`, and correct it."""
    seen = cluster.seen[level] = min(cluster.seen[level] + 1, 300)
    # A window measures every report, and so says little on how fast an error fades.
    weight = 0.5 if cluster.training else 1.0
    known = ue.known[level]
    for kind in range(KINDS):
        unknown, coupled = 1 - known[0, kind], _COVARIANCE[kind] - known[1, kind]
        total = unknown + _NOISE[kind]
        settled = weights = 0.0
        for at in range(kind, FILTERS, KINDS):
            foreseen, variance = _foreseen(cluster, ue, level, at), cluster.variance[level, at]
            spread = sqrt(variance * total)
            score, surprise, share = _surprise(foreseen, spread, low, high)
            if low == high:
                # What counts is the side of the limit, but the level itself tells far more.
                margin_db = foreseen - limit if above else limit - foreseen
                score = 0.15 * score + 0.5 * log(_logistic(1.7 * margin_db / spread) + 0.01)
                variance *= 1 + max(0.03, 1 / (seen + 3)) * (min(surprise**2, 9.0) - 1)
                cluster.variance[level, at] = min(max(variance, 0.3), 1e4)
            cluster.likelihood[level, at] *= _FORGETTING
            cluster.likelihood[level, at] += weight * score
            ue.error[level, at] += unknown / total * surprise * spread
            ue.trend[level, at] += coupled / total * surprise * spread
            settled += cluster.weight[level, at] * share
            weights += cluster.weight[level, at]
        settled = max(settled / weights, 1e-4) / total
        known[0, kind] += settled * unknown * unknown
        known[1, kind] += settled * unknown * coupled
        known[2, kind] += settled * coupled * coupled
    spread, rate = sqrt(PRIOR_VARIANCE), 1 / (seen + 2)
    shifted = ue.anchor[level] + cluster.offset[level]
    cluster.offset[level] += rate * spread * _surprise(shifted, spread, low, high)[1]
    cluster.usual[level] += rate * spread * _surprise(cluster.usual[level], spread, low, high)[1]


@compiled
def _surprise(mean: float, spread: float, low: float, high: float) -> tuple[float, float, float]:
    """The log-likelihood of a level between two bounds, how many spreads it lies above the mean,
    and the share of the variance that this knowledge settles (a truncated normal's moments)."""
    if low == high:
        z = (low - mean) / spread
        return -log(spread) - 3.5 * log1p(z * z / 4), z, 1.0
    a, b = min(max((low - mean) / spread, -30.0), 5.0), min(max((high - mean) / spread, -5.0), 30.0)
    if a < -5 and b > 5:
        return 0.0, 0.0, 0.0
    mass = max((erfc(a / sqrt(2)) - erfc(b / sqrt(2))) / 2, 1e-9)
    at_a, at_b = exp(-a * a / 2) / sqrt(2 * np.pi), exp(-b * b / 2) / sqrt(2 * np.pi)
    z = min(max((at_a - at_b) / mass, a), b)
    return 0.8 * log(mass + 0.003), z, min(max(z * z - (a * at_a - b * at_b) / mass, 0.0), 1.0)


@compiled
def _calibrate(cluster: Any, level: int, odds: float, on_mmwave: bool, weight: float) -> None:
    """A Newton step of a logistic regression that has one coefficient."""
    chance = _logistic(cluster.slope[level] * odds)
    cluster.evidence[level] += 0.002 * (PRIOR_EVIDENCE - cluster.evidence[level])
    cluster.evidence[level] += weight * chance * (1 - chance) * odds * odds
    step = weight * (on_mmwave - chance) * odds / cluster.evidence[level]
    cluster.slope[level] = min(max(cluster.slope[level] + step, 0.3), 8.0)


@compiled
def _logistic(x: float) -> float:
    return 1 / (1 + exp(-x))


@compiled
def _tenths(rsrp_dbm: float) -> float:
    return round(10 * min(max(rsrp_dbm, -1000.0), -0.1)) / 10
