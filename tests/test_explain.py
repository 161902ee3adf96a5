"""`model explain`, on real learners in small worlds that each have one thing wrong."""

import json
import re
from pathlib import Path
from random import Random

import pytest
from pydantic_core import to_json

import semiblind.explain
from semiblind.apps import BEAMS, DECOUPLING
from semiblind.contracts.metrics import event_record, metric_key
from semiblind.errors import UserError
from semiblind.explain.common import explain
from semiblind.explain.evidence import evidence_in
from semiblind.kafka.topics import prepare_topics
from semiblind.kafka.writer import Writer
from semiblind.producers.loop import Learners

STEPS, UES, CHANGE = 150, 20, 100
STRONG, WEAK = -80.0, -130.0


class Scope:
    """A learner, and what its worker would publish. A step takes one second."""

    def __init__(self, app, **settings):
        chosen = app.settings(**settings)
        self.app, self.records, self.now = app, [], 0
        self.learners = Learners(app.contract, lambda name: app.learner(name, chosen), 500)

    def answer(self, questions):
        self.now += 1
        for number, question in enumerate(questions):
            question |= {"id": f"{self.now}-{number}", "time": self.now, "ue": str(number)}
        return self.learners.answer(questions, self.now)

    def publish(self, **traffic):
        learner = self.learners["a"]
        for name, version, detail in learner.take_happenings():
            self.announce(name, version, **detail)
        snapshot = {"kind": "snapshot", "app": self.app.name, "scope": "a", "time": self.now}
        snapshot |= {"answers_per_s": UES, "latency_p50_ms": 1, "latency_p99_ms": 2, "ues": []}
        self.records.append(to_json(snapshot | {"next_within_s": 1} | learner.figures() | traffic))

    def announce(self, name, version=None, **detail):
        self.records.append(event_record(self.app.name, "a", name, detail, self.now, version)[1])

    def findings(self, later_s=0):
        _, findings = explain(evidence_in(self.app, "a", self.records, self.now + later_s))
        return {finding.kind: finding.fact for finding in findings}


def cluster(mmwave_dbm, obeys=lambda step: True, aps=lambda step: ["north"], steps=STEPS):
    """Each report comes from a near or a far place; `mmwave_dbm` says what 28 GHz is there."""
    scope = Scope(DECOUPLING, training_samples=200, audit_share=0.1, mmwave_budget=0.1)
    random, asked = Random(1), [None] * UES
    for step in range(steps):
        reports = []
        for purpose in asked:
            near = random.random() < 0.5
            sub6_dbm = (-60 if near else -110) + random.gauss(0, 2)
            report = {"cluster": "a", "sub6": {"rsrp_dbm": dict.fromkeys(aps(step), sub6_dbm)}}
            if purpose == "training" or (purpose and obeys(step)):
                level = mmwave_dbm(near, step, random) + random.gauss(0, 1)
                report["mmwave"] = {"rsrp_dbm": dict.fromkeys(aps(step), level)}
                report["measured_for"] = purpose
            reports.append(report)
        asked = [decision["measure_next"] for decision in scope.answer(reports)]
        scope.publish()
    return scope


def strong_when_near(near, step, random):
    return STRONG if near else WEAK


