"""The real learners on the real runtime, under their emulators."""

from itertools import islice

import pytest

from semiblind.apps import APPS


@pytest.fixture(params=["decoupling", "beams"])
def app(request):
    described = APPS[request.param]
    return described.stream_app(lambda _: described.settings())


def test_state_and_metrics_write_less_than_two_messages_a_second(world):
    described, cluster, contract = APPS[world.app.name], world.cluster, world.contract
    fleet = described.fleet(described.scenario("paper"), "run")
    steps = (fleet.step(step * fleet.step_s) for step in range(1, 10**6))
    questions = (q for step in steps for q in step if q[contract.scope] in ("centre", "s0"))

    def exchange(count):
        world.send(fleet.obey(world.answers()), contract.feedback)
        cluster.recreate(contract.answers.topic)
        world.send(islice(questions, count))

    world.start()
    world.run(10, lambda: exchange(60))
    topics = [*contract.stores, "metrics"]
    written, sent = cluster.size_bytes(*topics), cluster.size_bytes(*contract.inputs)
    fits = world.processes[0].monitor.fits["done"]
    world.run(900, lambda: exchange(2))
    written, sent = (
        cluster.size_bytes(*topics) - written,
        cluster.size_bytes(*contract.inputs) - sent,
    )
    print({topic: cluster.size_bytes(topic) for topic in topics}, written, sent, written / sent)
    assert world.processes[0].monitor.fits["done"] > fits
    assert written < sent
