"""A recording judges a client by the same rule as a worker does."""

import json

import pytest

import semiblind
from semiblind.contracts.beams import strongest_levels
from tests.models.beams.street import SMALL, Street, new_learner


def record(path, said, strongest=4, candidates=4):
    """An honest client's feedback, with only its strongest few beams. Returns its true hit rate."""
    street, learner = Street(noise_db=1), new_learner(sweep_share=1, max_candidates=candidates)
    traffic, hits = [], []
    for _ in range(400):
        [each] = street.feedback(learner, 1)
        levels = each["rsrp_dbm"]
        hits.append(max(levels, key=levels.get) in each["candidates"]["beams"])
        traffic.append(each | {"rsrp_dbm": strongest_levels(levels, strongest)} | said)
        learner.learn(traffic[-1:])
    path.write_text("".join(json.dumps(each) + "\n" for each in traffic))
    return sum(hits[100:]) / 300


def test_a_client_that_declares_its_strongest_four_gets_its_true_score(tmp_path):
    truth = record(path := tmp_path / "feedback.jsonl", {"reported": "strongest"})
    result = semiblind.evaluate("beams", path, **SMALL | {"max_candidates": 4})
    assert result.accuracy == pytest.approx(truth, abs=0.03)


def test_one_that_does_not_is_asked_to(tmp_path):
    record(path := tmp_path / "feedback.jsonl", {})
    with pytest.raises(semiblind.UserError, match=r"of 400 sweeps.*Send `reported`.*`strongest`"):
        semiblind.evaluate("beams", path)


def test_a_few_sweeps_that_cannot_be_told_are_left_out_with_a_note(tmp_path):
    record(path := tmp_path / "feedback.jsonl", {}, strongest=12)
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    for each in lines[-20:]:
        each["rsrp_dbm"] = {beam: each["rsrp_dbm"][beam] for beam in each["candidates"]["beams"]}
    path.write_text("".join(json.dumps(each) + "\n" for each in lines))
    result = semiblind.evaluate("beams", path, **SMALL)
    assert result.scored_rows == 400 - 100 - 20
    assert any("may or may not be sweeps" in note for note in result.notes)
