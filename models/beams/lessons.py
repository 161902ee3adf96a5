"""The compiled loops that take in feedback: one trains the weights, and one fills the memory."""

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
    TRAINED_BEAMS,
    State,
    best_other,
    side_of,
    strongest_shares,
)
from semiblind.models.compiled import compiled, inner

LESSON = np.dtype([("fresh", "f8"), ("swept", "f8")])
"""For each feedback to remember: as in ASK, and whether it was a sweep."""

_COMMON_KEPT, _FOLLOWERS_KEPT, _STEPS_KEPT = 0.997, 0.995, 0.999
"""For each feedback. More of the last is kept, as all beams share it."""
_GRADIENTS_KEPT = 0.9998
_LEAST_WEIGHT = 0.01
"""Of a share. Only offered beams are seen, so one below 0 would favour what nothing backs."""


@compiled
def train(arrays: Any, slots: Any, swept: Any, found: Any) -> None:
    """For each answer, a step of AdaGrad towards the order in which its beams were measured."""
    state, (levels, starts) = State(*arrays), found
    site, tuning = state.site[0], state.tuning[0]
    dbm, merit = np.empty(TRAINED_BEAMS), np.empty(TRAINED_BEAMS)
    for at in range(len(slots)):
        offered, measured = state.offered[slots[at]], levels[starts[at] : starts[at + 1]]
        for place, each in enumerate(offered):
            is_measured, dbm[place], merit[place] = swept[at], -np.inf, 0
            for level in measured:
                if level.beam == each.beam >= 0:
                    is_measured, dbm[place] = True, np.fmax(level.dbm, -np.inf)
            for kind in range(KINDS):
                merit[place] += site.weights[kind] * each.evidence[kind]
            if each.beam < 0 or not is_measured:
                merit[place] = -np.inf
        if dbm.max() > -np.inf:
            _step(site, offered, _softmax(dbm / tuning.tie_db) - _softmax(merit), tuning)


@inner
def _step(site: Any, offered: Any, errors: Any, tuning: Any) -> None:
    for kind in range(KINDS):
        gradient = 0.0
        for place in range(len(offered)):
            gradient += errors[place] * offered[place].evidence[kind]
        site.gradients[kind] = 1 + _GRADIENTS_KEPT * (site.gradients[kind] - 1) + gradient**2
        site.weights[kind] += tuning.learning_rate * gradient / np.sqrt(site.gradients[kind])
        if kind <= KIND.step:
            site.weights[kind] = max(site.weights[kind], _LEAST_WEIGHT)


@inner
def _softmax(values: Any) -> Any:
    parts = np.exp(values - values.max())
    return parts / parts.sum()


@compiled
def remember(arrays: Any, table: Any, lessons: Any, found: Any) -> None:
    """The table has each UE's last levels, and `found` the levels that it then measured."""
    state, (requests, last_levels, last_starts), (levels, starts) = State(*arrays), table, found
    was, now = np.empty(STRONG_BEAMS, SHARE), np.empty(STRONG_BEAMS, SHARE)
    for at in range(len(lessons)):
        lesson, request, measured = lessons[at], requests[at], levels[starts[at] : starts[at + 1]]
        if request.serving < 0 or not strongest_shares(state, request, measured, now):
            continue
        last = last_levels[last_starts[at] : last_starts[at + 1]]
        if lesson.fresh and strongest_shares(state, request, last, was):
            _remember_move(state, was, int(request.serving), now, lesson.fresh)
        else:
            _blend(state.followers[int(request.serving)], _FOLLOWERS_KEPT, now, 1.0)
        _remember_place(state, request, now)
        if lesson.swept:
            _remember_sweep(state, request, measured, now)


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
