"""What a UE has just measured says where it is, and a floor says that it heard nothing."""

import numpy as np
import pandas as pd
import pytest

import semiblind
from semiblind.producers.loop import refit
from tests.models.beams.street import BEAMS, Street, new_learner

REQUEST = {"site": "s0", "ue": "u", "serving_beam": "s0/0", "serving_rsrp_dbm": -110.0}


class Recorder(semiblind.Learner):
    """Keeps the feedback that it sends."""

    def send_feedback(self, feedback):
        [self.sent] = feedback
        super().send_feedback(feedback)


def test_the_forest_alone_finds_the_best_beam_from_the_levels_of_three_others():
    street = Street()
    learner = semiblind.Learner("beams", warmup_sweeps=400, sweep_share=1, refit_every=100)
    hits = []
    for place in street.requests(600):
        levels = street.levels(place)
        wide = {beam: levels[beam] for beam in BEAMS[::5]}
        answer = learner.ask(**REQUEST | {"ue": place["id"], "rsrp_dbm": wide})
        learner.feed_back(answer, levels)
        hits.append(
            answer.get("rankings", {}).get("model_alone", [])[:1] == [max(levels, key=levels.get)]
        )
    assert np.mean(hits[400:]) > 0.85


def test_the_forest_alone_knows_a_ue_by_its_last_feedback():
    street, learner = Street(), new_learner(sweep_share=1, trees=12)
    hits = []
    for round_ in range(6):
        places = street.requests(50)
        for _ in range(2):
            requests = [
                REQUEST | {"id": own["id"], "time": 1.0, "ue": place["id"]}
                for own, place in zip(street.requests(50), places, strict=True)
            ]
            answers, sweeps = learner.answer(requests, 0.0).answers, [*map(street.levels, places)]
            learner.learn(
                [
                    {"request": request, "candidates": answer, "rsrp_dbm": levels}
                    for request, answer, levels in zip(requests, answers, sweeps, strict=True)
                ]
            )
        refit(learner)
        if round_ > 3:
            firsts = (answer["rankings"]["model_alone"][0] for answer in answers)
            hits += [b == max(s, key=s.get) for b, s in zip(firsts, sweeps, strict=True)]
    assert np.mean(hits) > 0.85


def test_feed_back_carries_a_ues_levels_to_its_next_site_once():
    learner = Recorder("beams")
    learner.feed_back(learner.ask(**REQUEST), {"s1/1": -80.0, "s1/2": -90.0})
    moved = REQUEST | {"site": "s1", "serving_beam": "s1/1"}
    carried, later = learner.ask(**moved), learner.ask(**moved)
    learner.feed_back(carried, {})
    assert learner.sent["request"]["rsrp_dbm"] == {"s0/0": -110, "s1/1": -80, "s1/2": -90}
    learner.feed_back(later, {})
    assert "rsrp_dbm" not in learner.sent["request"]


def test_feed_back_says_what_was_measured_and_when():
    learner = Recorder("beams", warmup_sweeps=2, sweep_share=0, max_candidates=1)

    def sent(levels, **said):
        learner.feed_back(learner.ask(**REQUEST, time=5.0), levels, **said)
        return learner.sent["reported"], learner.sent["time"]

    assert sent({"s1/1": -80.0, "s1/2": -90.0}) == ("all", 5.0)
    # Just the offer, when a sweep was asked for: only the caller knows what that means.
    assert sent({"s0/0": -110.0, "s1/1": -80.0}) == (None, 5.0)
    assert sent({"s1/1": -80.0}) == ("offered", 5.0)
    assert sent({"s1/2": -80.0}, reported="strongest", time=5.5) == ("strongest", 5.5)


@pytest.mark.parametrize("floor_dbm", [-140.0, -156.0, -120.0])
def test_neighbours_at_a_floor_are_no_hits(floor_dbm):
    rng = np.random.default_rng(0)
    levels = np.full((1200, 12), floor_dbm)
    in_range = np.flatnonzero(rng.random(1200) < 0.4)
    levels[in_range, rng.integers(12, size=len(in_range))] = -90.0
    settings = {"warmup_sweeps": 20, "max_candidates": 2, "trees": 3}
    learner = semiblind.Learner("beams", sweep_share=1, **settings)
    for row in levels:
        learner.feed_back(learner.ask(**REQUEST), dict(zip(BEAMS, row, strict=True)))
    table = pd.DataFrame(levels, columns=[f"rsrp_{beam}" for beam in BEAMS])
    table = table.assign(serving_beam="s0/0", **{"rsrp_s0/0": -100.0})
    assert learner.figures("s0")["accuracy"] == pytest.approx(2 / 12, abs=0.08)
    assert semiblind.evaluate("beams", table, **settings).accuracy == pytest.approx(
        2 / 12, abs=0.08
    )
