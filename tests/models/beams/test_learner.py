import numpy as np
import pytest

from semiblind.models.beams.packing import pack_beams
from semiblind.models.beams.rivals import RIVALS
from semiblind.producers.loop import refit
from tests.models.beams.street import BEAMS, Street, new_learner, restored, state_of


def events(learner):
    return [happening.event for happening in learner.take_happenings()]


def outdated():
    """A learner whose audits all say that the forest missed, and that one rival did not."""
    street = Street()
    learner = street.teach(new_learner(sweep_share=1))
    feedback = street.feedback(learner, 20)
    for each in feedback:
        best_first = sorted(BEAMS, key=each["rsrp_dbm"].get, reverse=True)
        each["candidates"]["rankings"] |= {"forest": best_first[::-1], "overlap": best_first}
    learner.learn(feedback)
    return learner, street


def test_a_site_answers_from_its_first_sweep_on_and_then_with_a_forest():
    street, learner = Street(), new_learner()
    [first] = street.feedback(learner, 1)
    assert [first["candidates"][key] for key in ("sweep", "source", "beams")] == [
        "training",
        "none",
        [],
    ]
    learner.learn([first])
    [second] = learner.answer([first["request"] | {"id": "next"}], 0.0).answers
    assert second["beams"][0] == max(first["rsrp_dbm"], key=first["rsrp_dbm"].get)
    for _ in range(99):
        learner.learn(street.feedback(learner, 1))
    assert (*state_of(learner), learner.version) == ("blind", "memory", 0)
    assert street.hit_rate(learner) > 0.9
    refit(learner)
    assert (*state_of(learner), learner.version) == ("blind", "forest", 1)
    assert events(learner) == [
        "source_changed",
        "window_closed",
        "model_promoted",
        "source_changed",
    ]


@pytest.mark.parametrize("forest", ["extra_trees", "random_forest"])
@pytest.mark.parametrize("target", ["soft", "class", "rsrp"])
def test_every_forest_and_target_learns_the_street(forest, target):
    street = Street()
    assert street.hit_rate(street.teach(new_learner(forest=forest, target=target), rounds=3)) > 0.95


def test_an_answer_does_not_depend_on_its_batch():
    street = Street()
    learner = street.teach(new_learner(sweep_share=0.3), rounds=3)
    wishes = [{}, {"max_candidates": 1}, {"max_candidates": 200}, {"confidence": 0.9}]
    requests = [request | wishes[row % 4] for row, request in enumerate(street.requests(300))]
    one, other = restored(learner), restored(learner)
    alone = [one.answer([request], 0.0).answers[0] for request in requests]
    assert other.answer(requests, 0.0).answers == alone
    assert [len(answer["beams"]) for answer in alone[:3]] == [2, 1, len(BEAMS)]


def test_audits_are_a_scattered_share_and_carry_every_ranking():
    street = Street()
    answers = street.teach(new_learner()).answer(street.requests(10_000), 0.0).answers
    is_audit = np.array([answer["sweep"] == "audit" for answer in answers])
    assert is_audit.mean() == pytest.approx(0.04, abs=0.007)
    for lag in (1, 2, 10, 100):
        assert is_audit[lag:][is_audit[:-lag]].mean() == pytest.approx(0.04, abs=0.035)
    audit = answers[is_audit.argmax()]
    assert set(audit["rankings"]) == {"forest", "model_alone", "memory_alone", *RIVALS}
    assert audit["rankings"]["forest"][:2] == audit["beams"]


def test_another_sites_messages_are_refused_by_position():
    street, learner = Street(), new_learner()
    outcome = learner.answer(street.requests(1, site="s9") + street.requests(1), 0.0)
    assert outcome.refused == {0: "the request is for site 's9', not 's0'"}
    assert [answer["id"] for answer in outcome.answers] == ["0:1"]
    feedback = street.feedback(learner, 2)
    feedback[1]["request"]["site"] = "s9"
    assert list(learner.learn(feedback)) == [1]
    assert learner.figures()["samples"] == 1


