"""A site keeps the feedback that teaches, and needs no echo of an offer that was obeyed."""

import json

import pytest

import semiblind
from semiblind.contracts.beams import FEEDBACK
from tests.models.beams.street import Street, new_learner


def without_candidates(feedback):
    lean = {name: value for name, value in feedback.items() if name != "candidates"}
    return FEEDBACK.validate_json(json.dumps(lean))


def test_feedback_on_the_offer_teaches_the_same_without_its_candidates():
    def taught(change):
        street, learner = Street(noise_db=2), new_learner(partial_samples=50, max_candidates=4)
        for _ in range(12):
            feedback = street.feedback(learner, 50)
            learner.learn([f if f["candidates"]["sweep"] else change(f) for f in feedback])
        return learner.figures(), learner.counters(), learner.rings["partial"].since()

    assert taught(without_candidates) == taught(dict)


def test_a_client_that_never_repeats_its_candidates_is_told_to():
    street, learner = Street(), new_learner()
    for _ in range(25):
        learner.learn(list(map(without_candidates, street.feedback(learner, 50))))
    assert "repeat `candidates`" in learner.figures()["withheld"]


@pytest.mark.parametrize(("best_place", "share"), [(0, 1 / 8), (1, 1 / 8), (2, 1), (5, 1)])
def test_an_old_site_keeps_every_surprise_and_an_eighth_of_the_rest(best_place, share):
    street, learner = Street(), new_learner(partial_samples=50)
    ring, levels = learner.rings["partial"], {f"s1/{beam}": -90.0 - beam for beam in range(6)}
    levels[f"s1/{best_place}"], ring.added = -70.0, 10_000
    learner.learn([{"request": request, "rsrp_dbm": levels} for request in street.requests(2000)])
    assert (ring.added - 10_000) / 2000 == pytest.approx(share, abs=0.02)


def test_a_young_site_keeps_everything():
    street, learner = Street(), new_learner()
    levels = {"s1/0": -70.0, "s1/1": -90.0}
    learner.learn([{"request": request, "rsrp_dbm": levels} for request in street.requests(900)])
    assert learner.figures()["samples"] == 900


def test_feed_back_repeats_the_candidates_only_where_a_worker_needs_them():
    learner, sent = semiblind.Learner("beams", warmup_sweeps=5, sweep_share=0, probe_share=0), []
    learn, levels = learner.send_feedback, {"s/1": -85.0, "s/2": -90.0, "s/3": -95.0}
    learner.send_feedback = lambda feedback: (sent.extend(feedback), learn(feedback))
    for measures in [list] * 6 + [reversed, lambda beams: beams[:1]]:
        answer = learner.ask(site="s", ue="u", serving_beam="s/0", serving_rsrp_dbm=-80)
        beams = levels if answer["sweep"] else measures(answer["beams"])
        learner.feed_back(answer, {beam: levels[beam] for beam in beams})
    assert ["candidates" in each for each in sent] == [True] * 5 + [False, True, True]


@pytest.mark.parametrize(("target", "kept"), [("soft", 32), ("rsrp", 100)])
def test_a_sweep_is_scored_whole_and_stored_with_the_beams_that_teach(target, kept):
    street, learner = Street(), new_learner(warmup_sweeps=1, sweep_share=1, target=target)
    levels = {f"s1/{beam}": -130.0 + beam / 2 for beam in range(10, 110)}
    for request in street.requests(2):
        [answer] = learner.answer([request], 0.0).answers
        answer["rankings"] = {"memory": ["s1/10"]}
        answer["beams"] = ["s1/10"]
        learner.learn([{"request": request, "candidates": answer, "rsrp_dbm": levels}])
    assert learner.figures()["rsrp_loss_db"]["1"] == 49.5
    stored = [json.loads(payload)["rsrp_dbm"] for payload in learner.rings["sweeps"].packed()]
    assert stored == [dict([*levels.items()][-kept:])] * 2
