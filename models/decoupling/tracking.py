"""The compiled loop that follows each UE's two 28 GHz levels, and judges both of its links.

A `level` is K or RSRP: the highest K-factor, or the highest RSRP.
"""

from math import asinh, exp
from typing import Any, NamedTuple

import numpy as np

from semiblind.models.compiled import compiled, inner
from semiblind.models.decoupling import filters
from semiblind.models.decoupling.classes import DOWNLINK, UPLINK, links_of
from semiblind.models.decoupling.filters import PRIOR_SPREAD_DB, logistic, surprise

K, RSRP = range(2)
PRIOR_SLOPE, PRIOR_EVIDENCE = 3.1, 2.0
PRIOR_TRUST, PRIOR_HINTS = 0.2, 20.0
"""The share of a hint that is believed, until hints of about so many dB squared have been tried."""
LOOK_ALIKES = 32

_USUAL_MEASUREMENTS = 300
_SETTLING_MEASUREMENTS = 10
_PAIR = (2,)

CLUSTER = np.dtype(
    [
        ("usual", "f8", _PAIR),  # by level: the mean at 28 GHz
        ("offset", "f8", _PAIR),  # 28 GHz minus 2.6 GHz
        ("seen", "f8", _PAIR),  # measurements behind those two
        ("slope", "f8", (2, 2)),  # calibrates the odds, by level and by whether the UE has measured
        ("evidence", "f8", (2, 2)),  # behind each slope
        ("by_k", "f8", _PAIR),  # how often 28 GHz came with K, for reports without and with one
        ("hints_borne_out", "f8"),  # the sums of a regression of new UEs' errors on their hints
        ("hints_given", "f8"),
        ("gap_s", "f8"),  # the usual time between a UE's reports
        ("gaps", "f8"),
        ("reports", "f8"),
        ("measurements", "f8"),
    ]
)
"""What a cluster has learned of its UEs."""
RULES = np.dtype(
    [
        ("limits", "f8", (3,)),
        ("least_odds", "f8"),  # the logarithm of the cost of a wrong move to 28 GHz
        ("hysteresis_db", "f8"),
        ("budget", "f8"),
        ("has_model", "?"),
    ]
)
UE = np.dtype(
    [
        ("time", "f8"),
        ("age", "f4"),  # reports since it last measured
        ("has_measured", "?"),
        ("hint_db", "f4"),  # by how much a look-alike's RSRP lay above the model's
        ("trust", "f4"),  # what its tracks took from that look-alike
    ]
)
REPORT = np.dtype(
    [
        ("slot", "i8"),
        ("is_new", "?"),
        ("time", "f8"),
        ("has_k", "?"),
        ("anchor", "f8", _PAIR),  # the levels at 2.6 GHz
        ("modelled", "f8", _PAIR),  # the model's for 28 GHz
    ]
)
MEASUREMENT = np.dtype(
    [
        ("row", "f8"),  # of its report
        ("weight", "f8"),  # 0 if it has been learned from before
        ("is_free", "f8"),
        ("by_k", "f8"),
        ("links", "f8"),
        ("bounds", "f8", (2, 2)),  # by level: the lowest and highest that it may be
    ]
)
LOOK_ALIKE = np.dtype([("report", "f8"), ("level", "f8", _PAIR)])
"""A recent measurement: its place among the cluster's reports, and its levels or NaN."""
VERDICT = np.dtype(
    [
        ("links", "i8"),  # those that should take 28 GHz, before the report's own measurement
        ("confidence", "f8"),
        ("expected_dbm", "f8"),
        ("firm", "i8"),  # the links that are so clearly on their side that they may move
        ("worth", "f8"),  # of measuring the next report
        ("model_links", "i8"),
        ("memory_links", "i8"),
    ]
)


class State(NamedTuple):
    """The arrays that the loop works on. The first three have one record each."""

    tuning: Any
    rules: Any
    cluster: Any
    banks: Any
    """(levels, filters) of FILTER."""
    ues: Any
    tracks: Any
    """(slots, levels, filters) of TRACK."""
    look_alikes: Any
    look_alike_points: Any
    """(LOOK_ALIKES, features), as the model scales them."""


