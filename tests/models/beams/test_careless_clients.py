"""A published interval holds the truth that the client knows, or the figure is withheld."""

from collections import Counter

import pytest

from tests.models.beams.network import run
from tests.models.beams.street import BEAMS, Street, new_learner, restored

SETTINGS = {"trees": 3, "max_candidates": 2, "warmup_sweeps": 50, "sweep_share": 0.3}
OLD_AND_NEW = pytest.mark.parametrize("says", [False, True])


def emulate(says, **habits):
    """Site s0's learner, and the truth about its latest answers."""
    habits |= {"says_reported": says, "says_time": says}
    learners, rows = run(60, SETTINGS, habits=habits)
    return learners["s0"], rows[rows.site == "s0"].tail(650) if len(rows) else rows


def assert_published(figures, hit_rate):
    assert figures["withheld"] is None
    assert figures["accuracy_interval"][0] < hit_rate < figures["accuracy_interval"][1]


def assert_withheld(figures, reason):
    assert reason in figures["withheld"]
    assert (
        figures["accuracy"] is figures["accuracy_interval"] is figures["baseline_accuracy"] is None
    )
    assert set(figures["rivals"].values()) == {None}
    assert figures["hit_rate"] == figures["baselines"]["overlap"]["rsrp_loss_db"] == {}


def test_an_obedient_client_gets_all_of_its_figures():
    learner, truth = emulate(says=False, whole_db=True, position=False)
    figures = learner.figures()
    assert_published(figures, truth.hit.mean())
    assert figures["rsrp_loss_db"]["1"] == pytest.approx(truth.loss_db.mean(), rel=0.4)
    assert figures["audits_asked"] == pytest.approx(figures["audits_received"], abs=3)
    assert (truth.sweep == "audit").mean() == pytest.approx(0.3, abs=0.05)
    assert figures["asked_share"] == pytest.approx(truth.sweep.notna().mean(), abs=0.03)
    assert 55 < figures["audited_at"] <= 60


@OLD_AND_NEW
@pytest.mark.parametrize(
    ("habits", "reason"),
    [
        ({"sweeps": "training"}, "only offered beams"),
        ({"late_s": 3.0}, "late"),
        ({"ignored_share": 0.5}, "never came"),
        ({"ignored_below_dbm": -85.0}, "never came"),
    ],
)
def test_audits_that_could_flatter_withhold_every_figure(habits, reason, says):
    learner, _ = emulate(says, **habits)
    assert_withheld(learner.figures(), reason)
    assert_withheld(restored(learner).figures(), reason)


def test_the_two_strongest_beams_give_no_figure_unless_they_are_declared():
    assert_withheld(emulate(says=False, strongest=2)[0].figures(), "`reported`")


def test_the_two_strongest_beams_give_a_hit_rate_but_no_loss():
    learner, truth = emulate(says=True, strongest=2)
    figures = learner.figures()
    assert_published(figures, truth.hit.mean())
    assert "1" in figures["hit_rate"].keys() - figures["rsrp_loss_db"].keys()


@OLD_AND_NEW
def test_a_site_whose_client_never_sweeps_says_so_once(says):
    learner, _ = emulate(says, sweeps="never")
    assert_withheld(learner.figures(), "does not sweep")
    assert [each.event for each in learner.take_happenings()].count("sweeps_missing") == 1
    assert (learner.figures()["phase"], len(learner.rings["sweeps"])) == ("training", 0)


def test_a_site_that_gets_no_feedback_says_so_and_offers_the_requests_own_beams():
    street, learner = Street(), new_learner()
    for now in (0.0, 11.0):
        requests = street.requests(60, rsrp_dbm={"s1/1": -90.0, "s1/2": -80.0})
        answers = learner.answer(requests, now).answers
    assert_withheld(learner.figures(), "none came back")
    assert answers[0]["beams"] == ["s1/2", "s1/1"]


def drive(street, learner, change, rounds=6):
    """Like `Street.teach`, through a client that changes its feedback."""
    for _ in range(rounds):
        learner.learn([each for each in map(change, street.feedback(learner, 100)) if each])
    return learner.figures()


def heard_only(feedback):
    return feedback | {"rsrp_dbm": {b: dbm for b, dbm in feedback["rsrp_dbm"].items() if dbm > -78}}


def declared(change, reported="all"):
    """A client that also says what its sweeps hold."""
    return lambda each: change(each) | {"reported": each["candidates"]["sweep"] and reported}


