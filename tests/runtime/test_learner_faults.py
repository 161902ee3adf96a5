"""A learner goes wrong, and only its own scope notices."""

from dataclasses import replace

import numpy as np
import pytest

from semiblind.stream_apps.runtime.dispatch import Dispatcher
from semiblind.stream_apps.runtime.guard import MOST_FAULTS
from semiblind.stream_apps.state.npz import pack_model
from tests.runtime.tally import SCOPES, TALLY, Tally, fit, lessons
from tests.support.messages import report


class Brittle(Tally):
    """It goes wrong as a report's UE says, and only after it has counted the report."""

    is_poisoned = False

    def answer(self, questions, now, stale=False):
        outcome, ues = super().answer(questions, now, stale), {each["ue"] for each in questions}
        self.is_poisoned |= "later" in ues
        if "raise" in ues or ("crowd" in ues and len(questions) > 1):
            raise KeyError("oh no")
        if "event" in ues:
            self._emit("odd", count=np.int64(7))
        if "mute" in ues:
            outcome.answers.pop()
        if ues & {"huge", "object"}:
            outcome.answers[-1]["beams"] = "x" * 10**6 if "huge" in ues else object()
        return outcome

    def figures(self):
        assert not self.is_poisoned
        return super().figures()


@pytest.fixture
def app():
    return replace(TALLY, new_learner=Brittle)


def poison(ue="raise"):
    return lessons(1, ["centre"])[0] | {"ue": ue}


def learned(world, scope="centre"):
    return [world.snapshots(scope)[-1][figure] for figure in ("samples", "labels")]


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ("raise", "KeyError: 'oh no'"),
        ("mute", "0 answers"),
        ("huge", "bytes"),
        ("object", "serialize"),
    ],
)
@pytest.mark.parametrize("then", ["goes on", "is killed"])
def test_only_the_record_that_causes_a_fault_is_refused(world, how, words, then):
    worker = world.start()
    world.run(12.2, lambda: world.send(lessons(7)))
    world.send([*lessons(4), bad := poison(how), *lessons(5)])
    world.run(3)
    [letter], [event] = world.letters(), world.events("learner_failed")
    assert bad["id"] in letter["value"]
    assert words in letter["reason"] == event["detail"]["reason"]
    assert worker.series()["learner_failures_total"] == 1
    if then == "is killed":
        world.restart()
    world.send(lessons(1))
    world.run(35)
    assert len(world.answers()) == 101 * len(SCOPES)
    assert [learned(world, scope) for scope in SCOPES] == [[101, 101]] * len(SCOPES)
    assert world.snapshots("centre")[-1]["model_version"]


def test_a_fault_that_no_one_record_causes_is_counted_and_refuses_nothing(world):
    world.start()
    world.send([*lessons(3), poison("crowd")])
    world.run(3)
    assert (len(world.events("learner_failed")), world.repeats()) == (1, 0)
    assert learned(world) == [4, 4]


def test_an_event_whose_detail_is_not_json_is_published_as_text(world):
    world.start()
    world.send([poison("event")])
    assert world.until(lambda: world.events("odd"))[0]["detail"] == {"count": "7"}


def test_harm_that_shows_only_at_the_next_save_is_undone(world):
    worker = world.start()
    world.send(lessons(5))
    world.run(3)
    world.send([poison("later")])
    world.run(3)
    world.send(lessons(1))
    world.run(35)
    assert (len(world.events("learner_failed")), worker.health()["status"]) == (1, "ok")
    assert learned(world) == [6, 6]


def test_a_scope_that_keeps_failing_is_quarantined_with_all_that_it_had_learned(world):
    worker = world.start()
    world.send([*lessons(20), *(poison() for _ in range(MOST_FAULTS)), *lessons(1)])
    world.run(3)
    [event] = world.events("state_unusable")
    assert "oh no" in world.letters()[-1]["reason"] == event["detail"]["reason"]
    assert len(world.letters()) == MOST_FAULTS + 1
    assert len(world.answers()) == 21 * len(SCOPES) - 1
    worker.terminate()
    world.start()
    world.run(3)
    assert learned(world) == [20, 20]


def test_rare_faults_never_add_up_to_a_quarantine(world):
    world.start()
    for _ in range(MOST_FAULTS + 1):
        world.send([poison()])
        world.run(70)
    assert not world.events("state_unusable")


def test_a_fault_while_the_samples_are_still_on_their_way_forgets_none(world):
    worker = world.start()
    world.send(lessons(100))
    world.run(3)
    worker.terminate()
    world.cluster.slow_topics = {"decoupling.samples": 2}
    world.start()
    world.send([*lessons(2), poison(), *lessons(2)])
    world.until(world.letters)
    assert not world.events("restored")
    world.run(15)
    world.restart()
    assert learned(world) == [104, 104]


def half_adopt(learner, model):
    learner.version += 1
    raise ValueError("the weights are not finite")


def adopt_too_much(learner, model):
    learner._install({"weights": np.random.default_rng(0).random(200_000)})


@pytest.mark.parametrize(
    ("method", "fault", "words"),
    [
        ("_adopt", half_adopt, "not finite"),
        ("_adopt", adopt_too_much, "more than a Kafka record holds"),
        ("_due_fit", lambda _: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_fit_that_cannot_be_used_fails_and_the_model_stays(world, method, fault, words):
    world.start()
    world.send(lessons(10, ["centre"]))
    world.run(3)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Brittle, method, fault)
        world.send(lessons(10, ["centre"]))
        assert words in world.until(lambda: world.events("fit_failed"))[0]["detail"]["reason"]
        world.send([report()])
        world.run(1)
        assert world.answers()[-1]["model_version"] == 1
    world.until(lambda: world.events("model_promoted")[-1]["model_version"] == 2)
    assert not world.events("learner_failed")


@pytest.mark.parametrize(("method", "action"), [("_install", "import"), ("_reopen", "retrain")])
def test_a_command_on_which_the_learner_fails_is_refused(world, monkeypatch, method, action):
    world.start()
    world.send(lessons(1))
    world.run(1)
    monkeypatch.setattr(Brittle, method, lambda *_: 1 / 0)
    reply = world.command("centre", action, pack_model(fit(1)))
    assert "ZeroDivisionError" in reply["detail"]["reason"]


@pytest.mark.parametrize("method", ["__init__", "restore", "recall"])
def test_a_learner_that_fails_to_come_back_is_quarantined_alone(world, monkeypatch, method):
    world.start()
    world.send(lessons(1))
    world.run(3)

    def fail_in_the_centre(learner, *arguments):
        getattr(Tally, method)(learner, *arguments)
        return 1 / (learner.scope != "centre") and None

    monkeypatch.setattr(Brittle, method, fail_in_the_centre)
    world.restart()
    assert [event["scope"] for event in world.events("state_unusable")] == ["centre"]
    assert len(world.events("restored")) == len(SCOPES) - 1


def test_a_fault_of_the_runtime_ends_the_worker_and_commits_nothing(world):
    worker = world.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Dispatcher, "_refuse", lambda *_: 1 / 0)
        world.send([*lessons(3), poison()])
        world.until(worker.task.done)
    assert isinstance(worker.task.exception(), ZeroDivisionError)
    world.restart()
    assert len(world.letters()) == 1
    assert learned(world) == [3, 3]
