"""The compiled loops that weigh the forest's votes with what was measured a moment ago.

Each beam gets a column of evidence, and its score is a softmax of the weighted sum: a conditional
logit. Its weights take a step of AdaGrad for each feedback, on the evidence that the answer had,
since more may have come in between.

Beams are numbers, and -1 is none. A level is NaN if it was not measured, and -inf if it was too
weak to be reported. Pairs are (beam, share).

The loops share one file because the cache of compiled code sees no change in another.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from semiblind.models.compiled import compiled, inner

Array = NDArray[Any]
Real = float | np.float64
"""Never float32, for which a function would be compiled again."""

# The columns of a row that describes one message. When ranking, they are its last.
X_M, Y_M, SERVING_DBM, SERVING, TIME, UE, KEY, GIVEN_END = range(8)
DEPTH = 8
"""When ranking: how many beams are wanted."""
MEASURED_END, SWEPT = 8, 9
"""When learning. A row's levels follow those of the row before: first the given, then these."""

# The kinds of evidence, which docs/beams.md describes. Up to STEP they are shares, taken as logs.
FOREST, PLACE, COMMON, FOLLOWS, STEP = range(5)
TOP, NEAR, HEARD, ABOVE, LEFT, RECENT, USUAL = range(5, 12)
GIVEN_TOP, GIVEN_NEAR, GIVEN_HEARD, KINDS = range(12, 16)
FIRST_WEIGHTS = (0.8, 0.5, 0.1, 0.2, 0.1, 0.3, 1.0, 0.3, 0.3, 0.0, 0.0, 0.3, 1.0, 3.0, 1.0)

# What a site tracks as running medians.
LEAD_DB, SWEEPS, GAP = range(3)
FIRST_SCALES = (1.0, 0.0, 0.0)

# The columns of a beam in a UE's memory.
BEAM, LEVEL, UE_RECENT, UE_USUAL, UE_IN_VAIN, UE_SERVED, UE_WIDTH = range(7)

UE_BEAMS = 24
UE_STRONG = 4
FOLLOWERS = 16
PLACES = 512
PLACE_BEAMS = 6
NEIGHBOURS = 8
LONGEST_STEP = 16
ANSWERS = 128
ANSWER_BEAMS = 16
MEASUREMENT_ERROR_DB = 0.3
WHOLE_SCORE = 1e5
"""Scores are whole parts of this, so that they are short in JSON."""
LEARNING_RATE = 0.4
SHARPNESS = 12
"""The weights learn a softmax this much sharper than the forest's, as only the best beam hits."""
EXPLORING = 0.3
"""Taken from a beam's merit for each time that its UE has just measured it in vain. No weight would
learn this, as the gain comes later: the spare places of an offer go to beams not yet tried."""
HALVING_GAPS = 8
"""A UE's memory counts half once it is this many of the site's usual gaps overdue."""

_SHARE_GAIN = (500.0, 100.0, 200.0, 50.0, 50.0)
_LN_2_PER_BIT = np.log(2) / 2**23
_LEAST_POWER = np.float32(-20)
_BITS_OF_ONE = 127 << 23


class State(NamedTuple):
    """All that a site has learned since its forest was fitted."""

    weights: Array
    """(2, KINDS): the weights, and fading sums of their squared gradients."""
    scales: Array
    ues: Array
    """(slots, UE_BEAMS, UE_WIDTH)."""
    ue_strong: Array
    """(slots, UE_STRONG, 2): the strongest pairs of each UE's latest feedback."""
    heard_at: Array
    """(slots,), on the requests' clock. NaN for a slot with no feedback yet."""
    common: Array
    """(beams,): a fading sum of shares."""
    follows: Array
    """(beams, FOLLOWERS, 2): what was strong in a UE's next feedback, after this beam was."""
    steps: Array
    """(3, offsets + 1): the same by offset, for each side of the serving beam; then their sum."""
    places: Array
    """(2, PLACES + 1): where the latest feedback came from; then how much has come."""
    place_beams: Array
    """(PLACES, PLACE_BEAMS, 2): what was strong there."""
    answers: Array
    """(ANSWERS, 3): the key, number of beams and freshness of answers that wait for feedback."""
    answer_beams: Array
    """(ANSWERS, ANSWER_BEAMS, KINDS + 1): the evidence for each of their beams, and the beam."""
    answer_strong: Array
    """(ANSWERS, UE_STRONG, 2): their UE's `ue_strong`."""


