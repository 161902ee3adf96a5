"""A real learner on the real runtime, under its emulator."""

from itertools import count, islice

import pytest

from semiblind.apps import DECOUPLING


@pytest.fixture
def app():
    return DECOUPLING.stream_app(lambda _: DECOUPLING.settings())


def test_state_and_metrics_write_less_than_two_reports_a_second(world):
    fleet, cluster = DECOUPLING.fleet(DECOUPLING.scenario("paper"), "run"), world.cluster
    reports = (report for step in count(1) for report in fleet.step(step * fleet.step_s))

    def exchange(number):
        fleet.obey(world.answers())
        cluster.recreate("decoupling.decisions")
        world.send(islice(reports, number))

    def sizes():
        written = cluster.size_bytes(*world.contract.stores, "metrics")
        return written, cluster.size_bytes("decoupling.reports"), worker.monitor.fits["done"]

    worker = world.start()
    world.run(10, lambda: exchange(60))
    before = sizes()
    world.run(900, lambda: exchange(2))
    written, sent, fits = (now - then for now, then in zip(sizes(), before, strict=True))
    assert fits > 0
    assert written < sent
