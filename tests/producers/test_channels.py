"""The two channels: calibration, what belongs to a place, and changes in the world."""

import numpy as np
import pandas as pd
import pytest

from semiblind.producers.radio.beamformed import BeamChannel
from semiblind.producers.radio.dual_band import DualBandChannel
from semiblind.producers.radio.links import to_db
from semiblind.producers.recording import record_decoupling
from semiblind.producers.scenario import (
    ApFailure,
    Blockage,
    DualBandBlockage,
    Failure,
    Retilt,
    Scatter,
    load_beam_scenario,
    load_decoupling_scenario,
)

STEADY = {"measurement": Scatter(fading_samples=10_000, error_db=0)}
PLACES_M = np.random.default_rng(0).uniform(-300, 300, (1500, 2))


def rng():
    return np.random.default_rng(3)


def classes(k_db, rsrp_dbm):
    uplink, downlink = np.nanmax(k_db, axis=1) > 3, np.nanmax(rsrp_dbm, axis=1) > -115
    return np.select([uplink & downlink, uplink, downlink], [3, 2, 4], 1)


def dual_band():
    return DualBandChannel(load_decoupling_scenario().model_copy(update=STEADY), rng())


def both_bands(channel, places_m=PLACES_M):
    return channel.measure(places_m, np.arange(5)[:, None], rng())


def beam_channel():
    return BeamChannel(load_beam_scenario().model_copy(update=STEADY), rng())


@pytest.mark.parametrize("seed", range(5))
def test_the_papers_cluster_is_calibrated_to_the_papers_data(data, seed):
    paper = pd.read_csv(data / "decoupling/dual_band.csv")
    k_offset, rsrp_offset = (
        np.mean(
            paper.filter(like=f"{q}_sub6").to_numpy() - paper.filter(like=f"{q}_mmw").to_numpy()
        )
        for q in "KP"
    )
    recording = record_decoupling(load_decoupling_scenario().with_overrides(seed, 2000), 20_000)
    sub6, mmwave = recording.sub6, recording.mmwave
    assert np.nanmean(sub6.k_db - mmwave.k_db) == pytest.approx(k_offset, abs=2)
    assert np.nanmean(sub6.rsrp_dbm - mmwave.rsrp_dbm) == pytest.approx(rsrp_offset, abs=2)
    assert np.nanmedian(mmwave.k_db[mmwave.k_db < 0]) < -60
    truth = classes(mmwave.k_db, mmwave.rsrp_dbm)
    assert min(np.mean(truth == number) for number in (1, 2, 3, 4)) >= 0.01
    assert (
        0.65 <= np.mean(classes(sub6.k_db - k_offset, sub6.rsrp_dbm - rsrp_offset) == truth) <= 0.9
    )


def test_the_bands_share_line_of_sight_but_only_part_of_their_shadowing():
    channel = dual_band()
    sub6, mmwave = both_bands(channel)
    assert np.mean((sub6.k_db > -15) == (mmwave.k_db > -15)) > 0.995
    # Many APs on one spot differ in nothing but their shadowing.
    scenario = load_decoupling_scenario().model_copy(update=STEADY)
    twins = scenario.model_copy(update={"sites": scenario.sites[:1] * 1000})
    sub6, mmwave = DualBandChannel(twins, rng()).measure(
        np.array([[200.0, 0]]), np.arange(1000)[:, None], rng()
    )
    nlos = sub6.k_db < -15
    assert np.corrcoef(sub6.rsrp_dbm[nlos], mmwave.rsrp_dbm[nlos])[0, 1] == pytest.approx(
        0.5, abs=0.08
    )


def test_two_ues_in_one_place_differ_only_by_fading_and_error():
    twice = np.tile(PLACES_M, (2, 1))
    usual = BeamChannel(load_beam_scenario(), rng()).sweep(twice, rng())
    assert 1.5 < np.std(np.subtract(*np.split(usual, 2))) < 2.5
    for steady in (beam_channel().sweep(twice, rng()), both_bands(dual_band(), twice)[0].rsrp_dbm):
        assert np.nanmax(np.abs(np.subtract(*np.split(steady, 2)))) < 0.5


