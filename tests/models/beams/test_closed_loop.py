"""The claims of docs/beams.md, on three sites so that they are quick."""

import pytest

from tests.models.beams.network import run

SETTINGS = {"trees": 9}


def needed(places, hit_rate):
    return places.quantile(hit_rate, interpolation="higher")


@pytest.fixture(scope="module")
def retilted():
    changes = [
        {"at_s": 200, "kind": "retilt", "site": site, "tilt_deg": tilt_deg}
        for site, tilt_deg in [("s0", 3), ("s1", 25), ("s2", 25)]
    ]
    return run(420, SETTINGS, rank_all=True, changes=changes)[1]


def test_eight_beams_hold_the_best_one_and_every_rival_needs_more(retilted):
    rows = retilted[retilted.time.between(151, 200)]
    assert rows.hit.mean() >= 0.95
    for rival in ("last_heard", "overlap", "average_rsrp"):
        assert needed(rows[rival], 0.95) > 8


def test_the_hit_rate_falls_after_a_retilt_and_recovers(retilted):
    before, during, after = (
        retilted.hit[retilted.time.between(*span)].mean()
        for span in [(150, 200), (200, 230), (350, 420)]
    )
    assert during < before - 0.05
    assert after > before - 0.02


def test_a_confidence_is_met_with_fewer_beams_than_a_fixed_number_needs():
    _, rows = run(400, SETTINGS, rank_all=True, confidence=0.95, max_candidates=32)
    rows = rows[rows.time > 300]
    assert 0.93 <= rows.hit.mean() <= 0.98
    assert rows.offered.mean() < needed(rows.forest, rows.hit.mean())
