"""A fleet whose answers stop, or are lost now and then, must not grow."""

import tracemalloc

import pytest

from semiblind.producers.beams import fleet as beam_fleet
from semiblind.producers.decoupling import fleet as decoupling_fleet
from semiblind.producers.scenario import load_beam_scenario, load_decoupling_scenario


def growth_bytes(step, warm_up, steps):
    tracemalloc.start()
    try:
        for _ in range(warm_up):
            step()
        before, _ = tracemalloc.get_traced_memory()
        for _ in range(steps):
            step()
        return tracemalloc.get_traced_memory()[0] - before
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("answered", [slice(0), slice(1, None)], ids=["never", "all but one"])
def test_unanswered_requests_do_not_pile_up(monkeypatch, answered):
    monkeypatch.setattr(beam_fleet, "MAX_WAITING_BYTES", 1_000_000)
    fleet = beam_fleet.BeamFleet(load_beam_scenario().with_overrides(ues=200), "run")

    def step():
        fleet.obey([{"id": r["id"], "beams": [], "sweep": None} for r in fleet.step(1.0)[answered]])

    # A step's requests and measurements come to about 200 KB.
    assert growth_bytes(step, warm_up=30, steps=60) < 500_000


@pytest.mark.parametrize("answered", [slice(0), slice(None)], ids=["never", "always"])
def test_a_decoupling_fleet_keeps_no_history(monkeypatch, answered):
    monkeypatch.setattr(decoupling_fleet, "REMEMBERED_ASKS", 500)
    fleet = decoupling_fleet.DecouplingFleet(load_decoupling_scenario(), "run")

    def step():
        fleet.obey([{"id": r["id"], "measure_next": "audit"} for r in fleet.step(1.0)[answered]])

    assert growth_bytes(step, warm_up=40, steps=100) < 100_000