def new_state(weights: Array, scales: Array) -> State:
    """With no beam and no UE."""
    return State(
        weights=weights,
        scales=scales,
        ues=np.zeros((0, UE_BEAMS, UE_WIDTH), np.float32),
        ue_strong=np.zeros((0, UE_STRONG, 2), np.float32),
        heard_at=np.zeros(0),
        common=np.zeros(0, np.float32),
        follows=np.zeros((0, FOLLOWERS, 2), np.float32),
        steps=np.zeros((3, 2 * LONGEST_STEP + 2), np.float32),
        places=np.zeros((2, PLACES + 1)),
        place_beams=np.zeros((PLACES, PLACE_BEAMS, 2), np.float32),
        answers=np.zeros((ANSWERS, 3)),
        answer_beams=np.zeros((ANSWERS, ANSWER_BEAMS, KINDS + 1), np.float32),
        answer_strong=np.zeros((ANSWERS, UE_STRONG, 2), np.float32),
    )


@compiled
def rank(
    state: State, rows: Array, votes: Array, beams: Array, levels: Array, total: int
) -> tuple[Array, Array]:
    """Each row's best beams and their scores, end to end. A row with a KEY is an answer."""
    count = len(state.common)
    found, scores = np.empty(total, np.intp), np.empty(total)
    evidence, merit = np.empty((KINDS, count), np.float32), np.empty(count, np.float32)
    shares = np.empty(count, np.float32)
    near, nearness = np.empty(NEIGHBOURS, np.intp), np.empty(PLACES, np.float32)
    temperature, start, end = state.scales[LEAD_DB] + MEASUREMENT_ERROR_DB, 0, 0
    for at in range(len(rows)):
        row = rows[at, -DEPTH - 1 :]
        serving, ue, stop = int(row[SERVING]), int(row[UE]), int(row[GIVEN_END])
        fresh = _freshness(state.heard_at, ue, row[TIME], state.scales[GAP])
        for kind in range(KINDS):
            for beam in range(count):
                evidence[kind, beam] = 0
        _from_votes(votes[at], serving, state.common, evidence)
        if not np.isnan(row[X_M] + row[Y_M]):
            _from_places(state.places, state.place_beams, row, evidence[PLACE], near, nearness)
        if fresh:
            _from_strong(state.ue_strong[ue], serving, state.follows, state.steps, evidence)
            _from_ue(state.ues[ue], row, fresh, 3 * temperature, evidence)
        elif serving >= 0:
            _add_shares(state.follows, serving, 1.0, 1.0, evidence[FOLLOWS])
        if stop > start:
            _from_given(beams[start:stop], levels[start:stop], serving, 3 * temperature, evidence)
        _weigh(state.weights, fresh, evidence, merit)
        for each in range(UE_BEAMS if fresh else 0):
            if state.ues[ue, each, BEAM] >= 0:
                in_vain = state.ues[ue, each, UE_IN_VAIN]
                merit[int(state.ues[ue, each, BEAM])] -= EXPLORING * fresh * in_vain
        if serving >= 0:
            merit[serving] = -np.inf
        best = found[end : end + int(row[DEPTH])]
        if len(best):
            _highest(merit, best)
            _softmax(merit, np.float64(merit[best[0]]), 1.0, shares)
            for place in range(len(best)):
                scores[end + place] = np.rint(shares[best[place]] * WHOLE_SCORE)
            if row[KEY]:
                _keep_answer(state, int(row[KEY]), ue, fresh, evidence, best)
        start, end = stop, end + len(best)
    return found, scores


