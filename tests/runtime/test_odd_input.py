"""Both real learners on the real runtime, under input that is valid but far from usual."""

import time
from dataclasses import replace
from random import Random

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from semiblind.apps import APPS
from semiblind.contracts.limits import MAX_APS, MAX_ID_CHARS, MAX_METRES, MAX_SECONDS
from tests.runtime.world import World
from tests.support.messages import dual_band_reports, feedback, report, request, sweeps

QUICK = {"decoupling": {"training_samples": 20}, "beams": {"warmup_sweeps": 10, "trees": 2}}


@pytest.fixture(params=list(APPS))
def app(request):
    described = APPS[request.param]
    return described.stream_app(lambda _: described.settings(**QUICK[request.param]))


def measure(world, scope, levels, stamp_ms=0, **fields):
    """One question, and all that was measured for it."""
    if world.contract.feedback:
        measured = feedback(scope, {f"n/{name}"[:200]: v for name, v in levels.items()}, **fields)
        measured["request"]["serving_beam"] = "n/serving"
        world.send([measured["request"]], stamp_ms=stamp_ms)
        world.send([measured], world.contract.feedback, stamp_ms=stamp_ms)
    else:
        band = {"rsrp_dbm": levels}
        measured = report(scope, sub6=band, mmwave=band, measured_for="audit", **fields)
        world.send([measured], stamp_ms=stamp_ms)


def train(world, scope, samples=60):
    if world.contract.feedback:
        world.send(sweeps(samples, scope), world.contract.feedback)
    else:
        world.send(dual_band_reports(samples, scope))
    world.until(lambda: world.events("model_promoted", scope))


def assert_no_fault(world):
    assert not any(each.task.done() and each.task.exception() for each in world.processes)
    assert [*world.events("state_unusable"), *world.events("learner_failed")] == []
    assert world.letters() == []


def test_the_largest_measurements_are_saved_and_restored(world):
    rng = Random(0)
    world.start()
    for _ in range(70):
        names = (rng.randbytes(MAX_ID_CHARS // 2).hex() for _ in range(MAX_APS))
        measure(world, "big", {name: rng.uniform(-120, -60) for name in names})
    world.run(5)
    world.restart()
    assert_no_fault(world)
    assert world.events("restored")[0]["detail"]["samples"] == 70


NAMES = st.text(min_size=1, max_size=5) | st.sampled_from(["\0", '"', "0", "\U0001f4e1" * 200])
METRES = st.none() | st.floats(-MAX_METRES, MAX_METRES)
MEASUREMENTS = st.fixed_dictionaries(
    {
        "levels": st.dictionaries(
            NAMES.filter(lambda name: "\n" not in name and name != "serving"),
            st.none() | st.floats(-1000, 0, exclude_max=True),
            max_size=4,
        ),
        # None, seconds, the present, microseconds, nanoseconds, and the most that Kafka takes.
        "stamp_ms": st.sampled_from([-1, 18 * 10**8, 0, 18 * 10**14, 18 * 10**17, 2**63 - 1]),
        "time": st.floats(0, MAX_SECONDS),
        "ue": NAMES,
        "x_m": METRES,
        "y_m": METRES,
    }
)


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(NAMES, st.booleans(), st.lists(MEASUREMENTS, min_size=1, max_size=6))
@example("s0", True, [{"levels": {"a": -90.0}, "stamp_ms": 18 * 10**14}] * 4)
def test_whatever_is_saved_loads_again(app, scope, has_model, measurements):
    with pytest.MonkeyPatch.context() as patch, World(app, patch) as world:
        world.start()
        if has_model and scope.isalnum():
            train(world, scope)
        for fields in measurements:
            measure(world, scope, **fields)
            world.run(0.6)
        # Killed with input answered but not saved, which the heir learns from and then saves.
        world.run(0.5)
        world.restart().terminate()
        held, restarted_at = world.snapshots(scope)[-1]["samples"], time.time()
        world.restart()
        assert_no_fault(world)
        assert world.events("restored")[-1]["time"] > restarted_at
        assert world.events("restored")[-1]["detail"]["samples"] == held


def test_a_real_learner_is_put_back_as_it_was(app, monkeypatch):
    def brittle(scope):
        learner = app.new_learner(scope)

        def answer(questions, *rest, answer=learner.answer):
            outcome = answer(questions, *rest)
            assert all(each["ue"] != "poison" for each in questions)
            return outcome

        learner.answer = answer
        return learner

    with World(replace(app, new_learner=brittle), monkeypatch) as world:
        world.start()
        train(world, "s0")
        world.run(5)
        before, question = world.snapshots()[-1], request if app.contract.feedback else report
        measure(world, "s0", {"a": -90.0})
        world.run(0.2)
        world.send([question("s0", ue="poison"), question("s0")])
        world.run(3)
        world.restart()
        after = world.snapshots()[-1]
        assert (len(world.letters()), world.answers()[-1]["model_version"] > 0) == (1, True)
        assert (after["phase"], after["samples"]) == (before["phase"], before["samples"] + 1)


def test_a_long_backlog_keeps_its_order_around_a_record_that_is_refused(world):
    ask = request if world.contract.feedback else report
    questions = [ask("centre") for _ in range(1800)]
    questions[700]["time"] = "noon"
    world.send(questions)
    world.start()
    world.until(lambda: len(world.answers()) >= 1799)
    assert [each["id"] for each in world.answers()] == [
        each["id"] for each in questions if each["time"] != "noon"
    ]
    assert len(world.letters()) == 1
