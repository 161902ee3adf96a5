import numpy as np
import pytest

from semiblind.contracts.decoupling import REPORT
from semiblind.producers.decoupling.fleet import DecouplingFleet
from semiblind.producers.recording import record_decoupling
from semiblind.producers.scenario import load_decoupling_scenario

TWO_CLUSTERS = """
ues = 8
rsrp_only_share = 0.25
sites = [
    { name = "a", x_m = 0, y_m = 0, cluster = "west" },
    { name = "b", x_m = 900, y_m = 0, cluster = "east" },
    { name = "c", x_m = 100, y_m = 0, cluster = "west" },
]
tracks = [
    { kind = "circle", centre_m = [50, 0], radius_m = 80, cluster = "west" },
    { kind = "line", from_m = [850, 30], to_m = [950, 30], cluster = "east" },
]
changes = [{ at_s = 3, kind = "failure", site = "c" }]
"""


def fleet_of(ues=4, seed=0, run_id="run"):
    return DecouplingFleet(load_decoupling_scenario().with_overrides(seed, ues), run_id)


def ask(report, purpose):
    return {"id": report["id"], "ue": report["ue"], "measure_next": purpose}


def purposes(reports):
    assert all(("mmwave" in report) == ("measured_for" in report) for report in reports)
    return [report.get("measured_for") for report in reports]


def test_a_ue_measures_mmwave_once_and_only_when_asked():
    fleet, wanted = fleet_of(), ["training", None, "audit", "probe"]
    first = fleet.step(1.0)
    assert purposes(first) == [None] * 4
    fleet.obey(list(map(ask, first, wanted)))
    assert purposes(fleet.step(2.0)) == wanted
    assert purposes(fleet.step(3.0)) == [None] * 4


def test_repeated_decisions_and_those_of_other_runs_ask_for_nothing():
    fleet = fleet_of(ues=1)
    decision = ask(*fleet.step(1.0), "audit")
    fleet.obey([decision, decision])
    assert purposes(fleet.step(2.0)) == ["audit"]
    fleet.obey([decision, ask(*fleet_of(ues=1, run_id="other").step(1.0), "audit")])
    assert purposes(fleet.step(3.0)) == [None]


def test_late_decisions_lose_no_audit():
    fleet = fleet_of(ues=1)
    fleet.obey([ask(*fleet.step(1.0), each) for each in ("audit", "probe", "audit", None)])
    assert [purposes(fleet.step(2.0)) for _ in range(3)] == [["audit"], ["audit"], [None]]


def test_ids_are_unique_across_steps_and_runs():
    fleets = [fleet_of(ues=12, run_id=run_id) for run_id in ("a", "b")]
    assert len({r["id"] for fleet in fleets for _ in range(25) for r in fleet.step(1.0)}) == 600


def test_a_seed_repeats_and_another_differs():
    first, again, other = (
        [fleet.step(1.0) for _ in range(3)] for fleet in (fleet_of(seed=s) for s in (5, 5, 6))
    )
    assert first == again
    assert first != other


def test_the_truth_is_what_a_ue_would_have_measured_and_what_a_recording_holds():
    asked, left_alone = fleet_of(), fleet_of()
    assert left_alone.truth() == {}
    recording = record_decoupling(asked.scenario, 10)
    asked.obey([ask(report, "training") for report in asked.step(1.0)])
    left_alone.step(1.0)
    left_alone.step(2.0)
    reports = asked.step(2.0)
    assert left_alone.truth() == {report["id"]: report["mmwave"] for report in reports}
    for band in ("sub6", "mmwave"):
        assert getattr(recording, band).k_db[4:8].tolist() == [
            report[band]["k_db"] for report in reports
        ]


@pytest.fixture
def two_clusters(scenario_file):
    return DecouplingFleet(load_decoupling_scenario(scenario_file(TWO_CLUSTERS)), "run")


def test_reports_list_their_own_clusters_aps_and_some_have_no_k(two_clusters):
    two_clusters.obey([ask(report, "training") for report in two_clusters.step(1.0)])
    reports = two_clusters.step(2.0)
    assert [REPORT.validate_python(report) for report in reports] == reports
    shapes = {(r["cluster"], len(r["sub6"]["rsrp_dbm"]), r["x_m"] > 500) for r in reports}
    assert shapes == {("west", 2, False), ("east", 1, True)}
    for band in ("sub6", "mmwave"):
        assert np.mean(["k_db" not in report[band] for report in reports]) == 0.25
    layout = {e.scope: [s["name"] for s in e.detail["sites"]] for e in two_clusters.layout()}
    assert layout == {"west": ["a", "c"], "east": ["b"]}


def test_a_change_takes_effect_on_time_and_is_announced_once(two_clusters):
    seen = [
        (two_clusters.step(1.0)[0]["sub6"]["rsrp_dbm"][1] is None, two_clusters.take_changes())
        for _ in range(4)
    ]
    event = ("west", "world_changed", {"description": "c fails"})
    assert seen == [(False, []), (False, []), (True, [event]), (True, [])]