@compiled
def learn(state: State, rows: Array, beams: Array, levels: Array) -> None:
    """Remember each row's feedback, and train the weights if its answer is still held."""
    count, scales = len(state.common), state.scales
    level, shares = np.empty(count, np.float32), np.empty(count, np.float32)
    room, kept = np.empty((4, count), np.float32), np.empty(min(UE_BEAMS, count), np.intp)
    strong, trial = (
        np.empty(min(PLACE_BEAMS, count), np.intp),
        np.empty((2, ANSWER_BEAMS), np.float32),
    )
    start = 0
    for row in rows:
        serving, ue, key = int(row[SERVING]), int(row[UE]), int(row[KEY])
        given_end, end, best = int(row[GIVEN_END]), int(row[MEASURED_END]), -np.inf
        temperature = scales[LEAD_DB] + MEASUREMENT_ERROR_DB
        absent = np.float32(-np.inf if row[SWEPT] else np.nan)
        for beam in range(count):
            level[beam] = absent
        for each in range(given_end, end):
            if beams[each] >= 0 and beams[each] != serving:
                level[beams[each]] = -np.inf if np.isnan(levels[each]) else levels[each]
                best = max(best, level[beams[each]])
        fresh, before = _freshness(state.heard_at, ue, row[TIME], scales[GAP]), state.ue_strong[ue]
        fresh_then, slot = fresh, key % ANSWERS
        if key and state.answers[slot, 0] == key:
            state.answers[slot, 0] = 0
            fresh_then, before = state.answers[slot, 2], state.answer_strong[slot]
            offered = state.answer_beams[slot, : int(state.answers[slot, 1])]
            _step(state.weights, offered, level, temperature / SHARPNESS, trial)
        if row[SWEPT]:
            _track_lead(scales, level, best)
        for each in range(start, given_end):
            if beams[each] >= 0 and np.isnan(level[beams[each]]):
                level[beams[each]] = levels[each]
        start = end
        if serving < 0:
            continue
        level[serving] = row[SERVING_DBM]
        # A serving beam far above the rest would leave no share for the destinations.
        _softmax(level, best if best > -np.inf else row[SERVING_DBM], temperature, shares)
        _highest(shares, strong)
        if best > -np.inf:
            _remember_place(state.common, state.places, state.place_beams, row, shares, strong)
            _remember_move(state.follows, state.steps, before, serving, fresh_then, shares, strong)
        _keep_pairs(shares, strong, state.ue_strong[ue])
        _remember_ue(state.ues[ue], row, fresh, level, shares, room, kept)
        gap = abs(row[TIME] - state.heard_at[ue])
        if gap > 0:
            scales[GAP] = scales[GAP] * (1.1 if gap > scales[GAP] else 1 / 1.1) or gap
        state.heard_at[ue] = row[TIME]


@inner
def _freshness(heard_at: Array, ue: int, time: float, usual_gap: float) -> float:
    """From 1 for a UE that reported no longer ago than is usual, down to 0 for a stranger.

    Age counts in the site's median gap between a UE's reports, so the clock may have any unit.
    """
    if ue < 0 or np.isnan(heard_at[ue]):
        return 0.0
    age = abs(time - heard_at[ue])
    return float(1 / (1 + (age / usual_gap - 1) / HALVING_GAPS)) if age > usual_gap > 0 else 1.0


@inner
def _from_votes(votes: Array, serving: int, common: Array, evidence: Array) -> None:
    voted, seen = 0.0, np.float32(1e-6)
    for beam in range(len(votes)):
        voted += votes[beam]
    for beam in range(len(common)):
        seen += common[beam]
    voted = max(voted - (votes[serving] if 0 <= serving < len(votes) else 0), 1e-6)
    for beam in range(len(votes)):
        evidence[FOREST, beam] = votes[beam] / voted
    for beam in range(len(common)):
        evidence[COMMON, beam] = common[beam] / seen


@inner
def _from_places(
    places: Array, place_beams: Array, row: Array, shares: Array, near: Array, nearness: Array
) -> None:
    """The shares of the nearest feedback, by inverse squared distance."""
    held, x_m, y_m = min(int(places[0, PLACES]), PLACES), row[X_M], row[Y_M]
    for at in range(held):
        nearness[at] = -((places[0, at] - x_m) ** 2) - (places[1, at] - y_m) ** 2
    _highest(nearness[:held], near[:held])
    whole = 0.0
    for at in near[:held]:
        whole += 1 / (1e-6 - nearness[at] - nearness[near[0]])
    for at in near[:held]:
        weight = 1 / (1e-6 - nearness[at] - nearness[near[0]]) / whole
        _add_shares(place_beams, at, weight, 1e-9, shares)


