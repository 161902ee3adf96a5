"""The compiled loop that ranks beams: it gathers each beam's evidence, and weighs it.

A beam's score is a softmax of the weighted sum, which makes this a conditional logit. Beams are
numbers here, and -1 is none. `tuning.Evidence` describes the kinds.
"""

from math import exp, log
from typing import Any, NamedTuple

import numpy as np

from semiblind.models.beams.ranking import highest
from semiblind.models.beams.tuning import Evidence
from semiblind.models.compiled import compiled, inner

KINDS = len(Evidence._fields)
KIND: Any = Evidence(*range(KINDS))
"""Each kind's row in an array of evidence."""
PLACES, SWEEPS = 512, 256
NEIGHBOURS = 8
STRONG_BEAMS = 8
REMEMBERED_BEAMS = 16
LONGEST_STEP = 16
TRAINED_BEAMS = 16
"""The first of a ranking, on which the weights are trained."""
MEASUREMENT_ERROR_DB = 0.3
"""Beams closer than this are in a random order, however small the usual lead is."""
LEAST_SHARE = 0.02

SHARE = np.dtype([("beam", "i4"), ("share", "f4")])
"""A beam's part of a softmax of levels, or a fading sum of such parts."""
SITE = np.dtype(
    [
        ("weights", "f8", (KINDS,)),
        ("gradients", "f8", (KINDS,)),  # fading sums of their squares
        ("lead_db", "f8"),  # the best beam's median lead over the next: the scale of a near miss
        ("leads", "f8"),  # sweeps behind that
    ]
)
"""What is saved of a site's memory."""
BEAM = np.dtype([("common", "f4"), ("row", "i8"), ("index", "i8")])
"""Its fading share of all feedback; and its name, split into a row of beams and a number in it."""
ASK = np.dtype([("fresh", "f8"), ("known", "f8"), ("slot", "f8")])
"""For each request: how far its UE's last levels can be trusted; the beams known so far; and where
to keep its evidence until its feedback, or -1."""
OFFERED = np.dtype([("beam", "i4"), ("evidence", "f4", (KINDS,))])


class State(NamedTuple):
    """All that a site has learned beside its forest. The first two have one record each."""

    tuning: Any
    site: Any
    gains: Any
    beams: Any
    followers: Any
    """(beams, REMEMBERED_BEAMS) of SHARE: what was strong next, after this beam was."""
    steps: Any
    """(3, 2 * LONGEST_STEP + 1): the same by step in beam number, for each side of the serving."""
    held: Any
    """(2,): the places and the sweeps ever stored."""
    places_m: Any
    """(2, PLACES): east and north."""
    place_shares: Any
    """(PLACES, STRONG_BEAMS) of SHARE, like `sweep_shares`."""
    sweeps_dbm: Any
    """(beams, SWEEPS), with 0 for a beam that was not heard."""
    sweep_shares: Any
    voted: Any
    """The beam of each column of the forest's votes."""
    offered: Any
    """(slots, TRAINED_BEAMS) of OFFERED, for answers that wait for feedback."""


@compiled
def rank(arrays: Any, table: Any, asks: Any, votes: Any, masks: Any, depth: int) -> tuple[Any, Any]:
    """(masks, requests, depth): the best beams, and their scores.

    `arrays` is a `State` as a plain tuple, which is far quicker to pass. Each mask picks the kinds
    of evidence for one ranking.
    """
    state, (requests, levels, starts) = State(*arrays), table
    shape = len(masks), len(requests), max(depth, TRAINED_BEAMS)
    found, scores = np.full(shape, -1), np.zeros(shape)
    evidence, common = np.zeros((KINDS, len(state.beams)), np.float32), state.beams["common"]
    _as_logarithms(state, KIND.common, common / (common.sum() + 1e-6), 1.0, evidence)
    weights = state.site[0].weights * masks
    for at in range(len(requests)):
        request, ask, last = requests[at], asks[at], levels[starts[at] : starts[at + 1]]
        _gather(state, request, last, ask.fresh, votes[at], evidence)
        wanted = depth if ask.slot < 0 else shape[2]
        for mask in range(len(masks)):
            merit = _weigh(weights[mask], evidence, int(ask.known))
            _pick(merit, int(request.serving), found[mask, at, :wanted], scores[mask, at])
        for place in range(TRAINED_BEAMS if ask.slot >= 0 else 0):
            offered = state.offered[int(ask.slot), place]
            offered.beam = found[0, at, place]
            for kind in range(KINDS):
                offered.evidence[kind] = masks[0, kind] * evidence[kind, offered.beam]
    return found[:, :, :depth], scores[:, :, :depth]