def offered_only(feedback):
    offered = feedback["candidates"]["beams"]
    return feedback | {
        "rsrp_dbm": {b: dbm for b, dbm in feedback["rsrp_dbm"].items() if b in offered}
    }


def test_a_client_that_lists_only_the_few_beams_that_it_heard_has_figures_if_it_says_so():
    silent = new_learner(max_candidates=8, sweep_share=0.5)
    assert_withheld(drive(Street(), silent, heard_only), "`reported`")
    street, learner = Street(), new_learner(max_candidates=8, sweep_share=0.5)
    figures = drive(street, learner, declared(heard_only))
    assert figures["labels"] == 200
    assert_published(figures, street.hit_rate(learner) - 0.001)


def test_such_a_client_is_found_out_if_it_measures_only_the_offer_on_audits():
    street, learner = Street(noise_db=6), new_learner(max_candidates=3, sweep_share=0.5)
    drive(street, learner, declared(heard_only), rounds=1)
    figures = drive(street, learner, lambda feedback: offered_only(heard_only(feedback)))
    assert_withheld(figures, "only offered beams")
    assert drive(street, learner, declared(heard_only), rounds=6)["accuracy"] < 0.95


def test_the_strongest_few_of_the_offer_alone_give_no_figure():
    street, learner = Street(noise_db=8), new_learner(max_candidates=3, sweep_share=0.5)

    def two(feedback):
        return feedback | {"rsrp_dbm": dict(Counter(feedback["rsrp_dbm"]).most_common(2))}

    for _ in range(100):
        learner.learn([two(each) for each in street.feedback(learner, 1)])
    figures = drive(street, learner, lambda feedback: two(offered_only(feedback)))
    assert_withheld(figures, "`reported`")


@pytest.mark.parametrize("nulls", [False, True])
def test_a_site_with_fewer_beams_than_an_offer_leaves_training_and_asks_for_reported(nulls):
    street, learner = Street(), new_learner(max_candidates=16, sweep_share=0.5)
    learner.learn(street.feedback(learner, 1))

    def listed(feedback):
        unheard = dict.fromkeys(BEAMS if nulls else ())
        return feedback | {"rsrp_dbm": unheard | heard_only(feedback)["rsrp_dbm"]}

    figures = drive(street, learner, listed, rounds=3)
    assert figures["phase"] == "blind"
    assert_withheld(figures, "`reported`")
    assert drive(street, learner, declared(listed))["accuracy"] == 1


def test_input_that_comes_again_withholds_nothing():
    learner = Street().teach(new_learner(sweep_share=0.5), rounds=2)
    before = learner.figures()
    Street().teach(learner, rounds=2)
    learner.answer(Street(1).requests(1), 100.0, stale=True)
    assert (
        learner.figures().items()
        >= {key: before[key] for key in ("accuracy", "audits_asked")}.items()
    )


def test_a_false_sweep_does_not_teach_that_the_other_beams_are_unheard():
    street = Street()
    learner = street.teach(new_learner(sweep_share=1))
    drive(street, learner, offered_only)
    assert (len(learner.rings["sweeps"]), len(learner.rings["partial"])) == (100, 600)


def test_a_few_ues_that_leave_withhold_nothing():
    street = Street()
    learner = street.teach(new_learner(sweep_share=0.5))
    figures = drive(street, learner, lambda each: each["request"]["x_m"] % 1 > 0.04 and each)
    assert figures["audits_asked"] > figures["audits_received"]
    assert_published(figures, street.hit_rate(learner) - 0.001)


def test_feedback_that_all_waits_in_kafka_is_not_late():
    street = Street()
    learner = street.teach(new_learner(sweep_share=0.5))
    backlog = [each for second in range(100) for each in street.feedback(learner, 3, time=second)]
    learner.answer(street.requests(1, time=100.0), 100.0, stale=True)
    learner.learn(backlog)
    assert learner.figures()["withheld"] is None


def test_free_measurements_are_learned_from_and_neither_scored_nor_counted_as_ours():
    street = Street()
    learner = street.teach(new_learner(sweep_share=0))
    mirrored = Street(1, mirrored=True)

    def freely(feedback):
        return feedback | {"rsrp_dbm": mirrored.levels(feedback["request"]), "reported": "all"}

    figures = drive(mirrored, learner, freely)
    assert (figures["free_measurements"], figures["beams_measured"]) == (600, 2)
    assert (figures["labels"], figures["asked_share"], figures["beams_known"]) == (
        0,
        0,
        len(BEAMS) + 1,
    )
    assert mirrored.hit_rate(learner) > 0.8
