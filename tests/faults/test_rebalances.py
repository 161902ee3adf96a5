"""Several workers in one group."""

import signal
import time
from collections import defaultdict

import pytest

from tests.support.system import until

pytestmark = pytest.mark.slow_fault


def wait_for_shares(workers):
    """Until each has some of the three partitions, and together they have each once."""

    def shared_out():
        owned = [worker.health()["partitions"] for worker in workers]
        return all(owned) and sorted(n for numbers in owned for n in numbers) == [0, 1, 2]

    until(shared_out, 120)


def assert_versions_never_fall(drill):
    seen = defaultdict(int)
    for metric in drill.plain.read_to_end("metrics"):
        if metric["kind"] == "snapshot":
            assert metric["model_version"] >= seen[metric["scope"]]
            seen[metric["scope"]] = metric["model_version"]


def test_two_workers_join_and_one_is_killed(drill):
    workers = [drill.reach_blind()]
    joined_at = time.time()
    for _ in range(2):
        workers.append(drill.worker())
        wait_for_shares(workers)
    drill.wait_for_answers()
    assert drill.ledger.balance().duplicates == 0
    workers.pop(0).kill()
    wait_for_shares(workers)
    drill.wait_for_answers()
    drill.assert_nothing_lost()
    later = [answer for answer in drill.ledger.answers() if answer["decided_at"] > joined_at]
    assert all(answer["model_version"] > 0 for answer in later)
    assert not any(answer[drill.ledger.ask_field] == "training" for answer in later)
    assert_versions_never_fall(drill)


@pytest.mark.parametrize("app", ["decoupling"])
def test_a_hung_worker_gives_up_its_partitions(drill):
    hung = drill.reach_blind("--stall-timeout-s=600", sabotage="hang")
    hung.send_signal(signal.SIGUSR1)
    wait_for_shares([drill.worker()])
    drill.wait_for_answers()
    drill.assert_nothing_lost()


def test_a_frozen_worker_wakes_up(drill):
    frozen = drill.reach_blind("--stall-timeout-s=600")
    frozen.send_signal(signal.SIGSTOP)
    drill.plain.read_to_end("metrics")
    old = sum(snapshot["model_version"] for snapshot in drill.ledger.snapshots().values())
    heir = drill.worker()
    until(lambda: sum(s["model_version"] for s in drill.ledger.snapshots().values()) > old + 3, 180)
    learned = drill.come_to_rest(heir)

    answered = len(drill.plain.read_to_end(drill.ledger.answer_topic))
    woke_at = time.time()
    frozen.send_signal(signal.SIGCONT)
    wait_for_shares([frozen, heir])
    heir.terminate()
    wait_for_shares([frozen])
    assert drill.learned(woke_at) == learned
    # At most the fetch in which it froze, and none of the thousands that it slept through.
    assert drill.assert_nothing_lost().answers - answered < 500
    assert_versions_never_fall(drill)