@inner
def _gather(state: State, request: Any, last: Any, fresh: float, votes: Any, evidence: Any) -> None:
    """All but `common`, which is the same for every request. `last` are the UE's last levels."""
    evidence[KIND.forest :] = 0
    serving, strong = int(request.serving), np.empty(STRONG_BEAMS, SHARE)
    _from_votes(state, request, votes, evidence[KIND.forest])
    _from_places(state, request, evidence[KIND.place])
    _from_sweeps(state, request, last if fresh > 0.5 else last[:0], evidence[KIND.match])
    if fresh and strongest_shares(state, request, last, strong):
        _from_moves(state, strong, serving, evidence)
        _from_levels(state, request, last, fresh, evidence)
    elif serving >= 0:
        _add(state.followers[serving], 1.0, 1.0, evidence[KIND.follows])
    for kind in range(KIND.forest, KIND.step + 1):
        trust = fresh if fresh and kind >= KIND.follows else 1.0
        _as_logarithms(state, kind, evidence[kind], trust, evidence)


@inner
def _as_logarithms(state: State, kind: int, shares: Any, trust: float, evidence: Any) -> None:
    gain = state.gains[kind]
    for beam in range(len(shares)):
        if shares[beam]:
            evidence[kind, beam] = trust * log(np.float32(1) + gain * np.float32(shares[beam]))


@inner
def _from_votes(state: State, request: Any, votes: Any, shares: Any) -> None:
    voted, total = state.voted, 1e-6
    for column in range(len(votes)):
        total += votes[column] * (voted[column] != request.serving)
    for column in range(len(votes)):
        shares[voted[column]] = votes[column] / total


@inner
def _from_places(state: State, request: Any, shares: Any) -> None:
    if not np.isnan(request.x_m + request.y_m):
        east, north = state.places_m[0], state.places_m[1]
        nearness = np.empty(min(state.held[0], PLACES), np.float32)
        for at in range(len(nearness)):
            nearness[at] = -((east[at] - request.x_m) ** 2) - (north[at] - request.y_m) ** 2
        near = highest(nearness, NEIGHBOURS)
        _add_nearest(
            state.place_shares, near, 1 / (1e-6 - nearness[near] - nearness[near[:1]]), shares
        )


@inner
def _from_sweeps(state: State, request: Any, last: Any, shares: Any) -> None:
    tuning, nearness = state.tuning[0], np.zeros(min(state.held[1], SWEEPS), np.float32)
    _compare(
        state, request.serving, request.serving_rsrp_dbm, tuning.serving_match_weight, nearness
    )
    for level in last:
        if level.beam != request.serving and not np.isnan(level.dbm):
            _compare(state, level.beam, level.dbm, 1.0, nearness)
    near = highest(nearness, NEIGHBOURS)
    _add_nearest(state.sweep_shares, near, (1 + nearness[near[:1]] - nearness[near]) ** -2, shares)


@inner
def _compare(state: State, beam: float, dbm: float, weight: float, nearness: Any) -> None:
    """Take from each stored sweep's nearness how far it is from one level."""
    tuning, stored = state.tuning[0], state.sweeps_dbm[int(beam)]
    worst, scale = np.float32(tuning.worst_mismatch_db**2), weight / tuning.match_spread_db**2
    for at in range(len(nearness) if beam >= 0 else 0):
        apart = stored[at] - np.float32(dbm)
        nearness[at] -= np.float32(scale) * (min(apart * apart, worst) if stored[at] else worst)


