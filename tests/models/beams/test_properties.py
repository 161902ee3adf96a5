"""What holds for any valid messages."""

import gc
import sys
from types import FunctionType, ModuleType

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter
from pydantic_core import to_json

from semiblind.contracts.beams import CANDIDATES, FEEDBACK
from semiblind.contracts.limits import MAX_CANDIDATES, MAX_DECIBELS, MAX_METRES
from semiblind.models.beams.packing import unpack_beams
from semiblind.producers.loop import refit
from tests.models.beams.street import Street, new_learner, restored

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

beams = st.sampled_from(["s0/0", "s0/1", "s1/0", "s1/10", "é/ /\\"])
decibels = st.floats(-MAX_DECIBELS, MAX_DECIBELS)
metres = st.floats(-MAX_METRES, MAX_METRES)
OPTIONAL = {
    "max_candidates": st.integers(1, MAX_CANDIDATES),
    "confidence": st.floats(0, 1, exclude_min=True),
    "distance_m": st.floats(0, MAX_METRES),
    "speed_mps": st.floats(0, 1e4),
    "cqi": st.floats(0, 1e3),
    "previous_beam": beams,
    "time_in_beam_s": st.floats(0, 1e11),
    "rsrp_change_db": decibels,
    "rsrp_dbm": st.dictionaries(beams, st.none() | decibels),
} | dict.fromkeys(["x_m", "y_m", "distance_change_m", "x_change_m", "y_change_m"], metres)
requests = st.fixed_dictionaries(
    {
        "serving_beam": beams,
        "serving_rsrp_dbm": decibels,
        "time": st.floats(0, 1e11),
        "ue": st.sampled_from("ab"),
    },
    optional={name: st.none() | values for name, values in OPTIONAL.items()},
)
# Feedback need not be what was asked for, nor repeat the answer faithfully.
tampering = st.fixed_dictionaries(
    {},
    optional={
        "sweep": st.sampled_from([None, "training", "audit", "probe"]),
        "beams": st.lists(beams, max_size=3),
        "rankings": st.dictionaries(st.sampled_from(["forest", "answer", "x"]), st.lists(beams)),
        "ranking_scores": st.just({"forest": [-1e300], "overlap": []}),
    },
)
exchanges = st.lists(
    st.tuples(requests, st.dictionaries(beams, st.none() | decibels), tampering),
    min_size=1,
    max_size=6,
)
learners = st.builds(
    new_learner,
    trees=st.just(2),
    forest=st.sampled_from(["extra_trees", "random_forest"]),
    target=st.sampled_from(["soft", "class", "rsrp"]),
    warmup_sweeps=st.sampled_from([1, 30]),
    sweep_share=st.sampled_from([0, 0.5, 1]),
)


def drive(learner, exchanges, rounds=3):
    """Repeats the exchanges under new ids until forests are fitted. Returns all the feedback."""
    sent = []
    for _ in range(rounds):
        batch = (exchanges * 40)[:40]
        asked = [
            request | {"id": str(len(sent) + at), "site": "s0"}
            for at, (request, _, _) in enumerate(batch)
        ]
        answers = learner.answer(asked, 1.0).answers
        for request, answer, (_, levels, changes) in zip(asked, answers, batch, strict=True):
            check(request, answer)
            feedback = {"request": request, "candidates": answer | changes, "rsrp_dbm": levels}
            sent.append(FEEDBACK.validate_json(to_json(feedback)))
        assert learner.learn(sent[-40:]) == {}
        refit(learner)
    return sent


def check(request, answer):
    assert CANDIDATES.validate_json(to_json(answer)) == answer
    offered, scores = answer["beams"], answer["scores"]
    assert answer["id"] == request["id"]
    assert len(set(offered) - {request["serving_beam"]}) == len(offered) == len(scores)
    assert len(offered) <= (request.get("max_candidates") or 32)
    assert scores == sorted(scores, reverse=True)
    assert all(0 <= score <= 1 for score in scores)


@settings(max_examples=60)
@given(learners, exchanges)
def test_valid_messages_give_valid_answers_and_figures(learner, exchanges):
    drive(learner, exchanges)
    figures = learner.figures()
    assert figures["samples"] == 120
    assert b"NaN" not in to_json([figures, learner.take_happenings()])


@given(learners, exchanges)
def test_feedback_sent_twice_counts_once_even_after_a_restart(learner, exchanges):
    sent = drive(learner, exchanges, rounds=2)
    for receiver in (learner, restored(learner)):
        before = receiver.figures(), receiver.counters()
        receiver.learn(sent + sent)
        assert (receiver.figures(), receiver.counters()) == before


@given(learners, exchanges)
def test_a_restored_learner_has_the_same_figures_and_gives_valid_answers(learner, exchanges):
    asked = [each["request"] for each in drive(learner, exchanges, rounds=2)]
    copy = restored(learner)
    assert copy.figures() | {"beams_known": 0} == learner.figures() | {"beams_known": 0}
    for request, answer in zip(asked, copy.answer(asked, 0.0).answers, strict=True):
        check(request, answer)


def size_of(root):
    """Bytes of all that an object holds, without the code and what that shares."""
    seen, waiting = {}, [root]
    while waiting:
        each = waiting.pop()
        if id(each) not in seen and not isinstance(
            each, type | TypeAdapter | ModuleType | FunctionType
        ):
            seen[id(each)] = each
            waiting += gc.get_referents(each)
            # The collector leaves out the keys of a dict that has only text for keys.
            waiting += each if isinstance(each, dict) else ()
    return sum(map(sys.getsizeof, seen.values()))


def test_memory_is_bounded_with_ever_new_ues_and_beams():
    street = Street()
    learner = new_learner(
        sweep_samples=50, partial_samples=50, accuracy_window=10, sweep_share=0.9, max_ues=100
    )

    def memory_after(rounds):
        for _ in range(rounds):
            for request in street.requests(120):
                new = request["id"]
                request |= {"ue": new, "serving_beam": f"s0/{new}", "confidence": 0.9}
                [answer] = learner.answer([request], 0.0).answers
                levels = {f"{new}/{beam}": -80.0 - beam for beam in range(3)}
                learner.learn([{"request": request, "candidates": answer, "rsrp_dbm": levels}])
            refit(learner)
            learner.take_happenings()
        return size_of(learner)

    full, later = memory_after(8), memory_after(6)
    # Keeping as little as one short string for each of the 720 requests would exceed this.
    assert later - full < 30_000
    assert len(unpack_beams(learner.models()["overlap"]["beams"])) <= 100 * 4
