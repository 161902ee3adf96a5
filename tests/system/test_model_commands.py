import json

import numpy as np
import pytest

from semiblind.kafka.reader import Reader
from semiblind.kafka.topics import home_partition
from tests.support.messages import dual_band_reports, report, sweeps
from tests.support.system import until

LESSONS = {
    "decoupling": lambda scope: ("decoupling.reports", dual_band_reports(400, scope)),
    "beams": lambda scope: ("beams.feedback", sweeps(400, scope)),
}


def train(system, app, scope):
    worker = system.worker(app)
    system.plain.send(*LESSONS[app](scope))
    until(lambda: system.plain.snapshot(scope).get("samples") == 400)
    until(lambda: system.plain.snapshot(scope)["model_version"])
    return worker


def listed(system):
    scopes = json.loads(system.run("model", "list", "--json").stdout)["scopes"]
    return {scope["scope"]: scope for scope in scopes}


def pin_and_roll_back(system, app, saved):
    system.run("model", "import", app, "old", saved, "--pin")
    assert "is pinned" in system.run("model", "retrain", app, "old", status=1).stderr
    now, before, *_ = json.loads(system.run("model", "history", app, "old", "--json").stdout)[
        "models"
    ]
    assert (now["origin"], now["pinned"], before["origin"]) == ("import", True, "fit")
    assert f"Version {before['version']} " in system.run("model", "rollback", app, "old").stdout
    assert f"rollback to {before['version']}" in system.run("model", "history", app, "old").stdout
    assert (
        "no earlier version 99" in system.run("model", "rollback", app, "old", 99, status=1).stderr
    )
    system.run("model", "unpin", app, "old")


@pytest.mark.parametrize("app", ["decoupling", "beams"])
def test_a_model_can_be_seen_saved_put_back_retrained_and_forgotten(system, tmp_path, app):
    saved, copied = tmp_path / "saved.npz", tmp_path / "copied.npz"
    train(system, app, "old")
    assert listed(system)["old"]["phase"] == "blind"

    system.run("model", "export", app, "old", saved)
    assert "exists" in system.run("model", "export", app, "old", saved, status=1).stderr
    system.run("model", "import", app, "new", saved)
    system.run("model", "export", app, "new", copied)
    np.testing.assert_equal(dict(np.load(copied)), dict(np.load(saved)))

    if app == "decoupling":
        pin_and_roll_back(system, app, saved)

    system.run("model", "retrain", app, "old")
    assert listed(system)["old"]["phase"] == "training"
    system.run("model", "forget", app, "old", "--yes")
    assert listed(system).keys() == {"new"}
    assert "no scope 'old'" in system.run("model", "retrain", app, "old", status=1).stderr

    np.savez(copied, format_version=2, weights=np.ones(3))
    assert "not a" in system.run("model", "import", app, "new", copied, status=1).stderr
    assert listed(system)["new"]["model_version"] == 1


def stored(system):
    with Reader(system.kafka) as reader:
        topic = system.kafka.topic("decoupling.state")
        return {m.key(): m.value() for m in reader.read_all(topic) if b"centre" in m.key()}


def test_a_damaged_record_is_reported_and_never_overwritten(system):
    worker = train(system, "decoupling", "centre")
    worker.terminate()
    worker.wait()
    [(key, value)] = [item for item in stored(system).items() if b"counters" in item[0]]
    partition = home_partition("centre", 3)
    system.plain.send("decoupling.state", [value[:-1] + b"?"], key, partition=partition)
    damaged = stored(system)

    system.worker("decoupling")
    system.plain.send("decoupling.reports", [report("centre")])
    [letter] = until(lambda: system.plain.read("dead-letters"))
    [event] = until(lambda: system.plain.events("state_unusable"))
    assert "checksum" in letter["reason"]
    assert letter["reason"] == event["detail"]["reason"]
    assert "checksum" in listed(system)["centre"]["error"]
    assert stored(system) == damaged

    system.run("model", "forget", "decoupling", "centre", "--yes")
    system.plain.send("decoupling.reports", [again := report("centre")])
    until(lambda: again["id"] in {d["id"] for d in system.plain.read("decoupling.decisions")})