@inner
def _from_strong(
    strong: Array, serving: int, follows: Array, steps: Array, evidence: Array
) -> None:
    """What has followed the beams that were strongest for this UE."""
    for at in range(UE_STRONG):
        if strong[at, 0] >= 0 and strong[at, 1] > 0.02:
            _add_shares(
                follows, int(strong[at, 0]), np.float64(strong[at, 1]), 1.0, evidence[FOLLOWS]
            )
    leader = int(strong[0, 0])
    if leader >= 0:
        side, stop = np.sign(leader - serving) + 1, min(leader + LONGEST_STEP + 1, len(follows))
        for beam in range(max(leader - LONGEST_STEP, 0), stop):
            evidence[STEP, beam] = steps[side, beam - leader + LONGEST_STEP] / (steps[side, -1] + 5)


@inner
def _from_ue(memory: Array, row: Array, fresh: float, width_db: float, evidence: Array) -> None:
    best, faded = -np.inf, np.sqrt(fresh)
    for at in range(UE_BEAMS):
        if memory[at, BEAM] >= 0 and memory[at, BEAM] != row[SERVING] and memory[at, LEVEL] > best:
            best = memory[at, LEVEL]
    for at in range(UE_BEAMS):
        beam, level = int(memory[at, BEAM]), memory[at, LEVEL]
        if beam < 0:
            continue
        evidence[LEFT, beam] = fresh * memory[at, UE_SERVED]
        evidence[RECENT, beam] = fresh * memory[at, UE_RECENT]
        evidence[USUAL, beam] = faded * np.sqrt(memory[at, UE_USUAL])
        if level == -np.inf:
            evidence[HEARD, beam] = -fresh
        elif level <= best:
            above = level - row[SERVING_DBM]
            evidence[TOP, beam], evidence[HEARD, beam] = fresh * (level == best), fresh
            evidence[NEAR, beam] = fresh * width_db / (width_db + best - level)
            evidence[ABOVE, beam] = fresh * above / (width_db + abs(above))


@inner
def _from_given(
    beams: Array, levels: Array, serving: int, width_db: float, evidence: Array
) -> None:
    """The levels that the request brought, where NaN was not heard."""
    best = -np.inf
    for at in range(len(beams)):
        if beams[at] != serving and levels[at] > best:
            best = levels[at]
    for at in range(len(beams)):
        if beams[at] >= 0 and np.isnan(levels[at]):
            evidence[GIVEN_HEARD, beams[at]] = -1
        elif beams[at] >= 0 and beams[at] != serving:
            evidence[GIVEN_TOP, beams[at]], evidence[GIVEN_HEARD, beams[at]] = levels[at] == best, 1
            evidence[GIVEN_NEAR, beams[at]] = width_db / (width_db + best - levels[at])


@inner
def _weigh(weights: Array, fresh: float, evidence: Array, merit: Array) -> None:
    """Takes the logarithm of the shares in `evidence`, and fills `merit`."""
    for beam in range(len(merit)):
        merit[beam] = 0
    for kind in range(KINDS):
        if kind <= STEP:
            gain = np.float32(_SHARE_GAIN[kind])
            scale = np.float32(_LN_2_PER_BIT * (fresh if fresh and kind >= FOLLOWS else 1))
            # The bits of a float are its logarithm to within 0.06, at a fraction of the cost.
            for beam in range(len(merit)):
                bits = np.float32(np.float32(1) + gain * evidence[kind, beam]).view(np.int32)
                evidence[kind, beam] = np.float32(np.int32(bits - _BITS_OF_ONE)) * scale
        weight = np.float32(weights[0, kind])
        for beam in range(len(merit)):
            merit[beam] += weight * evidence[kind, beam]


@inner
def _keep_answer(
    state: State, key: int, ue: int, fresh: float, evidence: Array, best: Array
) -> None:
    slot, beams = key % ANSWERS, min(len(best), ANSWER_BEAMS)
    # A taken slot is seldom given up, so that some answers are still held when feedback is slow.
    if state.answers[slot, 0] and key // ANSWERS % 8:
        return
    state.answers[slot, 0], state.answers[slot, 1], state.answers[slot, 2] = key, beams, fresh
    for place in range(beams):
        state.answer_beams[slot, place, KINDS] = best[place]
        for kind in range(KINDS):
            state.answer_beams[slot, place, kind] = evidence[kind, best[place]]
    for at in range(UE_STRONG if fresh else 0):
        state.answer_strong[slot, at, 0] = state.ue_strong[ue, at, 0]
        state.answer_strong[slot, at, 1] = state.ue_strong[ue, at, 1]


