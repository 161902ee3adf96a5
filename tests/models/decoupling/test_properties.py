from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter
from pydantic_core import to_json

from semiblind.contracts.decoupling import DECISION, REPORT, DecouplingFigures
from semiblind.contracts.limits import MAX_DECIBELS
from semiblind.producers.loop import refit
from tests.models.decoupling.network import new_learner, restarted
from tests.support.messages import dual_band_reports

RSRP_DBM = st.none() | st.floats(-MAX_DECIBELS, -0.001) | st.floats(-130, -60)
K_DB = st.none() | st.floats(-MAX_DECIBELS, MAX_DECIBELS) | st.floats(-20, 20)
FIGURES = TypeAdapter(DecouplingFigures)


@st.composite
def reports(draw):
    aps = draw(st.sampled_from([2, 2, 1, 3, None, None]))

    def per_ap(values):
        if aps is None:
            return st.dictionaries(st.sampled_from("01xy"), values)
        return st.lists(values, min_size=aps, max_size=aps)

    optional = {"k_db": st.none() | per_ap(K_DB)}
    band = st.fixed_dictionaries({"rsrp_dbm": per_ap(RSRP_DBM)}, optional=optional)
    message = {"id": draw(st.text(min_size=1, max_size=2)), "cluster": "centre"}
    message |= {"ue": draw(st.sampled_from("abc")), "time": draw(st.floats(0, 1e11))}
    message |= {"sub6": draw(band), "mmwave": draw(band | st.none())}
    message["measured_for"] = draw(st.sampled_from([None, "training", "audit", "probe"]))
    return REPORT.validate_json(to_json(message))


@given(
    batches=st.lists(st.lists(reports(), min_size=1, max_size=8), min_size=1, max_size=5),
    profile=st.sampled_from(["default", "paper"]),
    known=st.integers(0, 12),
)
def test_every_valid_report_gets_a_valid_decision(batches, profile, known):
    learner = new_learner(training_samples=10, profile=profile)
    for batch in [dual_band_reports(known, aps=2), *batches]:
        for asked, decision in zip(batch, learner.answer(batch, now=1.0).answers, strict=True):
            assert DECISION.validate_json(to_json(decision))["id"] == asked["id"]
            for link in (decision["uplink"], decision["downlink"]):
                if link["band"] == "sub6" and link["ap"] is not None:
                    assert asked["sub6"]["rsrp_dbm"][link["ap"]] is not None
        refit(learner)
    figures = FIGURES.validate_json(to_json(learner.figures()))
    assert restarted(learner, training_samples=10, profile=profile).figures() == figures


@given(batch=st.lists(reports(), min_size=2, max_size=20), max_ues=st.sampled_from([1, 2, 100]))
def test_a_batch_gives_what_one_report_at_a_time_would(batch, max_ues):
    start, outcomes = dual_band_reports(38, aps=2), []
    for batches in ([batch], [[each] for each in batch]):
        learner = new_learner(training_samples=10, max_ues=max_ues, mmwave_budget=0.5)
        for part in (start[:10], start[10:20], start[20:]):
            refit(learner)
            learner.answer(part, now=1.0)
        decisions = [each for part in batches for each in learner.answer(part, now=1.0).answers]
        outcomes.append((decisions, learner.counters()))
    assert outcomes[0] == outcomes[1]


@given(batch=st.lists(reports(), min_size=1, max_size=12))
def test_a_batch_that_comes_twice_is_learned_once(batch):
    learner = new_learner(training_samples=10)
    learner.answer(dual_band_reports(100, aps=2), now=1.0)
    refit(learner)
    seen = []
    for _ in range(2):
        learner.answer(batch, now=1.0)
        figures = learner.figures()
        seen.append((figures["samples"], figures["labels"], learner.rings["audits"].since()))
    assert seen[0] == seen[1]
