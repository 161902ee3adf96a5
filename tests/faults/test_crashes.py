"""One worker, and what goes wrong inside it."""

import signal
import time

import numpy as np
import pytest

from tests.faults.drill import fit_process, hold_next_fit
from tests.support.system import until

LONG_WINDOW = {
    "decoupling": ["--training-samples=5000", "--max-samples=5000"],
    "beams": ["--warmup-sweeps=5000"],
}


def kill_and_replace(drill, worker, *options):
    """Each scope's last published snapshot, and the event in which it was restored."""
    worker.kill()
    worker.wait()
    drill.plain.read_to_end("metrics")
    before = drill.ledger.snapshots()
    drill.worker(*options)
    drill.wait_for_answers()
    until(lambda: drill.restored().keys() == drill.scopes)
    return [(before[scope], event) for scope, event in drill.restored().items()]


def assert_nothing_forgotten(pairs):
    for snapshot, restored in pairs:
        assert restored["detail"]["phase"] == snapshot["phase"]
        assert restored["detail"]["samples"] >= snapshot["samples"]
        assert restored["model_version"] >= snapshot["model_version"]


@pytest.mark.slow_fault
def test_kill_in_the_training_window(drill):
    worker = drill.worker(*LONG_WINDOW[drill.app])
    drill.start_load()
    drill.wait_for_all(lambda snapshot: snapshot["samples"] >= 20)
    pairs = kill_and_replace(drill, worker, *LONG_WINDOW[drill.app])
    assert {snapshot["phase"] for snapshot, _ in pairs} == {"training"}
    assert_nothing_forgotten(pairs)
    drill.assert_nothing_lost()


@pytest.mark.slow_fault
@pytest.mark.parametrize("app", ["decoupling"])
def test_kill_during_a_fit(drill):
    worker = drill.reach_blind()
    orphan = hold_next_fit(worker)
    pairs = kill_and_replace(drill, worker)
    assert_nothing_forgotten(pairs)
    versions = sum(event["model_version"] for _, event in pairs)
    until(lambda: sum(s["model_version"] for s in drill.ledger.snapshots().values()) > versions)
    assert not orphan.is_running() or orphan.status() == "zombie"
    drill.assert_nothing_lost()


def test_kill_in_the_blind_phase(drill):
    worker = drill.reach_blind()
    killed_at = time.time()
    assert_nothing_forgotten(kill_and_replace(drill, worker))
    drill.assert_nothing_lost()
    later = [answer for answer in drill.ledger.answers() if answer["decided_at"] > killed_at]
    assert not any(answer[drill.ledger.ask_field] == "training" for answer in later)


@pytest.mark.slow_fault
def test_kill_at_rest_changes_nothing(drill, tmp_path):
    worker = drill.reach_blind()
    learned, scope = drill.come_to_rest(worker), min(drill.scopes)
    drill.system.run("model", "export", drill.app, scope, tmp_path / "before.npz")
    worker.kill()
    assert drill.relearned() == learned
    drill.system.run("model", "export", drill.app, scope, tmp_path / "after.npz")
    before, after = (dict(np.load(tmp_path / name)) for name in ("before.npz", "after.npz"))
    np.testing.assert_equal(after, before)
    drill.assert_nothing_lost()


def test_sigterm_leaves_no_duplicates(drill):
    worker = drill.reach_blind()
    helper = fit_process(worker)
    worker.terminate()
    # A drain that takes more than 8 seconds ends with status 1.
    assert worker.wait(60) == 0
    assert not helper.is_running()
    drill.worker()
    drill.wait_for_answers()
    assert drill.assert_nothing_lost().duplicates == 0


@pytest.mark.slow_fault
@pytest.mark.parametrize(("app", "trouble"), [("beams", "raise"), ("decoupling", "hang")])
def test_the_batch_handler_fails(drill, trouble):
    worker = drill.reach_blind("--stall-timeout-s=8", sabotage=trouble)
    worker.send_signal(signal.SIGUSR1)
    assert worker.wait(90) == 1
    assert ("ZeroDivisionError" if trouble == "raise" else "Timeout") in worker.log
    drill.worker()
    drill.wait_for_answers()
    drill.assert_nothing_lost()


@pytest.mark.slow_fault
@pytest.mark.parametrize(("app", "trouble"), [("beams", "dies"), ("decoupling", "hangs")])
def test_the_fitting_process(drill, trouble):
    worker = drill.reach_blind("--fit-timeout-s=10")
    helper = hold_next_fit(worker)
    if trouble == "dies":
        helper.kill()
    drill.wait_for_answers()
    [failure, *_] = until(lambda: drill.plain.events("fit_failed"))
    assert ("ended" if trouble == "dies" else "more than 10 s") in failure["detail"]["reason"]
    until(lambda: drill.plain.events("model_promoted")[-1]["time"] > failure["time"], 180)
    assert drill.assert_nothing_lost().duplicates == 0


@pytest.mark.slow_fault
def test_the_same_input_twice(drill):
    learned, now = drill.come_to_rest(drill.reach_blind()), time.time()
    for topic in [drill.ledger.input_topic] + ["beams.feedback"] * (drill.app == "beams"):
        drill.plain.send(topic, list(drill.plain.read_to_end(topic)))
    balance = drill.assert_nothing_lost()
    assert balance.duplicates == balance.inputs
    again = drill.learned(now)
    for figure in ("samples", "labels"):
        assert [again[s][figure] for s in learned] == [learned[s][figure] for s in learned]
    # The repeats ask for audits that no UE makes, which may withhold the figure but not move it.
    assert all(again[s]["accuracy"] in (learned[s]["accuracy"], None) for s in learned)
