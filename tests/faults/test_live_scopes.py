"""What an operator did not mean to do to a scope that is in use."""

import json

import pytest

from tests.support.system import until


@pytest.mark.parametrize("app", ["decoupling", pytest.param("beams", marks=pytest.mark.slow_fault)])
def test_replay_trains_a_scope_that_has_a_model_only_if_it_is_named(drill, tmp_path):
    system, topic = drill.system, drill.ledger.input_topic
    system.run("emulate", drill.app, "--record", file := tmp_path / "drive.csv", "--rows=300")
    drill.worker()
    system.run("replay", drill.app, file, "--rate=1000")
    live = min(event["scope"] for event in until(lambda: drill.plain.events("model_promoted")))
    refused = system.run("replay", drill.app, file, status=1)
    assert "has a model" in refused.stderr
    assert "--scope" in refused.stderr
    assert len(drill.plain.read_to_end(topic)) == 300
    named = system.run("replay", drill.app, file, "--rate=1000", "--json", f"--scope={live}")
    assert json.loads(named.stdout)["answers"] == 300


@pytest.mark.slow_fault
@pytest.mark.parametrize("app", ["decoupling"])
def test_a_forget_that_timed_out_is_never_carried_out(drill):
    worker = drill.reach_blind()
    worker.terminate()
    worker.wait()
    forget = "model", "forget", drill.app, "north", "--yes", "--timeout-s=1"
    assert "has expired" in drill.system.run(*forget, status=1).stderr
    assert drill.relearned()["north"]["model_version"] > 0
    [refusal] = until(lambda: drill.plain.events("command_refused"))
    assert "expired" in refusal["detail"]["reason"]