def test_figures_are_those_of_the_audits():
    street = Street(noise_db=4)
    learner = street.teach(new_learner(sweep_share=0.25))
    feedback = street.feedback(learner, 400)
    learner.learn(feedback)
    audits = [each for each in feedback if each["candidates"]["sweep"]]

    def losses(offer):
        return np.array(
            [
                max(each["rsrp_dbm"].values())
                - max(map(each["rsrp_dbm"].get, offer(each["candidates"])))
                for each in audits
            ]
        )

    offered, figures = losses(lambda answer: answer["beams"]), learner.figures()
    assert 0.5 < figures["accuracy"] == figures["hit_rate"]["2"] == np.mean(offered == 0) < 1
    assert figures["labels"] == figures["between_sites"]["sweeps"] == len(audits)
    assert figures["rsrp_loss_db"]["2"] == pytest.approx(offered.mean(), abs=1e-5)
    p95 = np.quantile(offered, 0.95, method="inverted_cdf")
    assert figures["rsrp_loss_p95_db"]["2"] == pytest.approx(p95, abs=1e-4)
    assert figures["within_1db"]["2"] == np.mean(offered <= 1)
    overlap = losses(lambda answer: answer["rankings"]["overlap"][:3])
    assert figures["baselines"]["overlap"]["hit_rate"]["3"] == np.mean(overlap == 0)
    assert figures["beams_measured"] == np.mean([len(each["rsrp_dbm"]) for each in feedback])


def test_a_forest_that_does_worse_on_later_samples_is_not_promoted():
    street = Street()
    learner = street.teach(new_learner(sweep_share=1))
    model = learner.models()["model"]
    learner.learn(Street(1, mirrored=True).feedback(learner, 400))
    street.teach(learner, each=20)
    assert events(learner)[-1] == "model_rejected"
    assert learner.models()["model"] is model


def test_a_rival_answers_while_it_is_clearly_better():
    learner, street = outdated()
    [answer] = learner.answer(street.requests(1), 0.0).answers
    assert (answer["source"], answer["beams"]) == ("overlap", answer["rankings"]["overlap"][:2])
    street.teach(learner)
    assert learner.figures()["source"] == "forest"


def test_a_stale_request_is_answered_and_asks_for_no_sweep():
    street = Street()
    for learner in (new_learner(), street.teach(new_learner(sweep_share=1))):
        answers = learner.answer(street.requests(20), 0.0, stale=True).answers
        assert {(answer["stale"], answer["sweep"]) for answer in answers} == {(True, None)}
        assert learner.figures()["audits_asked"] == 0
    assert all(answer["beams"] for answer in answers)


def test_a_forest_carries_its_date_and_a_site_that_imports_it_starts_blind():
    street, learner = Street(), new_learner()
    model = street.teach(new_learner(), rounds=2).models()["model"]
    assert model["made_at"] == 2.0
    learner.install(model)
    assert state_of(learner) == ("blind", "forest")
    assert street.hit_rate(learner) > 0.9


def test_an_import_is_judged_on_the_audits_of_its_own_answers():
    street = Street()
    learner = street.teach(new_learner(sweep_share=1), rounds=2)
    in_flight = street.feedback(learner, 30)
    learner.install(learner.models()["model"])
    learner.learn(in_flight)
    assert (learner.figures()["labels"], learner.figures()["accuracy"]) == (0, None)
    learner.learn(street.feedback(learner, 10))
    assert learner.figures()["labels"] == restored(learner).figures()["labels"] == 10


@pytest.mark.parametrize("confidence", [0.8, 0.95])
def test_a_confidence_is_met(confidence):
    street = Street(noise_db=3)
    learner = street.teach(new_learner(sweep_share=0.5, trees=20), rounds=4, each=300)
    hit_rates = []
    for _ in range(20):
        learner.learn(street.feedback(learner, 200))
        hit_rates.append(street.hit_rate(learner, 200, confidence=confidence))
    assert np.mean(hit_rates) == pytest.approx(confidence, abs=0.02)


def test_a_confidence_that_no_sweep_vouches_for_gets_the_limit():
    street = Street()
    requests = street.requests(1, confidence=0.999, max_candidates=9)
    assert len(street.teach(new_learner(), rounds=2).answer(requests, 0.0).answers[0]["beams"]) == 9


def test_an_imported_forest_stays_until_another_does_no_worse_on_many_later_samples():
    good = Street().teach(new_learner(warmup_sweeps=500, max_leaves=64), each=500).models()["model"]
    learner = new_learner()
    learner.install(good)
    # A forest of this corner alone would tie on a short trial, and know nothing of the rest.
    Street(1, length_m=8).teach(learner, rounds=3, each=60)
    assert restored(learner).models()["model"] is learner.models()["model"] is good
    Street(2).teach(learner, each=200)
    assert events(learner)[-1] == "model_rejected"
    learner.reopen("test")
    Street(4, mirrored=True).teach(learner, each=1500)
    assert learner.models()["model"] is not good


