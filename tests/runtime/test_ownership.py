"""Partitions change hands."""

import random
import time
from collections import Counter, defaultdict
from itertools import pairwise

import pytest

from semiblind.kafka.writer import WriteError
from tests.runtime.tally import SCOPES, lessons
from tests.support.messages import report


def load(world, seconds, count=2):
    world.run(seconds, lambda: world.send(lessons(count)))


def assert_each_learned_once(world):
    """By a last owner, which has nothing but the topics."""
    world.run(3)
    for process in world.processes:
        process.freeze()
    world.start()
    world.run(3)
    sent = Counter(message["cluster"] for message in world.cluster.read("decoupling.reports"))
    for scope, count in sent.items():
        snapshots = world.snapshots(scope)
        assert (snapshots[-1]["samples"], snapshots[-1]["labels"]) == (count, count)
        for figure in ("model_version", "samples"):
            assert all(a[figure] <= b[figure] for a, b in pairwise(snapshots))


def test_workers_come_and_go_without_a_repeat(world):
    first = world.start()
    load(world, 8)
    second = world.start(wait=False)
    load(world, 5)
    assert (first.health()["partitions"], second.health()["partitions"]) == ([0, 2], [1, 3])
    first.terminate()
    load(world, 5)
    assert_each_learned_once(world)
    assert world.repeats() == 0


def test_unmoved_scopes_go_on_and_moved_ones_answer_before_their_samples(world):
    first = world.start()
    load(world, 8)
    world.cluster.slow_topics = {"decoupling.state": 2, "decoupling.samples": 20}
    second = world.start(wait=False)
    load(world, 10)
    assert not world.events("restored")
    assert not second.fit_starts
    times = defaultdict(list)
    for answer in sorted(world.answers(), key=lambda answer: answer["decided_at"]):
        times[answer["cluster"]].append(answer["decided_at"])
        assert answer["model_version"] or len(times[answer["cluster"]]) < 20
    pauses = {scope: max(b - a for a, b in pairwise(each)) for scope, each in times.items()}
    stayed = {scope.name for scope in first.ownership.scopes()}
    assert 0 < len(stayed) < len(SCOPES)
    assert all(pause < (1.1 if scope in stayed else 4) for scope, pause in pauses.items())
    assert world.repeats() == 0

    load(world, 35)
    assert {event["scope"] for event in world.events("restored")} == set(SCOPES) - stayed
    world.cluster.slow_topics = {}
    assert_each_learned_once(world)


def test_a_kill_repeats_a_second_and_forgets_nothing_that_was_unsaved(world):
    first = world.start()
    load(world, 20.5, count=1)
    assert any(scope.unsaved_from for scope in first.ownership.scopes())
    first.freeze()
    announced = {each["scope"]: each for each in world.snapshots()}
    world.start()
    world.run(1)
    for event in world.events("restored"):
        assert event["detail"]["samples"] >= announced[event["scope"]]["samples"]
    assert_each_learned_once(world)
    assert world.repeats() <= len(SCOPES)


def test_a_worker_frozen_in_its_first_save_cannot_outrank_its_heir(world):
    zombie = world.start()
    world.run(2)
    zombie.connection.before_commit = zombie.freeze
    world.send(lessons(1))
    world.until(lambda: zombie.is_frozen)
    zombie.connection.before_commit = lambda: None
    heir = world.start()
    load(world, 15)
    heir.freeze()
    answered = len(world.answers())
    zombie.thaw()
    world.run(15)
    assert zombie.health()["partitions"] == [0, 1, 2, 3]
    assert len(world.answers()) - answered <= 2 * len(SCOPES)
    assert all(world.snapshots(scope)[-1]["model_version"] for scope in SCOPES)
    assert_each_learned_once(world)


@pytest.mark.parametrize("heir_stays", [True, False])
def test_a_woken_worker_answers_nothing_that_its_heir_has_answered(world, heir_stays):
    sleeper = world.start()
    load(world, 5)
    world.run(2)
    sleeper.freeze()
    heir = world.start()
    load(world, 10)
    if not heir_stays:
        heir.terminate()
    sleeper.thaw()
    load(world, 10)
    assert sleeper.health()["partitions"]
    assert_each_learned_once(world)
    assert world.repeats() == 0


