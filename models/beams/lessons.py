"""The compiled loop that takes in feedback: it trains the weights, and fills the memory."""

from math import exp, sqrt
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
    side_of,
    strongest_shares,
)
from semiblind.models.compiled import compiled, inner

LESSON = np.dtype([(name, "f8") for name in ("ue", "fresh", "slot", "swept", "weight")])
"""For each feedback: as in ASK; whether it was a sweep; and what it counts for, from 0 to 1."""

_COMMON_KEPT, _FOLLOWERS_KEPT, _STEPS_KEPT = 0.997, 0.995, 0.999
"""For each feedback. More of the last is kept, as all beams share it."""
_LEAST_WEIGHT = 0.01
"""Of a share. At 0, the forest alone would have no order to be scored on."""


@compiled
def learn(arrays: Any, before: Any, after: Any, lessons: Any) -> None:
    """Both tables have the requests: with the UE's last levels, and with those it then found."""
    state = State(*arrays)
    was, now = np.empty(STRONG_BEAMS, SHARE), np.empty(STRONG_BEAMS, SHARE)
    for at in range(len(lessons)):
        lesson, asked, request = lessons[at], before[0][at], after[0][at]
        levels = after[1][int(request.first) : int(request.end)]
        is_heard = request.serving >= 0 and strongest_shares(state, request, levels, now)
        if not is_heard:
            continue
        _blend(
            state.recent[int(lesson.ue)],
            state.tuning[0].recent_kept * lesson.fresh,
            now,
            1.0,
            state.tuning[0].heard_share,
        )
        if not lesson.weight:
            continue
        if lesson.slot >= 0:
            _train(state, int(lesson.slot), levels, lesson.swept > 0)
        last = before[1][int(asked.first) : int(asked.end)]
        if lesson.fresh and strongest_shares(state, asked, last, was):
            _remember_move(state, was, int(request.serving), now, lesson.fresh)
        else:
            _blend(state.followers[int(request.serving)], _FOLLOWERS_KEPT, now, 1.0, 0.0)
        _remember_place(state, request, now)
        if lesson.swept:
            _remember_sweep(state, request, levels, now)


@inner
def _train(state: State, slot: int, levels: Any, swept: bool) -> None:
    """A step of AdaGrad towards the order in which an answer's beams were measured."""
    site, beams, evidence = state.site[0], state.offered[slot], state.offered_evidence[slot]
    found, merit = np.full(len(beams), -np.inf), np.full(len(beams), -np.inf)
    for place in range(len(beams)):
        is_measured = swept and beams[place] >= 0
        for level in levels:
            if level.beam == beams[place] >= 0:
                is_measured, found[place] = True, np.fmax(level.dbm, -np.inf)
        if is_measured:
            merit[place] = (site.weights * evidence[place]).sum()
    if found.max() == -np.inf:
        return
    wanted = np.exp((found - found.max()) / state.tuning[0].tie_db)
    given = np.exp(merit - merit.max())
    errors = wanted / wanted.sum() - given / given.sum()
    for kind in range(KINDS):
        gradient = 0.0
        for place in range(len(beams)):
            gradient += errors[place] * evidence[place, kind]
        site.gradients[kind] += gradient**2 + (1 - site.gradients[kind]) / 5000
        site.weights[kind] += state.tuning[0].learning_rate * gradient / sqrt(site.gradients[kind])
        # Only offered beams are seen here. A negative weight would favour those that nothing backs.
        if kind <= KIND.recent:
            site.weights[kind] = max(site.weights[kind], _LEAST_WEIGHT)


@inner
def _remember_move(state: State, was: Any, serving: int, now: Any, fresh: float) -> None:
    for each in was:
        if each.share > LEAST_SHARE:
            kept = 1 - (1 - _FOLLOWERS_KEPT) * fresh * each.share
            _blend(state.followers[each.beam], kept, now, fresh * each.share, 0.0)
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
            state.sweeps_dbm[int(level.beam), at] = level.dbm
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
def _blend(held: Any, kept: float, new: Any, weight: float, bonus: float) -> None:
    """Let an array of SHARE fade, and add new ones, each in place of the weakest if need be."""
    for each in held:
        each.share = _faded(each.share, kept)
    for each in new:
        if each.share and each.share + bonus > LEAST_SHARE:
            found = 0
            for at in range(len(held)):
                if held[at].beam == each.beam:
                    found = at
                    break
                found = at if held[at].share < held[found].share else found
            before = held[found].share if held[found].beam == each.beam else 0.0
            held[found].beam, held[found].share = each.beam, before + weight * each.share + bonus


@inner
def _copy(shares: Any, to: Any) -> None:
    for at in range(len(shares)):
        to[at].beam, to[at].share = shares[at].beam, shares[at].share


@inner
def _faded(value: float, kept: float) -> float:
    """Left to shrink for ever, it would become a subnormal number, which is slow."""
    return value * kept if value > 1e-12 else 0.0