def test_one_beam_measures_the_same_as_in_a_sweep():
    channel, beam = beam_channel(), rng().integers(168, size=len(PLACES_M))
    swept = channel.sweep(PLACES_M, rng())[np.arange(len(beam)), beam]
    np.testing.assert_allclose(channel.measure(PLACES_M, beam, rng()), swept, atol=0.4)


def test_far_from_a_site_its_best_beam_often_does_not_point_at_the_ue():
    channel, bearing = beam_channel(), np.radians(np.linspace(-45, 45, 400))
    beam_sines = np.sin(np.pi / 3) * np.linspace(-7 / 8, 7 / 8, 8)
    pointing = {}
    for radius_m in (17, 300):
        places_m = radius_m * np.stack([np.sin(bearing), np.cos(bearing)], axis=1)
        sines = places_m[:, :1] / np.hypot(radius_m, 23.5)
        best = channel.sweep(places_m, rng())[:, :8].argmax(axis=1)
        pointing[radius_m] = np.mean(best == np.abs(sines - beam_sines).argmin(axis=1))
    assert pointing[17] > 0.9
    assert pointing[300] < 0.6


def test_a_retilt_moves_one_sectors_power_inwards():
    channel = beam_channel()
    places_m = np.array([[0, 23.5 / np.tan(np.radians(tilt))] for tilt in (30, 10)])
    before = channel.sweep(places_m, rng())
    channel.apply(Retilt(kind="retilt", at_s=0, site="s0", sector=0, tilt_deg=30))
    gain_db = channel.sweep(places_m, rng()) - before
    assert gain_db[0, :8].min() > 10
    assert gain_db[1, :8].max() < -10
    assert not gain_db[:, 8:].any()


def test_a_failed_site_is_silent_and_the_others_are_as_before():
    channel = beam_channel()
    before = channel.sweep(PLACES_M, rng())
    channel.apply(Failure(kind="failure", at_s=0, site="s1"))
    after = channel.sweep(PLACES_M, rng())
    assert after[:, 24:48].max() < -300
    assert (np.delete(after - before, np.s_[24:48], axis=1) == 0).all()


def test_an_obstacle_leaves_a_beam_network_its_reflections():
    channel, place_m = beam_channel(), np.array([[0, 17.0]])
    before = channel.sweep(place_m, rng())[0, :24].max()
    channel.apply(Blockage(kind="blockage", at_s=0, x_m=0, y_m=8, radius_m=2, loss_db=100))
    assert 3 < before - channel.sweep(place_m, rng())[0, :24].max() < 40


def test_an_obstacle_takes_each_bands_loss_from_its_direct_path():
    channel, place_m = dual_band(), np.array([[17.0, 0]])
    before = both_bands(channel, place_m)
    channel.apply(DualBandBlockage(kind="blockage", at_s=0, x_m=8, y_m=0, radius_m=2))
    for clear, blocked, loss_db in zip(before, both_bands(channel, place_m), (3, 30), strict=True):
        k = 10 ** (clear.k_db[0, 0] / 10)
        left_db = to_db((k / 10 ** (loss_db / 10) + 1) / (k + 1))
        assert clear.k_db[0, 0] - blocked.k_db[0, 0] == pytest.approx(loss_db, abs=0.11)
        assert blocked.rsrp_dbm[0, 0] - clear.rsrp_dbm[0, 0] == pytest.approx(left_db, abs=0.3)


@pytest.mark.parametrize(("band", "silent"), [("mmwave", [False, True]), (None, [True, True])])
def test_a_failed_radio_is_not_heard(band, silent):
    channel = dual_band()
    channel.apply(ApFailure(kind="failure", at_s=0, site="ap-2", band=band))
    for values, expected in zip(both_bands(channel), silent, strict=True):
        assert np.isnan(values.rsrp_dbm).all(axis=0).tolist() == [0, 0, expected, 0, 0]