def site(best_beam, beams=lambda step: 8, **settings):
    """UEs at x from 0 to 1, which hear `beams` beams of this site and 20 of a neighbour."""
    scope, random = Scope(BEAMS, warmup_sweeps=100, sweep_share=0.2, trees=5, **settings), Random(1)
    serving = {"site": "a", "serving_beam": "a/serving", "serving_rsrp_dbm": -100.0}
    for step in range(STEPS // 2):
        heard = [f"a/{n}" for n in range(beams(step))] + [f"b/{n}" for n in range(20)]
        requests = [serving | {"x_m": random.random(), "y_m": 0.0} for _ in range(UES)]
        feedback = []
        for request, answer in zip(requests, scope.answer(requests), strict=True):
            best = best_beam(request["x_m"], random)
            measured = heard if answer["sweep"] else answer["beams"]
            levels = {beam: STRONG if beam == best else WEAK + random.random() for beam in measured}
            feedback.append({"request": request, "candidates": answer, "rsrp_dbm": levels})
        scope.learners.learn(feedback)
        scope.publish()
    return scope


def by_place(x, random):
    return f"a/{int(4 * x)}"


@pytest.fixture(scope="module")
def healthy():
    return cluster(strong_when_near)


@pytest.fixture
def copy_of_healthy(healthy):
    scope = Scope(DECOUPLING)
    scope.learners, scope.records, scope.now = healthy.learners, [*healthy.records], healthy.now
    return scope


def test_nothing_is_found_in_scopes_that_do_well(healthy):
    assert healthy.findings().keys() == {"switching"}  # These UEs do jump about.
    assert site(by_place).findings() == {}


def test_a_young_cluster_is_training_and_then_has_too_few_audits():
    assert "training" in cluster(strong_when_near, steps=5).findings()
    assert "few_audits" in cluster(strong_when_near, steps=16).findings()


def test_a_base_station_that_stops_measuring_is_found():
    findings = cluster(strong_when_near, obeys=lambda step: step < 50).findings()
    asked, received = map(int, re.findall(r"\d+", findings["audits_ignored"])[:2])
    assert received < asked / 2


def test_classes_that_sub6_cannot_tell_apart_are_named():
    def downlink_by_chance(near, step, random):
        return STRONG if near else random.choice([WEAK, -110])

    confused = cluster(downlink_by_chance).findings()["classes_confused"]
    assert set(re.findall(r"class (\d)", confused)) == {"1", "4"}


def test_a_changed_world_shows_as_a_return_to_training():
    def swapped(near, step, random):
        return STRONG if near == (step < CHANGE) else WEAK

    assert "reopened" in cluster(swapped).findings()


def test_an_import_of_a_strangers_model_and_a_rollback_are_named():
    scope = cluster(strong_when_near, steps=30)
    stranger = cluster(strong_when_near, aps=lambda step: ["south"], steps=30)
    own = scope.learners["a"].models()["model"]
    assert "new_model" not in scope.findings()

    remarks = scope.learners["a"].install(stranger.learners["a"].models()["model"])
    scope.publish()
    assert remarks["unknown"] == ["north"]
    assert re.search(r"was imported .* knows only 0 of the 1 APs", scope.findings()["new_model"])

    assert scope.learners["a"].install(own) == {}
    scope.publish()
    scope.announce("model_rolled_back", to_version=1)
    assert re.search(r"was rolled back .* anew then\.$", scope.findings()["new_model"])


def test_new_aps_are_named():
    def aps(step):
        return ["north"] if step < CHANGE else ["north", "pci-7"]

    assert cluster(strong_when_near, aps=aps).findings()["new_aps"].endswith(": pci-7.")


def test_lists_that_change_their_length_and_sweeps_that_never_come_are_found():
    lists, no_sweeps = Scope(DECOUPLING), Scope(BEAMS)
    request = {"site": "a", "serving_beam": "a/serving", "serving_rsrp_dbm": -100.0}
    for step in range(STEPS):
        lists.answer([{"cluster": "a", "sub6": {"rsrp_dbm": [STRONG] * (1 + step % 3)}}])
        no_sweeps.answer([{**request} for _ in range(UES)])
    lists.publish()
    no_sweeps.publish()
    assert "lists_vary" in lists.findings()
    assert "sweeps_missing" in no_sweeps.findings()


def test_a_rule_that_answers_in_place_of_the_model_is_named(copy_of_healthy):
    # The learners make use of the rules, so no small world lets one win for long.
    copy_of_healthy.publish(source="last_class", pinned=True)
    findings = copy_of_healthy.findings()
    assert "last_class answers" in findings["rival_ahead"]
    assert "pinned" in findings


@pytest.mark.parametrize(
    ("score", "ending"), [(0.81, None), (0.84, "which may be chance."), (0.9, "90% against 80%.")]
)
def test_a_lead_within_the_interval_is_called_chance(copy_of_healthy, score, ending):
    copy_of_healthy.publish(accuracy=0.8, accuracy_interval=[0.74, 0.85], rivals={"rule": score})
    said = copy_of_healthy.findings().get("rival_ahead")
    assert said.endswith(ending) if ending else said is None


def test_hand_overs_between_sites_are_singled_out():
    def unforeseeable_at_the_edge(x, random):
        return f"b/{random.randrange(20)}" if x > 0.7 else by_place(x, random)

    assert "between_sites" in site(unforeseeable_at_the_edge).findings()


def test_too_few_candidates_and_new_beams_are_found():
    def one_of_two(x, random):
        return f"a/{random.randrange(2)}"

    findings = site(one_of_two, lambda step: 8 if step < 40 else 30, max_candidates=1).findings()
    assert findings.keys() >= {"few_candidates", "new_beams"}
    assert "between_sites" not in findings


def test_trouble_in_the_worker_comes_first(copy_of_healthy):
    copy_of_healthy.announce("fit_failed", reason="it took over 60 s")
    copy_of_healthy.publish(lag_s=40)
    findings = copy_of_healthy.findings(later_s=300)
    assert [*findings][:3] == ["no_worker", "lagging", "fits_failing"]
    assert "5 min ago" in findings["no_worker"]


def test_damaged_state_is_all_that_matters_until_the_scope_is_forgotten(copy_of_healthy):
    copy_of_healthy.now += 1
    copy_of_healthy.announce("state_unusable", reason="a bad checksum")
    assert [*copy_of_healthy.findings()] == ["state_unusable"]
    copy_of_healthy.announce("command_done", action="forget")
    with pytest.raises(UserError, match="has published nothing"):
        copy_of_healthy.findings()


def test_the_command_reads_the_scope_from_kafka(system, kafka):
    prepare_topics(kafka, DECOUPLING.contract, 60)
    writer = Writer(kafka)
    for record in [b"{", *cluster(strong_when_near, steps=5).records]:
        writer.send(kafka.topic("metrics"), metric_key("decoupling", "a"), record)
    writer.confirm()
    result = json.loads(system.run("model", "explain", "decoupling", "a", "--json").stdout)
    assert [finding["kind"] for finding in result["findings"]][:2] == ["no_worker", "training"]
    assert (
        "'b' has published nothing" in system.run("model", "explain", "beams", "b", status=1).stderr
    )


def test_the_troubleshooting_page_has_every_finding():
    sources = Path(semiblind.explain.__file__).parent.glob("*.py")
    kinds = {k for path in sources for k in re.findall(r'Finding\(\s+"(\w+)"', path.read_text())}
    page = (Path(__file__).parents[1] / "docs/troubleshooting.md").read_text()
    assert kinds == set(re.findall(r"^\| `([a-z_]+)` \|", page, re.MULTILINE))
