"""The claims of docs/beams.md, on three sites so that they are quick."""

import pytest

from semiblind.models.beams.settings import BeamSettings
from tests.models.beams.closed_loop import needed, play, scenario

SETTINGS = BeamSettings(trees=9)
SITES = [
    {"name": "s0", "x_m": 0, "y_m": 0},
    {"name": "s1", "x_m": 150, "y_m": 260},
    {"name": "s2", "x_m": 300, "y_m": 0},
]


@pytest.fixture(scope="module")
def retilted():
    changes = [
        {"at_s": 300, "kind": "retilt", "site": site, "tilt_deg": tilt_deg}
        for site, tilt_deg in [("s0", 3), ("s1", 25), ("s2", 25)]
    ]
    return play(scenario(sites=SITES, changes=changes), SETTINGS, 600, refit_every_s=50)[0]


def test_eight_beams_hold_the_best_one_and_both_baselines_need_more(retilted):
    rows = retilted[retilted.time.between(200, 300)]
    assert rows.hit.mean() >= 0.95
    assert needed(rows.overlap, 0.95) > 8
    assert needed(rows.average_rsrp, 0.95) > 8


def test_the_hit_rate_falls_after_a_retilt_and_recovers(retilted):
    before, during, after = (
        retilted.hit[retilted.time.between(*span)].mean()
        for span in [(250, 300), (300, 350), (500, 600)]
    )
    assert during < before - 0.08
    assert after > before - 0.02


def test_a_confidence_is_met_with_fewer_beams_than_a_fixed_number_needs():
    rows, _ = play(scenario(sites=SITES, confidence=0.95, max_candidates=32), SETTINGS, 700, 100)
    rows = rows[rows.time > 500]
    assert 0.93 <= rows.hit.mean() <= 0.98
    assert rows.offered.mean() < needed(rows.forest, rows.hit.mean())