class Link(NamedTuple):
    """What is believed of one link."""

    level: int
    limit: float
    mean: float
    odds: float
    """Of 28 GHz, before calibration."""
    chance: float
    removable: float
    """The share of the variance that a measurement would remove."""


@compiled
def follow(arrays: Any, reports: Any, points: Any, measurements: Any, verdicts: Any) -> None:
    """Fill in a verdict for each report, and learn from those that were measured.

    `arrays` is a `State` as a plain tuple, which is far quicker to pass.
    """
    state, taken = State(*arrays), 0
    cluster, rules = state.cluster[0], state.rules[0]
    for row in range(len(reports)):
        report, verdict = reports[row], verdicts[row]
        by_k = cluster.by_k[int(report.has_k)] > 0.5
        _move(state, report, points[row])
        uplink, downlink = _judge(state, report, by_k)
        _answer(state, report, by_k, uplink, downlink, verdict)
        levels = uplink.mean, downlink.mean
        is_measured = taken < len(measurements) and measurements[taken].row == row
        if is_measured:
            measurement, taken = measurements[taken], taken + 1
            if measurement.weight:
                _learn(state, report, points[row], measurement, uplink, downlink)
            uplink, downlink = _judge(state, report, measurement.by_k > 0)
            levels = _middle(measurement, uplink.level), _middle(measurement, RSRP)
        verdict.firm = UPLINK * _is_firm(state, report, uplink, levels[0], is_measured)
        verdict.firm += DOWNLINK * _is_firm(state, report, downlink, levels[1], is_measured)
        ue, verdict.worth = state.ues[report.slot], _worth(uplink) + _worth(downlink)
        if ue.has_measured:
            verdict.worth *= min((ue.age + 2) * rules.budget, 4.0) ** state.tuning[0].age_exponent


@inner
def _move(state: State, report: Any, point: Any) -> None:
    """Take the report's bases, and let the UE's errors fade."""
    cluster, ue = state.cluster[0], state.ues[report.slot]
    cluster.reports += 1
    for level in range(2):
        usual, shifted = cluster.usual[level], report.anchor[level] + cluster.offset[level]
        if not state.rules[0].has_model:
            report.modelled[level] = shifted
        # A cluster that has just imported its model does not know its own means yet.
        model, seen = report.modelled[level], cluster.seen[level]
        settled = seen / (seen + _SETTLING_MEASUREMENTS)
        for each in state.banks[level]:
            base = usual + each.model * (model - usual) + each.shifted * (shifted - usual)
            each.base = model + settled * (base - model)
    if report.is_new:
        _welcome(state, report, point)
    else:
        steps = _steps(cluster, abs(report.time - ue.time))
        for level in range(2):
            filters.fade(state.banks[level], state.tracks[report.slot, level], steps)
        ue.age = min(ue.age + steps, 1e4)
    ue.time = report.time


@inner
def _steps(cluster: Any, gap_s: float) -> float:
    """Age counts in reports, since time may be on any scale. Time tells only of a silence."""
    usual_s, steps = cluster.gap_s, 1.0
    if 0 < 3 * usual_s < gap_s:
        steps, gap_s = gap_s / usual_s, min(gap_s, 10 * usual_s)
    cluster.gaps = min(cluster.gaps + 1, 100)
    cluster.gap_s += (gap_s - usual_s) / cluster.gaps
    return steps


@inner
def _welcome(state: State, report: Any, point: Any) -> None:
    """A new UE takes a hint from whoever has just measured with the same 2.6 GHz values.

    That is often the same phone, which gets a new name with each connection.
    """
    tuning, cluster, ue = state.tuning[0], state.cluster[0], state.ues[report.slot]
    nearest, least = 0, np.inf
    for at in range(LOOK_ALIKES if state.rules[0].has_model else 0):
        distance = (cluster.reports - state.look_alikes[at].report) / tuning.look_alike_reports
        for column in range(len(point)):
            apart = point[column] - state.look_alike_points[at, column]
            distance += tuning.look_alike_sharpness * apart * apart
        if distance < least:
            nearest, least = at, distance
    likeness, hints = exp(-least), state.look_alikes[nearest].level
    if np.isnan(hints[RSRP]):
        likeness = 0.0
    ue.age, ue.has_measured = 0, False
    ue.hint_db = likeness * (hints[RSRP] - report.modelled[RSRP]) if likeness else 0.0
    ue.trust = likeness * min(max(cluster.hints_borne_out / cluster.hints_given, 0.0), 1.0)
    for level in range(2):
        hint = report.modelled[level] if np.isnan(hints[level]) else hints[level]
        filters.begin(state.banks[level], state.tracks[report.slot, level], hint, ue.trust)