def test_an_imported_forest_answers_although_the_one_before_it_lost_to_a_baseline():
    learner, street = outdated()
    assert learner.figures()["source"] != "forest"
    learner.install(street.teach(new_learner()).models()["model"])
    assert learner.figures()["source"] == "forest"
    assert street.hit_rate(learner) > 0.9


def test_a_fit_that_began_before_an_import_is_dropped():
    street, learner = Street(), new_learner()
    learner.learn(street.feedback(learner, 100))
    fit, model = learner.next_fit(), Street(1).teach(new_learner()).models()["model"]
    learner.install(model)
    learner.adopt(fit, fit.run())
    assert learner.models() == {"model": model}


def test_no_fit_is_due_without_new_samples():
    learner = Street().teach(new_learner())
    refit(learner)
    assert learner.next_fit() is None


@pytest.mark.parametrize(
    ("counters", "models", "fault"),
    [
        (b"{", {}, "JSON"),
        (b'{"window_left": -1}', {}, "window_left"),
        (b'{"window_left": 0, "tally": {"source": "forest"}}', {}, "missing"),
        (b'{"window_left": 0, "learned": {"weights": {"forest": [1, -1]}}}', {}, "weights"),
        (b'{"window_left": 0}', {"svm": {}}, "no model called"),
        (b'{"window_left": 0}', {"overlap": {}}, "not a usable"),
    ],
)
def test_damaged_state_is_refused(counters, models, fault):
    with pytest.raises(ValueError, match=fault):
        new_learner().restore(counters, models)


def test_the_serving_beam_is_not_offered_when_a_later_request_is_the_first_to_name_it():
    street = Street()
    learner = street.teach(new_learner())
    requests = street.requests(1, serving_beam="s0/9", max_candidates=32)
    requests += street.requests(1, ue="other", rsrp_dbm={"s0/9": -60.0}, max_candidates=32)
    first, second = learner.answer(requests, 0.0).answers
    assert "s0/9" in set(second["beams"]) - set(first["beams"])


def test_a_stuck_ue_with_most_of_the_traffic_costs_the_others_little():
    def top_1(stuck):
        street, corner = Street(noise_db=1), Street(1, length_m=1)
        learner = new_learner(sweep_samples=200, partial_samples=400, trees=10, max_leaves=64)
        for round_ in range(160):
            feedback = corner.feedback(learner, stuck, ue="stuck")
            for ue in range(5):
                feedback += street.feedback(learner, 1, ue=f"ue{round_}-{ue}")
            learner.learn(feedback)
            if round_ % 20 == 19:
                refit(learner)
        return Street(2, noise_db=1).hit_rate(learner, 2000, ue="new", max_candidates=1)

    assert top_1(stuck=25) > top_1(stuck=0) - 0.03


@pytest.mark.parametrize("names", ["the same", "others"])
def test_a_forest_from_another_site_does_little_worse_than_none(names):
    foreign = Street(1, mirrored=True).teach(new_learner(), rounds=2).models()["model"]
    if names == "others":
        foreign = foreign | {"beams": pack_beams([f"far/{beam}" for beam in range(13)])}

    def first_200(learner):
        street, hits = Street(), []
        for _ in range(200):
            [each] = street.feedback(learner, 1)
            levels = street.levels(each["request"])
            hits.append(max(levels, key=levels.get) in each["candidates"]["beams"])
            learner.learn([each])
        return np.mean(hits)

    learner = new_learner()
    learner.install(foreign)
    assert first_200(learner) > first_200(new_learner()) - 0.05
    assert "window_reopened" in events(learner)


def test_a_forest_that_suits_the_site_ends_its_probation_after_a_few_probes():
    street, learner = Street(), new_learner(sweep_share=0)
    learner.install(Street(1).teach(new_learner(), rounds=2).models()["model"])
    sweeps = []
    for _ in range(100):
        learner.learn(feedback := street.feedback(learner, 1))
        sweeps.append(feedback[0]["candidates"]["sweep"])
    assert sweeps[:3] == ["probe"] * 3
    assert not any(sweeps[10:])
