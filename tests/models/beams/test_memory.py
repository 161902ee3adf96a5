"""What a site gains by following its UEs, and that it loses nothing where it cannot."""

from collections import deque

import numpy as np
import pytest

from semiblind.producers.loop import refit
from tests.models.beams.street import BEAMS, Street, new_learner, restored


def walk(rows, ues=5, seed=0):
    """(ue, levels): each UE drifts round a circle of beams, and gives no position."""
    rng = np.random.default_rng(seed)
    place, pace = rng.uniform(0, 12, ues), rng.uniform(-0.1, 0.1, ues)
    for row in range(rows):
        ue = row % ues
        place[ue] += pace[ue]
        off = (np.arange(12) - place[ue] + 6) % 12 - 6
        yield f"ue{ue}", dict(zip(BEAMS, (-70 - 4 * abs(off)).tolist(), strict=True))


def follow(learner, rows, tick=1.0, lag=0, name="row", fields=lambda levels: {}):
    """Whether each first candidate was the best beam. Feedback comes `lag` requests later."""
    hits, waiting = [], deque()
    for row, (ue, levels) in enumerate(rows):
        request = {"id": f"{name}{row}", "time": row * tick, "site": "s0", "ue": ue}
        request |= {"serving_beam": "s0/0", "serving_rsrp_dbm": -110.0} | fields(levels)
        [answer] = learner.answer([request], 0.0).answers
        hits.append(answer["beams"][:1] == [max(levels, key=levels.get)])
        measured = levels if answer["sweep"] else {beam: levels[beam] for beam in answer["beams"]}
        waiting.append({"request": request, "candidates": answer, "rsrp_dbm": measured})
        if len(waiting) > lag:
            learner.learn([waiting.popleft()])
        if row % 400 == 200:
            refit(learner)
    return np.array(hits)


@pytest.mark.parametrize("tick", [0.0, 1e-4, 1.0, 1e5])
def test_ues_are_followed_on_any_clock(tick):
    assert follow(new_learner(max_candidates=3), walk(800), tick)[300:].mean() > 0.88


def test_feedback_may_come_after_the_ues_next_requests():
    rows = list(walk(1000))
    best = np.array([max(levels, key=levels.get) for _, levels in rows])
    # Five UEs take turns, so the newest feedback that an answer can know is 15 rows old.
    unchanged = np.mean(best[300:] == best[285:-15])
    assert follow(new_learner(max_candidates=8), rows, lag=12)[300:].mean() > unchanged - 0.02


def test_an_old_measurement_counts_for_less():
    learner = new_learner(max_candidates=3)
    follow(learner, walk(600, ues=12))
    request = {
        "id": "r",
        "site": "s0",
        "ue": "ue0",
        "serving_beam": "s0/0",
        "serving_rsrp_dbm": -110.0,
    }
    answers = learner.answer([request | {"time": time} for time in (600, 700, 60_000)], 0.0).answers
    fresh, older, oldest = (answer["scores"][0] for answer in answers)
    assert fresh > older > oldest
    assert fresh > 0.7 > 0.4 > oldest


def test_the_memory_comes_back_after_a_restart():
    hits = []
    for seed in range(6):
        rows, learner = list(walk(605, seed=seed)), new_learner(max_candidates=3)
        follow(learner, rows[:600])
        hits += [
            follow(each, rows[600:], fields=lambda _: {"time": 600.0}, name="later").mean()
            for each in (restored(learner), learner)
        ]
    assert np.mean(hits[::2]) >= max(0.8, np.mean(hits[1::2]))


def test_a_request_brings_its_ues_memory_from_another_site():
    def strongest(levels):
        return {"rsrp_dbm": dict(sorted(levels.items(), key=lambda each: -each[1])[:3])}

    hits = follow(new_learner(), walk(500, ues=500), fields=strongest)
    assert hits[1:].mean() > 0.97


def test_memory_does_no_harm_to_rows_in_no_order():
    street = Street(noise_db=2)
    followed, strangers = new_learner(trees=10), new_learner(trees=10)
    requests = street.requests(1500)
    sweeps = [street.levels(request) for request in requests]
    places = {id(levels): request["x_m"] for request, levels in zip(requests, sweeps, strict=True)}

    def top_1(learner, ues):
        rows = zip(ues, sweeps, strict=True)
        return follow(learner, rows, fields=lambda at: {"x_m": places[id(at)], "y_m": 0.0})[
            300:
        ].mean()

    assert top_1(followed, ["one"] * 1500) > top_1(strangers, map(str, range(1500))) - 0.02


def test_shuffled_levels_score_at_chance():
    rng, learner = np.random.default_rng(0), new_learner(sweep_share=0.3)
    rows = [
        (ue, dict(zip(BEAMS, rng.permutation([*at.values()]).tolist(), strict=True)))
        for ue, at in walk(1500)
    ]
    assert follow(learner, rows).mean() == pytest.approx(1 / 12, abs=0.025)
    low, high = learner.figures()["accuracy_interval"]
    assert low < 2 / 12 < high


def test_last_heard_offers_the_ues_latest_beams_by_level():
    learner = new_learner()
    follow(learner, [("a", dict.fromkeys(BEAMS, -99.0) | {"s1/7": -70.0, "s1/2": -75.0})])
    follow(learner, [("b", dict.fromkeys(BEAMS, -99.0) | {"s1/3": -70.0})], name="b")
    request = {"id": "r", "time": 1.0, "site": "s0", "ue": "a", "serving_beam": "s0/0"}
    [answer] = learner.answer([request | {"serving_rsrp_dbm": -110.0}], 0.0).answers
    assert answer["rankings"]["last_heard"][:2] == ["s1/7", "s1/2"]