@inner
def _judge(state: State, report: Any, by_k: bool) -> tuple[Link, Link]:
    """The uplink and the downlink."""
    limits = state.rules[0].limits
    uplink = _link(state, report, K if by_k else RSRP, limits[0] if by_k else limits[1])
    return uplink, _link(state, report, RSRP, limits[2])


@inner
def _link(state: State, report: Any, level: int, limit: float) -> Link:
    mean, spread, removable = _believe(state, report, level, False)
    # Errors have far heavier tails than a normal distribution, hence the asinh.
    odds = asinh((mean - limit) / spread)
    slope = state.cluster[0].slope[level, int(state.ues[report.slot].has_measured)]
    return Link(level, limit, mean, odds, logistic(slope * odds), removable)


@inner
def _believe(state: State, report: Any, level: int, ahead: bool) -> tuple[float, float, float]:
    """As `filters.believe`. But the weights speak of UEs that measure: others get the model's."""
    bank, ue = state.banks[level], state.ues[report.slot]
    mean, spread, removable = filters.believe(bank, state.tracks[report.slot, level], ahead)
    if state.rules[0].has_model and not ue.has_measured:
        for each in bank:
            mean += (1 - ue.trust) * each.weight * (report.modelled[level] - each.base)
    return mean, spread, removable


@inner
def _answer(state: State, report: Any, by_k: bool, up: Link, down: Link, verdict: Any) -> None:
    rules, least = state.rules[0], logistic(state.rules[0].least_odds)
    goes_up, goes_down = up.chance > least, down.chance > least
    verdict.links = UPLINK * goes_up + DOWNLINK * goes_down
    # Without K, both links depend on one level.
    both = up.chance * down.chance if by_k else min(up.chance, down.chance)
    neither = max(1 - up.chance - down.chance + both, 0.0)
    chance = (neither, up.chance - both, down.chance - both, both)[verdict.links]
    verdict.confidence = np.rint(1000 * chance) / 1000
    verdict.expected_dbm = np.rint(10 * min(max(down.mean, -1000.0), -0.1)) / 10
    verdict.model_links = links_of(report.modelled[K], report.modelled[RSRP], by_k, rules.limits)
    k_db = filters.without_model(state.banks[K], state.tracks[report.slot, K])
    rsrp_dbm = filters.without_model(state.banks[RSRP], state.tracks[report.slot, RSRP])
    verdict.memory_links = links_of(k_db, rsrp_dbm, by_k, rules.limits)


@inner
def _is_firm(state: State, report: Any, link: Link, level_db: float, is_measured: bool) -> bool:
    """Whether a level is so clearly on its side of the limit that the link may move there.

    A band holds until the next report, so a narrow case also needs the forecast for that one.
    """
    tuning, rules, past_db = state.tuning[0], state.rules[0], level_db - link.limit
    if abs(past_db) >= tuning.sure_hystereses * rules.hysteresis_db:
        return True
    if is_measured and (abs(past_db) <= rules.hysteresis_db or not rules.has_model):
        return bool(abs(past_db) > rules.hysteresis_db)
    mean, spread, _ = _believe(state, report, link.level, True)
    return bool(np.sign(past_db) * (mean - link.limit) > tuning.sure_spreads * spread)


@inner
def _worth(link: Link) -> float:
    """Highest where the band is a toss-up, and a measurement would settle it."""
    return min(link.chance, 1 - link.chance) * link.removable**2


