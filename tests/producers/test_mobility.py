import numpy as np
import pytest

from semiblind.producers.radio.mobility import StreetDrive, TrackWalk
from semiblind.producers.scenario import Circle, Line, load_beam_scenario


def test_pedestrians_stay_on_their_tracks_at_their_speed():
    tracks = [
        Line(kind="line", from_m=(0, 5), to_m=(100, 5)),
        Circle(kind="circle", centre_m=(10, 20), radius_m=30),
    ]
    walk = TrackWalk(tracks, np.array([1.0, 2.0]), np.random.default_rng(0))
    path_m = np.array([walk.advance(0.5) for _ in range(500)])
    line, circle = path_m[:, 0], path_m[:, 1]
    np.testing.assert_allclose([line.min(axis=0), line.max(axis=0)], [(0, 5), (100, 5)], atol=0.5)
    np.testing.assert_allclose(np.linalg.norm(circle - (10, 20), axis=1), 30)
    strides_m = np.linalg.norm(np.diff(path_m, axis=0), axis=2)
    assert np.median(strides_m, axis=0) == pytest.approx([0.5, 1], rel=0.001)


def test_vehicles_keep_to_the_streets_at_their_speed_and_reach_every_edge():
    scenario, speed_mps = load_beam_scenario(), np.linspace(5, 14, 30)
    drive = StreetDrive(scenario.streets, scenario.sites, speed_mps, np.random.default_rng(0))
    path_m = np.array([drive.advance(0.4) for _ in range(1000)])
    off_street_m = np.abs(path_m % 100 - 50).min(axis=2)
    assert off_street_m.max() < 1e-6
    assert path_m.min(axis=(0, 1)).tolist() == [-350, -350]
    assert path_m.max(axis=(0, 1)).tolist() == [350, 350]
    driven_m = np.abs(np.diff(path_m, axis=0)).sum(axis=2)
    np.testing.assert_allclose(driven_m / 0.4 - speed_mps, 0, atol=1e-6)
