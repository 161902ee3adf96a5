import json
import time

import pytest

from semiblind.stream_apps.state.history import MAX_KEPT, History, Reign
from semiblind.stream_apps.state.loading import load_scopes
from semiblind.stream_apps.state.npz import pack_model, unseal_model
from semiblind.stream_apps.state.records import history_key
from tests.runtime.memory import PARTITIONS
from tests.runtime.tally import Tally, fit, lessons
from tests.support.messages import report


def refit(world, times):
    for _ in range(times):
        world.send([*lessons(10, ["centre"]), *(report() for _ in range(200))])
        world.run(3)


def history(world):
    return load_scopes(world.cluster.compacted("decoupling.state"))["centre"].history()


def test_a_command_that_is_delivered_twice_is_obeyed_once(world):
    worker = world.start()
    refit(world, 1)
    world.command("centre", "forget", id="twice")
    refit(world, 1)
    worker.terminate()
    world.start()
    world.command("centre", "forget", id="twice")
    world.run(3)
    assert len(world.events("command_done")) == 1
    assert history(world).current.version == 1


def send_forget(world, padding=b"", timeout_s=5, **where):
    line = {"id": "late", "scope": "centre", "action": "forget", "timeout_s": timeout_s}
    value = json.dumps(line).encode() + b"\n" + padding
    world.cluster.append("decoupling.commands", "centre", value, **where)


@pytest.mark.parametrize("partition", range(PARTITIONS))
@pytest.mark.parametrize(("timeout_s", "event"), [(15, "command_refused"), (25, "command_done")])
def test_a_command_expires_when_its_sender_stops_waiting(world, partition, timeout_s, event):
    worker = world.start()
    refit(world, 1)
    worker.terminate()
    send_forget(world, timeout_s=timeout_s, partition=partition)
    world.run(20)
    world.restart()
    [reply] = [each for each in world.events() if each["detail"].get("id") == "late"]
    is_kept = "centre" in load_scopes(world.cluster.compacted("decoupling.state"))
    assert (reply["event"], is_kept) == (event, event == "command_refused")


def test_a_command_from_a_slow_clock_is_obeyed(world):
    world.start()
    refit(world, 1)
    send_forget(world, stamp_ms=int((time.time() - 3600) * 1000))
    world.until(lambda: world.events("command_done"))


def test_a_command_that_is_too_large_to_forward_gets_a_dead_letter(world):
    world.start()
    for partition in range(PARTITIONS):
        send_forget(world, b"x" * 990_000, partition=partition)
    world.run(2)
    assert ["too large" in each["reason"] for each in world.letters()] == [True] * (PARTITIONS - 1)


def test_a_pinned_model_stays_through_new_samples_and_a_restart(world):
    worker = world.start()
    refit(world, 1)
    done = world.command("centre", "import", pack_model(fit(7)), pin=True)
    worker.freeze()
    world.start()
    refit(world, 2)
    latest = world.snapshots()[-1]
    assert (latest["model_version"], latest["pinned"]) == (done["model_version"], True)
    assert latest["samples"] == 30
    assert "unpin" in world.command("centre", "retrain")["detail"]["reason"]
    world.command("centre", "unpin")
    world.run(3)
    assert history(world).current.version == done["model_version"] + 1


def test_the_reply_to_an_import_has_the_learners_warning(world, monkeypatch):
    monkeypatch.setattr(Tally, "_install", lambda self, model: {"warning": "from elsewhere"})
    world.start()
    done = world.command("centre", "import", pack_model(fit(7)))
    assert (done["event"], done["detail"]["warning"]) == ("command_done", "from elsewhere")


def test_the_history_topic_holds_just_the_models_that_are_listed(world):
    worker = world.start()
    refit(world, 2)
    world.command("centre", "import", pack_model(fit(-1)))
    worker.terminate()
    world.start()
    refit(world, 6)
    kept = {each.version: each for each in history(world).earlier}
    stored = world.cluster.compacted("decoupling.history")
    assert stored.keys() == {history_key("centre", version) for version in kept}
    fitted_on = {v: int(unseal_model(stored[history_key("centre", v)])["samples"]) for v in kept}
    assert fitted_on == {1: 10, 2: 20, 3: -1, 7: 60}
    assert kept[3].origin == "import"

    world.command("centre", "forget")
    assert not world.cluster.compacted("decoupling.history")
    assert not world.cluster.compacted("decoupling.samples")
    assert all(b"centre" not in key for key in world.cluster.compacted("decoupling.state"))


def test_routine_refits_do_not_flush_out_older_models():
    models, week = History(), 7 * 24 * 60
    for minute in range(1, week):
        models.succeed(Reign(minute, 60 * minute, "import" if minute == 500 else "fit"))
    ages = [week - each.version for each in models.earlier]
    assert len(ages) == MAX_KEPT
    assert {499, 500} <= {each.version for each in models.earlier}
    for youngest, oldest in [(0, 6), (10, 600), (600, 6000)]:
        assert any(youngest < age <= oldest for age in ages)


def test_one_rollback_after_another_goes_further_back():
    models = History()
    for version in (1, 2, 3):
        models.succeed(Reign(version, version, "import"))
    visited = []
    while previous := models.previous():
        visited.append(previous.version)
        models.succeed(Reign(models.current.version + 1, 9, "rollback", previous.version))
    assert visited == [2, 1]
