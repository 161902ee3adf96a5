from hypothesis import given
from hypothesis import strategies as st
from pydantic_core import to_json

from semiblind.contracts.decoupling import DECISION, REPORT
from semiblind.contracts.limits import MAX_DECIBELS
from semiblind.evaluation.loop import refit
from semiblind.models.decoupling.learner import DecouplingLearner
from semiblind.models.decoupling.settings import DecouplingSettings
from tests.support.messages import dual_band_reports

DECIBELS = st.none() | st.floats(-MAX_DECIBELS, MAX_DECIBELS) | st.floats(-130, 30)


@st.composite
def reports(draw):
    aps = draw(st.sampled_from([2, 2, 2, 2, 1, 3]))
    values = st.lists(DECIBELS, min_size=aps, max_size=aps)
    band = st.fixed_dictionaries({"rsrp_dbm": values}, optional={"k_db": st.none() | values})
    message = {"id": draw(st.text(min_size=1, max_size=2)), "time": 0, "cluster": "centre"}
    message |= {"ue": draw(st.sampled_from("ab")), "sub6": draw(band)}
    message["mmwave"] = draw(band | st.none())
    message["measured_for"] = draw(st.sampled_from([None, "training", "audit", "probe"]))
    return REPORT.validate_json(to_json(message))


@given(
    batches=st.lists(st.lists(reports(), min_size=1, max_size=8), min_size=1, max_size=5),
    profile=st.sampled_from(["default", "paper"]),
    known=st.integers(0, 12),
)
def test_every_valid_report_gets_a_valid_decision_or_a_reason(batches, profile, known):
    learner = DecouplingLearner("centre", DecouplingSettings(training_samples=10, profile=profile))
    for batch in [dual_band_reports(known, aps=2), *batches]:
        outcome = learner.answer(batch, now=1.0)
        accepted = [each for row, each in enumerate(batch) if row not in outcome.refused]
        for asked, decision in zip(accepted, outcome.answers, strict=True):
            assert DECISION.validate_json(to_json(decision))["id"] == asked["id"]
            for link in (decision["uplink"], decision["downlink"]):
                if link["band"] == "sub6" and link["ap"] is not None:
                    assert asked["sub6"]["rsrp_dbm"][link["ap"]] is not None
        refit(learner)
    assert b"NaN" not in to_json(learner.figures()) + learner.counters()


@given(batch=st.lists(reports(), min_size=1, max_size=12))
def test_a_batch_that_comes_twice_is_learned_once(batch):
    learner = DecouplingLearner("centre", DecouplingSettings(training_samples=10))
    learner.answer(dual_band_reports(100, aps=2), now=1.0)
    refit(learner)
    seen = []
    for _ in range(2):
        learner.answer(batch, now=1.0)
        figures = learner.figures()
        seen.append((learner.rings["samples"].payloads(), figures["labels"], figures["accuracy"]))
    assert seen[0] == seen[1]
