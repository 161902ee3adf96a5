"""The compiled loop that takes in feedback: it trains the weights, and fills the memory."""

from math import exp
from typing import Any

import numpy as np

from semiblind.models.beams.evidence import (
    KIND,
    KINDS,
    LEAST_SHARE,
    LONGEST_STEP,
    PLACES,
    SHARE,
    STRONG_BEAMS,
    SWEEPS,
    State,
    best_other,
    gather,
    merit_of,
    new_evidence,
    side_of,
    strongest_shares,
)
from semiblind.models.compiled import compiled, inner

LESSON = np.dtype([("fresh", "f8"), ("known", "f8"), ("swept", "f8")])
"""For each feedback: as in ASK, and whether it was a sweep."""

_COMMON_KEPT, _FOLLOWERS_KEPT, _STEPS_KEPT = 0.997, 0.995, 0.999
"""For each feedback. More of the last is kept, as all beams share it."""
_GRADIENTS_KEPT = 0.9998
_LEAST_WEIGHT = 0.01
"""Of a share. Mostly offered beams are seen, so one below 0 would favour what nothing backs."""


@compiled
def learn(arrays: Any, table: Any, lessons: Any, votes: Any, mask: Any, found: Any) -> None:
    """The table has each UE's last levels, and `found` the levels that it then measured."""
    state, (requests, last_levels, last_starts), (levels, starts) = State(*arrays), table, found
    was, now = np.empty(STRONG_BEAMS, SHARE), np.empty(STRONG_BEAMS, SHARE)
    evidence = new_evidence(state)
    for at in range(len(lessons)):
        lesson, request, measured = lessons[at], requests[at], levels[starts[at] : starts[at + 1]]
        if request.serving < 0 or not strongest_shares(state, request, measured, now):
            continue
        last = last_levels[last_starts[at] : last_starts[at + 1]]
        gather(state, request, last, lesson.fresh, votes[at], evidence)
        _train(state, request, measured, lesson, evidence, mask)
        if lesson.fresh and strongest_shares(state, request, last, was):
            _remember_move(state, was, int(request.serving), now, lesson.fresh)
        else:
            _blend(state.followers[int(request.serving)], _FOLLOWERS_KEPT, now, 1.0)
        _remember_place(state, request, now)
        if lesson.swept:
            _remember_sweep(state, request, measured, now)


@inner
def _train(state: State, request: Any, levels: Any, lesson: Any, evidence: Any, mask: Any) -> None:
    """A step of AdaGrad towards the order in which the beams were measured."""
    site, tuning, known = state.site[0], state.tuning[0], int(lesson.known)
    dbm = np.full(known, -np.inf if lesson.swept else np.nan)
    for level in levels:
        if 0 <= level.beam < known:
            dbm[level.beam] = np.fmax(level.dbm, -np.inf)
    beams = np.flatnonzero((np.arange(known) != request.serving) & ~np.isnan(dbm))
    if not len(beams) or dbm[beams].max() == -np.inf:
        return
    merit = merit_of(site.weights * mask, evidence, known)
    errors = _softmax(dbm[beams] / tuning.tie_db) - _softmax(merit[beams])
    for kind in range(KINDS):
        gradient = 0.0
        for place in range(len(beams)):
            gradient += mask[kind] * errors[place] * evidence[kind, beams[place]]
        site.gradients[kind] = 1 + _GRADIENTS_KEPT * (site.gradients[kind] - 1) + gradient**2
        site.weights[kind] += tuning.learning_rate * gradient / np.sqrt(site.gradients[kind])
        if kind <= KIND.step:
            site.weights[kind] = max(site.weights[kind], _LEAST_WEIGHT)


@inner
def _softmax(values: Any) -> Any:
    parts = np.exp(values - values.max())
    return parts / parts.sum()


@inner
def _remember_move(state: State, was: Any, serving: int, now: Any, fresh: float) -> None:
    for each in was:
        if each.share > LEAST_SHARE:
            kept = 1 - (1 - _FOLLOWERS_KEPT) * fresh * each.share
            _blend(state.followers[each.beam], kept, now, fresh * each.share)
    leader, steps = state.beams[was[0].beam], state.steps[side_of(state, was[0].beam, serving)]
    for step in range(len(steps)):
        steps[step] = _faded(steps[step], _STEPS_KEPT)
    for each in now:
        step = state.beams[each.beam].index - leader.index
        if state.beams[each.beam].row == leader.row and abs(step) <= LONGEST_STEP:
            steps[step + LONGEST_STEP] += fresh * each.share


@inner
def _remember_place(state: State, request: Any, now: Any) -> None:
    for beam in state.beams:
        beam.common = _faded(beam.common, _COMMON_KEPT)
    for each in now:
        state.beams[each.beam].common += each.share
    if not np.isnan(request.x_m + request.y_m):
        at = state.held[0] % PLACES
        state.held[0] += 1
        state.places_m[0, at], state.places_m[1, at] = request.x_m, request.y_m
        _copy(now, state.place_shares[at])


@inner
def _remember_sweep(state: State, request: Any, levels: Any, now: Any) -> None:
    at, site = state.held[1] % SWEEPS, state.site[0]
    state.held[1] += 1
    state.sweeps_dbm[:, at] = 0
    _copy(now, state.sweep_shares[at])
    best, second = best_other(request, levels), -np.inf
    for level in levels:
        if level.beam >= 0 and not np.isnan(level.dbm):
            state.sweeps_dbm[level.beam, at] = level.dbm
            if level.beam != request.serving and second < level.dbm < best:
                second = level.dbm
    if second > -np.inf:
        # A running median takes a step towards each value.
        site.leads += 1
        step = max(site.leads**-0.7, 0.02)
        site.lead_db = max(
            site.lead_db * exp(step if best - second > site.lead_db else -step), 0.01
        )


@inner
def _blend(held: Any, kept: float, new: Any, weight: float) -> None:
    """Let an array of SHARE fade, and add new ones, each in place of the weakest if need be."""
    for each in held:
        each.share = _faded(each.share, kept)
    for each in new:
        if each.share > LEAST_SHARE:
            found = 0
            for at in range(len(held)):
                if held[at].beam == each.beam:
                    found = at
                    break
                found = at if held[at].share < held[found].share else found
            before = held[found].share if held[found].beam == each.beam else 0.0
            held[found].beam, held[found].share = each.beam, before + weight * each.share


@inner
def _copy(shares: Any, to: Any) -> None:
    for at in range(len(shares)):
        to[at].beam, to[at].share = shares[at].beam, shares[at].share


@inner
def _faded(value: float, kept: float) -> float:
    """Left to shrink for ever, it would become a subnormal number, which is slow."""
    return value * kept if value > 1e-12 else 0.0