def test_a_worker_that_loses_only_its_coordinator_goes_on(world):
    worker = world.start()
    load(world, 3)
    worker.connection.reaches_group = False
    load(world, 12)
    assert world.repeats() == 0
    assert "out of touch" in worker.health()["reason"]
    worker.connection.reaches_group = True
    load(world, 3)
    assert not world.events("restored")
    assert_each_learned_once(world)
    assert world.repeats() == 0


@pytest.mark.parametrize("mishap", ["deleted", "rewound"])
def test_without_the_groups_offsets_no_input_or_command_comes_again(world, mishap):
    worker = world.start()
    world.send(lessons(20))
    world.run(2)
    world.command("centre", "forget")
    world.send(lessons(30, ["centre"]))
    world.run(3)
    worker.terminate()
    world.cluster.offsets = {} if mishap == "deleted" else dict.fromkeys(world.cluster.offsets, 0)
    world.start()
    world.run(3)
    assert world.repeats() == 0
    assert len(world.events("command_done")) == 1
    assert world.snapshots("centre")[-1]["samples"] == 30


def test_an_operator_can_skip_a_backlog(world):
    world.start().terminate()
    world.send(lessons(50))
    world.cluster.offsets = {at: len(world.cluster.logs[at]) for at in world.cluster.offsets}
    world.start()
    world.send([latest := report()])
    world.run(1)
    assert [answer["id"] for answer in world.answers()] == [latest["id"]]


@pytest.mark.parametrize("topics", [["state", "samples", "history"], ["samples"], ["reports"]])
@pytest.mark.parametrize("then_s", [0, 5])
def test_topics_made_anew_under_a_worker_lose_nothing(world, topics, then_s):
    worker = world.start()
    world.send(lessons(100))
    world.run(5)
    for topic in topics:
        world.cluster.recreate(f"decoupling.{topic}")
    world.run(then_s)
    worker.terminate()
    assert {event["scope"] for event in world.events("state_rewritten")} == set(SCOPES)
    world.send(lessons(120))
    world.start()
    world.run(5)
    assert [world.snapshots(scope)[-1]["samples"] for scope in SCOPES] == [220] * len(SCOPES)
    assert all(event["model_version"] for event in world.events("restored"))


def test_a_new_input_topic_is_read_from_its_start(world):
    worker = world.start()
    world.send(lessons(5))
    world.run(2)
    worker.terminate()
    world.cluster.recreate("decoupling.reports")
    world.send(lessons(8))
    world.start()
    world.run(2)
    assert len(world.answers()) == 13 * len(SCOPES)


def test_input_whose_answer_was_refused_is_not_committed(world):
    worker = world.start()
    world.cluster.refused_topics = {"decoupling.decisions"}
    world.send(lessons(3))
    world.until(worker.task.done)
    assert isinstance(worker.task.exception(), WriteError)
    world.cluster.refused_topics = set()
    world.start()
    assert_each_learned_once(world)
    assert world.repeats() == 0


def test_a_fit_that_ends_after_its_scope_moved_is_discarded(world):
    first, world.fit_s = world.start(), 5
    world.send(lessons(20))
    world.until(lambda: first.fit_starts)
    first.connection.reaches_group = False
    world.fit_s = 0.1
    first.freeze()
    world.start()
    world.run(5)
    first.thaw()
    world.run(2)
    assert {event["model_version"] for event in world.events("model_promoted")} == {1}
    assert_each_learned_once(world)


@pytest.mark.parametrize("seed", range(3))
def test_random_faults_lose_nothing(world, seed):
    rng, workers = random.Random(seed), [world.start()]
    for _ in range(12):
        victim, fault = (
            rng.choice(workers),
            rng.choice(["join", "kill", "stop", "freeze", "outage"]),
        )
        if fault == "freeze":
            victim.freeze()
            load(world, rng.uniform(1, 12), count=1)
            victim.thaw()
        elif fault == "outage":
            world.cluster.is_up, until = False, time.monotonic() + rng.uniform(1, 12)
            world.until(lambda: time.monotonic() > until)  # noqa: B023
            world.cluster.is_up = True
        else:
            if fault != "join" or len(workers) == 3:
                workers.remove(victim)
                victim.freeze() if fault == "kill" else victim.terminate()
            workers.append(world.start(wait=False))
        load(world, rng.uniform(0, 8), count=1)
    world.run(10)
    assert_each_learned_once(world)
    assert world.repeats() < len(world.answers()) / 5