@inner
def _learn(state: State, report: Any, point: Any, measurement: Any, up: Link, down: Link) -> None:
    tuning, cluster, ue = state.tuning[0], state.cluster[0], state.ues[report.slot]
    weight = measurement.weight
    if ue.has_measured and ue.age <= 1:
        weight *= tuning.free_weight if measurement.is_free else tuning.repeat_weight
    # Where both links depend on RSRP, the one in more doubt tells the most.
    by_uplink = up.level == RSRP and not measurement.by_k and abs(up.odds) < abs(down.odds)
    link, bit = (up, UPLINK) if by_uplink else (down, DOWNLINK)
    _learn_level(state, report, RSRP, measurement.bounds[RSRP], link.limit, weight)
    if measurement.by_k:
        _learn_level(state, report, K, measurement.bounds[K], state.rules[0].limits[0], weight)
    if state.rules[0].has_model:
        _calibrate(cluster, ue, link, int(measurement.links) & bit > 0, weight)
        if measurement.by_k and up.level == K:
            _calibrate(cluster, ue, up, int(measurement.links) & UPLINK > 0, weight)
        _share_with_look_alikes(state, report, point, measurement)
    cluster.by_k[int(report.has_k)] += 0.1 * (measurement.by_k - cluster.by_k[int(report.has_k)])
    ue.has_measured, ue.age = True, 0


@inner
def _learn_level(
    state: State, report: Any, level: int, bounds: Any, limit: float, weight: float
) -> None:
    cluster, (low, high) = state.cluster[0], bounds
    seen = cluster.seen[level] = min(cluster.seen[level] + weight, _USUAL_MEASUREMENTS)
    bank, tracks = state.banks[level], state.tracks[report.slot, level]
    filters.correct(state.tuning[0], bank, tracks, bounds, limit, weight, seen)
    step_db, shifted = PRIOR_SPREAD_DB * weight / seen, report.anchor[level] + cluster.offset[level]
    cluster.offset[level] += step_db * surprise(shifted, PRIOR_SPREAD_DB, low, high)[1]
    cluster.usual[level] += step_db * surprise(cluster.usual[level], PRIOR_SPREAD_DB, low, high)[1]


@inner
def _calibrate(cluster: Any, ue: Any, link: Link, is_above: bool, weight: float) -> None:
    """A Newton step of a logistic regression that has one coefficient."""
    at = link.level, int(ue.has_measured)
    cluster.evidence[at] += 0.002 * weight * (PRIOR_EVIDENCE - cluster.evidence[at])
    cluster.evidence[at] += weight * link.chance * (1 - link.chance) * link.odds**2
    step = weight * (is_above - link.chance) * link.odds / cluster.evidence[at]
    cluster.slope[at] = min(max(cluster.slope[at] + step, 0.3), 8.0)


@inner
def _share_with_look_alikes(state: State, report: Any, point: Any, measurement: Any) -> None:
    """Keep the measurement as a hint for new UEs, and learn how well this UE's own hint held."""
    cluster, ue = state.cluster[0], state.ues[report.slot]
    at = int(cluster.measurements) % LOOK_ALIKES
    cluster.measurements += 1
    kept = state.look_alikes[at]
    kept.report = cluster.reports
    for column in range(len(point)):
        state.look_alike_points[at, column] = point[column]
    for level in range(2):
        low, high = measurement.bounds[level]
        nearest = min(max(report.modelled[level], low), high)
        kept.level[level] = nearest if level == RSRP or measurement.by_k else np.nan
    if ue.hint_db and not ue.has_measured:
        error_db = kept.level[RSRP] - report.modelled[RSRP]
        cluster.hints_borne_out += 0.01 * (PRIOR_TRUST * PRIOR_HINTS - cluster.hints_borne_out)
        cluster.hints_given += 0.01 * (PRIOR_HINTS - cluster.hints_given)
        cluster.hints_borne_out += ue.hint_db * error_db
        cluster.hints_given += ue.hint_db**2


@inner
def _middle(measurement: Any, level: int) -> float:
    """Infinite where only one bound is known, as for a band that was not heard."""
    return float(measurement.bounds[level, 0] + measurement.bounds[level, 1]) / 2