@inner
def _step(weights: Array, offered: Array, level: Array, temperature: float, room: Array) -> None:
    """Move the weights towards the order in which an answer's beams were measured."""
    wanted, given = room[0, : len(offered)], room[1, : len(offered)]
    best = top = -np.inf
    for place in range(len(offered)):
        beam = int(offered[place, KINDS])
        wanted[place], given[place] = level[beam] if beam >= 0 else np.nan, np.nan
        if not np.isnan(wanted[place]):
            merit = 0.0
            for kind in range(KINDS):
                merit += weights[0, kind] * offered[place, kind]
            given[place] = merit
            best, top = max(best, wanted[place]), max(top, given[place])
    if best == -np.inf:
        return
    _softmax(wanted, best, temperature, wanted)
    _softmax(given, top, 1.0, given)
    for kind in range(KINDS):
        gradient = 0.0
        for place in range(len(offered)):
            gradient += (wanted[place] - given[place]) * offered[place, kind]
        weights[1, kind] = weights[1, kind] + gradient * gradient + (1 - weights[1, kind]) / 5000
        weights[0, kind] += LEARNING_RATE * gradient / np.sqrt(weights[1, kind])
        # Only offered beams are seen here. A negative weight would favour those that nothing backs.
        if kind <= STEP:
            weights[0, kind] = max(weights[0, kind], 0.0)


@inner
def _track_lead(scales: Array, level: Array, best: float) -> None:
    """A running median of the best beam's lead over the next, which is the scale of a near miss."""
    second = -np.inf
    for value in level:
        if second < value < best:
            second = value
    if second > -np.inf:
        scales[SWEEPS] += 1
        step = max(scales[SWEEPS] ** -0.7, 0.02)
        lead = scales[LEAD_DB] * np.exp(step if best - second > scales[LEAD_DB] else -step)
        scales[LEAD_DB] = max(lead, 0.01)


@inner
def _remember_place(
    common: Array, places: Array, place_beams: Array, row: Array, shares: Array, strong: Array
) -> None:
    for beam in range(len(shares)):
        # The constant keeps an unused beam clear of subnormal numbers, which are slow.
        common[beam] = np.float32(0.997) * common[beam] + shares[beam] + np.float32(1e-12)
    if not np.isnan(row[X_M] + row[Y_M]):
        at = int(places[0, PLACES]) % PLACES
        places[0, PLACES] += 1
        places[0, at], places[1, at] = row[X_M], row[Y_M]
        _keep_pairs(shares, strong, place_beams[at])


@inner
def _remember_move(
    follows: Array,
    steps: Array,
    before: Array,
    serving: int,
    fresh: float,
    shares: Array,
    strong: Array,
) -> None:
    """From the pairs that were strong `before`, or else from the serving beam, to these shares."""
    if not fresh:
        _follow(follows[serving], 1.0, shares, strong)
        return
    for at in range(UE_STRONG):
        if before[at, 0] >= 0 and before[at, 1] > 0.02:
            _follow(follows[int(before[at, 0])], fresh * before[at, 1], shares, strong)
    leader = int(before[0, 0])
    if leader >= 0:
        side = np.sign(leader - serving) + 1
        for at in range(steps.shape[1]):
            steps[side, at] = np.float32(0.999) * steps[side, at] + np.float32(1e-12)
        steps[side, -1] += fresh
        for beam in strong:
            if abs(beam - leader) <= LONGEST_STEP:
                steps[side, beam - leader + LONGEST_STEP] += fresh * shares[beam]


@inner
def _follow(followers: Array, weight: float, shares: Array, strong: Array) -> None:
    """Add the strong beams' shares to a beam's followers, each in place of the weakest if new."""
    for at in range(FOLLOWERS):
        followers[at, 1] = followers[at, 1] * (1 - 0.005 * weight) + 1e-12
    for beam in strong:
        if shares[beam] < 0.02:
            break
        found = 0
        while found < FOLLOWERS and followers[found, 0] != beam:
            found += 1
        if found == FOLLOWERS:
            found = 0
            for at in range(FOLLOWERS):
                found = at if followers[at, 1] < followers[found, 1] else found
            followers[found, 0], followers[found, 1] = beam, 0
        followers[found, 1] += weight * shares[beam]


