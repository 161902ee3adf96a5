import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from semiblind.contracts.beams import FEEDBACK
from semiblind.contracts.decoupling import REPORT
from semiblind.errors import UserError
from semiblind.producers import scenario
from semiblind.producers.beams.fleet import BeamFleet
from semiblind.producers.decoupling.fleet import DecouplingFleet
from semiblind.producers.scenario import BeamScenario, DecouplingScenario
from semiblind.producers.scenario import load_beam_scenario as beams
from semiblind.producers.scenario import load_decoupling_scenario as decoupling
from tests.producers.test_beam_fleet import offer

MANUAL = (Path(__file__).parents[2] / "docs" / "scenarios.md").read_text(encoding="utf-8")
CAMPUS, FINE_BEAMS, ACTING, PHONES = re.findall(r"```toml\n(.*?)```", MANUAL, re.DOTALL)
PAPER = 'base = "paper"\n'


def test_the_manuals_examples_run(scenario_file):
    campus = decoupling(scenario_file(CAMPUS))
    assert (campus.mmwave.carrier_ghz, campus.mmwave.antennas) == (39, 64)
    assert [len(r["sub6"]["k_db"]) for r in DecouplingFleet(campus, "run").step(1.0)] == [2] * 20
    fine = beams(scenario_file(FINE_BEAMS))
    assert len(fine.beams) == 7 * 3 * 16
    assert {request["confidence"] for request in BeamFleet(fine, "run").step(1.0)} == {0.95}
    for acting in (beams(scenario_file(ACTING)), decoupling(scenario_file(ACTING))):
        assert (acting.act, acting.visit_reports) == (True, (5, 60))
    assert beams(scenario_file(PHONES)).habits.strongest == 4
    assert not decoupling(scenario_file(PHONES)).habits.position


def test_the_manuals_error_is_the_real_one(scenario_file):
    path = scenario_file(CAMPUS.replace("height_m = 15", "height_m = 5"))
    with pytest.raises(UserError) as raised:
        decoupling(path)
    assert str(raised.value).replace(path, "campus.toml") in MANUAL


def test_the_manual_names_every_key():
    parts = [each for each in vars(scenario).values() if isinstance(each, type)]
    tables = [each for each in parts if issubclass(each, scenario.Table)]
    keys = {
        key for each in (*tables, BeamScenario, DecouplingScenario) for key in each.model_fields
    }
    assert keys - set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", MANUAL)))) == set()


@pytest.mark.parametrize("load", [decoupling, beams])
def test_the_demo_is_the_papers_deployment_with_a_change_after_about_a_minute(load):
    demo = load("demo")
    assert demo.model_copy(update={"changes": ()}) == load("paper") == load()
    assert 600 <= min(c.at_s for c in demo.changes) <= max(c.at_s for c in demo.changes) <= 750


@pytest.mark.parametrize("load", [decoupling, beams])
def test_overrides_change_only_what_they_name_and_are_checked(load):
    demo = load("demo")
    assert demo.with_overrides() == demo
    assert demo.with_overrides(seed=7, ues=3) == demo.model_copy(update={"seed": 7, "ues": 3})
    with pytest.raises(UserError, match="ues is 10000000;"):
        demo.with_overrides(ues=10**7)


@pytest.mark.parametrize(
    "retyped",
    [
        CAMPUS.encode("utf-8-sig"),
        CAMPUS.replace("\n", "\r\n"),
        CAMPUS.replace('"mmwave"', '"mmWave"').replace('"line"', '"LINE"'),
    ],
    ids=["byte order mark", "windows lines", "letter case"],
)
def test_a_file_as_people_save_it_means_the_same(scenario_file, retyped):
    assert decoupling(scenario_file(retyped)) == decoupling(scenario_file(CAMPUS))


def test_one_speed_is_everyones(scenario_file):
    assert beams(scenario_file(PAPER + "speed_mps = 3")).speed_mps == (3, 3)