@inner
def _from_moves(state: State, strong: Any, serving: int, evidence: Any) -> None:
    for each in strong:
        if each.share > LEAST_SHARE:
            _add(state.followers[each.beam], each.share, 1.0, evidence[KIND.follows])
    leader = state.beams[strong[0].beam]
    steps = state.steps[side_of(state, strong[0].beam, serving)]
    total = steps.sum() + 5
    for beam in range(len(state.beams)):
        step = state.beams[beam].index - leader.index
        if state.beams[beam].row == leader.row and abs(step) <= LONGEST_STEP:
            evidence[KIND.step, beam] = steps[step + LONGEST_STEP] / total


@inner
def _from_levels(state: State, request: Any, last: Any, fresh: float, evidence: Any) -> None:
    best, width_db = best_other(request, last), 3 * temperature_db(state)
    for level in last:
        if level.beam >= 0 and level.dbm <= best:
            evidence[KIND.top, level.beam] = fresh * (level.dbm == best)
            evidence[KIND.near, level.beam] = fresh * width_db / (width_db + best - level.dbm)


@inner
def _weigh(weights: Any, evidence: Any, beams: int) -> Any:
    """The weighted sum, for the first `beams`."""
    merit = np.zeros(beams, np.float32)
    for kind in range(KINDS):
        weight = np.float32(weights[kind])
        for beam in range(len(merit)):
            merit[beam] += weight * evidence[kind, beam]
    return merit


@inner
def _pick(merit: Any, serving: int, found: Any, scores: Any) -> None:
    """Fill in the beams of the highest merit but the serving one, and their scores."""
    if serving >= 0:
        merit[serving] = -np.inf
    best, total = highest(merit, min(len(found), len(merit) - (serving >= 0))), 0.0
    for beam in range(len(merit) if len(best) else 0):
        total += exp(merit[beam] - merit[best[0]])
    for place in range(len(best)):
        score = exp(merit[best[place]] - merit[best[0]]) / total
        found[place], scores[place] = best[place], score


@inner
def _add_nearest(stored: Any, near: Any, weights: Any, shares: Any) -> None:
    for at in range(len(near)):
        _add(stored[near[at]], weights[at] / weights.sum(), 1e-9, shares)


@inner
def _add(parts: Any, weight: float, doubt: float, shares: Any) -> None:
    """Add `parts`, an array of SHARE, as shares of their own sum and `doubt`."""
    total = doubt
    for each in parts:
        total += each.share
    for each in parts:
        shares[each.beam] += weight * each.share / total


@inner
def strongest_shares(state: State, request: Any, levels: Any, strong: Any) -> bool:
    """Fill `strong` from a softmax of the levels. False if none but the serving beam was heard."""
    best, parts = best_other(request, levels), np.zeros(len(levels), np.float32)
    for at in range(len(levels)):
        if levels[at].beam >= 0 and not np.isnan(levels[at].dbm):
            # A serving beam far above the rest would leave no share for the destinations.
            parts[at] = exp(min(levels[at].dbm - best, 0.0) / temperature_db(state)) + 1e-9
    order, total = highest(parts, len(strong)), parts.sum()
    for place in range(len(strong)):
        strong[place].beam, strong[place].share = 0, 0
        if place < len(order) and parts[order[place]]:
            strong[place].beam = levels[order[place]].beam
            strong[place].share = parts[order[place]] / total
    return best > -np.inf


@inner
def best_other(request: Any, levels: Any) -> float:
    """The highest level of any beam but the serving one."""
    best = -np.inf
    for level in levels:
        if level.beam >= 0 and level.beam != request.serving and level.dbm > best:
            best = level.dbm
    return best


@inner
def temperature_db(state: State) -> float:
    """Of the softmax that turns levels into shares."""
    return float(state.site[0].lead_db + MEASUREMENT_ERROR_DB)


@inner
def side_of(state: State, leader: int, serving: int) -> int:
    """The row of `State.steps` for a UE whose strongest beam is `leader`."""
    return int(np.sign(state.beams[leader].index - state.beams[serving].index)) + 1