@inner
def _remember_ue(
    memory: Array, row: Array, fresh: float, level: Array, shares: Array, room: Array, kept: Array
) -> None:
    """Keep the beams that matter most to this UE, old and new."""
    swept = row[SWEPT] > 0
    recent, usual, in_vain, worth = room[0], room[1], room[2], room[3]
    for beam in range(len(level)):
        recent[beam], usual[beam] = shares[beam], np.float32(0.05) * shares[beam]
        in_vain[beam] = not swept and level[beam] == -np.inf
    for at in range(UE_BEAMS):
        old, memory[at, BEAM] = int(memory[at, BEAM]), -1
        if old >= 0:
            recent[old] += 0.7 * fresh * memory[at, UE_RECENT]
            if in_vain[old] or np.isnan(level[old]):
                in_vain[old] += 0.7 * fresh * memory[at, UE_IN_VAIN]
            usual[old] += 0.95 * memory[at, UE_USUAL]
    held = 0
    for beam in range(len(level)):
        is_news = level[beam] > -np.inf if swept else not np.isnan(level[beam])
        worth[beam] = recent[beam] + usual[beam] + np.float32(0.02 if is_news else 0)
        worth[beam] += np.float32(0.01) * in_vain[beam]
    for beam in range(len(level)):
        if worth[beam] > 1e-3:
            if held < len(kept):
                kept[held] = beam
            held += 1
    if held > len(kept):
        _highest(worth, kept)
    for at in range(min(held, len(kept))):
        memory[at, BEAM], memory[at, LEVEL] = kept[at], level[kept[at]]
        memory[at, UE_RECENT], memory[at, UE_USUAL] = recent[kept[at]], usual[kept[at]]
        memory[at, UE_IN_VAIN] = in_vain[kept[at]]
        memory[at, UE_SERVED] = kept[at] == row[SERVING]


@inner
def _softmax(values: Array, cap: Real, temperature: float, shares: Array) -> None:
    """Fills `shares`, with values above `cap` counted as `cap`, and none for NaN."""
    whole, top, slope = np.float32(0), np.float32(cap), np.float32(1 / np.log(2) / temperature)
    for at in range(len(values)):
        # Powers of two from the bits of a float, to within 0.3%, in vector instructions.
        power = (values[at] - top) * slope
        counts = power > _LEAST_POWER
        power = min(power, np.float32(0)) if counts else np.float32(0)
        floor = np.floor(power)
        rest = power - floor
        bits = np.int32(np.int32(np.int32(floor) << 23) + _BITS_OF_ONE)
        mantissa = np.float32(1) + rest * (np.float32(0.6565) + np.float32(0.3435) * rest)
        share = np.int32(bits).view(np.float32) * mantissa if counts else np.float32(0)
        shares[at] = share
        whole += share
    scale = np.float32(1 / whole)
    for at in range(len(values)):
        shares[at] *= scale


@inner
def _keep_pairs(shares: Array, strong: Array, pairs: Array) -> None:
    for at in range(len(pairs)):
        pairs[at, 0], pairs[at, 1] = -1, 0
        if at < len(strong):
            pairs[at, 0], pairs[at, 1] = strong[at], shares[strong[at]]


@inner
def _add_shares(table: Array, row: int, weight: Real, doubt: float, shares: Array) -> None:
    """Add a row of (beam, amount) pairs as shares of their sum and `doubt`."""
    whole = doubt
    for at in range(table.shape[1]):
        whole += table[row, at, 1]
    for at in range(table.shape[1]):
        if table[row, at, 0] >= 0:
            shares[int(table[row, at, 0])] += weight / whole * table[row, at, 1]


@inner
def _highest(values: Array, found: Array) -> None:
    """Fills `found` with the places of the highest values, highest first."""
    wanted, held, lowest = len(found), 0, np.float32(0)
    for at in range(len(values)):
        value = values[at]
        if held < wanted or value > lowest:
            held = min(held + 1, wanted)
            place = held - 1
            while place and values[found[place - 1]] < value:
                found[place] = found[place - 1]
                place -= 1
            found[place] = at
            lowest = values[found[held - 1]]