@pytest.mark.parametrize(
    ("load", "text", "message"),
    [
        (beams, "", "sites is missing"),
        (beams, 'base = "thesis"', "base is 'thesis'; expected one of"),
        (beams, PAPER + "step_s = 1,5", "not TOML in UTF-8: .* line 2"),
        (beams, PAPER + "ues = true", "ues is True; expected a whole number"),
        (beams, PAPER + "step_s = nan", "step_s is nan"),
        (beams, PAPER + "speed_mps = [3, 1]", r"speed_mps: expected \[slowest, fastest\]"),
        (beams, PAPER + 'speed_mps = "3 m/s"', "speed_mps is '3 m/s'; expected a number"),
        (beams, PAPER + "radio.tilt = 3", "radio.tilt is not a known key"),
        (beams, 'sites = [{name = "a/b", x_m = 0, y_m = 0}]', r"sites\[1\].name .* slash"),
        (beams, PAPER + "changes = [{at_s = 1}]", r"changes\[1\].kind is missing"),
        (beams, FINE_BEAMS.replace("sector = 1,", "sector = 3,"), r"changes\[1\].sector is 3"),
        (beams, FINE_BEAMS.replace('"s0"', '"s9"'), r"changes\[1\].site is 's9'"),
        (beams, PAPER + "ues = 100_000", "ues is 100,000; with 168 beams the limit is 59,523"),
        (beams, PAPER + "radio = {sectors = 12, beams_per_sector = 128}", ".* to 4,096 beams"),
        (beams, "#" * 2**20 + "\n", "a scenario may have at most 1,048,576 bytes"),
        (decoupling, CAMPUS.replace("= 39", "= 39e3"), "mmwave.carrier_ghz is 39000"),
        (decoupling, CAMPUS.replace("library", "gym"), "sites has 2 entries with name = 'gym'"),
        (decoupling, CAMPUS.replace("failure", "retilt"), r"changes\[1\].kind is 'retilt'"),
        (decoupling, CAMPUS.replace("= 140", "= -1"), r"tracks\[2\].radius_m is -1"),
        (decoupling, CAMPUS.replace("[300,", "[-50,"), r"tracks\[1\].to_m should be at least 1 m"),
        (decoupling, CAMPUS.replace("140", '9, cluster = "x"'), r"tracks\[2\].cluster is 'x'"),
        (decoupling, CAMPUS.replace("= 15", '= 15, cluster = "x"'), "tracks has none with .* 'x'"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else value.__name__,
)
def test_a_fault_is_told_in_one_line_that_names_the_field(scenario_file, load, text, message):
    path = scenario_file(text)
    with pytest.raises(UserError, match=f"^{re.escape(path)}: {message}.*$"):
        load(path)


def test_a_long_faulty_list_is_refused_at_its_first_entry(scenario_file):
    with pytest.raises(UserError) as raised:
        beams(scenario_file("sites = [" + "{}, " * 5000 + "]"))
    assert re.findall(r"sites\S*", str(raised.value)) == [
        f"sites[1].{key}" for key in ("name", "x_m", "y_m")
    ]


def test_a_missing_file_names_the_built_in_scenarios(tmp_path):
    with pytest.raises(UserError, match=r"No such file.*'paper', 'demo'"):
        decoupling(str(tmp_path / "absent.toml"))


def either(*values):
    return st.sampled_from(values)


def table(**fields):
    return st.fixed_dictionaries({key: either(*values) for key, values in fields.items()})


OBSTACLE = {"kind": "blockage", "at_s": 0, "x_m": 0, "y_m": 0, "radius_m": 50, "loss_db": 100}
ORIGIN = {"name": "a", "x_m": 0, "y_m": 0}
EXTREMES = table(
    ues=(1, 9),
    speed_mps=(0, 150),
    step_s=(0.001, 60),
    sites=([ORIGIN], [ORIGIN, {"name": "b", "x_m": 1e5, "y_m": -1e5, "height_m": 150}]),
    measurement=({"fading_samples": 4, "error_db": 10}, {"error_db": 0}),
    changes=([], [OBSTACLE] * 20, [{"kind": "failure", "at_s": 0.002, "site": "a"}]),
)
CARRIER = {"carrier_ghz": (0.5, 100), "power_dbm": (-60, 60), "sensitivity_dbm": (-300, -100)}


@settings(max_examples=20)
@given(EXTREMES, table(**CARRIER, antennas=(1, 4096), k_gain_db=(-30, 30)))
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_accepted_cluster_sends_valid_reports(document, band):
    track = {"kind": "line", "from_m": [0, 0], "to_m": [1, 0]}
    document = document | {"tracks": [track], "sub6": band, "mmwave": band}
    fleet = DecouplingFleet(DecouplingScenario.checked("extreme", document), "run")
    for _ in range(3):
        reports = fleet.step(1.0)
        assert [REPORT.validate_python(report) for report in reports] == reports
        fleet.obey([{"id": report["id"], "measure_next": "audit"} for report in reports])


@settings(max_examples=20)
@given(EXTREMES, table(**CARRIER, sectors=(1, 12), columns=(1, 64), reflections=(1, 20)))
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_accepted_network_sends_valid_feedback(document, radio):
    document = document | {"radio": radio, "hand_over": {"weak_dbm": 0}}
    fleet = BeamFleet(BeamScenario.checked("extreme", document), "run")
    for _ in range(3):
        feedback = fleet.obey([offer(request, sweep="audit") for request in fleet.step(1.0)])
        assert [FEEDBACK.validate_python(each) for each in feedback] == feedback
