"""The formulas against Sionna's values, and the random terrain against TR 38.901's statistics."""

import numpy as np
import pandas as pd
import pytest

from semiblind.producers.radio import urban_macro as uma
from semiblind.producers.radio.antenna import NULL_DEPTH, LinearArray, element_gain_dbi
from semiblind.producers.radio.fading import rsrp_scatter_db
from semiblind.producers.radio.links import Terrain, k_factor_db, loss_db
from semiblind.producers.scenario import Blockage, Scatter, Site

SITES = 2000


@pytest.fixture(scope="module")
def terrain():
    """Many sites on one spot, so that a single place has many independent draws."""
    return Terrain([Site(name="s", x_m=0, y_m=0)] * SITES, 1, np.random.default_rng(1))


def links_at(terrain, position_m):
    return terrain.links(np.array(position_m, dtype=float), np.arange(SITES)[:, None])


def ring(radius_m):
    angle = np.linspace(0, 2 * np.pi, 20, endpoint=False)
    return radius_m * np.stack([np.cos(angle), np.sin(angle)], axis=1)


def test_path_loss_and_los_probability_equal_sionnas(data):
    for carrier, rows in pd.read_csv(data / "tr38901/uma_path_loss.csv").groupby("carrier_ghz"):
        distance_m = rows.distance_2d_m.to_numpy(np.float32)
        los, nlos = uma.path_loss_db(distance_m, rows.bs_height_m.to_numpy(np.float32), carrier)
        np.testing.assert_allclose(los, rows.path_loss_los_db, atol=0.01)
        np.testing.assert_allclose(nlos, rows.path_loss_nlos_db, atol=0.01)
        np.testing.assert_allclose(uma.los_probability(distance_m), rows.los_probability, atol=1e-5)


@pytest.mark.parametrize("turns", [-1, 0, 2])
def test_element_gain_equals_sionnas(data, turns):
    rows = pd.read_csv(data / "tr38901/element_gain.csv")
    gain = element_gain_dbi(rows.zenith_deg.to_numpy(), rows.azimuth_deg.to_numpy() + 360 * turns)
    np.testing.assert_allclose(gain, rows.gain_dbi, atol=0.001)


def test_azimuth_spread_is_that_of_6_ghz_for_lower_carriers():
    assert uma.azimuth_spread_deg(2.6) == pytest.approx((14.0, 25.8), abs=0.05)
    assert uma.azimuth_spread_deg(28) == pytest.approx((16.6, 21.6), abs=0.05)


def test_array_gain_equals_the_sum_of_its_elements_phasors():
    beams, sines = np.array([-0.7, 0.0, 0.3]), np.linspace(-1, 1, 201)
    phasors = np.exp(1j * np.pi * (sines[:, None, None] - beams[:, None]) * np.arange(8))
    expected = np.maximum(np.abs(phasors.sum(axis=2)) ** 2 / 8, 8 * NULL_DEPTH)
    array = LinearArray(8, beams)
    np.testing.assert_allclose(array.gain(sines), expected, atol=0.04)
    np.testing.assert_allclose(array.gain_of(np.array(2), sines), expected[:, 2], atol=0.04)


@pytest.mark.parametrize(
    ("distance_m", "share"), [(15, 1), (50, 0.649), (100, 0.348), (300, 0.068)]
)
def test_line_of_sight_is_as_common_as_the_standard_says(terrain, distance_m, share):
    assert links_at(terrain, ring(distance_m)).los.mean() == pytest.approx(share, abs=0.02)


def test_shadowing_and_k_have_the_standards_means_and_deviations(terrain):
    links = links_at(terrain, ring(70))
    [shadowing], [k_normal] = terrain.clutter(links)
    loss, k_db = loss_db(links, 3.5, shadowing), k_factor_db(links, k_normal)
    measured = [(v.mean(), v.std()) for v in (loss[links.los], loss[~links.los], k_db[links.los])]
    np.testing.assert_allclose(measured, [(80.0, 4), (97.4, 6), (9, 3.5)], atol=0.25)


@pytest.mark.parametrize(
    ("quantity", "los", "distance_m"), [(0, True, 37), (0, False, 50), (1, True, 12)]
)
def test_correlation_is_1_over_e_at_the_standards_distance(terrain, quantity, los, distance_m):
    values = []
    for shift in (0, distance_m):
        links = links_at(terrain, ring(400) + shift * np.array([0.6, 0.8]))
        values.append(terrain.clutter(links._replace(los=np.full_like(links.los, los)))[quantity])
    correlation = np.corrcoef(values[0].ravel(), values[1].ravel())[0, 1]
    assert correlation == pytest.approx(1 / np.e, abs=0.05)


@pytest.mark.parametrize("direct_share", [0.0, 0.5, 0.9])
def test_fading_scatters_like_an_average_of_rician_fades(direct_share):
    rng = np.random.default_rng(2)
    diffuse = rng.standard_normal((20_000, 16, 2)) @ [1, 1j] * np.sqrt((1 - direct_share) / 2)
    exact_db = 10 * np.log10((np.abs(np.sqrt(direct_share) + diffuse) ** 2).mean(axis=1))
    ours_db = rsrp_scatter_db(np.full(20_000, direct_share), Scatter(error_db=0), rng)
    assert (ours_db.mean(), ours_db.std()) == pytest.approx(
        (exact_db.mean(), exact_db.std()), abs=0.04
    )


def test_an_obstacle_hides_only_the_ues_in_or_behind_it(terrain):
    links = links_at(terrain, [(50, 0), (100, 5), (200, 19), (200, 25), (-200, 0)])
    obstacle = Blockage(kind="blockage", at_s=0, x_m=100, y_m=0, radius_m=10)
    assert links.pass_through(obstacle)[0].tolist() == [False, True, True, False, False]
